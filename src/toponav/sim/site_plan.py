"""The building of the `site` generator: an uneven lattice of corridors round rooms and halls.

The plan is a table of cells. Along each axis even cells are as wide as a corridor and odd ones as a
block, so a cell is a junction, a stretch of corridor or a block.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from toponav.errors import InputError
from toponav.geometry import Array, Pose, arc_lengths_m
from toponav.sim.floor import Floor
from toponav.sim.layout import INNER_WALL_M, Layout, furnish_room
from toponav.sim.world import Point

_CORRIDOR_M = (1.4, 2.6)
_STATIONS_APART_M = (12.0, 25.0)  # by the shortest way
_DRAWS = 50
_STATION_CLEARANCE_M = 0.6
_LEAST_ROOM_M = 3.0


def draw_site(length_m: float, width_m: float, rng: np.random.Generator) -> Layout:
    xs, ys = _lines_m(length_m, rng), _lines_m(width_m, rng)
    free = _open_cells(len(xs) - 1, len(ys) - 1, rng)
    layout = Layout(length_m, width_m, Pose(-1.0, -1.0))
    for i, j in np.ndindex(free.shape):
        corner, size_m = Pose(xs[i], ys[j]), (xs[i + 1] - xs[i], ys[j + 1] - ys[j])
        block = i % 2 and j % 2
        # Anticlockwise from the south.
        sides = np.pad(free, 1)[(i + 1, i + 2, i + 1, i), (j, j + 1, j + 2, j + 1)]
        if free[i, j] and block:
            _add_hall(layout, corner, *size_m, rng)
        elif free[i, j] and (i + j) % 2:
            _add_corridor(layout, corner, *size_m, sides, bool(i % 2))
        elif block and sides.any() and min(size_m) > _LEAST_ROOM_M and rng.random() < 0.75:
            _add_room(layout, corner, *size_m, sides, rng)
        elif not free[i, j]:
            x, y, _ = corner @ Pose(size_m[0] / 2, size_m[1] / 2)
            layout.boxes.append((x, y, size_m[0] / 2, size_m[1] / 2, 0.0))
    layout.stations = _choose_stations(layout, rng)
    layout.start = Pose(*layout.stations[0], rng.uniform(-math.pi, math.pi))
    return layout


def _lines_m(side_m: float, rng: np.random.Generator) -> list[float]:
    """Return where the cells begin and end along one axis."""
    blocks = max(2, round(side_m / rng.uniform(6.0, 8.5)))
    sizes_m = rng.uniform(*_CORRIDOR_M, 2 * blocks + 1)
    shares = rng.uniform(0.7, 1.3, blocks)
    sizes_m[1::2] = shares / shares.sum() * (side_m - sizes_m[::2].sum())
    return [0.0, *np.cumsum(sizes_m).tolist()]


def _open_cells(columns: int, rows: int, rng: np.random.Generator) -> Array:
    """Return which cells are open floor: most of the lattice, and a hall or two."""
    odd = np.add.outer(np.arange(columns) % 2, np.arange(rows) % 2)
    free, blocks = np.asarray(odd < 2), rng.permutation(np.argwhere(odd == 2))
    free[tuple(blocks[: 1 + (len(blocks) > 4 and rng.random() < 0.5)].T)] = True
    stretches = rng.permutation(np.argwhere(odd == 1))
    for i, j in stretches[: round(len(stretches) * rng.uniform(0.25, 0.5))]:
        trial = free.copy()
        trial[i, j] = False
        islands = ndimage.label(np.pad(~trial, 1, constant_values=True), np.ones((3, 3)))[1] - 1
        if ndimage.label(trial)[1] == 1 and islands >= max(2, len(blocks) // 3):  # each is a loop
            free = trial
    return free


def _add_corridor(
    layout: Layout, corner: Pose, length_m: float, depth_m: float, sides: Array, along_x: bool
) -> None:
    if sides[int(not along_x) :: 2].any():  # it is the edge of a hall
        return
    layout.add_area(corner, length_m, depth_m)
    x, y, _ = corner
    for at_m in (0.15, (length_m if along_x else depth_m) - 0.15):
        if along_x:
            layout.add_doorway(x + at_m, y, x + at_m, y + depth_m)
        else:
            layout.add_doorway(x, y + at_m, x + length_m, y + at_m)


def _add_hall(
    layout: Layout, corner: Pose, length_m: float, depth_m: float, rng: np.random.Generator
) -> None:
    # Its area takes in the corridors that run along its edges.
    rim_m = _CORRIDOR_M[0]
    layout.add_area(corner @ Pose(-rim_m, -rim_m), length_m + 2 * rim_m, depth_m + 2 * rim_m)
    for _ in range(round(length_m * depth_m / 7) if min(length_m, depth_m) >= 2.0 else 0):
        x, y = rng.uniform(1.0, (length_m - 1.0, depth_m - 1.0))
        at = corner @ Pose(x, y, rng.integers(2) * math.pi / 2)
        bench = rng.random() < 0.5
        pillar = (0.0, 0.0, rng.uniform(0.15, 0.45))
        layout.furnish(at, [(0, 0, 0.8, 0.25, 0)] * bench, [pillar] * (not bench), flush=False)


def _add_room(
    layout: Layout,
    corner: Pose,
    length_m: float,
    depth_m: float,
    sides: Array,
    rng: np.random.Generator,
) -> None:
    """Wall a block, with a doorway onto one open side or, to make a short cut, onto two."""
    doors = rng.permutation(np.flatnonzero(sides))[: rng.integers(1, 3)]
    half_m = INNER_WALL_M / 2
    at = corner @ Pose(half_m, half_m)
    for side, side_m in enumerate((length_m - INNER_WALL_M, depth_m - INNER_WALL_M) * 2):
        end = at @ Pose(side_m, 0.0, math.pi / 2)
        if side in doors:
            door_at_m = rng.uniform(1.0, side_m - 1.0)
            layout.add_wall_with_door(at, side_m, door_at_m, rng.uniform(1.0, 1.4))
        else:
            layout.add_wall(*at[:2], *end[:2])
        at = end
    inside = corner @ Pose(INNER_WALL_M, INNER_WALL_M)
    furnish_room(layout, inside, length_m - 2 * INNER_WALL_M, depth_m - 2 * INNER_WALL_M, rng)


def _choose_stations(layout: Layout, rng: np.random.Generator) -> list[Point]:
    """Return two to four clear places, each a fair trip from all the others."""
    building = layout.building()
    floor, places = Floor(building, 0.3), []
    for area in layout.areas:
        for share in rng.uniform(-0.8, 0.8, (6, 2)):
            x, y, _ = Pose(area.x, area.y, area.yaw) @ Pose(*share * area[2:4])
            place = (round(float(x), 2), round(float(y), 2))
            by_door = any(door.distance_m(*place) < 1.0 for door in layout.doorways)
            if building.clearance_m(*place) >= _STATION_CLEARANCE_M and not by_door:
                places.append(place)
    wanted, (least_m, most_m) = rng.integers(2, 5), _STATIONS_APART_M
    for draw in range(1, 1000):
        stations, left = list[Point](), places
        while left and len(stations) < wanted:
            stations.append(left[rng.integers(len(left))])
            paths = zip(left, floor.grid_paths(stations[-1], left), strict=True)
            left = [place for place, path in paths if least_m <= arc_lengths_m(path)[-1] <= most_m]
        if len(stations) >= 2:
            return stations
        if draw % _DRAWS == 0:  # a small site may have no two places so far apart
            least_m *= 0.8
    raise InputError("this site has no room for two stations; give another seed")
