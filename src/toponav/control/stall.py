"""Noticing that the robot pushes against something that the lidar misses, and backing off it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from toponav.geometry import Pose
from toponav.messages import Location
from toponav.robot import Body

_LEAST_S = 1.0
_ASKED_M, _DRIVEN_M = 0.2, 0.035  # the wheels stand
_SLIPPED_M, _PLACED_M = 0.55, 0.35  # they slip; between corrections the map's pose runs on too
_CORRECTION_M = 0.25  # the most that one counts for, so that a loop closure is no stall
_BACK_M, _BACK_MPS, _BACK_S = 0.2, 0.12, 3.0
_FREED_M = 0.02
_BEYOND_OUTLINE_M = 0.02


@dataclass
class Retreat:
    """A short straight move away from what was hit."""

    hit_map: tuple[float, float]
    speed_mps: float
    start: Pose
    start_s: float

    def done(self, pose: Pose, now_s: float) -> bool:
        return pose.distance_m(self.start) > _BACK_M or not 0 <= now_s - self.start_s < _BACK_S

    def freed(self, pose: Pose) -> bool:
        """A base that will not go back either is switched off or overruled, and hit nothing."""
        return pose.distance_m(self.start) > _FREED_M


class StallWatch:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._asked_m = self._slipped_m = 0.0
        self._last_s = self._driven_s = math.inf
        self._driven = self._placed = Pose()  # the last progress, by odometry and in the map
        self._location: Location | None = None

    def interrupt(self) -> None:
        self._last_s, self._location = math.inf, None

    def check(
        self, now_s: float, pose: Pose, location: Location, asked_mps: float, delay_s: float
    ) -> Retreat | None:
        """Return a retreat if the speed asked for has long moved the robot nowhere."""
        pushing = asked_mps and asked_mps * self._asked_m >= 0.0  # to and fro gets nowhere anyway
        if now_s < self._last_s or not pushing or pose.distance_m(self._driven) > _DRIVEN_M:
            self._driven, self._driven_s, self._asked_m = pose, now_s, 0.0
        else:
            self._asked_m += asked_mps * (now_s - self._last_s)
        self._last_s = now_s
        standing = abs(self._asked_m) > _ASKED_M and now_s - self._driven_s > _LEAST_S + delay_s
        if not (self._slipping(location) or standing) or not asked_mps:
            return None
        self.interrupt()
        body, side = self._body, math.copysign(1.0, asked_mps)
        ahead_m = body.center_x_m + side * (body.half_x_m + body.round_m + _BEYOND_OUTLINE_M)
        hit = location.map_from_base @ Pose(ahead_m, 0.0, 0.0)
        return Retreat(hit[:2], -side * min(_BACK_MPS, body.reverse_mps), pose, now_s)

    def _slipping(self, location: Location) -> bool:
        """Return whether the localiser keeps putting the robot back in one place."""
        before, self._location = self._location, location
        if before is None or location.map_from_base.distance_m(self._placed) > _PLACED_M:
            self._placed, self._slipped_m = location.map_from_base, 0.0
        elif location.map_from_odom != before.map_from_odom:
            odom_from_base = location.map_from_odom.inverse() @ location.map_from_base
            ahead_m = (location.map_from_base.inverse() @ before.map_from_odom @ odom_from_base).x
            self._slipped_m += min(max(ahead_m, -_CORRECTION_M), _CORRECTION_M)
        return abs(self._slipped_m) > _SLIPPED_M
