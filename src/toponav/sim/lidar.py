"""The simulated lidar: exact rays against segments and circles, with noise."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.messages import Mount, Scan
from toponav.robot import Lidar
from toponav.sim.outlines import Outlines
from toponav.sim.world import World


class SimLidar:
    def __init__(self, lidar: Lidar, world: World, rng: np.random.Generator) -> None:
        self._lidar, self._rng = lidar, rng
        self.mount = Mount(0.0, Pose(lidar.x_m, lidar.y_m, lidar.yaw_rad), False)
        view_rad = math.radians(lidar.field_of_view_deg)
        self._step_rad = view_rad / (lidar.beams - (lidar.field_of_view_deg < 360))
        self._first_rad = -view_rad / 2
        angles = self._first_rad + np.arange(lidar.beams) * self._step_rad
        self._directions = np.column_stack((np.cos(angles), np.sin(angles)))
        self.outlines = Outlines(world)
        header = (self._first_rad, self._step_rad, lidar.range_min_m, lidar.range_max_m)
        self.header = np.array(header, np.float32).tolist()  # a LaserScan has single precision

    def scan(self, world_from_base: Pose, stamp_s: float, discs: Array | None = None) -> Scan:
        first_rad, step_rad, min_m, max_m = self.header
        ranges_m = self.ranges_m(world_from_base, discs)
        return Scan(stamp_s, first_rad, step_rad, min_m, max_m, ranges_m)

    def ranges_m(self, world_from_base: Pose, discs: Array | None) -> Array:
        """Return ranges coded by REP 117: +inf for no return, -inf for too near.

        Each row of `discs` begins with the x, y and radius of something that moves.
        """
        lidar, pose = self._lidar, world_from_base @ self.mount.base_from_lidar
        noise = self._rng.standard_normal(lidar.beams, np.float32)
        sensor = (lidar.noise_m, lidar.range_min_m, lidar.range_max_m)
        ranges_m = cast(*self.outlines.tables, self._directions, *pose, noise, sensor)
        if discs is not None and len(discs):
            first_rad = pose.yaw + self._first_rad
            add_discs(ranges_m, discs, pose.x, pose.y, first_rad, self._step_rad, noise, sensor)
        return ranges_m


@kernel
def cast(
    shapes: Array,
    starts: Array,
    members: Array,
    frame: tuple[float, float, float],
    size: tuple[int, int],
    directions: Array,
    x_m: float,
    y_m: float,
    yaw_rad: float,
    noise: Array,
    sensor: tuple[float, float, float],
) -> Array:
    max_m = sensor[2]
    rows, columns = size
    cos, sin, bin_m = math.cos(yaw_rad), math.sin(yaw_rad), frame[2]
    u, v = (x_m - frame[0]) / bin_m, (y_m - frame[1]) / bin_m
    ranges_m = np.empty(len(directions), np.float32)
    for i in range(len(directions)):
        dx = cos * directions[i, 0] - sin * directions[i, 1] + 1e-300
        dy = sin * directions[i, 0] + cos * directions[i, 1] + 1e-300
        row, column = math.floor(v), math.floor(u)
        next_x_m = (column + (dx > 0) - u) * bin_m / dx
        next_y_m = (row + (dy > 0) - v) * bin_m / dy
        per_column_m, per_row_m = bin_m / abs(dx), bin_m / abs(dy)
        nearest_m = math.inf
        while True:
            if 0 <= row < rows and 0 <= column < columns:
                for k in range(starts[row * columns + column], starts[row * columns + column + 1]):
                    s = members[k]
                    ax, ay, radius_m = shapes[s, 0] - x_m, shapes[s, 1] - y_m, shapes[s, 4]
                    side_a = dx * ay - dy * ax
                    along_m = ax * dx + ay * dy
                    if radius_m > 0.0:
                        if abs(side_a) > radius_m:
                            continue
                        along_m -= math.sqrt(radius_m**2 - side_a**2)
                    else:
                        bx, by = shapes[s, 2] - x_m, shapes[s, 3] - y_m
                        side_b = dx * by - dy * bx
                        if (side_a > 0.0) == (side_b > 0.0):
                            continue
                        along_m += (bx * dx + by * dy - along_m) * side_a / (side_a - side_b)
                    if 0.0 <= along_m < nearest_m:
                        nearest_m = along_m
            if min(nearest_m, max_m) <= min(next_x_m, next_y_m):
                break
            if next_x_m < next_y_m:
                next_x_m, column = next_x_m + per_column_m, column + (1 if dx > 0 else -1)
            else:
                next_y_m, row = next_y_m + per_row_m, row + (1 if dy > 0 else -1)
        ranges_m[i] = reading_m(nearest_m, noise[i], sensor)
    return ranges_m


@kernel
def add_discs(
    ranges_m: Array,
    discs: Array,
    x_m: float,
    y_m: float,
    first_rad: float,
    step_rad: float,
    noise: Array,
    sensor: tuple[float, float, float],
) -> None:
    """Shorten the beams that meet a disc, visiting no others. `first_rad` is in the world frame."""
    for k in range(len(discs)):
        dx, dy, radius_m = discs[k, 0] - x_m, discs[k, 1] - y_m, discs[k, 2]
        centre_m = math.sqrt(dx * dx + dy * dy)
        if not radius_m < centre_m < sensor[2] + radius_m + 6 * sensor[0]:
            continue
        half_rad = math.asin(radius_m / centre_m)
        bearing_rad = (math.atan2(dy, dx) - first_rad) % math.tau
        for turn_rad in (-math.tau, 0.0, math.tau):  # a disc may straddle the first beam
            middle_rad = bearing_rad + turn_rad
            first = max(math.ceil((middle_rad - half_rad) / step_rad), 0)
            last = min(math.floor((middle_rad + half_rad) / step_rad), len(ranges_m) - 1)
            for i in range(first, last + 1):
                along_m = centre_m * math.cos(i * step_rad - middle_rad)
                along_m -= math.sqrt(max(radius_m**2 - centre_m**2 + along_m**2, 0.0))
                ranges_m[i] = min(ranges_m[i], reading_m(along_m, noise[i], sensor))


@kernel
def reading_m(true_m: float, noise: float, sensor: tuple[float, float, float]) -> float:
    noise_m, min_m, max_m = sensor
    range_m = true_m + noise_m * noise
    return math.inf if range_m > max_m else -math.inf if range_m < min_m else range_m
