"""A world's truth on the graph alone: its topological map, and what each edge takes to drive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from toponav.errors import InputError
from toponav.geometry import Array
from toponav.mapping.field import line_clearance_m
from toponav.mapping.graph import OPEN
from toponav.mapping.site import Site
from toponav.robot import Body
from toponav.sim.floor import building_plan
from toponav.sim.world import Shape, World, box_corners

_JOIN_M = 3.0  # from a place to its node
_FARTHEST_M, _POST_M = 20.0, 1.5
_SIGHT_M = 0.04  # the clearance of a line that passes through no wall


def as_usual(world: World) -> World:
    """Return a world that stands still, with whatever is there on most of its first trip."""
    solids = [item.shape for item in world.obstacles if item.present.odds_in(0) > 0.5]
    floors = tuple(floor for floor in world.floors if floor.present.odds_in(0) > 0.5)
    still = world.with_solids(solids).joined(world.low or World.of_shapes(""))
    return replace(still, low=None, obstacles=(), floors=floors, people=())


def reaching(world: World, place: Sequence[float]) -> World:
    """Return a world whose floor, if it has no walls round it, takes in a place beyond its solids.

    Such a floor ends near the outermost solid, so a thin post just past the place extends it.
    """
    solids = np.vstack((box_corners(world.boxes).reshape(-1, 2), world.circles[:, :2]))
    if world.extent or not len(solids):
        return world
    beyond = np.subtract(place[:2], np.clip(place[:2], solids.min(axis=0), solids.max(axis=0)))
    if not 0 < (gap_m := np.hypot(*beyond)) < _FARTHEST_M:
        return world
    x_m, y_m = np.add(place[:2], beyond / gap_m * _POST_M).tolist()
    return world.with_solids([Shape(x_m, y_m, radius_m=0.01)])


class Roads:
    """Every slow floor is there, and no obstacle. A link is an open edge in one direction."""

    def __init__(self, world: World, body: Body, spacing_m: float) -> None:
        site = Site(body, spacing_m, building_plan(world))
        site.draw()
        self._field, self.speed_mps = site.grid.field, body.speed_mps
        self.rows = site.graph.node_rows(), site.graph.edge_rows()
        self.xy, edges = site.graph.node_xy, self.rows[1]
        a, b = self.xy[edges["a"], :, None], self.xy[edges["b"], :, None]
        self.length_m: Array = np.hypot(*(b - a)[..., 0].T)
        self.along_xy = (a + (b - a) * np.linspace(0.05, 0.95, 10)).swapaxes(0, 1)  # (2, E, 10)
        slowness = np.ones(self.along_xy.shape[1:])
        for floor in world.floors:
            slowness[floor.shape.distance_m(*self.along_xy) < 0] = 1 / floor.speed_share
        self.slowness: Array = slowness.mean(axis=1)
        live = edges[edges["state"] == OPEN]
        tail = np.concatenate((live["a"], live["b"]))
        order = np.argsort(tail, kind="stable")
        self.tail, self.head = tail[order], np.concatenate((live["b"], live["a"]))[order]
        self.edge = np.tile(live["id"], 2)[order]
        self.first = np.searchsorted(self.tail, np.arange(len(self.xy) + 1))  # link of each node

    def values_m(self, slowness: Array | float, goal: int) -> tuple[Array, Array]:
        """Return each node's least cost to the goal, and the node that follows it."""
        cost_m = (self.length_m * slowness)[self.edge]
        links = sparse.csr_matrix((cost_m, (self.head, self.tail)), (len(self.xy),) * 2)
        values_m, successors = dijkstra(links, indices=goal, return_predecessors=True)
        return values_m, successors

    def node_at(self, place: Sequence[float], name: str) -> int:
        """Return the nearest node that has an edge and is in sight."""
        x_m, y_m = float(place[0]), float(place[1])
        gaps_m = np.hypot(*(self.xy - (x_m, y_m)).T)
        near = np.flatnonzero((gaps_m < _JOIN_M) & (np.diff(self.first) > 0))
        for node in near[np.argsort(gaps_m[near])].tolist():
            node_x_m, node_y_m = self.xy[node].tolist()
            if line_clearance_m(self._field, x_m, y_m, node_x_m, node_y_m, _SIGHT_M):
                return int(node)
        cause = "is inside a wall or obstacle, or off the floor that this robot can drive"
        raise InputError(f"the {name} ({x_m:g}, {y_m:g}) {cause}")
