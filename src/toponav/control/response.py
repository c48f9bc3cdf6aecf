"""How the base answers commands: its delay, dead band and slowness, estimated while driving."""

from __future__ import annotations

import numpy as np

from toponav.control.braking import MAX_DELAY_S
from toponav.geometry import Array
from toponav.jit import kernel
from toponav.messages import Motion
from toponav.robot import Body

_DELAY_STEP_S = 0.05
_DELAYS = round(MAX_DELAY_S / _DELAY_STEP_S) + 1
_KEPT = 64
_MEMORY = 0.97  # of the evidence, at each telling sample
_TELLING_SHARE = 0.1  # of the top speed or turn rate, by which a command must have changed
_WIDEST_MPS, _WIDEST_RADPS = 0.08, 0.6  # a base that ignores more than this is stalled
_IGNORED_S = 0.4
_LEAST_SHARE = 0.15  # of a command; less is no slow floor, but no answer at all
_SHARE_MEMORY = 0.9  # at each step


class Response:
    def __init__(self, body: Body) -> None:
        self.delay_s = body.delay_s
        self.dead_band_mps = self.dead_band_radps = 0.0
        self.share = 1.0  # of the commanded motion, that the floor has lately allowed
        self._least_delay_s, self._swept_m = body.delay_s, body.swept_m
        self._limits = np.array(
            ((body.speed_mps, body.yaw_rate_radps), (body.accel_mps2, body.yaw_accel_radps2))
        )
        self._ideal = np.zeros((_KEPT, 3))  # a ring: time and velocity of a base with no delay
        self._sums = np.zeros((_DELAYS, 2, 3))
        self._count = 0
        self._ignored_since_s: float | None = None

    def interrupt(self) -> None:
        """The base is not getting the commands that `observe` is told of."""
        self._count, self._ignored_since_s = 0, None

    def doubt_dead_band(self) -> None:
        """Commands are lifted above it, so nothing else would show that it has narrowed."""
        self.dead_band_mps *= 0.7
        self.dead_band_radps *= 0.7

    def observe(self, motion: Motion, command: tuple[float, float]) -> None:
        """Take the velocity now, and the command in force since the last call."""
        measured = (motion.speed_mps, motion.yaw_rate_radps)
        best = _fit_delay(
            self._ideal,
            self._count,
            self._sums,
            self._limits,
            round(self.delay_s / _DELAY_STEP_S),
            motion.stamp_s,
            *command,
            *measured,
        )
        self._count += 1
        if best >= 0:
            self.delay_s = max(best * _DELAY_STEP_S, self._least_delay_s)
        speed_mps, rate_radps = abs(command[0]), abs(command[1])
        slight = speed_mps < _WIDEST_MPS and rate_radps < _WIDEST_RADPS
        asked_mps = speed_mps + rate_radps * self._swept_m
        given_mps = abs(measured[0]) + abs(measured[1]) * self._swept_m
        answered = given_mps > _LEAST_SHARE * asked_mps > 0.0
        share = min(given_mps / asked_mps, 1.0) if answered else 1.0
        self.share = _SHARE_MEMORY * self.share + (1 - _SHARE_MEMORY) * share
        if not slight or answered or abs(measured[0]) > 0.004 or abs(measured[1]) > 0.015:
            self._ignored_since_s = None
        elif not any(command):  # expecting to have moved, the controller lets go now and then
            return
        elif self._ignored_since_s is None:
            self._ignored_since_s = motion.stamp_s
        elif motion.stamp_s - self._ignored_since_s > self.delay_s + _IGNORED_S:
            self._ignored_since_s = None
            self.dead_band_mps = min(max(self.dead_band_mps, 1.4 * speed_mps), _WIDEST_MPS)
            self.dead_band_radps = min(max(self.dead_band_radps, 1.4 * rate_radps), _WIDEST_RADPS)

    def lift(self, command: tuple[float, float]) -> tuple[float, float]:
        """Return the slowest command along the same arc that the base will not ignore."""
        if not (self.dead_band_mps or self.dead_band_radps) or not any(command):
            return command
        share = max(
            abs(command[0]) / (self.dead_band_mps or 0.01),
            abs(command[1]) / (self.dead_band_radps or 0.05),
        )
        return command if share >= 1.0 else (command[0] / share, command[1] / share)


@kernel
def _fit_delay(
    ideal: Array,
    count: int,
    sums: Array,
    limits: Array,
    current: int,
    now_s: float,
    command_mps: float,
    command_radps: float,
    speed_mps: float,
    rate_radps: float,
) -> int:
    """Add a sample. Return the index of a delay that fits clearly better than `current`, or -1.

    Each delay gets its own best gain, or a slow floor would pass for a late base.
    """
    command, measured = (command_mps, command_radps), (speed_mps, rate_radps)
    new, old = count % _KEPT, (count - 1) % _KEPT
    ideal[new, 0] = now_s
    for axis in range(2):
        ideal[new, 1 + axis] = measured[axis]
        if count:
            most, before = limits[1, axis] * (now_s - ideal[old, 0]), ideal[old, 1 + axis]
            ideal[new, 1 + axis] = min(max(command[axis], before - most), before + most)
    expected, k = np.empty((_DELAYS, 2)), count
    for d in range(_DELAYS):
        then_s = now_s - d * _DELAY_STEP_S
        while ideal[k % _KEPT, 0] > then_s + 1e-6:
            k -= 1
            if k < 0 or k <= count - _KEPT:
                return -1
        a, b = k % _KEPT, min(k + 1, count) % _KEPT
        share = max(then_s - ideal[a, 0], 0.0) / max(ideal[b, 0] - ideal[a, 0], 1e-3)
        for axis in range(2):
            expected[d, axis] = ideal[a, 1 + axis] * (1 - share) + ideal[b, 1 + axis] * share
    misfit = np.zeros(_DELAYS)
    for axis in range(2):
        low = high = expected[0, axis]
        for d in range(_DELAYS):
            low, high = min(low, expected[d, axis]), max(high, expected[d, axis])
        for d in range(_DELAYS):
            if high - low > _TELLING_SHARE * limits[0, axis]:
                x, y = expected[d, axis] / limits[0, axis], measured[axis] / limits[0, axis]
                sums[d, axis, 0] = _MEMORY * sums[d, axis, 0] + x * x
                sums[d, axis, 1] = _MEMORY * sums[d, axis, 1] + x * y
                sums[d, axis, 2] = _MEMORY * sums[d, axis, 2] + y * y
            misfit[d] += sums[d, axis, 2] - sums[d, axis, 1] ** 2 / (sums[d, axis, 0] + 1e-9)
    best = 0
    for d in range(_DELAYS):
        if misfit[d] < misfit[best]:
            best = d
    return best if misfit[best] < 0.6 * misfit[current] - 0.01 else -1
