"""What a scan is matched against: surfaces, with a raster of the nearest one and of seen floor."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.localisation.surfaces import FROM_X, FROM_Y, NX, NY, SPACING_M, X, Y, in_walls

CELL_M = 0.1
REACH_CELLS = 4
_FAR = 255


class Reference(NamedTuple):
    points: Array  # (N, 6) surfaces
    firm: Array  # whether each is known to stop a beam
    walls: Array  # whether each is no person, who may walk off
    nearest: Array  # int32 raster of indices into `points`; -1 beyond reach
    gap_cm: Array  # uint8 raster, from each cell's middle to that point
    floor: Array  # bool raster of cells seen to be free
    x_m: float
    y_m: float


class Plan(NamedTuple):
    """A prior map, ready to be matched against."""

    surfaces: Array
    firm: Array  # false where free floor ends in unknown grey, which may not be a wall
    free: Array
    resolution_m: float
    grid_from_map: Pose


def plan_of(free: Array, occupied: Array, resolution_m: float, map_from_grid: Pose) -> Plan:
    points, firm = _outline(np.pad(free, 3), np.pad(occupied, 3))
    points[:, :2] = map_from_grid.apply((points[:, :2] - 3) * resolution_m)
    points[:, 2:4] = Pose(0.0, 0.0, map_from_grid.yaw).apply(points[:, 2:4])
    points[:, 4:] = points[:, :2]
    return Plan(points, firm, free, resolution_m, map_from_grid.inverse())


def build(seen: list[Array], plan: Plan | None = None, around: Pose | None = None) -> Reference:
    """Join surfaces in the map frame, of which earlier ones win; and a prior map near a pose."""
    points = np.concatenate([np.empty((0, 6)), *seen])
    firm, walls = np.ones(len(points), np.bool_), in_walls(points)
    if plan:
        near = slice(None)
        if around:
            near = np.abs(plan.surfaces[:, :2] - around[:2]).max(axis=1) < 14.0
        points, firm = np.vstack((plan.surfaces[near], points)), np.append(plan.firm[near], firm)
        walls = np.append(plan.firm[near], walls)
    corners = np.vstack((points[:, :2], points[:, 4:])) if len(points) else np.zeros((1, 2))
    rim_m = (REACH_CELLS + 2) * CELL_M
    low = np.array((corners[:, 0].min(), corners[:, 1].min())) - rim_m
    high = np.array((corners[:, 0].max(), corners[:, 1].max())) + rim_m
    shape = tuple((high - low)[::-1] // (2 * CELL_M) * 2 + 2)
    nearest = np.full((int(shape[0]), int(shape[1])), -1, np.int32)
    rasters = (nearest, np.full(nearest.shape, _FAR, np.uint8), np.zeros(nearest.shape, np.bool_))
    reference = Reference(points, firm, walls, *rasters, float(low[0]), float(low[1]))
    _draw(reference)
    if plan:
        _draw_floor(reference, plan.free, plan.resolution_m, *map(float, plan.grid_from_map))
    return reference


@kernel
def _outline(free: Array, occupied: Array) -> tuple[Array, Array]:
    """Return a surface point, in cells, on each face between a free cell and another."""
    found = [(0.0, 0.0, 0.0, 0.0, False)]
    for row in range(2, free.shape[0] - 2):
        for column in range(2, free.shape[1] - 2):
            if free[row, column]:
                continue
            for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                if free[row + dy, column + dx]:
                    # The floor around the free cell says which way a staircase of pixels faces.
                    nx, ny, firm = 0.5 * dx, 0.5 * dy, False
                    for j in range(-1, 2):
                        for i in range(-1, 2):
                            firm |= occupied[row + j, column + i]
                            if free[row + dy + j, column + dx + i]:
                                nx, ny = nx + i, ny + j
                    if nx * dx + ny * dy <= 0.0:
                        nx, ny = float(dx), float(dy)
                    length = math.sqrt(nx * nx + ny * ny)
                    x, y = column + 0.5 + dx / 2, row + 0.5 + dy / 2
                    found.append((x, y, nx / length, ny / length, firm))
    points, is_firm = np.zeros((len(found) - 1, 6)), np.zeros(len(found) - 1, np.bool_)
    for k in range(len(points)):
        points[k, X], points[k, Y], points[k, NX], points[k, NY], is_firm[k] = found[k + 1]
    return points, is_firm


@kernel
def _draw(reference: Reference) -> None:
    points, nearest, gap_cm = reference.points, reference.nearest, reference.gap_cm
    for i in range(len(points)):
        u, v = (points[i, X] - reference.x_m) / CELL_M, (points[i, Y] - reference.y_m) / CELL_M
        k = nearest[int(v), int(u)]
        if k >= 0:
            gap_m2 = (points[k, X] - points[i, X]) ** 2 + (points[k, Y] - points[i, Y]) ** 2
            alike = points[k, NX] * points[i, NX] + points[k, NY] * points[i, NY] > 0.0
            if gap_m2 < SPACING_M**2 and (alike or points[i, NX] == points[i, NY] == 0.0):
                continue
        for row in range(int(v) - REACH_CELLS, int(v) + REACH_CELLS + 1):
            for column in range(int(u) - REACH_CELLS, int(u) + REACH_CELLS + 1):
                cm = int(math.sqrt((column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2) * CELL_M * 100)
                if cm < gap_cm[row, column]:
                    nearest[row, column], gap_cm[row, column] = i, cm
    for i in range(0, len(points), 2):
        ends = (points[i, FROM_X], points[i, FROM_Y], points[i, X], points[i, Y])
        k = trace(reference, *ends, i >= 0)
        if k >= 0:  # it has come or gone since, as people do
            reference.firm[k] = False


@kernel
def trace(
    reference: Reference, ax_m: float, ay_m: float, bx_m: float, by_m: float, mark_floor: bool
) -> int:
    """Return a firm point that the beam from a to b passes clean through, or -1."""
    points, gap_cm, floor = reference.points, reference.gap_cm, reference.floor
    length_m = math.sqrt((bx_m - ax_m) ** 2 + (by_m - ay_m) ** 2) + 1e-9
    dx, dy = (bx_m - ax_m) / length_m, (by_m - ay_m) / length_m
    u, v = (ax_m - reference.x_m) / CELL_M, (ay_m - reference.y_m) / CELL_M
    crossed = -1
    for step in range(int(length_m / CELL_M) - 1):
        row, column = int(v + step * dy), int(u + step * dx)
        if not (0 <= row < gap_cm.shape[0] and 0 <= column < gap_cm.shape[1]):
            continue
        if mark_floor:
            floor[row, column] = True
        if gap_cm[row, column] < 10 and crossed < 0:
            k = reference.nearest[row, column]
            px, py, nx, ny = points[k, X], points[k, Y], points[k, NX], points[k, NY]
            head_on = -(nx * dx + ny * dy)
            beside_m = abs((px - ax_m) * dy - (py - ay_m) * dx)
            beyond_m = (px - bx_m) * nx + (py - by_m) * ny
            if reference.firm[k] and head_on > 0.3 and beside_m < 0.06 * head_on and beyond_m > 0.3:
                crossed = k
    return crossed


@kernel
def _draw_floor(
    reference: Reference, free: Array, resolution_m: float, x_m: float, y_m: float, yaw_rad: float
) -> None:
    cos, sin, floor = math.cos(yaw_rad), math.sin(yaw_rad), reference.floor
    for row in range(floor.shape[0]):
        for column in range(floor.shape[1]):
            px, py = reference.x_m + (column + 0.5) * CELL_M, reference.y_m + (row + 0.5) * CELL_M
            u = (x_m + cos * px - sin * py) / resolution_m
            v = (y_m + sin * px + cos * py) / resolution_m
            if 0 <= u < free.shape[1] and 0 <= v < free.shape[0] and free[int(v), int(u)]:
                floor[row, column] = True
