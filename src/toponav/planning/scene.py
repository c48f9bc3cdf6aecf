"""The site as one plan sees it: how points join the graph, and the ways through it and beyond."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from toponav.geometry import Array
from toponav.mapping.field import TILE, line_clearance_m
from toponav.planning import unseen
from toponav.planning.costs import Costs
from toponav.planning.propagation import NO_ENDS, NO_FRONTIERS, Frontiers, Propagation, best_way
from toponav.planning.risks import Effort, Outlook
from toponav.planning.search import Ends, Way
from toponav.planning.terrain import UNSEEN_FACTOR, Terrain

Point = tuple[float, float]
_SIGHT_M, _RAY_M = 6.0, 0.05


@dataclass(slots=True)
class Scene:
    costs: Costs
    terrain: Terrain
    ways: unseen.Ways
    frontiers: Frontiers
    speed_mps: float
    since_m: float = math.inf  # the site's clock when the trip began
    straight_m: float = 0.0  # from the start to the goal
    effort: Effort = field(default_factory=Effort)

    def attach(self, xy: Point) -> Ends:
        return unseen.attach(self.terrain, self.ways, *xy)

    def attach_goal(self, xy: Point) -> Ends:
        goals, costs = self.attach(xy), self.costs
        if not len(goals[0]):
            return self._attach_from_outside(xy)
        if len(costs.doubtful) == len(costs.closed):
            return goals
        ajar = np.setdiff1d(costs.doubtful, costs.closed)
        return unseen.short_of(self.terrain, self.ways, xy, goals, ajar)

    def points_of(self, states: Array) -> Array:
        return unseen.points_of(self.terrain, self.ways, states)

    def values_m(self, goals: Ends, frontiers: Frontiers = NO_FRONTIERS) -> Array:
        """Return every state's value, were all doubtful edges open."""
        return best_way(self.terrain, self.ways, frontiers, self.costs.cost_m, NO_ENDS, goals)[0]

    def towards(self, goals: Ends) -> Outlook:
        costs, count = self.costs, len(self.costs.graph.nodes)

        def way(starts: Ends) -> Way | None:
            on_graph = max(starts[0].tolist() + goals[0].tolist(), default=0) < count
            if on_graph and self.frontiers is NO_FRONTIERS:
                return costs.search.way(starts, goals)
            # A sweep is what large sites are spared, unless unseen space could save much.
            if on_graph and not isinstance(costs.search, Propagation):
                known = costs.search.way(starts, goals)
                if known and known.cost_m < UNSEEN_FACTOR * self.straight_m:
                    return known
            return best_way(self.terrain, self.ways, self.frontiers, costs.cost_m, starts, goals)[1]

        return Outlook(
            costs, way, self._first_sight, self.speed_mps, self.since_m, effort=self.effort
        )

    def _first_sight(self, way: Way, index: int) -> int:
        points = self.points_of(way.nodes[: index + 1]).tolist()
        field, (to_x_m, to_y_m) = self.terrain.field, points[-1]
        while index > 0 and way.edges[index - 1] >= 0:
            x_m, y_m = points[index - 1]
            in_range = math.hypot(to_x_m - x_m, to_y_m - y_m) < _SIGHT_M
            if not (in_range and line_clearance_m(field, x_m, y_m, to_x_m, to_y_m, _RAY_M)):
                break
            index -= 1
        return index

    def _attach_from_outside(self, goal_xy: Point) -> Ends:
        """Join a goal beyond the mapped box to the tiles on the sides that face it."""
        field, tiles = self.terrain.field, self.ways.tiles
        tile_m = TILE * field.cell_m
        u, v = (goal_xy[0] - field.x_m) / tile_m, (goal_xy[1] - field.y_m) / tile_m
        facing = np.zeros(tiles.shape, bool)
        facing[0] |= v < 0
        facing[-1] |= v >= tiles.shape[0]
        facing[:, 0] |= u < 0
        facing[:, -1] |= u >= tiles.shape[1]
        index = np.flatnonzero(facing & (tiles["seen"] == 0))
        rows, columns = np.divmod(index, tiles.shape[1])
        cost_m = np.hypot(columns + 0.5 - u, rows + 0.5 - v) * tile_m * UNSEEN_FACTOR
        return index + len(self.costs.graph.nodes), cost_m
