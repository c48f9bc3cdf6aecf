"""How far the robot has come along its paths, and for how long it has got nowhere."""

from __future__ import annotations

import math

from toponav.control.pilot import Situation
from toponav.geometry import Array
from toponav.polyline import locate
from toponav.robot import Body

_STRIDE_S = 0.4  # at top speed; less is no headway
_LONGEST_STRIDE_M = 0.3
_STEP_S, _GAP_S = 0.1, 2.0  # between calls: the most that counts, and what starts afresh


class Headway:
    """Circling, dithering and backing away all count for nothing."""

    def __init__(self, body: Body) -> None:
        self._stride_m = min(_STRIDE_S * body.speed_mps, _LONGEST_STRIDE_M)
        self.best_m = self.idle_s = 0.0
        self._gained_m = 0.0  # since `best_m`
        self._last_s, self._last_xy = -math.inf, (0.0, 0.0)

    def follow(self, situation: Situation) -> None:
        xy, step_s = situation.state[:2], situation.now_s - self._last_s
        if 0.0 <= step_s <= _GAP_S:
            self._gained_m += _gain_m(situation.path, self._last_xy, xy)
            self.idle_s += min(step_s, _STEP_S) * situation.floor_share
        else:
            self.excuse()
        self._last_s, self._last_xy = situation.now_s, xy
        if self._gained_m > self._stride_m:
            self.best_m, self._gained_m, self.idle_s = self.best_m + self._gained_m, 0.0, 0.0

    def excuse(self) -> None:
        self._gained_m, self.idle_s = max(self._gained_m, 0.0), 0.0


def _gain_m(path: Array, before: tuple[float, float], after: tuple[float, float]) -> float:
    """Return the part of a short move that is in the direction of the path beside it."""
    i = min(int(locate(path, after[0], after[1], 0.0)[0]), len(path) - 2)
    dx, dy = (path[i + 1, :2] - path[i, :2]).tolist()
    along_m2: float = (after[0] - before[0]) * dx + (after[1] - before[1]) * dy
    return along_m2 / (math.hypot(dx, dy) + 1e-9)
