"""Getting out of a tight spot by turns on the spot and straight moves, forward and in reverse."""

from __future__ import annotations

import heapq
import math

import numpy as np

from toponav.control.follower import MARGIN_M, turn_rate_radps
from toponav.footprint import spare_m, surroundings
from toponav.geometry import Array, Pose, wrap
from toponav.jit import kernel
from toponav.robot import Body

_HEADINGS = 48
_STEP_M = 0.05
_BIN_M = 0.035
_BINS = 72  # across the searched square
_BUDGET = 6000  # states
_SPEED_MPS = 0.15
_FORWARD, _REVERSE, _LEFT, _RIGHT = range(4)


class Manoeuvre:
    """Legs to drive, each a pose in the odometry frame and whether turning reaches it."""

    def __init__(self, body: Body, legs: list[tuple[Pose, bool]]) -> None:
        self._body, self._legs = body, legs

    @classmethod
    def towards(cls, body: Body, obstacles: Array, pose: Pose, targets: Array) -> Manoeuvre | None:
        """Search for a way to any of `targets` (N, 2)."""
        steps = _search(body, obstacles, *pose, targets).tolist()
        legs = [
            (Pose(*step[:3]), step[3] >= _LEFT)
            for step, following in zip(steps, [*steps[1:], None], strict=False)
            # A long turn is cut in pieces, so that it goes the way round that was searched.
            if following is None
            or following[3] != step[3]
            or (step[3] >= _LEFT and step[4] % 16 == 0)
        ]
        return cls(body, legs) if legs else None

    def shift(self, new_from_old: Pose) -> None:
        self._legs = [(new_from_old @ target, turning) for target, turning in self._legs]

    def command(self, pose: Pose) -> tuple[float, float] | None:
        """Return a speed and yaw rate, or None when all legs are done."""
        while self._legs:
            target, turning = self._legs[0]
            error = pose.inverse() @ target
            if turning and abs(error.yaw) > 0.02:
                return 0.0, turn_rate_radps(self._body, error.yaw, 7.0) * 0.7
            if not turning and abs(error.x) > 0.01:
                top_mps = min(_SPEED_MPS, self._body.reverse_mps)
                speed_mps = math.copysign(min(0.03 + 2 * abs(error.x), top_mps), error.x)
                return speed_mps, turn_rate_radps(self._body, wrap(error.yaw), 2.0)
            del self._legs[0]
        return None


@kernel
def _search(
    body: Body, obstacles: Array, x0_m: float, y0_m: float, yaw0_rad: float, targets: Array
) -> Array:
    """Return rows of x, y, yaw, move and heading index along the way; none if there is no way."""
    half_m = _BINS * _BIN_M / 2
    near = surroundings(body, obstacles, (x0_m, y0_m, yaw0_rad), half_m + body.swept_m, MARGIN_M)
    seen = np.zeros((_BINS, _BINS, _HEADINGS), np.bool_)
    states = np.zeros((4 * _BUDGET + 1, 7))  # x, y, yaw, move, heading, cost, parent
    states[0, 0], states[0, 1], states[0, 2], states[0, 3] = x0_m, y0_m, yaw0_rad, -1.0
    queue, count = [(0.0, 0.0, 0)], 1
    while queue and count + 4 <= len(states):
        _, miss_m, here = heapq.heappop(queue)
        x_m, y_m, heading = states[here, 0], states[here, 1], int(states[here, 4])
        if here > 0 and miss_m < 0.06:
            length, k = 0, here
            while k > 0:
                length, k = length + 1, int(states[k, 6])
            way = np.empty((length, 5))
            for row in range(length - 1, -1, -1):
                for column in range(5):
                    way[row, column] = states[here, column]
                here = int(states[here, 6])
            return way
        row, column = int((y_m - y0_m + half_m) / _BIN_M), int((x_m - x0_m + half_m) / _BIN_M)
        if not (0 < row < _BINS and 0 < column < _BINS) or seen[row, column, heading]:
            continue
        seen[row, column, heading] = True
        for move in range(4):
            to_heading = (heading + (move == _LEFT) - (move == _RIGHT)) % _HEADINGS
            yaw_rad = yaw0_rad + to_heading * math.tau / _HEADINGS
            step_m = _STEP_M * (int(move == _FORWARD) - int(move == _REVERSE))
            to_x_m, to_y_m = x_m + step_m * math.cos(yaw_rad), y_m + step_m * math.sin(yaw_rad)
            room_m = spare_m(body, near, to_x_m, to_y_m, yaw_rad)
            if room_m < 0.0:
                continue
            cost_m = states[here, 5] + (0.05, 0.08, 0.02, 0.02)[move] + 2 * max(0.03 - room_m, 0.0)
            cost_m += 0.1 * (move != states[here, 3])
            miss_m = math.inf
            for k in range(len(targets)):
                miss_m = min(miss_m, math.hypot(targets[k, 0] - to_x_m, targets[k, 1] - to_y_m))
            state = states[count]
            state[0], state[1], state[2], state[3] = to_x_m, to_y_m, yaw_rad, move
            state[4], state[5], state[6] = to_heading, cost_m, here
            heapq.heappush(queue, (cost_m + 3 * miss_m, miss_m, count))
            count += 1
    return np.empty((0, 5))
