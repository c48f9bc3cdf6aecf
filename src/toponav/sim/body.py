"""The PyBullet robot: a chassis on two driven wheels and frictionless casters, among walls."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from collections import deque
from collections.abc import Iterator

import numpy as np

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.robot import Robot
from toponav.sim.world import Shape, World

PHYSICS_PERIOD_S = 0.025
_QUEUED = 41  # commands: a second's worth
_WALL_HEIGHT_M = 0.5
_WALLS_PER_MESH = 20_000  # PyBullet limits a mesh's vertices
_CIRCLE_SIDES = 32
_INTO_MPS = 0.01  # the least speed towards someone that counts as driving into them
_FLOOR, _WALLS, _CHASSIS, _WHEELS = 1, 2, 4, 8  # collision groups


@contextlib.contextmanager
def _quiet_stderr() -> Iterator[None]:
    kept = os.dup(2)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


with _quiet_stderr():  # it prints its build time
    import pybullet as bullet


class SimBody:
    """Like a real base, it keeps to the last command until it is given another."""

    def __init__(self, robot: Robot, world: World, start: Pose, gui: bool = False) -> None:
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise InputError("--gui needs a display, and DISPLAY is not set")
        self._robot, self._gui = robot, gui
        self._id = bullet.connect(bullet.GUI if gui else bullet.DIRECT)
        self._on = {"physicsClientId": self._id}
        bullet.setGravity(0, 0, -9.81, **self._on)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=PHYSICS_PERIOD_S, solverResidualThreshold=1e-12, **self._on
        )
        floor = bullet.createCollisionShape(bullet.GEOM_PLANE, **self._on)
        self._add_static(floor, _FLOOR, _WHEELS)
        self._walls = [self._add_walls(outline) for outline in _outlines(world)]
        # As tall as walls here, so that they stop every body. Meeting one is not `touching`.
        for outline in _outlines(world.low) if world.low else ():
            self._add_walls(outline)
        self._iterations = 0
        self._placed: dict[int, bool] = {}  # loose solids on the floor, and whether each walks
        self.speed_share = 1.0  # of the command, that the floor allows
        self._chassis = self._add_robot(start)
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
                for contact in bullet.getContactPoints(self._chassis, solid, -1, -1, self._id):
                    if contact[8] <= 0.0 or contact[9] > 0.0:  # distance, force
                        walks = self._placed.get(solid)
                        self.touching |= not walks or self._drives_into(contact[5], contact[7])
        (x_m, y_m, _), (qx, qy, qz, qw) = bullet.getBasePositionAndOrientation(
            self._chassis, self._id
        )
        yaw_rad = math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))
        linear, angular = bullet.getBaseVelocity(self._chassis, self._id)
        self.world_from_base = Pose(x_m, y_m, yaw_rad)
        self.speed_mps = linear[0] * math.cos(yaw_rad) + linear[1] * math.sin(yaw_rad)
        self.yaw_rate_radps = angular[2]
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
        solid = self._add_static(outline, _WALLS, _CHASSIS)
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
            self._set_wheels(driven[0], driven[1] * robot.track_m / 2)

    def _set_wheels(self, speed_mps: float, difference_mps: float) -> None:
        # What the solver leaves unsolved is lost in driving, but would make a parked robot creep.
        iterations = 12 if speed_mps or difference_mps else 200
        if iterations != self._iterations:
            self._iterations = iterations
            bullet.setPhysicsEngineParameter(numSolverIterations=iterations, **self._on)
        radius_m = self._robot.wheel_radius_m
        torque_nm = self._robot.mass_kg * 15.0 * radius_m
        bullet.setJointMotorControlArray(
            self._chassis,
            (0, 1),
            bullet.VELOCITY_CONTROL,
            targetVelocities=(
                (speed_mps - difference_mps) / radius_m,
                (speed_mps + difference_mps) / radius_m,
            ),
            forces=(torque_nm, torque_nm),
            physicsClientId=self._id,
        )

    def _add_static(self, shape: int, group: int, touches: int) -> int:
        body = bullet.createMultiBody(0, shape, useMaximalCoordinates=True, **self._on)
        bullet.changeDynamics(body, -1, lateralFriction=1.0, **self._on)
        bullet.setCollisionFilterGroupMask(body, -1, group, touches, **self._on)
        return int(body)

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
        return self._add_static(shape, _WALLS, _CHASSIS)

    def _add_robot(self, start: Pose) -> int:
        robot, radius_m = self._robot, self._robot.wheel_radius_m
        frame = {"collisionFramePosition": (robot.center_x_m, 0, robot.height_m / 2 - radius_m / 2)}
        if robot.radius_m:
            outline = {"radius": robot.radius_m, "height": robot.height_m - radius_m / 2}
            chassis = bullet.createCollisionShape(
                bullet.GEOM_CYLINDER, **outline, **frame, **self._on
            )
        else:
            half = (robot.body.half_x_m, robot.body.half_y_m, robot.height_m / 2 - radius_m / 4)
            chassis = bullet.createCollisionShape(
                bullet.GEOM_BOX, halfExtents=half, **frame, **self._on
            )
        ball = bullet.createCollisionShape(bullet.GEOM_SPHERE, radius=radius_m, **self._on)
        # The casters stand a hair clear of the floor, so that the wheels carry the weight.
        caster_m = robot.body.half_x_m + robot.body.round_m
        places = [(0.0, side * robot.track_m / 2, 0.0) for side in (1, -1)]
        places += [(side * caster_m, 0, 0.0005) for side in (1, -1)]
        body = bullet.createMultiBody(
            robot.mass_kg * 0.94,
            chassis,
            basePosition=(start.x, start.y, radius_m),
            baseOrientation=bullet.getQuaternionFromEuler((0, 0, start.yaw)),
            linkMasses=[robot.mass_kg * share for share in (0.025, 0.025, 0.005, 0.005)],
            linkCollisionShapeIndices=[ball] * 4,
            linkVisualShapeIndices=[-1] * 4,
            linkPositions=places,
            linkOrientations=[(0, 0, 0, 1)] * 4,
            linkInertialFramePositions=[(0, 0, 0)] * 4,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * 4,
            linkParentIndices=[0] * 4,
            linkJointTypes=[bullet.JOINT_REVOLUTE] * 2 + [bullet.JOINT_FIXED] * 2,
            linkJointAxis=[(0, 1, 0)] * 4,
            **self._on,
        )
        bullet.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1000, **self._on
        )
        bullet.setCollisionFilterGroupMask(body, -1, _CHASSIS, _WALLS, **self._on)
        for link, friction in enumerate((1.5, 1.5, 0.0, 0.0)):
            bullet.changeDynamics(body, link, lateralFriction=friction, **self._on)
            bullet.setCollisionFilterGroupMask(body, link, _WHEELS, _FLOOR, **self._on)
        # A geared motor's inertia. With a bare ball's, the solver converges badly.
        inertia = (robot.mass_kg * radius_m**2 / 2,) * 3
        for wheel in (0, 1):
            bullet.changeDynamics(body, wheel, localInertiaDiagonal=inertia, **self._on)
        self._chassis = body
        self._set_wheels(0.0, 0.0)
        return int(body)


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
