"""Fits surfaces to a reference: point-to-line ICP, and a coarse search for where to start it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array, Pose, wrap
from toponav.jit import kernel
from toponav.localisation.reference import CELL_M, Reference, trace
from toponav.localisation.surfaces import FROM_X, FROM_Y, NX, NY, X, Y, in_walls

TELLING_POINTS = 60  # fewer fit in too many places to say where the robot is
_POINT_SIGMA_M = 0.03
_OUTLIER_M = 0.02  # an error this large counts half
_ITERATIONS = 20
_SEARCH_CELL_M = 2 * CELL_M
_SEARCH_STEP_RAD = 0.04
_SEARCH_POINTS = 100
_SECTOR_STEPS = 16
# How a point at each distance from a surface scores in the search, of at most 250.
_LIKELIHOOD = (250 * np.exp(-0.5 * (np.arange(256) / 14) ** 2)).astype(np.uint8)
_UNSEEN_LIKELIHOOD = 60


class Fit(NamedTuple):
    pose: Pose
    on_walls: float  # share of points on known surfaces
    through_walls: float  # whose beams passed through one, which nothing but error or change does
    on_floor: float  # on floor known to be free, as people are
    information: Array  # (3, 3) of the pose, in the reference's frame
    slides: bool  # nothing fixes it along one direction, as in a bare corridor
    gone: float = 0.0  # the part of `through_walls` where what was there cannot have been people
    astray: float = 0.0  # the part of `on_floor` that is shaped like a wall
    grip: float = 0.0  # the share of points that fix it along its weakest direction

    @property
    def conflict(self) -> float:
        return 2 * self.through_walls + 0.5 * self.on_floor

    @property
    def is_contradicted(self) -> bool:
        """People only hide walls, and an opened door only removes one. A wrong pose does both."""
        strays = self.astray > 0.05 or self.overlap < 0.15
        return strays and self.gone > max(0.15, 0.6 * self.on_walls)

    @property
    def misplaced(self) -> float:
        """The conflict that people cannot cause."""
        return self.gone + self.astray

    @property
    def overlap(self) -> float:
        """The share on known surfaces, of the points that are not on or through people."""
        people = self.on_floor + self.through_walls - self.misplaced
        return self.on_walls / max(1.0 - people, 0.01)

    @property
    def score(self) -> float:
        return self.on_walls - self.conflict


def refine(
    reference: Reference, surfaces: Array, guess: Pose, sigma_m: float = 0.5, sigma_rad: float = 0.3
) -> Fit:
    """Fit from a guess with the given uncertainty, which holds where the surfaces say nothing."""
    start = (float(guess.x), float(guess.y), float(guess.yaw))
    pose, information, slides, grip = _icp(reference, surfaces, start, sigma_m, sigma_rad)
    on_walls, through_walls, on_floor, gone, astray = _judge(reference, surfaces, pose)
    found = Pose(pose[0], pose[1], wrap(pose[2]))
    return Fit(found, on_walls, through_walls, on_floor, information, slides, gone, astray, grip)


def search(
    reference: Reference,
    surfaces: Array,
    guess: Pose,
    within_m: float,
    within_rad: float,
    most: int,
) -> list[Fit]:
    """Return distinct fits from the most promising poses in a window, best first."""
    if len(surfaces) < TELLING_POINTS:
        return []
    rows, columns = reference.gap_cm.shape
    origin = np.array((reference.y_m, reference.x_m))
    center = (np.array((guess.y, guess.x)) - origin) / _SEARCH_CELL_M
    size = (rows // 2, columns // 2)
    low = np.clip(np.floor(center - within_m / _SEARCH_CELL_M), -10, size).astype(int)
    high = np.clip(np.ceil(center + within_m / _SEARCH_CELL_M) + 1, low, np.add(size, 10)).astype(
        int
    )
    if (high <= low).any():
        return []
    steps = math.ceil(within_rad / _SEARCH_STEP_RAD)
    yaws = guess.yaw + np.arange(-steps, steps + 1) * _SEARCH_STEP_RAD
    sample = surfaces[
        np.linspace(0, len(surfaces) - 1, min(len(surfaces), _SEARCH_POINTS)).astype(int)
    ]
    raster = _likelihood(reference, _LIKELIHOOD)
    peaks = []
    for first in range(0, len(yaws), _SECTOR_STEPS):
        sector = yaws[first : first + _SECTOR_STEPS]
        best, which = _correlate(raster, sample, sector, *low.tolist(), *(high - low).tolist())
        for _ in range(most):
            row, column = divmod(int(best.argmax()), best.shape[1])
            y_m, x_m = origin + (low + np.array((row, column)) + 0.5) * _SEARCH_CELL_M
            peaks.append((int(best[row, column]), Pose(x_m, y_m, sector[which[row, column]])))
            best[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = 0
    peaks.sort(reverse=True)
    fits = [refine(reference, surfaces, pose) for score, pose in peaks[:most] if score]
    distinct: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: -fit.score):
        if not any(is_near(fit.pose, other.pose) for other in distinct):
            distinct.append(fit)
    return distinct


def is_near(a: Pose, b: Pose, within_m: float = 0.3, within_rad: float = 0.15) -> bool:
    return a.distance_m(b) < within_m and abs(wrap(a.yaw - b.yaw)) < within_rad


@kernel
def _likelihood(reference: Reference, by_gap: Array) -> Array:
    gap_cm, floor = reference.gap_cm, reference.floor
    raster = np.empty((gap_cm.shape[0] // 2, gap_cm.shape[1] // 2), np.uint8)
    for row in range(raster.shape[0]):
        for column in range(raster.shape[1]):
            r, c = 2 * row, 2 * column
            cm = min(
                min(gap_cm[r, c], gap_cm[r, c + 1]), min(gap_cm[r + 1, c], gap_cm[r + 1, c + 1])
            )
            seen = floor[r, c] or floor[r, c + 1] or floor[r + 1, c] or floor[r + 1, c + 1]
            raster[row, column] = max(by_gap[cm], 0 if seen else _UNSEEN_LIKELIHOOD)
    return raster


@kernel
def _correlate(
    raster: Array, sample: Array, yaws: Array, row0: int, column0: int, rows: int, columns: int
) -> tuple[Array, Array]:
    """Return each position's best summed likelihood, and the index of the yaw that gave it."""
    best, which = np.zeros((rows, columns), np.int16), np.zeros((rows, columns), np.uint8)
    total = np.empty((rows, columns), np.int16)
    for a in range(len(yaws)):
        cos, sin = math.cos(yaws[a]) / _SEARCH_CELL_M, math.sin(yaws[a]) / _SEARCH_CELL_M
        total[:] = len(sample) * _UNSEEN_LIKELIHOOD
        for i in range(len(sample)):
            r = row0 + math.floor(0.5 + sin * sample[i, X] + cos * sample[i, Y])
            c = column0 + math.floor(0.5 + cos * sample[i, X] - sin * sample[i, Y])
            left, right = max(0, -c), min(columns, raster.shape[1] - c)
            if left >= right:
                continue
            for row in range(max(0, -r), min(rows, raster.shape[0] - r)):
                sums, cells = total[row, left:right], raster[row + r, left + c : right + c]
                for k in range(len(sums)):
                    sums[k] += cells[k] - _UNSEEN_LIKELIHOOD
        for row in range(rows):
            for column in range(columns):
                if total[row, column] > best[row, column]:
                    best[row, column], which[row, column] = total[row, column], a
    return best, which


@kernel
def _cell(reference: Reference, x_m: float, y_m: float) -> tuple[int, int]:
    """Return the raster's cell under a point; beyond it, the corner, which is always empty."""
    u, v = (x_m - reference.x_m) / CELL_M, (y_m - reference.y_m) / CELL_M
    if 0.0 <= u < reference.nearest.shape[1] and 0.0 <= v < reference.nearest.shape[0]:
        return int(v), int(u)
    return 0, 0


@kernel
def _icp(
    reference: Reference,
    surfaces: Array,
    guess: tuple[float, float, float],
    sigma_m: float,
    sigma_rad: float,
) -> tuple[tuple[float, float, float], Array, bool, float]:
    points, nearest = reference.points, reference.nearest
    x_m, y_m, yaw_rad = guess
    system, information = np.empty((3, 4)), np.empty((3, 3))
    slides, weakest = True, 0.0
    for iteration in range(_ITERATIONS):
        scale_m = max(0.25 * 0.5**iteration, _OUTLIER_M)
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        system[:] = 0.0
        grip_xx = grip_xy = grip_yy = 0.0
        for i in range(len(surfaces)):
            dx = cos * surfaces[i, X] - sin * surfaces[i, Y]
            dy = sin * surfaces[i, X] + cos * surfaces[i, Y]
            k = nearest[_cell(reference, x_m + dx, y_m + dy)]
            if k < 0:
                continue
            nx, ny = points[k, NX], points[k, NY]
            own_nx = cos * surfaces[i, NX] - sin * surfaces[i, NY]
            own_ny = sin * surfaces[i, NX] + cos * surfaces[i, NY]
            off_x, off_y = x_m + dx - points[k, X], y_m + dy - points[k, Y]
            pole = (nx == 0.0 and ny == 0.0) or (own_nx == 0.0 and own_ny == 0.0)
            for axis in range(1 + pole):  # a pole holds the robot both ways, a wall only one
                if pole:
                    nx, ny = own_nx, own_ny = 1.0 - axis, float(axis)
                beside_m = abs(off_x * ny - off_y * nx)
                if nx * own_nx + ny * own_ny < 0.6 or beside_m > 0.15 + scale_m:
                    continue
                error_m = off_x * nx + off_y * ny
                weight = 1.0 / (1.0 + (error_m / scale_m) ** 2) / _POINT_SIGMA_M**2
                # Two normals that err apart: one squared would fake grip along a corridor.
                grip_xx, grip_yy = grip_xx + weight * nx * own_nx, grip_yy + weight * ny * own_ny
                grip_xy += weight * (nx * own_ny + ny * own_nx) / 2
                row = (nx, ny, dx * ny - dy * nx, -error_m)
                for r in range(3):
                    for c in range(4):
                        system[r, c] += weight * row[r] * row[c]
        mean, half = (grip_xx + grip_yy) / 2, (grip_xx - grip_yy) / 2
        weakest = mean - math.sqrt(half**2 + grip_xy**2)
        slides = weakest < 0.8 / _POINT_SIGMA_M**2 + 0.006 * mean
        if slides:  # along that direction the guess must rule
            angle_rad = math.atan2(grip_xy, half) / 2
            keep = (math.cos(angle_rad), math.sin(angle_rad))
            for c in range(4):
                system[0, c], system[1, c] = _along(keep, system[0, c], system[1, c])
            for r in range(3):
                system[r, 0], system[r, 1] = _along(keep, system[r, 0], system[r, 1])
        back = (guess[0] - x_m, guess[1] - y_m, guess[2] - yaw_rad)
        for r in range(3):
            prior = 1.0 / (sigma_m if r < 2 else sigma_rad) ** 2
            system[r, r] += prior
            system[r, 3] += prior * back[r]
            for c in range(3):
                information[r, c] = system[r, c]
        for pivot in range(3):
            for r in range(3):
                factor = system[r, pivot] / system[pivot, pivot] * (r != pivot)
                for c in range(4):
                    system[r, c] -= factor * system[pivot, c]
        step_x, step_y = system[0, 3] / system[0, 0], system[1, 3] / system[1, 1]
        step_rad = system[2, 3] / system[2, 2]
        x_m, y_m, yaw_rad = x_m + step_x, y_m + step_y, yaw_rad + step_rad
        if scale_m == _OUTLIER_M and abs(step_x) + abs(step_y) + 5 * abs(step_rad) < 1e-3:
            break
    grip = weakest * _POINT_SIGMA_M**2 / max(len(surfaces), 1)
    return (x_m, y_m, yaw_rad), information, slides, grip


@kernel
def _along(direction: tuple[float, float], x: float, y: float) -> tuple[float, float]:
    length = direction[0] * x + direction[1] * y
    return direction[0] * length, direction[1] * length


@kernel
def _judge(
    reference: Reference, surfaces: Array, pose: tuple[float, float, float]
) -> tuple[float, float, float, float, float]:
    points, cos, sin = reference.points, math.cos(pose[2]), math.sin(pose[2])
    on_walls = through_walls = on_floor = gone = astray = 0
    walls = in_walls(surfaces)
    for i in range(len(surfaces)):
        px = pose[0] + cos * surfaces[i, X] - sin * surfaces[i, Y]
        py = pose[1] + sin * surfaces[i, X] + cos * surfaces[i, Y]
        from_x = pose[0] + cos * surfaces[i, FROM_X] - sin * surfaces[i, FROM_Y]
        from_y = pose[1] + sin * surfaces[i, FROM_X] + cos * surfaces[i, FROM_Y]
        crossed = trace(reference, from_x, from_y, px, py, i < 0)
        if crossed >= 0:
            through_walls += 1
            gone += reference.walls[crossed]
            continue
        cell = _cell(reference, px, py)
        k = reference.nearest[cell]
        if k >= 0:
            off_x, off_y = px - points[k, X], py - points[k, Y]
            gap_m = math.sqrt(off_x**2 + off_y**2)
            if gap_m < 0.25 and abs(off_x * points[k, NX] + off_y * points[k, NY]) < 0.1:
                on_walls += 1
                continue
        on_floor += reference.floor[cell]
        astray += reference.floor[cell] and walls[i]
    count = max(len(surfaces), 1)
    return on_walls / count, through_walls / count, on_floor / count, gone / count, astray / count
