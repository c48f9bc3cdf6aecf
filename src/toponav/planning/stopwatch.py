"""Times each stretch that the robot drives, whatever becomes of its route meanwhile."""

from __future__ import annotations

import numpy as np

from toponav.geometry import Pose, wrap
from toponav.messages import Experience, Location
from toponav.robot import Body

_STEP_M = 0.15  # shorter steps would add up the localiser's jitter
_STRETCH_M = 0.75
_SLOWEST = 8.0  # beyond this it was a blockage, which is counted apart


class Stopwatch:
    def __init__(self, body: Body) -> None:
        self._body = body
        # Speeding up and braking say nothing about the floor.
        self.ramp_m = 0.2 + body.speed_mps**2 / body.accel_mps2
        self._last: Location | None = None
        self._start = self._stepped = Pose()
        self._driven_m = self._clock_s = 0.0

    def interrupt(self) -> None:
        """Forget the stretch under way, because something other than the floor held it up."""
        self._last = None

    def advance(self, location: Location) -> Experience | None:
        last, self._last, pose = self._last, location, location.map_from_base
        if last is None or location.stamp_s < last.stamp_s:
            self._stepped, self._driven_m = pose, -self.ramp_m
            return None
        turning_s = abs(wrap(pose.yaw - last.map_from_base.yaw)) / self._body.yaw_rate_radps
        self._clock_s += location.stamp_s - last.stamp_s - turning_s
        if (step_m := pose.distance_m(self._stepped)) < _STEP_M:
            return None
        ramping, self._stepped = self._driven_m < 0, pose
        self._driven_m += step_m
        if self._driven_m < (0.0 if ramping else _STRETCH_M):
            return None
        slowness = self._clock_s * self._body.speed_mps / max(self._driven_m, _STEP_M)
        ends = np.array((self._start[:2], pose[:2]))
        self._start, self._driven_m, self._clock_s = pose, 0.0, 0.0
        if ramping:
            return None
        return Experience(location.stamp_s, ends, min(max(slowness, 1.0), _SLOWEST), location.frame)
