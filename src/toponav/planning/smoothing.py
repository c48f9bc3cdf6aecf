"""Pulls a route taut, taking each short cut that is drivable and costs no more."""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.planning.terrain import Terrain, cost_up_to_m, line_cost_m

_FINEST_M = 0.15
_LONGEST_CUT_M = 30.0  # bounds the work on a long route
_SAMPLING = 1.0003  # sampling alone makes equal costs differ by this much
_BLOCKED_M = 1e3  # what a stretch through a block counts as, so that any way round is better


@kernel
def smooth(terrain: Terrain, points: Array) -> Array:
    """Return the corners of a route with the same ends as the polyline `points` (N, 2)."""
    for k in range(3):  # from each end in turn, since a greedy cut overshoots corners
        points = _cut_backwards(terrain, points, k > 0)
    return points[::-1].copy()


@leaf
def _paid_m(terrain: Terrain, ax_m: float, ay_m: float, bx_m: float, by_m: float) -> float:
    cost_m = line_cost_m(terrain, ax_m, ay_m, bx_m, by_m, -math.inf)
    return cost_m if cost_m < math.inf else _BLOCKED_M


@kernel
def _cut_backwards(terrain: Terrain, points: Array, between: bool) -> Array:
    """Make one pass, and return its corners last first. Cuts end on points, or also `between`."""
    x, y, last = points[:, 0], points[:, 1], len(points) - 1
    cost_m = np.zeros(len(points))
    for i in range(last):
        cost_m[i + 1] = cost_m[i] + _paid_m(terrain, x[i], y[i], x[i + 1], y[i + 1])
    corners = np.empty((2 * len(points), 2))
    count, i, far = len(corners), 0, 0
    x_m, y_m, here_m = x[0], y[0], 0.0  # on the line that leaves point i, and the cost up to there
    while i < last:
        count -= 1
        corners[count, 0], corners[count, 1] = x_m, y_m
        while far < last and cost_m[far] < here_m + _LONGEST_CUT_M:
            far += 1
        span = min(max(far - i, 4), last - i)
        while span > 1:
            most_m = (cost_m[i + span] - here_m) * _SAMPLING
            to_x_m, to_y_m = x[i + span], y[i + span]
            if cost_up_to_m(terrain, x_m, y_m, to_x_m, to_y_m, terrain.passable_m, most_m) < 1e99:
                break
            span = span * 3 // 4
        i += span
        corner, from_x_m, from_y_m = (x[i], y[i]), x_m, y_m
        x_m, y_m, before_m, here_m = x[i], y[i], cost_m[i] - here_m, cost_m[i]
        if i == last or not between:
            continue
        # If nothing beyond the corner can be reached from afar, come nearer and try again.
        nearer = False
        while True:
            to = _beyond(terrain, (from_x_m, from_y_m), before_m, corner, (x[i + 1], y[i + 1]))
            if to[:2] != corner or math.hypot(x_m - from_x_m, y_m - from_y_m) < 2 * _FINEST_M:
                break
            from_x_m, from_y_m, nearer = (from_x_m + 3 * x_m) / 4, (from_y_m + 3 * y_m) / 4, True
            before_m = _paid_m(terrain, from_x_m, from_y_m, x_m, y_m)
        if nearer and to[:2] != corner:
            count -= 1
            corners[count, 0], corners[count, 1] = from_x_m, from_y_m
        x_m, y_m, here_m = to[0], to[1], here_m + to[2]
    corners[count - 1, 0], corners[count - 1, 1] = x[last], y[last]
    return corners[count - 1 :]


@leaf
def _beyond(
    terrain: Terrain,
    start: tuple[float, float],
    before_m: float,
    corner: tuple[float, float],
    after: tuple[float, float],
) -> tuple[float, float, float]:
    """Return how far past a corner a cut from `start` can end, and the cost from the corner on.

    `before_m` is what the route costs from `start` to the corner.
    """
    dx, dy = after[0] - corner[0], after[1] - corner[1]
    length_m = math.sqrt(dx * dx + dy * dy)
    best, good_m, bad_m, try_m = (corner[0], corner[1], 0.0), 0.0, length_m, _FINEST_M
    while bad_m - good_m > max(_FINEST_M, good_m / 4):
        x_m, y_m = corner[0] + dx * try_m / length_m, corner[1] + dy * try_m / length_m
        on_m = best[2] + _paid_m(terrain, best[0], best[1], x_m, y_m)
        most_m = (before_m + on_m) * _SAMPLING
        if cost_up_to_m(terrain, x_m, y_m, *start, terrain.passable_m, most_m) < math.inf:
            best, good_m = (x_m, y_m, on_m), try_m
        else:
            bad_m = try_m
        try_m = min(4 * good_m, (good_m + bad_m) / 2)
    return best
