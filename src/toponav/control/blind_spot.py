"""A fence around the part of the robot that its lidar has not yet looked beside.

A robot is often switched on with its back to a wall. This makes it drive clear before it turns.
"""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose, resample
from toponav.messages import Sweep
from toponav.robot import Body

_GAP_M = 0.035  # just over the follower's margin, so that driving straight out is allowed
_REACH_M = 4.0
_SMALL_SWING_M = 0.15  # of the corners beyond the flanks


class BlindSpot:
    def __init__(self, body: Body) -> None:
        self._body, self._started = body, False
        self.points_odom: Array = np.empty((0, 2))

    def add(self, sweep: Sweep) -> None:
        view_rad = sweep.step_rad * len(sweep.free_m)
        if not self._started and view_rad < math.tau - 0.1:
            self.points_odom = sweep.odom_from_base.apply(_fence(self._body))
        self._started = True
        if len(self.points_odom):
            fan_from_odom = (sweep.odom_from_base @ sweep.base_from_fan).inverse()
            x_m, y_m = fan_from_odom.apply(self.points_odom).T
            unseen = np.arctan2(y_m, x_m) % math.tau > view_rad
            self.points_odom = self.points_odom[unseen & (np.hypot(x_m, y_m) < _REACH_M)]

    def hems_in(self, pose: Pose) -> bool:
        """Return whether the fence is near enough to stop a turn on the spot."""
        if not len(self.points_odom):
            return False
        gaps_m = np.hypot(*(self.points_odom - pose[:2]).T)
        return bool((gaps_m < self._body.swept_m + 2 * _GAP_M).any())

    def give_way(self) -> bool:
        """Take the fence down for a compact body with no other way out. Returns whether it did."""
        body = self._body
        swing_m = body.swept_m - body.half_y_m - body.round_m
        if given := len(self.points_odom) > 0 and swing_m < _SMALL_SWING_M:
            self.points_odom = np.empty((0, 2))
        return given


def _fence(body: Body) -> Array:
    angles = (np.arange(33) + 0.5) * math.tau / 32
    around = np.column_stack((np.cos(angles), np.sin(angles)))
    corners = np.sign(around) * (body.half_x_m, body.half_y_m) + around * (body.round_m + _GAP_M)
    return Pose(body.center_x_m).apply(resample(corners, 0.02))
