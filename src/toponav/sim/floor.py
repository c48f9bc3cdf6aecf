"""Where a robot can truly stand and drive: starts, random goals and shortest paths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.mapping.map_file import GridMap
from toponav.sim.world import Point, World, box_corners, box_distance_m, circle_distance_m

GOAL_CLEARANCE_M = 0.4
WAY_MARGIN_M = 0.13
GOAL_SPACING_M = 2.0
OPEN_MARGIN_M = 2.0  # how far an unwalled world's floor reaches beyond its solids

CELL_M = 0.05
MAX_CELL_M = 0.5
MAX_CELLS = 4_000_000

_START_SPARE_M = 0.1
_JOIN_M = 1.0
_EIGHT = np.ones((3, 3), dtype=bool)


class Floor:
    """A raster of a world's clearance, for a robot of a given half width.

    Each cell holds the exact clearance of its centre, capped where more would change no answer.
    The raster is turned to lie along most of the boxes, which for a map is the map's own grid.
    Doors count as open, but no start or goal lies where a door or an obstacle can be.
    """

    def __init__(self, world: World, half_width_m: float) -> None:
        self._world = world
        self._half_width_m = half_width_m
        self._goal_clearance_m = max(GOAL_CLEARANCE_M, half_width_m + WAY_MARGIN_M)
        self._margin_m = OPEN_MARGIN_M if world.extent is None else 0.0
        self.world_from_raster, self.cell_m, shape = _frame(world, self._margin_m)
        cap_m = self._goal_clearance_m + _START_SPARE_M + self.cell_m
        self.clearances_m = self._rasterise(world, shape, cap_m)  # float32 [row, col]
        self._room_m = self.clearances_m  # with everything shut
        if world.obstacles:
            self._room_m = self._rasterise(world.all_shut(), shape, cap_m)
        self._half_step_m = self.cell_m * math.sqrt(0.5)
        # With this much room at two neighbouring centres, the step between them has the margin too.
        way_m = math.hypot(half_width_m + WAY_MARGIN_M, self._half_step_m)
        self._regions: Array = ndimage.label(self.clearances_m >= way_m, _EIGHT)[0]
        self.indoors = self._find_indoors()
        self.area_m2 = float(np.count_nonzero(self.indoors) * self.cell_m**2)

    def default_start(self, rng: np.random.Generator) -> Pose:
        """Return a random clear pose in the largest region that the robot can drive."""
        usable = self.indoors & (self._regions > 0)
        roomy = usable & (self._room_m >= self._goal_clearance_m)
        if not roomy.any():
            need = f"{self._goal_clearance_m:g} m clear of walls"
            raise InputError(f"the world {self._world.name!r} has no place to start that is {need}")
        sizes = np.bincount(self._regions[usable])
        largest = max(np.unique(self._regions[roomy]), key=lambda region: sizes[region])
        roomy &= self._regions == largest
        roomier = roomy & (self._room_m >= self._goal_clearance_m + _START_SPARE_M)
        cells = np.argwhere(roomier if roomier.any() else roomy)
        x, y = self.centres_xy(cells[rng.integers(len(cells))][None])[0].tolist()
        return Pose(x, y, float(rng.uniform(-math.pi, math.pi)))

    def places(self, start: Pose) -> Array:
        """Return all the clear places (N, 2) that are reachable from `start`."""
        where = f"the start ({start.x:g}, {start.y:g})"
        if self._world.clearance_m(start.x, start.y) <= 0.0:
            raise InputError(f"{where} is inside a wall or obstacle")
        entry = self._join(start[:2], self._regions)
        roomy = self._room_m >= self._goal_clearance_m
        cells = np.argwhere(roomy & (self._regions == (self._regions[entry] if entry else -1)))
        if not len(cells):
            way_m = 2 * (self._half_width_m + WAY_MARGIN_M)
            raise InputError(
                f"no goal can be reached from {where} in the world {self._world.name!r}: a goal "
                f"needs {self._goal_clearance_m:g} m of clearance and a way {way_m:.2f} m wide"
            )
        return self.centres_xy(cells)

    def random_goals(
        self, start: Pose, count: int, rng: np.random.Generator
    ) -> list[tuple[float, float]]:
        """Return goals that are reachable from `start`, each well away from the one before."""
        points = self.places(start)
        goals, previous = [], np.array(start[:2])
        for _ in range(count):
            gaps_m = np.hypot(*(points - previous).T)
            # In a small world, settle for the farthest places.
            spacing_m = GOAL_SPACING_M if gaps_m.max() >= GOAL_SPACING_M else 0.8 * gaps_m.max()
            previous = points[rng.choice(np.flatnonzero(gaps_m >= spacing_m))]
            goals.append((float(previous[0]), float(previous[1])))
        return goals

    def grid_optimum_m(self, a_xy: Sequence[float], b_xy: Sequence[float]) -> float:
        """Return the shortest 8-connected path for a disc with no margin, or inf."""
        ends = [(float(point[0]), float(point[1])) for point in (a_xy, b_xy)]
        if any(self._world.clearance_m(*end) < self._half_width_m for end in ends):
            return math.inf
        node_ids, graph = self._graph
        a, b = (self._join(end, node_ids) for end in ends)
        if a is None or b is None:
            return math.inf
        cells = dijkstra(graph, directed=False, indices=node_ids[a] - 1)[node_ids[b] - 1]
        # Rounding an end to its own cell is part of the grid; any further move is distance.
        moves_m = np.hypot(*(self.centres_xy(np.array((a, b))) - ends).T)
        return float(cells * self.cell_m + moves_m[moves_m > self.cell_m].sum())

    def grid_paths(self, a_xy: Point, ends: Sequence[Point]) -> list[Array]:
        """Return the grid optimum's path (N, 2) to each end, or no points where there is none."""
        node_ids, graph = self._graph
        a, *others = (self._join(end, node_ids) for end in (a_xy, *ends))
        if a is None:
            return [np.empty((0, 2)) for _ in ends]
        first, cells = node_ids[a] - 1, np.argwhere(node_ids)
        before = dijkstra(graph, directed=False, indices=first, return_predecessors=True)[1]
        paths = []
        for b in others:
            nodes = [node_ids[b] - 1] if b else []
            while nodes and before[nodes[-1]] >= 0:
                nodes.append(before[nodes[-1]])
            paths.append(self.centres_xy(cells[nodes[::-1] if first in nodes[-1:] else []]))
        return paths

    def centres_xy(self, cells: Array) -> Array:
        """Return the world positions (N, 2) of cells (N, 2) given as row, column."""
        return self.world_from_raster.apply((cells[:, ::-1] + 0.5) * self.cell_m)

    def _rasterise(self, world: World, shape: tuple[int, int], cap_m: float) -> Array:
        raster_from_world = self.world_from_raster.inverse()
        boxes, circles = world.boxes.copy(), world.circles.copy()
        for shapes in (boxes, circles):
            shapes[:, :2] = raster_from_world.apply(shapes[:, :2])
        boxes[:, 4] += raster_from_world.yaw
        box_reach_m = box_corners(boxes).max(axis=1) - boxes[:, :2]
        y, x = ((np.arange(count) + 0.5) * self.cell_m for count in shape)
        clearances_m = np.full(shape, cap_m, dtype=np.float32)
        for shapes, reach_m, distance_m in (
            (boxes, box_reach_m, box_distance_m),
            (circles, circles[:, 2:], circle_distance_m),
        ):
            bounds_m = np.hstack((shapes[:, :2] - reach_m - cap_m, shapes[:, :2] + reach_m + cap_m))
            windows = np.clip(np.rint(bounds_m / self.cell_m), 0, max(shape)).astype(int)
            for solid, (x0, y0, x1, y1) in zip(shapes.tolist(), windows.tolist(), strict=True):
                window = clearances_m[y0:y1, x0:x1]
                np.minimum(window, distance_m(solid, x[x0:x1], y[y0:y1, None]), out=window)
        return clearances_m

    def _find_indoors(self) -> Array:
        """Return the free cells, less those outside the walls of a world that has walls."""
        free = np.asarray(self.clearances_m > 1e-6)
        if not self._margin_m:
            return free
        rooms = ndimage.label(self.clearances_m > self.cell_m * 0.501)[0]
        outdoors = ndimage.binary_dilation(rooms == rooms[0, 0], _EIGHT) & free
        indoors = free & ~outdoors
        margin = round(self._margin_m / self.cell_m)
        among_solids = np.count_nonzero(outdoors[margin:-margin, margin:-margin])
        sealed = np.count_nonzero(indoors & (self.clearances_m >= GOAL_CLEARANCE_M))
        # A closed shed in a yard, or a pocket between posts, does not make a world walled.
        return np.asarray(indoors) if sealed > 0.1 * among_solids else free

    def _join(self, xy: tuple[float, float], allowed: Array) -> tuple[int, int] | None:
        """Return the nearest non-zero cell of `allowed` that a straight move from `xy` reaches."""
        here = self.world_from_raster.inverse().apply(np.array([xy]))[0, ::-1] / self.cell_m
        # Beyond the raster there is only open floor, which leads to the raster's rim.
        here = np.clip(here, 0.5, np.array(allowed.shape) - 0.5)
        reach = math.ceil(_JOIN_M / self.cell_m)
        low = np.maximum(here.astype(int) - reach, 0)
        high = here.astype(int) + reach + 1
        cells = np.argwhere(allowed[low[0] : high[0], low[1] : high[1]]) + low
        # The move may not pass through anything tighter than where it begins, or than the robot.
        need_m = min(float(self.clearances_m[tuple(here.astype(int))]), self._half_width_m)
        steps = np.linspace(0.0, 1.0, 4 * reach)[:, None, None]
        lines = (here + steps * (cells + 0.5 - here)).astype(int)
        least_m = self.clearances_m[lines[..., 0], lines[..., 1]].min(axis=0)
        cells = cells[least_m > max(need_m - 1e-6, 0.0)]
        if not len(cells):
            return None
        row, column = cells[np.hypot(*(cells + 0.5 - here).T).argmin()].tolist()
        return row, column

    @cached_property
    def _graph(self) -> tuple[Array, Any]:
        """Return each cell's node number plus one (0: blocked), and the steps' lengths in cells."""
        # The second term keeps a coarse raster from stepping over a thin wall.
        fits = self.clearances_m >= max(self._half_width_m, self._half_step_m * 1.01)
        count = np.count_nonzero(fits)
        node_ids = np.zeros(fits.shape, dtype=np.int32)
        node_ids[fits] = np.arange(1, count + 1)
        padded = np.pad(node_ids, 1)
        shifts = (padded[1:-1, 2:], padded[2:, :-2], padded[2:, 1:-1], padded[2:, 2:])
        neighbours = np.column_stack([shifted[fits] for shifted in shifts])
        joined = neighbours > 0
        lengths = np.broadcast_to(np.sqrt((1.0, 2.0, 1.0, 2.0)), joined.shape)[joined]
        row_starts = np.append(0, np.cumsum(joined.sum(axis=1)))
        graph = sparse.csr_matrix((lengths, neighbours[joined] - 1, row_starts), (count, count))
        return node_ids, graph


def building_plan(world: World) -> GridMap:
    """Return a map of the fixed solids, with doors open and nothing of what comes and goes."""
    boxes = world.boxes.copy()
    # A wall thinner than a cell could fall between the cells' centres.
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4], _frame(world, OPEN_MARGIN_M)[1] * 0.501)
    floor = Floor(replace(world, boxes=world.boxes if world.extent else boxes, obstacles=()), 0.0)
    return GridMap(floor.indoors, floor.cell_m, floor.world_from_raster, floor.clearances_m <= 1e-6)


def _frame(world: World, margin_m: float) -> tuple[Pose, float, tuple[int, int]]:
    """Return the raster's bottom-left corner in the world, its cell size and its shape."""
    quarter_turns = np.round(world.boxes[:, 4] / (math.pi / 2), 9) % 1.0
    turns, counts = np.unique(np.append(quarter_turns, 0.0), return_counts=True)
    world_from_axes = Pose(yaw=float(turns[counts.argmax()]) * math.pi / 2)
    axes_from_world = world_from_axes.inverse()
    centres, radii_m = axes_from_world.apply(world.circles[:, :2]), world.circles[:, 2:]
    corners = axes_from_world.apply(box_corners(world.boxes).reshape(-1, 2))
    points = np.vstack((corners, centres - radii_m, centres + radii_m))
    if not len(points):
        points = np.zeros((1, 2))
    low = points.min(axis=0) - margin_m
    size_m = points.max(axis=0) + margin_m - low
    cell_m = max(CELL_M, math.sqrt(size_m.prod() / MAX_CELLS))
    if cell_m > MAX_CELL_M:
        raise InputError(
            f"the world {world.name!r} is too large to search for starts and goals: it spans "
            f"{size_m[0]:.0f} x {size_m[1]:.0f} m, and the limit is "
            f"{MAX_CELLS * MAX_CELL_M**2 / 1e6:g} square kilometre"
        )
    columns, rows = np.rint(size_m / cell_m).astype(int).tolist()
    return world_from_axes @ Pose(*low.tolist()), cell_m, (rows, columns)
