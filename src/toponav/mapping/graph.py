"""Storage of the topological map. Ids are row numbers: rows are added, never removed or reused."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel

RETIRED, CLOSED, OPEN = 0, 1, 2  # retired: replaced by two shorter edges
BUCKET_M = 2.0
_BUCKETS = 256  # along each axis; positions wrap around

NODE_ROW = np.dtype([("id", "i4"), ("x", "f8"), ("y", "f8"), ("keyframe", "i4")])
EDGE_ROW = np.dtype(
    [
        ("id", "i4"),
        ("a", "i4"),
        ("b", "i4"),
        ("state", "u1"),
        ("clearance_m", "f4"),
        # The rest is experience. Slowness is time over that at top speed.
        ("slowness_ab", "f4"),
        ("slowness_ba", "f4"),
        ("spread_ab", "f4"),
        ("spread_ba", "f4"),
        ("crossings_ab", "f4"),  # the weight of the two above
        ("crossings_ba", "f4"),
        ("latest_slowness", "f4"),
        ("crossed_m", "f8"),  # how far the robot had driven at the time
        ("sightings", "i4"),  # a history, in which a visit that found it shut is a failure
        ("seen_m", "f8"),
        ("shut_for_s", "f4"),  # on the latest visit, unless it has since opened
        ("watched_s", "f4"),  # while shut, on all visits
        ("cleared", "f4"),  # how often it opened while watched
    ]
)
# Linked lists join a node's edges and a bucket's nodes.
_NODE = np.dtype(
    [*NODE_ROW.descr, ("first_edge", "i4"), ("next_in_bucket", "i4"), ("mark", "i8")], align=True
)
_VISIT = [("in_sight_m", "f8"), ("refused", "?")]  # of the visit under way; neither sent nor saved
_EDGE = np.dtype(
    [*EDGE_ROW.descr, ("next_of_a", "i4"), ("next_of_b", "i4"), ("changed", "?"), *_VISIT],
    align=True,
)
_NODE_COLUMNS, _EDGE_COLUMNS = list(NODE_ROW.names or ()), list(EDGE_ROW.names or ())


class Net(NamedTuple):
    """A graph as compiled code takes it."""

    nodes: Array
    edges: Array
    buckets: Array
    counts: Array  # nodes in use, edges in use, the last mark handed out


class Graph:
    def __init__(self) -> None:
        buckets = np.full((_BUCKETS, _BUCKETS), -1, np.int32)
        self.net = Net(np.zeros(0, _NODE), np.zeros(0, _EDGE), buckets, np.zeros(3, np.int64))

    @property
    def nodes(self) -> Array:
        return self.net.nodes[: self.net.counts[0]]

    @property
    def edges(self) -> Array:
        return self.net.edges[: self.net.counts[1]]

    @property
    def node_xy(self) -> Array:
        return np.column_stack((self.nodes["x"], self.nodes["y"]))

    def node_rows(self, first: int = 0) -> Array:
        return self.nodes[first:][_NODE_COLUMNS].astype(NODE_ROW)

    def edge_rows(self, which: Array | slice = slice(None)) -> Array:
        return self.edges[which][_EDGE_COLUMNS].astype(EDGE_ROW)

    def reserve(self, nodes: int, edges: int) -> None:
        """Make room for this many more."""
        for name, used, more in (("nodes", self.nodes, nodes), ("edges", self.edges, edges)):
            if len(used) + more > len(getattr(self.net, name)):
                table = np.zeros(2 * len(used) + more, used.dtype)
                table[: len(used)] = used
                self.net = self.net._replace(**{name: table})

    def put(self, node_rows: Array, edge_rows: Array) -> None:
        """Append new nodes, and append or overwrite edges. Rows come in order of id."""
        self.reserve(len(node_rows), len(edge_rows))
        edge_rows = edge_rows.astype(EDGE_ROW)
        _link(self.net, node_rows.astype(NODE_ROW), edge_rows)
        self.net.edges[_EDGE_COLUMNS][edge_rows["id"]] = edge_rows


@kernel
def _link(net: Net, node_rows: Array, edge_rows: Array) -> None:
    for row in node_rows:
        add_node(net, row["x"], row["y"], np.int64(row["keyframe"]))
    for row in edge_rows:
        if row["id"] >= net.counts[1]:
            add_edge(net, np.int64(row["a"]), np.int64(row["b"]), 0.0)
        net.edges[row["id"]]["changed"] = False


@kernel
def add_node(net: Net, x_m: float, y_m: float, keyframe: int | np.int64) -> int:
    n = int(net.counts[0])
    net.counts[0] += 1
    row, column = math.floor(y_m / BUCKET_M) % _BUCKETS, math.floor(x_m / BUCKET_M) % _BUCKETS
    node = net.nodes[n]
    node["id"], node["x"], node["y"], node["keyframe"] = n, x_m, y_m, keyframe
    node["first_edge"], node["next_in_bucket"] = -1, net.buckets[row, column]
    net.buckets[row, column] = n
    return n


@kernel
def add_edge(net: Net, a: int | np.int64, b: int | np.int64, clearance_m: float) -> int:
    e = int(net.counts[1])
    net.counts[1] += 1
    edge = net.edges[e]
    edge["id"], edge["a"], edge["b"], edge["state"], edge["changed"] = e, a, b, OPEN, True
    edge["clearance_m"], edge["slowness_ab"], edge["slowness_ba"] = clearance_m, 1.0, 1.0
    edge["next_of_a"], edge["next_of_b"] = net.nodes[a]["first_edge"], net.nodes[b]["first_edge"]
    net.nodes[a]["first_edge"] = net.nodes[b]["first_edge"] = e
    return e


@kernel
def inherit(edges: Array, e: int, old_e: int, same_way: bool) -> None:
    """Give an edge whatever experience it lacks from one that it replaces."""
    heir, old = edges[e], edges[old_e]
    if heir["crossings_ab"] + heir["crossings_ba"] == 0.0:
        there = (old["slowness_ab"], old["spread_ab"], old["crossings_ab"])
        back = (old["slowness_ba"], old["spread_ba"], old["crossings_ba"])
        heir["slowness_ab"], heir["spread_ab"], heir["crossings_ab"] = there if same_way else back
        heir["slowness_ba"], heir["spread_ba"], heir["crossings_ba"] = back if same_way else there
        heir["latest_slowness"], heir["crossed_m"] = old["latest_slowness"], old["crossed_m"]
    if heir["sightings"] == 0:
        heir["sightings"], heir["seen_m"] = old["sightings"], old["seen_m"]
        heir["watched_s"], heir["cleared"] = old["watched_s"], old["cleared"]
    heir["changed"] = True


@kernel
def first_edge(nodes: Array, n: int) -> int:
    return np.int64(nodes[n]["first_edge"])  # type: ignore[return-value]


@kernel
def across(edges: Array, e: int, n: int) -> tuple[int, int]:
    """Return the node at the other end of n's edge e, and n's next edge, or -1."""
    edge = edges[e]
    if edge["a"] == n:
        return np.int64(edge["b"]), np.int64(edge["next_of_a"])  # type: ignore[return-value]
    return np.int64(edge["a"]), np.int64(edge["next_of_b"])  # type: ignore[return-value]


@kernel
def find_edge(net: Net, a: int, b: int) -> int:
    """Return the open or closed edge between two nodes, or -1."""
    e = first_edge(net.nodes, a)
    while e >= 0:
        other, following = across(net.edges, e, a)
        if other == b and net.edges[e]["state"] != RETIRED:
            return e
        e = following
    return -1


@kernel
def nodes_near(net: Net, x_m: float, y_m: float, radius_m: float, ids: Array, gaps_m: Array) -> int:
    """Fill `ids` and `gaps_m` with the nearest nodes within a radius, in order; return how many."""
    count = 0
    low_row, high_row = (y_m - radius_m) / BUCKET_M, (y_m + radius_m) / BUCKET_M
    low_column, high_column = (x_m - radius_m) / BUCKET_M, (x_m + radius_m) / BUCKET_M
    for row in range(math.floor(low_row), math.floor(high_row) + 1):
        for column in range(math.floor(low_column), math.floor(high_column) + 1):
            n = net.buckets[row % _BUCKETS, column % _BUCKETS]
            while n >= 0:
                node = net.nodes[n]
                gap_m = math.sqrt((node["x"] - x_m) ** 2 + (node["y"] - y_m) ** 2)
                if gap_m <= radius_m and (count < len(ids) or gap_m < gaps_m[count - 1]):
                    count = min(count + 1, len(ids))
                    k = count - 1
                    while k > 0 and gaps_m[k - 1] > gap_m:
                        ids[k], gaps_m[k] = ids[k - 1], gaps_m[k - 1]
                        k -= 1
                    ids[k], gaps_m[k] = n, gap_m
                n = node["next_in_bucket"]
    return count
