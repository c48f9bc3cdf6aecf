"""Where a point is along a route."""

import math

from toponav.geometry import Array
from toponav.jit import kernel

_WINDOW = 60


@kernel
def segment_gap_m(
    x_m: float, y_m: float, ax_m: float, ay_m: float, bx_m: float, by_m: float
) -> float:
    dx, dy = bx_m - ax_m, by_m - ay_m
    share = min(
        max(((x_m - ax_m) * dx + (y_m - ay_m) * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0
    )
    return math.sqrt((ax_m + share * dx - x_m) ** 2 + (ay_m + share * dy - y_m) ** 2)


@kernel
def locate(points: Array, x_m: float, y_m: float, after: float) -> tuple[float, float]:
    """Return the fractional index, from `after` on, of a polyline's nearest place; and the gap.

    It stops where the line draws away, so a later pass on the other side of a wall is not taken.
    """
    best, best_m = after, math.inf
    first = min(int(after), len(points) - 2)
    for i in range(first, min(first + _WINDOW, len(points) - 1)):
        dx, dy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
        px, py = x_m - points[i, 0], y_m - points[i, 1]
        share = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), after - i, 0.0), 1.0)
        gap_m = math.sqrt((px - share * dx) ** 2 + (py - share * dy) ** 2)
        if gap_m < best_m:
            best, best_m = i + share, gap_m
        elif gap_m > best_m + 0.15:
            break
    return best, best_m
