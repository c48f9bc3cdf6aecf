"""The tree of frames that tf messages describe, and the lidar's mount in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from toponav.geometry import Array, Pose
from toponav.messages import Mount
from toponav.sensing.standard import frame_of

MAX_OFFSET_M = 3.0
_LEAST_UPRIGHTNESS = math.cos(math.radians(20))


class BadMount(Exception):
    """The lidar does not scan level, or is not on the robot."""


class TransformTree:
    """Keeps the latest transform to each frame."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Any]] = {}

    def add(self, message: Any) -> None:
        """Take in a TFMessage."""
        for link in message.transforms:
            self._parents[link.child_frame_id.lstrip("/")] = (frame_of(link), link.transform)

    def mount(self, base: str, lidar: str) -> Mount | None:
        """Return None if no chain of transforms joins the two frames. Raises `BadMount`."""
        root, root_from_base = self._to_root(base)
        lidar_root, root_from_lidar = self._to_root(lidar)
        if root != lidar_root or not np.isfinite(root_from_base + root_from_lidar).all():
            return None
        matrix = np.linalg.solve(root_from_base, root_from_lidar).tolist()
        if abs(matrix[2][2]) < _LEAST_UPRIGHTNESS:
            raise BadMount(f"the lidar's frame {lidar} is over 20 degrees from level")
        pose = Pose(matrix[0][3], matrix[1][3], math.atan2(matrix[1][0], matrix[0][0]))
        if (offset_m := pose.distance_m(Pose())) > MAX_OFFSET_M:
            raise BadMount(f"the lidar's frame {lidar} is {offset_m:.3g} m from {base}, too far")
        return Mount(0.0, pose, matrix[2][2] < 0)

    def _to_root(self, frame: str) -> tuple[str, Array]:
        root_from_frame = np.eye(4)
        for _ in self._parents:  # bounded, in case the transforms form a loop
            if frame in self._parents:
                frame, parent_from_child = self._parents[frame]
                root_from_frame = _matrix(parent_from_child) @ root_from_frame
        return frame, root_from_frame


def describe(mount: Mount) -> str:
    x_m, y_m = (round(value_m, 3) + 0.0 for value_m in mount.base_from_lidar[:2])  # no -0.000
    yaw_deg = 180 - (180 - round(math.degrees(mount.base_from_lidar.yaw))) % 360
    where = f"x {x_m:.3f} m, y {y_m:.3f} m, yaw {yaw_deg} degrees"
    return where + ", upside down" * mount.upside_down


def _matrix(transform: Any) -> Array:
    q, shift = transform.rotation, transform.translation
    cross = np.array(((0, -q.z, q.y), (q.z, 0, -q.x), (-q.y, q.x, 0)))
    matrix = np.eye(4)
    length_squared = q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w
    matrix[:3, :3] += 2 * (q.w * cross + cross @ cross) / (length_squared or 1.0)
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix
