"""A lidar for the few dozen solids of a course. Each visits its beams, which is quicker here."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel, leaf
from toponav.robot import Lidar
from toponav.sim.lidar import SimLidar, reading_m
from toponav.sim.world import World

_NOISE_STARTS = 1009  # a scan's noise is a stretch of one long draw; a prime, so all get a turn
_NOISE_STRIDE = 389


class CourseLidar(SimLidar):
    def __init__(self, lidar: Lidar, world: World, rng: np.random.Generator) -> None:
        super().__init__(lidar, world, rng)
        self._noise = rng.standard_normal(_NOISE_STARTS + lidar.beams, np.float32)
        self._start = 0
        self._fan = (*self.mount.base_from_lidar, self._first_rad, self._step_rad)
        self._sensor = (lidar.noise_m, lidar.range_min_m, lidar.range_max_m)

    def ranges_m(self, world_from_base: Pose, discs: Array | None) -> Array:
        self._start = (self._start + _NOISE_STRIDE) % _NOISE_STARTS
        return _scan(
            self.outlines.tables[0],
            np.empty((0, 3)) if discs is None else discs,
            self._directions,
            world_from_base[:],
            self._fan,
            self._noise[self._start :],
            self._sensor,
        )


@kernel
def _scan(
    shapes: Array,
    discs: Array,
    directions: Array,
    base: tuple[float, float, float],
    fan: tuple[float, float, float, float, float],
    noise: Array,
    sensor: tuple[float, float, float],
) -> Array:
    x_m = base[0] + math.cos(base[2]) * fan[0] - math.sin(base[2]) * fan[1]
    y_m = base[1] + math.sin(base[2]) * fan[0] + math.cos(base[2]) * fan[1]
    cos, sin = math.cos(base[2] + fan[2]), math.sin(base[2] + fan[2])
    true_m, ranges_m = np.full(len(directions), math.inf), np.empty(len(directions), np.float32)
    for k in range(len(shapes) + len(discs)):
        if k < len(shapes):
            ax, ay, bx, by = shapes[k, 0], shapes[k, 1], shapes[k, 2], shapes[k, 3]
            radius_m = shapes[k, 4]
        else:
            ax = bx = discs[k - len(shapes), 0]
            ay = by = discs[k - len(shapes), 1]
            radius_m = discs[k - len(shapes), 2]
        a = (cos * (ax - x_m) + sin * (ay - y_m), cos * (ay - y_m) - sin * (ax - x_m))
        b = (cos * (bx - x_m) + sin * (by - y_m), cos * (by - y_m) - sin * (bx - x_m))
        if a[0] * b[1] <= a[1] * b[0]:  # a box's sides run anticlockwise, so the rest face away
            _shorten(true_m, directions, fan[3], fan[4], b, a, radius_m)
    for i in range(len(ranges_m)):
        ranges_m[i] = reading_m(true_m[i], noise[i], sensor)
    return ranges_m


@leaf
def _shorten(
    true_m: Array,
    directions: Array,
    first_rad: float,
    step_rad: float,
    a: tuple[float, float],
    b: tuple[float, float],
    radius_m: float,
) -> None:
    """Shorten the beams that meet a circle about `a`, or a segment anticlockwise from it to `b`."""
    from_rad, cross_m2 = math.atan2(a[1], a[0]) - first_rad, a[0] * b[1] - a[1] * b[0]
    outside_m2 = a[0] ** 2 + a[1] ** 2 - radius_m**2
    if not outside_m2 > 0.0:
        return
    if radius_m > 0.0:
        span_rad = 2 * math.atan(radius_m / math.sqrt(outside_m2))
        from_rad -= span_rad / 2
    else:
        span_rad = math.atan2(cross_m2, a[0] * b[0] + a[1] * b[1])
    from_rad += math.tau * (from_rad < 0.0)
    for low_rad in (from_rad, from_rad - math.tau):  # it may straddle the first beam
        end = min(math.floor((low_rad + span_rad) / step_rad) + 1, len(true_m))
        for i in range(max(math.ceil(low_rad / step_rad), 0), end):
            dx, dy = directions[i, 0], directions[i, 1]
            if radius_m > 0.0:
                along_m = a[0] * dx + a[1] * dy
                along_m -= math.sqrt(max(along_m**2 - outside_m2, 0.0))
            else:
                along_m = cross_m2 / (dx * (b[1] - a[1]) - dy * (b[0] - a[0]))
            if 0.0 < along_m < true_m[i]:
                true_m[i] = along_m
