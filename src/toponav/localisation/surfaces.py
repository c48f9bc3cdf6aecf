"""Surfaces to match: points about 5 cm apart, each with its normal and where it was seen from."""

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.messages import Sweep

X, Y, NX, NY, FROM_X, FROM_Y = range(6)  # columns; a thin pole has a zero normal
RANGE_M = 30.0
SPACING_M = 0.045
_IN_LINE_M = 0.025
_WALL_M, _FLAT_M = 0.6, 0.06  # nobody has a face so wide and so flat


def of_sweep(sweep: Sweep) -> Array:
    """Return a sweep's surfaces (N, 6) in the base frame."""
    return _extract(sweep.free_m, sweep.hit, *sweep.base_from_fan, sweep.step_rad)


def moved(surfaces: Array, pose: Pose) -> Array:
    return _move(surfaces, float(pose.x), float(pose.y), float(pose.yaw))


@kernel
def _move(surfaces: Array, x_m: float, y_m: float, yaw_rad: float) -> Array:
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    out = np.empty(surfaces.shape)
    for i in range(len(surfaces)):
        for column in (X, NX, FROM_X):
            a, b, shift = surfaces[i, column], surfaces[i, column + 1], column != NX
            out[i, column] = cos * a - sin * b + x_m * shift
            out[i, column + 1] = sin * a + cos * b + y_m * shift
    return out


@kernel
def in_walls(surfaces: Array) -> Array:
    """Return which points, in the order of a sweep, lie on something that cannot be people."""
    walls = np.zeros(len(surfaces), np.bool_)
    for a in range(len(surfaces)):
        b = a + 1
        while _gap_m(surfaces, b - 1, b) < _WALL_M and (
            b < a + 4 or _gap_m(surfaces, a, b) < _WALL_M
        ):
            b += 1
        if _gap_m(surfaces, b - 1, b) < _WALL_M:
            flat = True
            for i in range(a + 1, b):
                flat = flat and _straight(surfaces, a, i, b, _FLAT_M)
            if flat:
                walls[a : b + 1] = True
    return walls


@kernel
def _gap_m(points: Array, i: int, j: int) -> float:
    if min(i, j) < 0 or max(i, j) >= len(points):
        return math.inf
    return math.sqrt((points[i, X] - points[j, X]) ** 2 + (points[i, Y] - points[j, Y]) ** 2)


@kernel
def _straight(points: Array, a: int, i: int, b: int, within_m: float) -> bool:
    cross = (points[i, X] - points[a, X]) * (points[b, Y] - points[a, Y])
    cross -= (points[i, Y] - points[a, Y]) * (points[b, X] - points[a, X])
    return bool(abs(cross) < within_m * _gap_m(points, a, b))


@kernel
def _extract(
    free_m: Array, hit: Array, x_m: float, y_m: float, first_rad: float, step_rad: float
) -> Array:
    points = np.zeros((len(free_m), 6))
    beams = np.empty((len(free_m), 2), np.int64)  # each point's first and last
    count, members = 0, 0
    first_x_m = first_y_m = math.inf
    for i in range(len(free_m)):
        if hit[i] and free_m[i] < RANGE_M:
            px = x_m + free_m[i] * math.cos(first_rad + i * step_rad)
            py = y_m + free_m[i] * math.sin(first_rad + i * step_rad)
            if (px - first_x_m) ** 2 + (py - first_y_m) ** 2 > SPACING_M**2:
                first_x_m, first_y_m, members = px, py, 0
                beams[count, 0] = i
                count += 1
            members, beams[count - 1, 1] = members + 1, i
            points[count - 1, X] += (px - points[count - 1, X]) / members
            points[count - 1, Y] += (py - points[count - 1, Y]) / members
    points = points[:count]
    kept = np.zeros(count, np.bool_)
    for i in range(count):
        points[i, FROM_X], points[i, FROM_Y] = x_m, y_m
        dx, dy = x_m - points[i, X], y_m - points[i, Y]
        range_m = math.sqrt(dx * dx + dy * dy)
        near_m = 0.2 + 2 * range_m * step_rad
        before_m, after_m = _gap_m(points, i, i - 1), _gap_m(points, i, i + 1)
        a, b = i - (before_m < near_m), i + (after_m < near_m)
        # A wall seen at a shallow angle has sparse points, but they lie in line.
        sparse_m = 0.3 + 0.15 * range_m
        if max(before_m, after_m) < sparse_m and _straight(points, i - 1, i, i + 1, _IN_LINE_M):
            a, b = i - 1, i + 1
            wider_m = max(_gap_m(points, a, a - 1), _gap_m(points, b, b + 1))
            if wider_m < near_m and _straight(points, a - 1, i, b + 1, _IN_LINE_M):
                a, b = a - 1, b + 1
        length_m = _gap_m(points, a, b)
        kept[i] = True
        if length_m > 0.04:
            nx, ny = points[a, Y] - points[b, Y], points[b, X] - points[a, X]
            scale = math.copysign(1.0 / length_m, nx * dx + ny * dy)
            points[i, NX], points[i, NY] = nx * scale, ny * scale
        else:  # a lone point is a landmark only if it stands in front of what is on both sides
            for own, beside in ((beams[i, 0], beams[i, 0] - 1), (beams[i, 1], beams[i, 1] + 1)):
                kept[i] &= 0 <= beside < len(free_m) and free_m[beside] > free_m[own] + 0.2
    return points[kept]
