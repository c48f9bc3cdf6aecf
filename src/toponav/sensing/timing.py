"""Undoes the robot's motion during a sweep.

Drivers disagree on whether the stamp is the sweep's start or its end, and several fill the array
against the order of time while saying otherwise. So their word is ignored. Scans taken at unlike
turn rates are compared under each possible timing, and none is applied until one is clearly right.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Callable

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.messages import Motion, Sweep

# When the first and the last beam were taken, in sweeps after the stamp.
_INSTANT = (0.0, 0.0)
_TIMINGS = (_INSTANT, (0.0, 1.0), (1.0, 0.0), (-1.0, 0.0), (0.0, -1.0))
_LONGEST_PERIOD_S = 0.3  # slower scans have been thinned out, so their spacing is not the sweep's
_CONTRAST_RAD = 0.05  # between the turns made during two sweeps, for them to be worth comparing
_REFERENCE_S, _REFERENCE_M = 1.5, 0.7
_TRIALS, _MOST_TRIALS = 8, 240
_CLEAR_SHARE = 0.75  # of the next best misfit
_MISFIT_M = 0.15

Seen = tuple[Sweep, list[Array]]  # and how the lidar moved, under each timing


class Timing:
    def __init__(self, motion: Callable[[float], Motion | None]) -> None:
        self._motion = motion
        self._periods_s: deque[float] = deque(maxlen=7)
        self._stamp_s = -math.inf
        self._reference: tuple[Seen, float] | None = None
        self._misfit_m, self._trials = np.zeros(len(_TIMINGS)), 0
        self.found: tuple[float, float] | None = None

    def leave_alone(self) -> None:
        self.found = _INSTANT

    def correct(self, sweep: Sweep, yaw_rate_radps: float) -> Sweep:
        """Return the sweep as if all of it had been taken at its stamp, or else unchanged."""
        if self.found == _INSTANT:
            return sweep
        self._periods_s.append(abs(sweep.stamp_s - self._stamp_s))
        self._stamp_s = sweep.stamp_s
        period_s = statistics.median_low(self._periods_s)
        if period_s > _LONGEST_PERIOD_S:
            return sweep
        sweep_s = period_s * min(len(sweep.hit) * sweep.step_rad / math.tau, 1.0)
        if self.found is None:
            self._study(sweep, sweep_s, yaw_rate_radps * sweep_s)
        if self.found is None or self.found == _INSTANT:
            return sweep
        return _straightened(sweep, self._track(sweep, sweep_s, self.found))

    def _track(self, sweep: Sweep, sweep_s: float, timing: tuple[float, float]) -> Array:
        """Return the fan's pose (3, 3) at the first, middle and last beam, relative to its own."""
        track = np.zeros((3, 3))
        fan_from_odom = _fan(sweep).inverse()
        for row, share in enumerate((timing[0], sum(timing) / 2, timing[1])):
            if share:
                if not (motion := self._motion(sweep.stamp_s + share * sweep_s)):
                    return np.zeros((3, 3))
                track[row] = fan_from_odom @ motion.odom_from_base @ sweep.base_from_fan
        return track

    def _study(self, sweep: Sweep, sweep_s: float, turn_rad: float) -> None:
        if self._reference:
            before, turn_before_rad = self._reference
            recent = 0 < sweep.stamp_s - before[0].stamp_s < _REFERENCE_S
            if recent and sweep.odom_from_base.distance_m(before[0].odom_from_base) < _REFERENCE_M:
                if abs(turn_rad - turn_before_rad) > _CONTRAST_RAD:
                    self._compare(before, self._seen(sweep, sweep_s))
                return
        self._reference = (self._seen(sweep, sweep_s), turn_rad)

    def _seen(self, sweep: Sweep, sweep_s: float) -> Seen:
        return sweep, [self._track(sweep, sweep_s, timing) for timing in _TIMINGS]

    def _compare(self, before: Seen, after: Seen) -> None:
        for k in range(len(_TIMINGS)):
            a, b = (_straightened(sweep, tracks[k]) for sweep, tracks in (before, after))
            a_from_b = _fan(a).inverse() @ _fan(b)
            self._misfit_m[k] += _misfit_m(
                a.free_m, a.hit, a.step_rad, b.free_m, b.hit, b.step_rad, *a_from_b
            )
        self._trials += 1
        if self._trials % _TRIALS == 0:
            best, second = np.argsort(self._misfit_m)[:2]
            if self._misfit_m[best] < _CLEAR_SHARE * self._misfit_m[second]:
                self.found = _TIMINGS[best]
            elif self._trials >= _MOST_TRIALS:
                self.found = _INSTANT
            self._misfit_m *= 0.5


def _fan(sweep: Sweep) -> Pose:
    return sweep.odom_from_base @ sweep.base_from_fan


def _straightened(sweep: Sweep, track: Array) -> Sweep:
    if np.abs(track).max() < 1e-3:
        return sweep
    beams = _rebin(sweep.free_m, sweep.hit, sweep.guessed, sweep.step_rad, track)
    return Sweep(sweep.stamp_s, sweep.odom_from_base, sweep.base_from_fan, sweep.step_rad, *beams)


@kernel
def _rebin(
    free_m: Array, hit: Array, guessed: Array, step_rad: float, track: Array
) -> tuple[Array, Array, Array]:
    """Move each beam's end by the fan's pose at its time, and read the result on an even fan."""
    beams = len(free_m)
    range_m, at = np.empty(beams), np.empty(beams)  # `at` is a bearing, in beams
    for i in range(beams):
        along = 2.0 * i / max(beams - 1, 1)
        k = min(int(along), 1)
        x_m = track[k, 0] + (track[k + 1, 0] - track[k, 0]) * (along - k)
        y_m = track[k, 1] + (track[k + 1, 1] - track[k, 1]) * (along - k)
        aim_rad = i * step_rad + track[k, 2] + (track[k + 1, 2] - track[k, 2]) * (along - k)
        range_m[i], at[i] = free_m[i], aim_rad / step_rad
        if hit[i]:
            cos, sin = math.cos(aim_rad), math.sin(aim_rad)
            ahead_m, left_m = free_m[i] + x_m * cos + y_m * sin, y_m * cos - x_m * sin
            range_m[i] = math.sqrt(ahead_m * ahead_m + left_m * left_m)
            at[i] += math.atan2(left_m, ahead_m) / step_rad
    new_m, new_hit = np.zeros(beams, np.float32), np.zeros(beams, np.uint8)
    new_guessed, turn = np.zeros(beams, np.uint8), round(math.tau / step_rad)
    for i in range(beams - 1):
        joined = hit[i] and hit[i + 1] and abs(range_m[i] - range_m[i + 1]) < 0.1 * range_m[i]
        for k in range(math.ceil(at[i]), math.ceil(min(at[i + 1], at[i] + 3))):
            share, j = (k - at[i]) / (at[i + 1] - at[i]), k % turn
            nearer = i + (share > 0.5)
            if j < beams and free_m[nearer] > 0.0 and not (new_hit[j] and not hit[nearer]):
                new_m[j], new_hit[j], new_guessed[j] = range_m[nearer], hit[nearer], guessed[nearer]
                if joined:
                    new_m[j] = range_m[i] + (range_m[i + 1] - range_m[i]) * share
    for i in range(beams):  # a thin pole must not fall between two of the new beams
        j = round(at[i]) % turn
        if hit[i] and j < beams and (not new_hit[j] or range_m[i] < 0.9 * new_m[j]):
            new_m[j], new_hit[j], new_guessed[j] = range_m[i], 1, 0
    return new_m, new_hit, new_guessed


@kernel
def _misfit_m(
    a_m: Array,
    a_hit: Array,
    a_step_rad: float,
    b_m: Array,
    b_hit: Array,
    b_step_rad: float,
    x_m: float,
    y_m: float,
    yaw_rad: float,
) -> float:
    """Return by how much b's hits, placed at a pose in a's fan, miss a's ranges on average."""
    total_m, count = _MISFIT_M, 1
    for i in range(0, len(b_m), len(b_m) // 240 + 1):
        if b_hit[i]:
            px = x_m + b_m[i] * math.cos(yaw_rad + i * b_step_rad)
            py = y_m + b_m[i] * math.sin(yaw_rad + i * b_step_rad)
            j = round(math.atan2(py, px) % math.tau / a_step_rad)
            if j < len(a_m) and a_hit[j]:
                total_m += min(abs(math.sqrt(px * px + py * py) - a_m[j]), _MISFIT_M)
                count += 1
    return total_m / count
