"""The next stretch of the route, bent clear of what the lidar sees now, with speed limits."""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.robot import Body

X, Y, SPEED, ROOM = range(4)  # columns; ROOM is the clearance beside the robot's flanks
_MAX_SHIFT_M = 0.35
_RELAXATIONS = 12
_STRETCH = 6  # points that share one search for obstacles


def look_ahead(body: Body) -> tuple[int, float]:
    """Return how many of the route's points make a local path, and how far obstacles matter."""
    horizon_m = 1.0 + 0.5 * body.speed_mps + body.speed_mps**2 / body.accel_mps2
    return round(horizon_m / 0.1), horizon_m + 2 * body.comfortable_m + 0.3


@kernel
def local_path(body: Body, route: Array, obstacles: Array, ends: bool) -> Array:
    """Return (N, 4) rows for the points of `route` (N >= 2). With `ends`, it stops at the last."""
    count, wanted_m = len(route), body.comfortable_m
    path = np.empty((count, 4))
    normal, bounds = np.empty((count, 2)), np.empty((count, 2))
    near, found = np.empty_like(obstacles), 0
    for i in range(count):
        if i % _STRETCH == 0:
            reach_m = math.hypot(wanted_m, wanted_m + _MAX_SHIFT_M)
            found = _gather(obstacles, route[i : i + _STRETCH], reach_m, near)
        before, after = max(i - 2, 0), min(i + 2, count - 1)
        tx, ty = route[after, 0] - route[before, 0], route[after, 1] - route[before, 1]
        length_m = math.sqrt(tx * tx + ty * ty) + 1e-9
        tx, ty = tx / length_m, ty / length_m
        # Each obstacle abreast of this point bounds its sideways shift, from one side.
        low_m, high_m = -_MAX_SHIFT_M, _MAX_SHIFT_M
        right_m = left_m = math.inf
        for k in range(found):
            dx, dy = near[k, 0] - route[i, 0], near[k, 1] - route[i, 1]
            along_m, across_m = dx * tx + dy * ty, dy * tx - dx * ty
            if abs(along_m) < wanted_m and abs(across_m) < wanted_m + _MAX_SHIFT_M:
                half_m = math.sqrt(wanted_m**2 - along_m**2)
                if across_m < 0.0:
                    low_m = max(low_m, across_m + half_m)
                    right_m = min(right_m, math.sqrt(dx * dx + dy * dy))
                else:
                    high_m = min(high_m, across_m - half_m)
                    left_m = min(left_m, math.sqrt(dx * dx + dy * dy))
        if low_m > high_m:
            low_m = high_m = (low_m + high_m) / 2
        limit_m = _MAX_SHIFT_M
        if ends:
            limit_m = min(limit_m, 0.06 * (count - 1 - i))
        bounds[i, 0] = min(max(low_m, -limit_m), limit_m)
        bounds[i, 1] = min(max(high_m, -limit_m), limit_m)
        normal[i, 0], normal[i, 1] = -ty, tx
        shift_m = min(max(0.0, bounds[i, 0]), bounds[i, 1])
        path[i, X], path[i, Y] = route[i, 0] - ty * shift_m, route[i, 1] + tx * shift_m
        path[i, ROOM] = min(right_m + shift_m, left_m - shift_m) - body.half_y_m - body.round_m
    for _ in range(_RELAXATIONS):
        for i in range(1, count - 1):
            dx = (path[i - 1, X] + path[i + 1, X]) / 2 - route[i, 0]
            dy = (path[i - 1, Y] + path[i + 1, Y]) / 2 - route[i, 1]
            shift_m = min(max(dx * normal[i, 0] + dy * normal[i, 1], bounds[i, 0]), bounds[i, 1])
            path[i, X] = route[i, 0] + normal[i, 0] * shift_m
            path[i, Y] = route[i, 1] + normal[i, 1] * shift_m
    _set_speeds(body, path, ends)
    return path


@leaf
def _gather(points: Array, stretch: Array, reach_m: float, near: Array) -> int:
    """Fill `near` with all points within reach of a stretch, and a few more. Return how many."""
    x_m, y_m = stretch[len(stretch) // 2, 0], stretch[len(stretch) // 2, 1]
    spread_m2, found = 0.0, 0
    for i in range(len(stretch)):
        spread_m2 = max(spread_m2, (stretch[i, 0] - x_m) ** 2 + (stretch[i, 1] - y_m) ** 2)
    within_m2 = (reach_m + math.sqrt(spread_m2)) ** 2
    for k in range(len(points)):
        near[found, 0], near[found, 1] = points[k, 0], points[k, 1]
        found += (points[k, 0] - x_m) ** 2 + (points[k, 1] - y_m) ** 2 <= within_m2
    return found


@leaf
def _set_speeds(body: Body, path: Array, ends: bool) -> None:
    """Limit speed by room and by curvature, and slow down in time for each limit."""
    count = len(path)
    for i in range(count - 1, -1, -1):
        speed_mps = min(body.speed_mps, max(0.1, 8.0 * path[i, ROOM]))
        if 3 <= i < count - 3:
            ax, ay = path[i, X] - path[i - 3, X], path[i, Y] - path[i - 3, Y]
            bx, by = path[i + 3, X] - path[i, X], path[i + 3, Y] - path[i, Y]
            turn_rad = abs(math.atan2(ax * by - ay * bx, ax * bx + ay * by))
            radius_m = math.sqrt(ax * ax + ay * ay) / (turn_rad + 1e-6)
            sideways_mps = math.sqrt(0.5 * body.accel_mps2 * radius_m)
            speed_mps = min(
                speed_mps, max(0.1, min(sideways_mps, 0.7 * body.yaw_rate_radps * radius_m))
            )
        if i < count - 1:
            step_m = math.hypot(path[i + 1, X] - path[i, X], path[i + 1, Y] - path[i, Y])
            speed_mps = min(
                speed_mps, math.sqrt(path[i + 1, SPEED] ** 2 + body.accel_mps2 * step_m)
            )
        elif ends:
            speed_mps = 0.0
        path[i, SPEED] = speed_mps
