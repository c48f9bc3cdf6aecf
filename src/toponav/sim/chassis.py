"""A robot in PyBullet: a chassis on two driven wheels and frictionless casters, and its floor."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

from toponav.geometry import Pose
from toponav.robot import Robot

__all__ = ["Chassis", "add_static", "bullet", "lay_floor"]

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


def lay_floor(client: int, **engine: float) -> None:
    bullet.setGravity(0, 0, -9.81, physicsClientId=client)
    bullet.setPhysicsEngineParameter(**engine, physicsClientId=client)
    floor = bullet.createCollisionShape(bullet.GEOM_PLANE, physicsClientId=client)
    add_static(client, floor, _FLOOR, _WHEELS)


def add_static(client: int, shape: int, group: int = _WALLS, touches: int = _CHASSIS) -> int:
    body = bullet.createMultiBody(0, shape, useMaximalCoordinates=True, physicsClientId=client)
    bullet.changeDynamics(body, -1, lateralFriction=1.0, physicsClientId=client)
    bullet.setCollisionFilterGroupMask(body, -1, group, touches, physicsClientId=client)
    return int(body)


class Chassis:
    """It meets the floor and walls, and passes through other robots.

    A `bare` one, with no hull or casters, drives alike at half the cost, and meets no wall.
    """

    def __init__(self, client: int, robot: Robot, start: Pose, bare: bool = False) -> None:
        self._client, on = client, {"physicsClientId": client}
        self._radius_m = radius_m = robot.wheel_radius_m
        self._half_track_m = robot.track_m / 2
        self._torques_nm = (robot.mass_kg * 15.0 * radius_m,) * 2
        ball = bullet.createCollisionShape(bullet.GEOM_SPHERE, radius=radius_m, **on)
        # The casters stand a hair clear of the floor, so that the wheels carry the weight.
        caster_m = robot.body.half_x_m + robot.body.round_m
        places = [(0.0, side * robot.track_m / 2, 0.0) for side in (1, -1)]
        places += [] if bare else [(side * caster_m, 0, 0.0005) for side in (1, -1)]
        links = len(places)
        self.id = body = bullet.createMultiBody(
            robot.mass_kg * 0.94,
            -1 if bare else _hull(client, robot),
            basePosition=(start.x, start.y, radius_m),
            baseOrientation=bullet.getQuaternionFromEuler((0, 0, start.yaw)),
            linkMasses=[robot.mass_kg * share for share in (0.025, 0.025, 0.005, 0.005)[:links]],
            linkCollisionShapeIndices=[ball] * links,
            linkVisualShapeIndices=[-1] * links,
            linkPositions=places,
            linkOrientations=[(0, 0, 0, 1)] * links,
            linkInertialFramePositions=[(0, 0, 0)] * links,
            linkInertialFrameOrientations=[(0, 0, 0, 1)] * links,
            linkParentIndices=[0] * links,
            linkJointTypes=[bullet.JOINT_REVOLUTE] * 2 + [bullet.JOINT_FIXED] * (links - 2),
            linkJointAxis=[(0, 1, 0)] * links,
            **on,
        )
        bullet.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1000, **on
        )
        bullet.setCollisionFilterGroupMask(body, -1, _CHASSIS, _WALLS, **on)
        for link, friction in enumerate((1.5, 1.5, 0.0, 0.0)[:links]):
            bullet.changeDynamics(body, link, lateralFriction=friction, **on)
            bullet.setCollisionFilterGroupMask(body, link, _WHEELS, _FLOOR, **on)
        # A geared motor's inertia. With a bare ball's, the solver converges badly.
        inertia = (robot.mass_kg * radius_m**2 / 2,) * 3
        for wheel in (0, 1):
            bullet.changeDynamics(body, wheel, localInertiaDiagonal=inertia, **on)
        if bare:  # inertia holds it level, as casters would
            yaw = robot.mass_kg * robot.body.swept_m**2 / 2
            bullet.changeDynamics(body, -1, localInertiaDiagonal=(yaw, 1e5 * yaw, yaw), **on)

    def place(self, at: Pose, friction: float) -> None:
        """Stand it somewhere at rest, on tyres with this grip."""
        client, turn = self._client, bullet.getQuaternionFromEuler((0, 0, at.yaw))
        bullet.resetBasePositionAndOrientation(self.id, (at.x, at.y, self._radius_m), turn, client)
        for wheel in (0, 1):
            bullet.resetJointState(self.id, wheel, 0.0, 0.0, client)
            bullet.changeDynamics(self.id, wheel, lateralFriction=friction, physicsClientId=client)

    def set_wheels(self, speed_mps: float, rate_radps: float) -> None:
        difference_mps = rate_radps * self._half_track_m
        bullet.setJointMotorControlArray(
            self.id,
            (0, 1),
            bullet.VELOCITY_CONTROL,
            targetVelocities=(
                (speed_mps - difference_mps) / self._radius_m,
                (speed_mps + difference_mps) / self._radius_m,
            ),
            forces=self._torques_nm,
            physicsClientId=self._client,
        )

    def state(self) -> tuple[float, float, float, float, float]:
        """Return x, y, yaw, speed and yaw rate."""
        position, (qx, qy, qz, qw) = bullet.getBasePositionAndOrientation(self.id, self._client)
        yaw_rad = math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))
        linear, angular = bullet.getBaseVelocity(self.id, self._client)
        speed_mps = linear[0] * math.cos(yaw_rad) + linear[1] * math.sin(yaw_rad)
        return position[0], position[1], yaw_rad, speed_mps, angular[2]


def _hull(client: int, robot: Robot) -> int:
    radius_m, half_m = robot.wheel_radius_m, robot.height_m / 2 - robot.wheel_radius_m / 4
    if robot.radius_m:
        kind, size = bullet.GEOM_CYLINDER, dict[str, Any](radius=robot.radius_m, height=2 * half_m)
    else:
        kind, size = bullet.GEOM_BOX, {"halfExtents": (*robot.body[1:3], half_m)}
    at = (robot.center_x_m, 0, robot.height_m / 2 - radius_m / 2)
    return int(
        bullet.createCollisionShape(kind, **size, collisionFramePosition=at, physicsClientId=client)
    )
