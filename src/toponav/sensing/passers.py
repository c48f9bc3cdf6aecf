"""Takes passers-by out of sweeps, so that they become neither walls nor landmarks.

A sweep is cut into flat walls and other things. A passer-by is a thing where the lidar lately saw
free floor. While any are about, so is a thing that has not yet been seen to stay in one place.
Someone who stands for long is an obstacle like any other.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.messages import Sweep

_MEMORY_S, _EVERY_S = 5.0, 0.45  # of earlier sweeps
_BREAK_S = 1.5  # between sweeps, over which odometry is not trusted
_PAUSE_S = 3.5  # that someone may stand
_BUSY_S = 10.0  # after a passer-by
_REACH_M = 12.0
_NEAR_M = 3.0  # a thing this near is mapped at once: it is in the way, and will be seen to leave
_EDGE_M = 0.15  # a gap that parts two things
_FLAT_M, _BULGE_M = 0.5, 0.025  # nobody has a side so wide and, on average, so flat
_SLACK_M, _DRIFT_SHARE = 0.06, 0.06  # odometry's error: at least, and of the motion
_MOVED_SHARE = 0.25  # of a thing's points
_SLIPPED_SHARE = 0.2  # of the walls' points
_WALL_STRIDE = 5  # beams
_NOTHING, _WALL = -2, -1


class Passers:
    def __init__(self) -> None:
        self._earlier: deque[tuple[Sweep, Pose]] = deque()  # each with `fan_from_odom`
        self._seen_s = -math.inf
        self.about = False  # whether there have lately been any

    def remove(self, sweep: Sweep) -> tuple[Sweep, Sweep]:
        """Return the sweep with only the hits to map, and with only those to localise by."""
        now_s, earlier = sweep.stamp_s, self._earlier
        points, thing = _things(sweep.free_m, sweep.hit, sweep.step_rad)
        was_free, there_s = np.zeros(len(thing), np.bool_), np.zeros(len(thing))
        trusted = bool(earlier) and 0.0 <= now_s - earlier[-1][0].stamp_s <= _BREAK_S
        odom_from_fan = sweep.odom_from_base @ sweep.base_from_fan
        for old, old_from_odom in reversed(earlier):
            beams = ((old_from_odom @ odom_from_fan)[:], old.free_m, old.hit, old.step_rad)
            age_s = now_s - old.stamp_s
            if trusted and not _compare(points, thing, *beams, age_s, was_free, there_s):
                trusted = old is not earlier[-1][0]
                break
        if not trusted:
            earlier.clear()
        while earlier and now_s - earlier[0][0].stamp_s > _MEMORY_S:
            earlier.popleft()
        if not earlier or now_s - earlier[-1][0].stamp_s >= _EVERY_S:
            earlier.append((sweep, odom_from_fan.inverse()))
        moved = _most(thing, was_free, _MOVED_SHARE)
        if moved.any():
            self._seen_s = now_s
        self.about = trusted and 0.0 <= now_s - self._seen_s <= _BUSY_S
        if not self.about:
            return sweep, sweep
        lasting = (thing < 0) | (~moved & _most(thing, there_s > _PAUSE_S, 0.5))
        near = ~moved & _most(thing, (there_s > _EVERY_S / 2) & (sweep.free_m < _NEAR_M), 0.5)
        return replace(sweep, hit=sweep.hit * (lasting | near)), replace(
            sweep, hit=sweep.hit * lasting
        )


@kernel
def _things(free_m: Array, hit: Array, step_rad: float) -> tuple[Array, Array]:
    """Return each beam's end, and what it hit: a thing is named by its first beam."""
    points, thing = np.zeros((len(free_m), 2)), np.full(len(free_m), _NOTHING)
    first = last = -1
    for i in range(len(free_m)):
        if not (hit[i] and free_m[i] < _REACH_M):
            continue
        x_m, y_m = free_m[i] * math.cos(i * step_rad), free_m[i] * math.sin(i * step_rad)
        gap_m = math.hypot(x_m - points[last, 0], y_m - points[last, 1])
        if first < 0 or gap_m > _EDGE_M + 2 * free_m[i] * step_rad:
            first = i
        points[i, 0], points[i, 1], thing[i], last = x_m, y_m, first, i
        dx, dy = x_m - points[first, 0], y_m - points[first, 1]
        if dx * dx + dy * dy > _FLAT_M**2:
            bulge_m2 = count = 0.0
            for k in range(first, i + 1):
                if thing[k] == first:
                    bulge_m2 += abs((points[k, 0] - x_m) * dy - (points[k, 1] - y_m) * dx)
                    count += 1
            for k in range(first, i + 1):
                if thing[k] == first and bulge_m2 < _BULGE_M * math.hypot(dx, dy) * count:
                    thing[k] = _WALL
            first = -1
    return points, thing


@kernel
def _compare(
    points: Array,
    thing: Array,
    motion: tuple[float, float, float],
    free_m: Array,
    hit: Array,
    step_rad: float,
    age_s: float,
    was_free: Array,
    there_s: Array,
) -> bool:
    """Mark the points that an earlier sweep saw clean through, and age those that it hit.

    Returns False, and marks nothing, if the walls have moved too: then odometry has slipped.
    """
    cos, sin, beams = math.cos(motion[2]), math.sin(motion[2]), len(free_m)
    driven_m, turn = math.hypot(motion[0], motion[1]), round(math.tau / step_rad)
    clear, there = np.zeros(len(points), np.bool_), np.zeros(len(points), np.bool_)
    walls_moved = walls_stayed = 0
    for i in range(len(points)):
        if thing[i] == _NOTHING or (thing[i] == _WALL and i % _WALL_STRIDE):
            continue
        x_m = motion[0] + cos * points[i, 0] - sin * points[i, 1]
        y_m = motion[1] + sin * points[i, 0] + cos * points[i, 1]
        range_m = math.sqrt(x_m * x_m + y_m * y_m) + 1e-6
        slack_m = _SLACK_M + _DRIFT_SHARE * (driven_m + (abs(motion[2]) + driven_m / 2) * range_m)
        middle, spread = math.atan2(y_m, x_m) / step_rad, min(slack_m / range_m, 1.0) / step_rad
        clear[i] = True
        for k in range(math.floor(middle - spread), math.ceil(middle + spread) + 1):
            j = k % turn
            if j >= beams or free_m[j] < range_m + slack_m:
                clear[i], there[i] = False, j < beams and hit[j] and free_m[j] > range_m - slack_m
                if there[i]:
                    break
        if thing[i] == _WALL:
            walls_moved, walls_stayed = walls_moved + clear[i], walls_stayed + there[i]
    if walls_moved > 2 + _SLIPPED_SHARE * walls_stayed:
        return False
    for i in range(len(points)):
        was_free[i], there_s[i] = was_free[i] or clear[i], age_s if there[i] else there_s[i]
    return True


@kernel
def _most(thing: Array, marked: Array, share: float) -> Array:
    """Return for each beam whether over a share of its thing's points are marked."""
    excess, most = np.zeros(len(thing)), np.zeros(len(thing), np.bool_)
    for i in range(len(thing)):
        if thing[i] >= 0:
            excess[thing[i]] += marked[i] - share
    for i in range(len(thing)):
        most[i] = thing[i] >= 0 and excess[thing[i]] > 0.0
    return most
