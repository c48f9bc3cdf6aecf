"""Unseen space as tiles to search through, and how points and frontiers join the graph.

A state is a node, or a tile. The tiles give each frontier an optimistic value: the shortest way to
the goal that no seen obstacle rules out.
"""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.field import FIRST_COLUMN, FIRST_ROW, HYSTERESIS_M, TILE, tile_point
from toponav.mapping.graph import Net, nodes_near
from toponav.planning.terrain import Terrain, line_cost_m
from toponav.polyline import segment_gap_m

_MAX_NEAR = 24
_LEAP_M = 0.4


class Ways(NamedTuple):
    net: Net
    tiles: Array
    reach_m: float  # within which every seen, passable point can drive straight to a node


@kernel
def attach(terrain: Terrain, ways: Ways, x_m: float, y_m: float) -> tuple[Array, Array]:
    """Return the states that a point can drive straight to, and the cost of doing so."""
    net, tiles, field = ways.net, ways.tiles, terrain.field
    states, costs_m = np.empty(_MAX_NEAR + 9, np.int64), np.empty(_MAX_NEAR + 9)
    count = nodes_near(net, x_m, y_m, ways.reach_m + 0.1, states[:_MAX_NEAR], costs_m)
    own_row = math.floor((y_m - field.y_m) / (TILE * field.cell_m))
    own_column = math.floor((x_m - field.x_m) / (TILE * field.cell_m))
    for row in range(max(own_row - 1, 0), min(own_row + 2, tiles.shape[0])):
        for column in range(max(own_column - 1, 0), min(own_column + 2, tiles.shape[1])):
            if not tiles[row, column]["seen"]:
                states[count] = net.counts[0] + row * tiles.shape[1] + column
                count += 1
    kept = 0
    for k in range(count):
        px, py = state_xy(terrain, ways, states[k])
        cost_m = line_cost_m(terrain, x_m, y_m, px, py, terrain.passable_m - HYSTERESIS_M)
        if cost_m < math.inf:
            states[kept], costs_m[kept] = states[k], cost_m
            kept += 1
    return states[:kept], costs_m[:kept]


@kernel
def short_of(
    terrain: Terrain, ways: Ways, xy: tuple[float, float], joins: tuple[Array, Array], edges: Array
) -> tuple[Array, Array]:
    """Drop the joins, but for the cheapest, that would leap past edges which may be shut."""
    states, costs_m = joins
    kept = np.ones(len(states), np.bool_)
    for k in range(len(states)):
        x_m, y_m = state_xy(terrain, ways, states[k])
        for e in edges:
            a, b = ways.net.nodes[ways.net.edges[e]["a"]], ways.net.nodes[ways.net.edges[e]["b"]]
            gap_m = segment_gap_m((a["x"] + b["x"]) / 2, (a["y"] + b["y"]) / 2, x_m, y_m, *xy)
            kept[k] &= gap_m > _LEAP_M
    kept[costs_m.argmin()] = True
    return states[kept], costs_m[kept]


@kernel
def state_xy(terrain: Terrain, ways: Ways, state: int) -> tuple[float, float]:
    if state < ways.net.counts[0]:
        return ways.net.nodes[state]["x"], ways.net.nodes[state]["y"]
    row, column = divmod(state - ways.net.counts[0], ways.tiles.shape[1])
    return tile_point(terrain.field, ways.tiles, row, column)


@kernel
def touch(tiles: Array, row: int, column: int, to_row: int, to_column: int) -> bool:
    """Return whether the drivable patches of two side-by-side tiles meet."""
    low = ~tiles[min(row, to_row), min(column, to_column)]["shut"]
    high = ~tiles[max(row, to_row), max(column, to_column)]["shut"]
    if row == to_row:
        return bool((low >> 7) & high & FIRST_COLUMN != 0)
    return bool((low >> 56) & high & FIRST_ROW != 0)


@kernel
def frontiers(terrain: Terrain, ways: Ways) -> tuple[Array, Array, Array]:
    """Pair each seen tile that borders unseen space with the nearest node that can drive to it.

    Returns, by state: a tile's node or a node's first tile, the node's next tile, and the cost.
    """
    net, tiles = ways.net, ways.tiles
    rows, columns = tiles.shape
    size = net.counts[0] + rows * columns
    partner, sibling, cost_m = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    partner[:] = -1
    near, gaps_m = np.empty(_MAX_NEAR, np.int64), np.empty(_MAX_NEAR)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            if not tiles[row, column]["seen"] or tiles[row, column]["shut"] == -1:
                continue
            borders = False
            for r, c in (
                (row - 1, column),
                (row + 1, column),
                (row, column - 1),
                (row, column + 1),
            ):
                borders = borders or (not tiles[r, c]["seen"] and touch(tiles, row, column, r, c))
            if not borders:
                continue
            x_m, y_m = tile_point(terrain.field, tiles, row, column)
            state = net.counts[0] + row * columns + column
            for k in range(nodes_near(net, x_m, y_m, ways.reach_m, near, gaps_m)):
                n = near[k]
                node_x_m, node_y_m = net.nodes[n]["x"], net.nodes[n]["y"]
                cost_m[state] = line_cost_m(
                    terrain, x_m, y_m, node_x_m, node_y_m, terrain.passable_m
                )
                if cost_m[state] < math.inf:
                    partner[state], sibling[state], partner[n] = n, partner[n], state
                    break
    return partner, sibling, cost_m


@kernel
def points_of(terrain: Terrain, ways: Ways, states: Array) -> Array:
    points = np.empty((len(states), 2))
    for k in range(len(states)):
        points[k, 0], points[k, 1] = state_xy(terrain, ways, states[k])
    return points
