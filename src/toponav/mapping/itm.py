"""The Instantaneous Topological Map, after Jockusch and Ritter (1999), fed with seen free space.

Departures from the paper, each because a robot needs it:
- A sample matches only nodes that the robot could drive to in a straight line, and an edge exists
  only where it could drive. A sample that reaches no node becomes one; others do so only where
  there is room.
- Nodes never move or merge, so what was learned about an edge stays true.
- The Thales rule cuts an edge only when both shorter edges are open, so it never cuts a bridge.
- A sample that reaches two nodes with no short way between them joins them.
- Where people are about, samples see only what has lasted. What passes closes edges and adds none.
"""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.field import (
    HYSTERESIS_M,
    KNOWN,
    TILE,
    Field,
    cell_clearance_m,
    line_clearance_m,
    probe,
)
from toponav.mapping.graph import (
    CLOSED,
    OPEN,
    RETIRED,
    Graph,
    Net,
    across,
    add_edge,
    add_node,
    find_edge,
    first_edge,
    inherit,
    nodes_near,
)
from toponav.mapping.grid import Grid

MATCH_SPACINGS = 2.5  # how far a sample looks for nodes
MAX_MATCHES = 48
_ROUND_TILES = 3  # how far from a change a way round it may begin
_ROOMY, _RIDGE, _REST = 0, 1, 2  # passes: nodes placed first keep clear of walls


class Rules(NamedTuple):
    spacing_m: float  # the paper's e_max
    passable_m: float
    comfortable_m: float
    keyframe: int  # that new nodes hang on


def grow(graph: Graph, field: Field, tiles: Array, index: Array, rules: Rules) -> None:
    """Bring the graph up to date after the tiles in `index` changed."""
    todo = np.zeros(tiles.shape, np.bool_)
    _recheck(graph.net, field, index, len(graph.edges), rules, todo)
    _sample_all(graph, field, tiles, np.flatnonzero(todo), rules)


def grow_on_lasting(graph: Graph, live: Field, index: Array, lasting: Grid, rules: Rules) -> None:
    """Grow only where what lasts has changed. The `live` field still opens and closes edges."""
    known, todo = len(graph.edges), np.zeros(lasting.tiles.shape, np.bool_)
    if len(reshaped := lasting.take_changes()[1]):
        _recheck(graph.net, live, index, known, rules, todo)
        todo[:] = False
        for row, column in np.column_stack(np.unravel_index(reshaped, todo.shape)).tolist():
            top, left = max(row - _ROUND_TILES, 0), max(column - _ROUND_TILES, 0)
            todo[top : row + _ROUND_TILES + 1, left : column + _ROUND_TILES + 1] = True
        _sample_all(graph, lasting.field, lasting.tiles, np.flatnonzero(todo), rules)
    _recheck(graph.net, live, index, known, rules, todo)


def _sample_all(graph: Graph, field: Field, tiles: Array, index: Array, rules: Rules) -> None:
    for kind in (_ROOMY, _RIDGE, _REST):
        done = 0
        while done < len(index):
            graph.reserve(2 * TILE**2, 2 * TILE**2 * MAX_MATCHES)
            done += _sample_tiles(graph.net, field, tiles, index[done:], kind, rules)


@kernel
def _drivable_m(net: Net, field: Field, n: int, x_m: float, y_m: float, rules: Rules) -> float:
    node = net.nodes[n]
    return line_clearance_m(field, node["x"], node["y"], x_m, y_m, rules.passable_m)


@kernel
def _is_way(net: Net, field: Field, e: int, rules: Rules) -> bool:
    """Return whether an edge is open, or is closed only by something that is not in this field."""
    edge = net.edges[e]
    if edge["state"] != CLOSED:
        return bool(edge["state"] == OPEN)
    a, b = net.nodes[edge["a"]], net.nodes[edge["b"]]
    return line_clearance_m(field, a["x"], a["y"], b["x"], b["y"], rules.passable_m) > 0.0


@kernel
def _is_roomy(field: Field, x_m: float, y_m: float, rules: Rules) -> bool:
    """Return whether the floor all round a point is seen, so that no wall can turn up beside it."""
    for k in range(8):
        dx, dy = math.cos(k * math.tau / 8), math.sin(k * math.tau / 8)
        if not probe(field, x_m + dx * rules.comfortable_m, y_m + dy * rules.comfortable_m)[1]:
            return False
    return probe(field, x_m, y_m)[0] >= rules.comfortable_m


@kernel
def _between(nodes: Array, a: int, b: int, x_m: float, y_m: float) -> bool:
    """Return whether a point is inside the circle whose diameter is a-b."""
    along_x = (nodes[a]["x"] - x_m) * (nodes[b]["x"] - x_m)
    return bool(along_x + (nodes[a]["y"] - y_m) * (nodes[b]["y"] - y_m) <= 0.0)


@kernel
def _join(net: Net, field: Field, a: int, b: int, rules: Rules) -> bool:
    """Open an edge if it can be driven, and retire those that it makes needless."""
    e = find_edge(net, a, b)
    if e >= 0:
        return _is_way(net, field, e, rules)
    clearance_m = _drivable_m(net, field, a, net.nodes[b]["x"], net.nodes[b]["y"], rules)
    if clearance_m == 0.0:
        return False
    new = add_edge(net, a, b, clearance_m)
    for n, s in ((a, b), (b, a)):
        e = first_edge(net.nodes, n)
        while e >= 0:
            m, following = across(net.edges, e, n)
            old = net.edges[e]
            if m != s and old["state"] == OPEN:
                second = find_edge(net, s, m)
                inside = _between(net.nodes, n, m, net.nodes[s]["x"], net.nodes[s]["y"])
                if inside and second >= 0 and net.edges[second]["state"] == OPEN:
                    old["state"], old["changed"] = RETIRED, True
                    for heir, start in ((new, n), (second, s)):
                        same_way = (net.edges[heir]["a"] == start) == (old["a"] == n)
                        inherit(net.edges, heir, e, same_way)
            e = following
    return True


@kernel
def _join_unless_needless(net: Net, field: Field, a: int, b: int, rules: Rules) -> None:
    """Join two nodes, unless the Thales rule would only cut the edge again."""
    if find_edge(net, a, b) >= 0:
        return
    for n, m in ((a, b), (b, a)):
        e = first_edge(net.nodes, n)
        while e >= 0:
            s, following = across(net.edges, e, n)
            x_m, y_m = net.nodes[s]["x"], net.nodes[s]["y"]
            if (
                _between(net.nodes, a, b, x_m, y_m)
                and _is_way(net, field, e, rules)
                and _drivable_m(net, field, m, x_m, y_m, rules) > 0.0
            ):
                return
            e = following
    _join(net, field, a, b, rules)


@kernel
def _mark_joined(
    net: Net, field: Field, n: int, x_m: float, y_m: float, rules: Rules, stack: Array
) -> None:
    """Give the current mark to the nodes that n reaches without leaving a circle."""
    mark, radius_m = net.counts[2], MATCH_SPACINGS * rules.spacing_m
    net.nodes[n]["mark"], stack[0], size = mark, n, 1
    while size:
        size -= 1
        n = stack[size]
        e = first_edge(net.nodes, n)
        while e >= 0:
            m, following = across(net.edges, e, n)
            node = net.nodes[m]
            inside = (node["x"] - x_m) ** 2 + (node["y"] - y_m) ** 2 <= radius_m**2
            if inside and node["mark"] != mark and _is_way(net, field, e, rules):
                node["mark"], stack[size] = mark, m
                size = min(size + 1, len(stack) - 1)
            e = following


@kernel
def sample(
    net: Net, field: Field, x_m: float, y_m: float, rules: Rules, ids: Array, gaps_m: Array
) -> None:
    """Apply one free point. `ids` (2, MAX_MATCHES) and `gaps_m` (MAX_MATCHES) are scratch space."""
    radius_m = MATCH_SPACINGS * rules.spacing_m
    near, stack = ids[0], ids[1]
    count = nodes_near(net, x_m, y_m, radius_m, near, gaps_m)
    first = second = count
    for k in range(count):
        if _drivable_m(net, field, near[k], x_m, y_m, rules) > 0.0:
            if first < count:
                second = k
                break
            first = k
    if first == count:
        add_node(net, x_m, y_m, rules.keyframe)
        return
    n = near[first]
    if second < count:
        _join_unless_needless(net, field, n, near[second], rules)
    outside = second == count or not _between(net.nodes, n, near[second], x_m, y_m)
    # Without this, neighbouring samples in a passage could each be in range of one node only.
    remote = gaps_m[first] > 0.65 * radius_m
    if (
        outside
        and gaps_m[first] > rules.spacing_m
        and (remote or _is_roomy(field, x_m, y_m, rules))
    ):
        new = add_node(net, x_m, y_m, rules.keyframe)
        _join(net, field, n, new, rules)
        for k in range(second, count):
            _join_unless_needless(net, field, near[k], new, rules)
        return
    net.counts[2] += 1
    _mark_joined(net, field, n, x_m, y_m, rules, stack)
    for k in range(second, count):
        m = near[k]
        # A node near the rim may be joined by a way just outside it.
        if net.nodes[m]["mark"] == net.counts[2] or (k > second and gaps_m[k] > 0.75 * radius_m):
            continue
        if _drivable_m(net, field, m, x_m, y_m, rules) > 0.0:
            if not _join(net, field, n, m, rules) and gaps_m[first] > 0.0:
                new = add_node(net, x_m, y_m, rules.keyframe)
                _join(net, field, n, new, rules)
                _join(net, field, m, new, rules)
                return
            _mark_joined(net, field, m, x_m, y_m, rules, stack)


@kernel
def _on_ridge(field: Field, row: int, column: int) -> bool:
    """Return whether a cell lies midway between two obstacles, as in a door."""
    rows, columns = field.cells.shape
    if not (0 < row < rows - 1 and 0 < column < columns - 1):
        return False
    twice_m = 2 * cell_clearance_m(field, row, column)
    sides_x_m = cell_clearance_m(field, row, column - 1) + cell_clearance_m(field, row, column + 1)
    sides_y_m = cell_clearance_m(field, row - 1, column) + cell_clearance_m(field, row + 1, column)
    return twice_m - min(sides_x_m, sides_y_m) > 0.6 * field.cell_m


@kernel
def _sample_tiles(
    net: Net, field: Field, tiles: Array, index: Array, kind: int, rules: Rules
) -> int:
    """Sample one kind of cell in the given tiles while there is room; return how many are done."""
    ids, gaps_m = np.empty((2, MAX_MATCHES), np.int64), np.empty(MAX_MATCHES)
    roomy_m = field.reach_m - 1.2 * field.cell_m
    for k in range(len(index)):
        spare_nodes, spare_edges = len(net.nodes) - net.counts[0], len(net.edges) - net.counts[1]
        if spare_nodes < TILE**2 or spare_edges < TILE**2 * (MAX_MATCHES + 2):
            return k
        tile_row, tile_column = divmod(index[k], tiles.shape[1])
        tile = tiles[tile_row, tile_column]
        for bit in range(TILE * TILE):
            dy, dx = (bit >> 3) - 4, (bit & 7) - 4
            row, column = tile_row * TILE + 4 + dy, tile_column * TILE + 4 + dx
            partly_unseen = not tile["seen"] and not (tile["shut"] >> bit) & 1
            clearance_m = cell_clearance_m(field, row, column)
            if partly_unseen or field.cells[row, column] < KNOWN or clearance_m < rules.passable_m:
                continue
            roomiest = dx == tile["dx"] and dy == tile["dy"]
            if kind == _ROOMY:
                chosen = roomiest and clearance_m >= roomy_m
            elif kind == _RIDGE:
                chosen = clearance_m < roomy_m and _on_ridge(field, row, column)
            else:
                chosen = roomiest or (dx == -4 and dy == -4 and clearance_m >= roomy_m)
            if chosen:
                x_m = field.x_m + (column + 0.5) * field.cell_m
                sample(net, field, x_m, field.y_m + (row + 0.5) * field.cell_m, rules, ids, gaps_m)
    return len(index)


@kernel
def _recheck(net: Net, field: Field, index: Array, known: int, rules: Rules, todo: Array) -> None:
    """Close and reopen edges near changed tiles or newer than `known`; flag where to sample."""
    tile_m = TILE * field.cell_m
    for k in range(len(index)):
        row, column = divmod(index[k], todo.shape[1])
        todo[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
    for e in range(net.counts[1]):
        edge = net.edges[e]
        if edge["state"] == RETIRED:
            continue
        a, b = net.nodes[edge["a"]], net.nodes[edge["b"]]
        row0 = max(int((min(a["y"], b["y"]) - field.y_m) / tile_m), 0)
        row1 = min(int((max(a["y"], b["y"]) - field.y_m) / tile_m) + 1, todo.shape[0])
        column0 = max(int((min(a["x"], b["x"]) - field.x_m) / tile_m), 0)
        column1 = min(int((max(a["x"], b["x"]) - field.x_m) / tile_m) + 1, todo.shape[1])
        touched = e >= known
        for row in range(row0, row1):
            for column in range(column0, column1):
                touched |= todo[row, column]
        if not touched:
            continue
        needed_m = rules.passable_m - HYSTERESIS_M * (edge["state"] == OPEN)
        clearance_m = line_clearance_m(field, a["x"], a["y"], b["x"], b["y"], needed_m)
        if math.fabs(clearance_m - edge["clearance_m"]) > 0.01:
            if clearance_m == 0.0:  # look for a way round along all of it
                todo[max(row0 - 1, 0) : row1 + 1, max(column0 - 1, 0) : column1 + 1] = True
            edge["state"] = OPEN if clearance_m > 0.0 else CLOSED
            edge["clearance_m"], edge["changed"] = clearance_m, True
