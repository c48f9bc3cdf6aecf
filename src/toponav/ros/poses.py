"""Poses from clients, brought into the frame that the planner works in; and paths back to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path

from toponav.geometry import Array, Pose, headings_rad
from toponav.messages import MAP_FRAME
from toponav.planning.whereabouts import Whereabouts
from toponav.ros import convert
from toponav.ros.port import Frames
from toponav.sensing.standard import frame_of

MOST_POSES = 1000
_EVEN_POSES, _BEND_M = 500, 1e-6


class Refusal(Exception):
    """The message says why a request cannot be served."""


class Malformed(Refusal):
    """It could not be served later either."""


def listed(poses: Any) -> list[Any]:
    """Return the PoseStamped in a list or, from Kilted on, in a Goals message."""
    if not hasattr(poses, "goals"):
        return list(poses)
    return [
        goal if goal.header.frame_id else PoseStamped(header=poses.header, pose=goal.pose)
        for goal in poses.goals
    ]


def to_stamped(stamp_s: float, frame: str, pose: Pose) -> Any:
    return PoseStamped(header=convert.header(stamp_s, frame), pose=convert.to_pose(pose))


def to_path(stamp_s: float, frame: str, points: Array, last_yaw_rad: float) -> Any:
    """Each pose faces along the path, but the last has `last_yaw_rad` unless that is NaN.

    A long path keeps its bends, and fewer of the poses on its straights: each is slow to make.
    """
    yaws_rad = headings_rad(points)
    if not math.isnan(last_yaw_rad):
        yaws_rad[-1:] = last_yaw_rad
    kept = np.arange(len(points)) % (1 + len(points) // _EVEN_POSES) == 0
    kept[1:-1] |= np.linalg.norm(np.diff(points, 2, axis=0), axis=1) > _BEND_M
    kept[-1:] = True
    header, rows = convert.header(stamp_s, frame), np.column_stack((points, yaws_rad))[kept]
    poses = [PoseStamped(header=header, pose=convert.to_pose(Pose(*row))) for row in rows.tolist()]
    return Path(header=header, poses=poses)


class PoseReader:
    def __init__(self, whereabouts: Whereabouts, frames: Callable[[], Frames]) -> None:
        self._whereabouts, self._frames = whereabouts, frames

    def read(self, poses: list[Any]) -> list[Pose]:
        """Return the poses in the frame of the robot's part of the site, or raise a Refusal."""
        if not 0 < len(poses) <= MOST_POSES:
            raise Malformed(f"it has {len(poses)} poses, and may have 1 to {MOST_POSES}")
        read = [convert.from_pose(stamped.pose) for stamped in poses]
        if not all(math.isfinite(pose.x + pose.y) for pose in read):
            raise Malformed("its position is not a number")
        frames = [frame_of(stamped) or MAP_FRAME for stamped in poses]
        return [self._site_from(frame) @ pose for frame, pose in zip(frames, read, strict=True)]

    def robot(self) -> Pose:
        return self._site_from(self._frames().base)

    def _site_from(self, frame: str) -> Pose:
        whereabouts, frames = self._whereabouts, self._frames()
        if known := whereabouts.current_from(frame):
            return known
        if frame == MAP_FRAME:
            raise Refusal(whereabouts.why_not(frame))
        if frame not in (frames.odom, frames.base):
            names = f"{whereabouts.frame}, {frames.odom}, {frames.base}"
            raise Malformed(f"its frame {frame!r} is not one of {names}")
        if (location := whereabouts.latest) is None:
            raise Refusal("the robot has no pose yet; are scans and odometry arriving?")
        if location.lost:
            raise Refusal(f"the robot is lost: {location.lost}")
        return location.map_from_odom if frame == frames.odom else location.map_from_base
