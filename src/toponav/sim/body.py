"""The PyBullet robot among walls, with the firmware of a real base."""

from __future__ import annotations

import math
import os
import sys
from collections import deque

import numpy as np

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.robot import Robot
from toponav.sim.chassis import Chassis, add_static, bullet, lay_floor
from toponav.sim.world import Shape, World

PHYSICS_PERIOD_S = 0.025
_QUEUED = 41  # commands: a second's worth
_WALL_HEIGHT_M = 0.5
_WALLS_PER_MESH = 20_000  # PyBullet limits a mesh's vertices
_CIRCLE_SIDES = 32
_INTO_MPS = 0.01  # the least speed towards someone that counts as driving into them


class SimBody:
    """Like a real base, it keeps to the last command until it is given another."""

    def __init__(self, robot: Robot, world: World, start: Pose, gui: bool = False) -> None:
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise InputError("--gui needs a display, and DISPLAY is not set")
        self._robot, self._gui = robot, gui
        self._id = bullet.connect(bullet.GUI if gui else bullet.DIRECT)
        self._on = {"physicsClientId": self._id}
        lay_floor(self._id, fixedTimeStep=PHYSICS_PERIOD_S, solverResidualThreshold=1e-12)
        self._walls = [self._add_walls(outline) for outline in _outlines(world)]
        # As tall as walls here, so that they stop every body. Meeting one is not `touching`.
        for outline in _outlines(world.low) if world.low else ():
            self._add_walls(outline)
        self._iterations = 0
        self._placed: dict[int, bool] = {}  # loose solids on the floor, and whether each walks
        self.speed_share = 1.0  # of the command, that the floor allows
        self._chassis = Chassis(self._id, robot, start)
        self._set_wheels(0.0, 0.0)
        self.delay_s, self.dead_band_mps = robot.delay_s, 0.0  # the second is of the faster wheel
        self._queue = deque([(0.0, 0.0)] * _QUEUED, _QUEUED)
        self._driven = (0.0, 0.0)
        self.command = (0.0, 0.0)
        self.world_from_base, self.speed_mps, self.yaw_rate_radps = start, 0.0, 0.0
        self.touching = False
        if gui:
            bullet.configureDebugVisualizer(bullet.COV_ENABLE_GUI, 0, **self._on)
            bullet.resetDebugVisualizerCamera(5.0, 0.0, -65.0, (start.x, start.y, 0), **self._on)

    def advance(self, duration_s: float) -> None:
        """Run the physics, then update the pose, the velocity and whether it hit something."""
        self.touching = False
        solids = self._walls + list(self._placed) if self._placed else self._walls
        for _ in range(round(duration_s / PHYSICS_PERIOD_S)):
            self._queue.append(self.command)
            self._drive(*self._queue[-1 - round(self.delay_s / PHYSICS_PERIOD_S)])
            bullet.stepSimulation(self._id)
            for solid in solids:
                for contact in bullet.getContactPoints(self._chassis.id, solid, -1, -1, self._id):
                    if contact[8] <= 0.0 or contact[9] > 0.0:  # distance, force
                        walks = self._placed.get(solid)
                        self.touching |= not walks or self._drives_into(contact[5], contact[7])
        x_m, y_m, yaw_rad, self.speed_mps, self.yaw_rate_radps = self._chassis.state()
        self.world_from_base = Pose(x_m, y_m, yaw_rad)
        if self._gui:
            yaw_deg, pitch_deg, distance_m = bullet.getDebugVisualizerCamera(self._id)[8:11]
            bullet.resetDebugVisualizerCamera(
                distance_m, yaw_deg, pitch_deg, (x_m, y_m, 0), self._id
            )

    def add_loose(self, shape: Shape) -> int:
        """Return a solid of this size for `place`. It is away until then."""
        if shape.radius_m:
            size = {"radius": shape.radius_m, "height": 2 * _WALL_HEIGHT_M}
            outline = bullet.createCollisionShape(bullet.GEOM_CYLINDER, **size, **self._on)
        else:
            half = (shape.half_length_m, shape.half_width_m, _WALL_HEIGHT_M)
            outline = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=half, **self._on)
        solid = add_static(self._id, outline)
        self.place(solid, None)
        return solid

    def place(self, solid: int, at: Pose | None, walks: bool = False) -> None:
        """Put a loose solid somewhere, or away. One that `walks` may brush the robot unscored."""
        position = (at.x, at.y, 0.0) if at else (0.0, 0.0, -10.0)
        turn = bullet.getQuaternionFromEuler((0.0, 0.0, at.yaw if at else 0.0))
        bullet.resetBasePositionAndOrientation(solid, position, turn, self._id)
        if at:
            self._placed[solid] = walks
        else:
            self._placed.pop(solid, None)

    def close(self) -> None:
        if bullet.isConnected(self._id):
            bullet.disconnect(self._id)

    def _drives_into(self, point: tuple[float, ...], normal: tuple[float, ...]) -> bool:
        """Return whether a point of the chassis was moving against a normal that faces it."""
        (x_m, y_m, yaw_rad), rate_radps = self.world_from_base, self.yaw_rate_radps
        vx_mps = self.speed_mps * math.cos(yaw_rad) - rate_radps * (point[1] - y_m)
        vy_mps = self.speed_mps * math.sin(yaw_rad) + rate_radps * (point[0] - x_m)
        return vx_mps * normal[0] + vy_mps * normal[1] < -_INTO_MPS

    def _drive(self, speed_mps: float, rate_radps: float) -> None:
        """Do what a base's firmware does: limit and ramp the command, and set wheel speeds."""
        robot = self._robot
        if abs(speed_mps) + abs(rate_radps) * robot.track_m / 2 < self.dead_band_mps:
            speed_mps = rate_radps = 0.0
        if self.speed_share < 1.0:
            speed_mps = self.speed_share * _ramp(0.0, speed_mps, robot.speed_mps, math.inf)
            rate_radps = self.speed_share * _ramp(0.0, rate_radps, robot.yaw_rate_radps, math.inf)
        driven = (
            _ramp(self._driven[0], speed_mps, robot.speed_mps, robot.accel_mps2),
            _ramp(self._driven[1], rate_radps, robot.yaw_rate_radps, robot.yaw_accel_radps2),
        )
        if driven != self._driven:
            self._driven = driven
            self._set_wheels(*driven)

    def _set_wheels(self, speed_mps: float, rate_radps: float) -> None:
        # What the solver leaves unsolved is lost in driving, but would make a parked robot creep.
        iterations = 12 if speed_mps or rate_radps else 200
        if iterations != self._iterations:
            self._iterations = iterations
            bullet.setPhysicsEngineParameter(numSolverIterations=iterations, **self._on)
        self._chassis.set_wheels(speed_mps, rate_radps)

    def _add_walls(self, segments: Array) -> int:
        corners = np.zeros((len(segments), 4, 3))
        corners[:, :, :2] = segments.reshape(-1, 2, 2)[:, (0, 1, 1, 0)]
        corners[:, 2:, 2] = _WALL_HEIGHT_M
        faces = (0, 1, 2, 0, 2, 3, 2, 1, 0, 3, 2, 0) if self._gui else (0, 1, 2, 0, 2, 3)
        shape = bullet.createCollisionShape(
            bullet.GEOM_MESH,
            vertices=corners.reshape(-1, 3).tolist(),
            indices=(4 * np.arange(len(segments))[:, None] + faces).ravel().tolist(),
            **self._on,
        )
        return add_static(self._id, shape)


def _ramp(now: float, wanted: float, limit: float, rate: float) -> float:
    step = rate * PHYSICS_PERIOD_S
    return min(max(wanted, now - step, -limit), now + step, limit)


def _outlines(world: World) -> list[Array]:
    """Return every solid's outline as segments (N, 4), in batches that fit a mesh."""
    angles = np.linspace(0, math.tau, _CIRCLE_SIDES + 1)
    rim = np.column_stack((np.cos(angles), np.sin(angles))) / math.cos(math.pi / _CIRCLE_SIDES)
    rims = world.circles[:, None, :2] + world.circles[:, None, 2:] * rim
    sides = np.concatenate((rims[:, :-1], rims[:, 1:]), axis=2).reshape(-1, 4)
    segments = np.vstack((world.segments, sides))
    return [segments[i : i + _WALLS_PER_MESH] for i in range(0, len(segments), _WALLS_PER_MESH)]
