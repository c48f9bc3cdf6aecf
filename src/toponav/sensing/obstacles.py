"""Obstacle points near the robot, including those that the lidar can no longer see."""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.messages import Sweep

_MAX_REMEMBERED = 2000
_THINNING_M = 0.015
# Under beams that prove nothing. For ever would let a passer-by leave a wall across a wide hall.
_UNCONFIRMED_S = 5.0
_TOO_NEAR_M = 0.2  # for some lidar to measure


class Obstacles:
    """The latest sweep's hits, and older ones that it does not show to be gone."""

    def __init__(self, reach_m: float) -> None:
        self._reach_m = reach_m
        self.points_odom: Array = np.empty((0, 2))
        self._seen_s: Array = np.empty(0)

    def add(self, sweep: Sweep) -> None:
        self.points_odom, self._seen_s = merge(
            self.points_odom,
            self._seen_s,
            sweep.stamp_s,
            sweep.free_m,
            sweep.hit,
            sweep.guessed,
            *(sweep.odom_from_base @ sweep.base_from_fan),
            sweep.step_rad,
            self._reach_m,
        )


@kernel
def merge(
    old: Array,
    old_seen_s: Array,
    now_s: float,
    free_m: Array,
    hit: Array,
    guessed: Array,
    x_m: float,
    y_m: float,
    first_rad: float,
    step_rad: float,
    reach_m: float,
) -> tuple[Array, Array]:
    beams = len(free_m)
    points, seen_s = np.empty((beams + _MAX_REMEMBERED, 2)), np.empty(beams + _MAX_REMEMBERED)
    count = 0
    last_x_m = last_y_m = math.inf
    all_round = beams * step_rad > math.tau - step_rad / 2
    sees_all = all_round
    for i in range(beams):
        sees_all = sees_all and free_m[i] > 0.0 and not (len(guessed) and guessed[i])
        if hit[i] and free_m[i] < reach_m:
            px = x_m + free_m[i] * math.cos(first_rad + i * step_rad)
            py = y_m + free_m[i] * math.sin(first_rad + i * step_rad)
            if (px - last_x_m) ** 2 + (py - last_y_m) ** 2 > _THINNING_M**2:
                points[count, 0], points[count, 1], seen_s[count] = px, py, now_s
                last_x_m, last_y_m = px, py
                count += 1
    for i in range(len(old)):
        dx, dy = old[i, 0] - x_m, old[i, 1] - y_m
        range_m = math.sqrt(dx * dx + dy * dy)
        if range_m > reach_m or count == len(points) or sees_all:
            continue
        beam = int((math.atan2(dy, dx) - first_rad + step_rad / 2) % math.tau / step_rad)
        if all_round:
            beam %= beams
        if beam < beams:
            if free_m[beam] > 0.0 and not (len(guessed) and guessed[beam]):
                continue
            if range_m > _TOO_NEAR_M and abs(now_s - old_seen_s[i]) > _UNCONFIRMED_S:
                continue
        points[count, 0], points[count, 1], seen_s[count] = old[i, 0], old[i, 1], old_seen_s[i]
        count += 1
    return points[:count], seen_s[:count]
