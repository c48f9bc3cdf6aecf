"""A simulated base and lidar, which say only what real ones say."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Pose
from toponav.messages import Command, Message, Odometry
from toponav.robot import Robot
from toponav.settings import CONTROL_PERIOD_S
from toponav.sim.changes import Changes
from toponav.sim.lidar import SimLidar
from toponav.sim.world import World

START_S = 1.0  # ROS reads a time of zero as "not set"


class Simulation:
    def __init__(
        self,
        robot: Robot,
        world: World,
        start: Pose,
        seed: int,
        gui: bool = False,
        odometry_error: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """`odometry_error` is its share of error in scale, and the radians it gains a metre."""
        from toponav.sim.body import SimBody  # worlds and the lidar work without PyBullet

        self.body = SimBody(robot, world, start, gui)
        self.lidar = SimLidar(robot.lidar, world, np.random.default_rng(seed))
        self._odom_from_base, self._error = Pose(), odometry_error
        self._scans_per_tick = robot.lidar.rate_hz * CONTROL_PERIOD_S
        self._ticks = self._scans = 0
        self.trip = 0  # the referee counts them, and the world changes with them
        self.changes: Changes | None = None
        if world.obstacles or world.floors or world.people:
            self.changes = Changes(world, robot, seed, self.body, self.lidar.outlines)

    @property
    def now_s(self) -> float:
        return round(START_S + self._ticks * CONTROL_PERIOD_S, 6)

    def take(self, command: Command) -> None:
        if math.isfinite(command.speed_mps + command.yaw_rate_radps):
            self.body.command = (command.speed_mps, command.yaw_rate_radps)

    def tick(self) -> list[Message]:
        """Advance one control period. Returns odometry, and any scan."""
        body, before = self.body, self.body.world_from_base
        if self.changes:
            self.changes.advance(self.trip, self.now_s - START_S, CONTROL_PERIOD_S)
        body.advance(CONTROL_PERIOD_S)
        scan_due = self._scans <= self._ticks * self._scans_per_tick + 1e-9
        self._ticks += 1
        now_s, scale, drift_radpm = self.now_s, 1 + self._error[0], self._error[1]
        x_m, y_m, yaw_rad = before.inverse() @ body.world_from_base
        self._odom_from_base @= Pose(x_m * scale, y_m * scale, yaw_rad * scale + drift_radpm * x_m)
        rate_radps = body.yaw_rate_radps * scale + drift_radpm * body.speed_mps
        said: list[Message] = [
            Odometry(now_s, self._odom_from_base, body.speed_mps * scale, rate_radps)
        ]
        if scan_due:
            self._scans += 1
            people = self.changes.people if self.changes else None
            said.append(self.lidar.scan(body.world_from_base, now_s, people))
        return said
