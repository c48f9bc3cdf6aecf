"""Spreads value backwards from the goal, after Hafez and Loo's (2015) topological Q-learning.

Q(i, j) is the learned cost of the edge i-j plus V(j), and V(i) is the least Q(i, j). Only the edge
costs are kept, since they hold for every goal. One sweep in order of value makes all Q agree with
them, and starting it afresh means that a closed edge leaves no stale value behind.
"""

import heapq
import math
from typing import Any

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.field import TILE_SUMMARY, Field, tile_point
from toponav.mapping.graph import Graph, across, find_edge, first_edge
from toponav.planning.search import Ends, Way
from toponav.planning.terrain import UNSEEN_FACTOR, Terrain, hazard_toll_m, is_blocked
from toponav.planning.unseen import Ways, state_xy, touch

Frontiers = tuple[Array, Array, Array]
NO_ENDS: Ends = (np.empty(0, np.int64), np.empty(0))
NO_FRONTIERS: Frontiers = (NO_ENDS[0], *NO_ENDS)
_AT_GOAL: Any = np.int64(-1)  # a plain -1 would compile `_offer` twice
_NO_TILES: Array = np.zeros((0, 0), TILE_SUMMARY)
_NO_FIELD = Field(np.zeros((0, 0), np.uint8), 0.0, 0.0, 1.0, 1.0)
_NOTHING: Array = np.empty((0, 2))
_NO_TERRAIN = Terrain(_NO_FIELD, _NOTHING, _NOTHING, _NOTHING, 0.0, 0.0, 1.0, 0.0)


class Propagation:
    """One backward sweep for each question, over the graph alone."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._cost_m: Array = np.empty((0, 2))

    def set_costs(self, edge_ids: Array, cost_m: Array) -> None:
        if len(self._cost_m) < len(self._graph.edges):
            self._cost_m = np.resize(self._cost_m, (len(self._graph.net.edges), 2))
        self._cost_m[edge_ids] = cost_m

    def way(self, starts: Ends, goals: Ends) -> Way | None:
        ways = Ways(self._graph.net, _NO_TILES, 0.0)
        return best_way(_NO_TERRAIN, ways, NO_FRONTIERS, self._cost_m, starts, goals)[1]


def best_way(
    terrain: Terrain, ways: Ways, frontiers: Frontiers, cost_m: Array, starts: Ends, goals: Ends
) -> tuple[Array, Way | None]:
    """Return the states' values, and a way. Its edges to and between tiles are -1."""
    value_m, best_m, states, edges = spread(terrain, ways, frontiers, cost_m, goals, starts)
    return value_m, Way(best_m, states, edges) if best_m < math.inf else None


@kernel
def _offer(search: Any, state: int, via: int, cost_m: float, x_m: float, y_m: float) -> None:
    """Back up one value, and queue the state by how good a route from the start could then be."""
    queue, value_m, successor, start_xy = search
    if cost_m < value_m[state] - 1e-9:
        value_m[state], successor[state] = cost_m, via
        to_start_m = math.sqrt((x_m - start_xy[0]) ** 2 + (y_m - start_xy[1]) ** 2)
        heapq.heappush(queue, (cost_m + to_start_m, cost_m, state))


@kernel
def spread(
    terrain: Terrain, ways: Ways, frontiers: Frontiers, edge_cost_m: Array, goal: Ends, start: Ends
) -> tuple[Array, float, Array, Array]:
    """Return each state's value, and the cost, states and edges of the best way from a start.

    It stops once that way is settled, so only with no start does every state get its value.
    """
    nodes, edges, tiles, field = ways.net.nodes, ways.net.edges, ways.tiles, terrain.field
    blocks, first_tile, (rows, columns) = terrain.blocks, ways.net.counts[0], tiles.shape
    partner, sibling, link_m = frontiers
    size = first_tile + rows * columns
    value_m, successor = np.empty(size), np.empty(size, np.int64)
    value_m[:] = math.inf
    start_xy, slack_m = (0.0, 0.0), 0.0  # by how much the queue's order may overrate a way
    for k in range(len(start[0])):
        x_m, y_m = state_xy(terrain, ways, start[0][k])
        if k == 0:
            start_xy, slack_m = (x_m, y_m), -start[1][k]
        slack_m = max(slack_m, math.hypot(x_m - start_xy[0], y_m - start_xy[1]) - start[1][k])
    queue = [(0.0, 0.0, first_tile)]
    queue.pop()  # it only gave the list its type
    search = (queue, value_m, successor, start_xy)
    for k in range(len(goal[0])):
        x_m, y_m = state_xy(terrain, ways, goal[0][k])
        _offer(search, goal[0][k], _AT_GOAL, goal[1][k], x_m, y_m)
    best_m, best = math.inf, -1
    while queue:
        bound_m, here_m, here = heapq.heappop(queue)
        if bound_m - slack_m > best_m:
            break
        if here_m > value_m[here]:
            continue
        for k in range(len(start[0])):
            if start[0][k] == here and here_m + start[1][k] < best_m:
                best_m, best = here_m + start[1][k], here
        if here < first_tile:
            e = first_edge(nodes, here)
            while e >= 0:
                n, following = across(edges, e, here)
                cost_m = here_m + edge_cost_m[e, 0 if edges[e]["a"] == n else 1]
                if cost_m < value_m[n]:  # which spares most calls
                    _offer(search, n, here, cost_m, nodes[n]["x"], nodes[n]["y"])
                e = following
            tile = partner[here] if len(partner) else -1
            while tile >= 0:
                row, column = divmod(tile - first_tile, columns)
                px, py = tile_point(field, tiles, row, column)
                _offer(search, tile, here, here_m + link_m[tile], px, py)
                tile = sibling[tile]
            continue
        n = partner[here] if len(partner) else -1
        if n >= 0:
            _offer(search, n, here, here_m + link_m[here], nodes[n]["x"], nodes[n]["y"])
        row, column = divmod(here - first_tile, columns)
        x_m, y_m = tile_point(field, tiles, row, column)
        for r in range(max(row - 1, 0), min(row + 2, rows)):
            for c in range(max(column - 1, 0), min(column + 2, columns)):
                state = first_tile + r * columns + c
                if value_m[state] <= here_m or (tiles[r, c]["seen"] and tiles[row, column]["seen"]):
                    continue
                if r == row or c == column:
                    joined = touch(tiles, row, column, r, c)
                else:  # a diagonal needs both ways round open
                    joined = touch(tiles, row, column, r, column) and touch(tiles, r, column, r, c)
                    joined &= touch(tiles, row, column, row, c) and touch(tiles, row, c, r, c)
                px, py = tile_point(field, tiles, r, c)
                if joined and not is_blocked(blocks, x_m, y_m, px, py):
                    cost_m = UNSEEN_FACTOR * math.sqrt((px - x_m) ** 2 + (py - y_m) ** 2)
                    cost_m += hazard_toll_m(terrain, x_m, y_m, px, py)
                    _offer(search, state, here, here_m + cost_m, px, py)
    count, state = 0, best
    while state >= 0:
        count, state = count + 1, successor[state]
    states, way_edges = np.empty(count, np.int64), np.empty(max(count - 1, 0), np.int64)
    for k in range(count):
        states[k] = best if k == 0 else successor[states[k - 1]]
        if k > 0:
            known = max(states[k - 1], states[k]) < first_tile
            way_edges[k - 1] = find_edge(ways.net, states[k - 1], states[k]) if known else -1
    return value_m, best_m, states, way_edges
