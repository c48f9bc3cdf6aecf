"""Divides a growing graph into connected regions, and notes which of them a change has touched.

Regions merge along edges, up to a size: first within small squares of the map, then across ever
larger ones, and through narrow places last. So they are compact, and tend to end at doors.
"""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.graph import Net, across, first_edge

REGION_NODES = 400
UNDECIDED, PLAIN, GATE = 0, 1, 2  # an edge between two regions; options end at gates
_SQUARE_M = 4.0
_LEVELS = 6  # sizes of square, each twice the one before
_NARROW_M = 0.48  # the clearance in a door

# Members and links repeat what a sweep needs of nodes and edges, since its time goes on fetching
# memory. A region is named after one of its members, and a linked list joins them all.
MEMBER = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        *((name, "i4") for name in ("first_edge", "region", "next", "place")),
    ],
    align=True,
)
LINK = np.dtype(
    [
        ("ab_m", "f8"),
        ("ba_m", "f8"),
        *((name, "i4") for name in ("a", "b", "next_of_a", "next_of_b")),
    ],
    align=True,
)
REGION = np.dtype(
    [
        ("opened", "i8"),  # the latest question for which its single edges were in use
        ("size", "i4"),
        ("table", "i4"),  # of its options, or 0
        ("gates", "i4"),
        ("bordered", "?"),  # some edge that leaves it has been decided
        ("ready", "?"),  # all of them have, and its options lead to the gates
        ("learned", "?"),  # none of its costs has changed since its options were learned
    ],
    align=True,
)


class Regions(NamedTuple):
    members: Array  # by node
    regions: Array  # by the node that names each
    links: Array  # by edge
    roles: Array  # by edge
    counts: Array  # members and links in use


def no_regions() -> Regions:
    return Regions(
        np.zeros(0, MEMBER),
        np.zeros(0, REGION),
        np.zeros(0, LINK),
        np.zeros(0, np.uint8),
        np.zeros(2, np.int64),
    )


def padded(table: Array, count: int) -> Array:
    """Return a table with at least `count` rows, of which the new ones are zero."""
    if len(table) >= count:
        return table
    longer = np.zeros((count + len(table) // 2, *table.shape[1:]), table.dtype)
    longer[: len(table)] = table
    return longer


def covering(old: Regions, net: Net) -> Regions:
    """Take in what the graph has gained. A new node is a region, and a new edge is shut."""
    nodes, edges, _ = net.counts.tolist()
    by_node = padded(old.members, nodes), padded(old.regions, nodes)
    new = Regions(*by_node, padded(old.links, edges), padded(old.roles, edges), old.counts)
    _take_in(net, new)
    return new


@kernel
def _take_in(net: Net, parts: Regions) -> None:
    members, regions, links, _, counts = parts
    for n in range(counts[0], net.counts[0]):
        member = members[n]
        member["x"], member["y"], member["first_edge"] = net.nodes[n]["x"], net.nodes[n]["y"], -1
        member["region"], member["next"], regions[n]["size"] = n, -1, 1
    for e in range(counts[1], net.counts[1]):
        link, a, b = links[e], net.edges[e]["a"], net.edges[e]["b"]
        link["ab_m"], link["ba_m"], link["a"], link["b"] = math.inf, math.inf, a, b
        link["next_of_a"], link["next_of_b"] = members[a]["first_edge"], members[b]["first_edge"]
        members[a]["first_edge"] = members[b]["first_edge"] = e
    counts[0], counts[1] = net.counts[0], net.counts[1]


@kernel
def change_costs(net: Net, parts: Regions, edge_ids: Array, cost_m: Array) -> None:
    """Store costs, take back what was learned from the old ones, and merge what they connect."""
    members, regions, links, _, _ = parts
    levels = np.empty(len(edge_ids), np.int8)
    for k in range(len(edge_ids)):
        edge, link = net.edges[edge_ids[k]], links[edge_ids[k]]
        levels[k] = -1
        if link["ab_m"] == cost_m[k, 0] and link["ba_m"] == cost_m[k, 1]:
            continue
        link["ab_m"], link["ba_m"] = cost_m[k, 0], cost_m[k, 1]
        for n in (edge["a"], edge["b"]):
            region = regions[members[n]["region"]]
            region["ready"] = region["learned"] = False
            if region["bordered"]:
                _undecide(parts, np.int64(members[n]["region"]))
        if max(cost_m[k, 0], cost_m[k, 1]) < math.inf:
            a, b = members[edge["a"]], members[edge["b"]]
            apart = math.floor(a["x"] / _SQUARE_M) ^ math.floor(b["x"] / _SQUARE_M)
            apart |= math.floor(a["y"] / _SQUARE_M) ^ math.floor(b["y"] / _SQUARE_M)
            level = 0
            while apart and level < _LEVELS - 1:
                apart, level = apart >> 1, level + 1
            levels[k] = level + _LEVELS * (edge["clearance_m"] < _NARROW_M)
    for level in range(2 * _LEVELS):
        for k in range(len(edge_ids)):
            if levels[k] != level:
                continue
            edge = links[edge_ids[k]]
            large, small = members[edge["a"]]["region"], members[edge["b"]]["region"]
            if regions[large]["size"] < regions[small]["size"]:
                large, small = small, large
            size = regions[large]["size"] + regions[small]["size"]
            fills_a_gap = level % _LEVELS == 0 and regions[small]["size"] == 1
            if large != small and (size <= REGION_NODES or fills_a_gap):
                n = last = small
                while n >= 0:
                    members[n]["region"] = large
                    last, n = n, members[n]["next"]
                members[last]["next"], members[large]["next"] = members[large]["next"], small
                regions[large]["size"] = size


@kernel
def _undecide(parts: Regions, r: int | np.int64) -> None:
    """Reopen the choice of gates all round a region, since each depends on both of its sides."""
    members, regions, links, roles, _ = parts
    regions[r]["bordered"] = False
    n = int(r)
    while n >= 0:
        e = first_edge(members, n)
        while e >= 0:
            roles[e] = UNDECIDED
            m, e = across(links, e, n)
            regions[members[m]["region"]]["ready"] = False
        n = members[n]["next"]
