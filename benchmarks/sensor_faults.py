"""A lidar and odometry that fail now and then, in the ways that real drivers do."""

import dataclasses
import math

import numpy as np

from toponav.geometry import Pose
from toponav.messages import Odometry, Scan

KINDS = {
    "no scan": Scan,
    "the same scan": Scan,
    "a frozen scan under new stamps": Scan,
    "30% of beams 0.0": Scan,
    "30% of beams NaN": Scan,
    "no valid beam": Scan,
    "late stamps": Scan,
    "no odometry": Odometry,
    "NaN odometry": Odometry,
}
LASTS_S = (0.2, 4.0)


class Faults:
    def __init__(self, seed, every_s=120.0):
        self._rng, self._every_s = np.random.default_rng(seed), every_s
        self._span_s = self._last = None
        self.count = 0

    def __call__(self, readings):
        """Return what the drivers send in place of these readings."""
        return [sent for reading in readings if (sent := self._pass(reading))]

    def _pass(self, reading):
        now_s, rng = reading.stamp_s, self._rng
        if self._span_s is None or now_s > self._span_s[1]:
            self.count += self._span_s is not None
            begins_s = now_s + 1 + rng.exponential(self._every_s)
            self._span_s = (begins_s, begins_s + rng.uniform(*LASTS_S))
            self._kind = rng.choice(list(KINDS))
        if now_s >= self._span_s[0] and isinstance(reading, KINDS[self._kind]):
            return self._spoil(reading)
        if isinstance(reading, Scan):
            self._last = reading
        return reading

    def _spoil(self, reading):
        match self._kind:
            case "the same scan":
                return self._last
            case "a frozen scan under new stamps":
                return dataclasses.replace(self._last, stamp_s=reading.stamp_s)
            case "30% of beams 0.0":
                return self._blinded(reading, 0.3, 0.0)
            case "30% of beams NaN":
                return self._blinded(reading, 0.3, math.nan)
            case "no valid beam":
                return self._blinded(reading, 1.0, math.nan)
            case "late stamps":
                return dataclasses.replace(reading, stamp_s=reading.stamp_s - 2.0)
            case "NaN odometry":
                return Odometry(reading.stamp_s, Pose(*[math.nan] * 3), math.nan, math.nan)
        return None

    def _blinded(self, scan, share, value):
        ranges_m = scan.ranges_m.copy()
        ranges_m[self._rng.random(len(ranges_m)) < share] = value
        return dataclasses.replace(scan, ranges_m=ranges_m)
