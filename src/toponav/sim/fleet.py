"""Many PyBullet robots on one floor, each on a course of its own.

PyBullet is not told of the courses' walls. An episode ends at the first touch, which `touch.py`
finds exactly, so no force from one could matter.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from toponav.geometry import Pose
from toponav.robot import Robot
from toponav.settings import CONTROL_PERIOD_S
from toponav.sim.chassis import Chassis, bullet, lay_floor
from toponav.sim.course_lidar import CourseLidar
from toponav.sim.courses import Course
from toponav.sim.lidar import SimLidar

_FRICTION = (0.7, 1.5)
_STOP = (0.0, 0.0)


class Base:
    """A chassis whose commands are delayed and ramped as those of `robot` are."""

    def __init__(self, chassis: Chassis, robot: Robot) -> None:
        self.chassis, self.command, self._driven = chassis, _STOP, _STOP
        self._queue = deque([_STOP] * round(robot.delay_s / CONTROL_PERIOD_S))
        self._most_mps = robot.accel_mps2 * CONTROL_PERIOD_S
        self._most_radps = robot.yaw_accel_radps2 * CONTROL_PERIOD_S
        chassis.set_wheels(*_STOP)

    def drive(self) -> None:
        self._queue.append(self.command)
        wanted, (speed_mps, rate_radps) = self._queue.popleft(), self._driven
        if wanted != self._driven:
            self._driven = (
                _towards(speed_mps, wanted[0], self._most_mps),
                _towards(rate_radps, wanted[1], self._most_radps),
            )
            self.chassis.set_wheels(*self._driven)


class Fleet:
    """A chassis is built once, since that is slow and PyBullet never frees its shapes."""

    def __init__(self, robots: Sequence[Robot]) -> None:
        self.client = bullet.connect(bullet.DIRECT)
        lay_floor(
            self.client,
            fixedTimeStep=CONTROL_PERIOD_S,
            numSolverIterations=8,
            enableConeFriction=0,
        )
        self.bases = [Base(Chassis(self.client, robot, Pose(), True), robot) for robot in robots]

    def enter(self, i: int, robot: Robot, course: Course, rng: np.random.Generator) -> SimLidar:
        """Put a base at the start of a course, and return its lidar."""
        chassis = self.bases[i].chassis
        chassis.place(course.start, rng.uniform(*_FRICTION))
        self.bases[i] = Base(chassis, robot)
        return CourseLidar(robot.lidar, course.world, rng)

    def advance(self, duration_s: float) -> None:
        for _ in range(round(duration_s / CONTROL_PERIOD_S)):
            for base in self.bases:
                base.drive()
            bullet.stepSimulation(self.client)

    def close(self) -> None:
        bullet.disconnect(self.client)


def _towards(now: float, wanted: float, most: float) -> float:
    return now + most if wanted > now + most else now - most if wanted < now - most else wanted
