"""Hierarchical search: options between landmarks (Sutton, Precup and Singh, 1999), with the
values of MAXQ (Dietterich, 2000).

A gate is an edge between two regions, kept so that every other such edge has one beside it, and
the nodes at its ends are landmarks. An option enters a region by one gate and leads to one of its
landmarks. Its worth is Q(s, o) = V(o, s) + C(o): V is the option's own cost, which holds for every
goal and is kept, and C is the cost of completing the trip from its landmark. A goal takes one SMDP
backup, Q(s, o) <- V(o, s) + min Q(landmark, .), for each option that could matter.

Departures from the papers:
- Backups replay the learned edge costs instead of following sampled runs, undiscounted and in
  order of value. One backup at a learning rate of 1 is then enough.
- Landmarks come from the borders of regions and not from betweenness, which no local repair keeps.
- There are two levels. Single edges stay available in the regions of the start and the goal.
- MAXQ is optimal only within each subtask, and would call at every landmark. So the options choose
  the regions to pass, and a last sweep of single edges finds the best way through those.
- A question that a short sweep of single edges settles needs no options, and its answer is exact.

A changed cost only marks its region. Gates and options are learned again when a sweep gets there.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.graph import Graph, across, first_edge
from toponav.planning.agenda import (
    WAITING,
    Agenda,
    agenda_for,
    drop_first,
    improve,
    restart,
    value_of,
)
from toponav.planning.regions import (
    GATE,
    PLAIN,
    UNDECIDED,
    Regions,
    change_costs,
    covering,
    no_regions,
    padded,
)
from toponav.planning.search import Ends, Way

_SHORT_SWEEP = 1500  # nodes
_DETOUR_M = 18.0  # the most that going by a gate may add to crossing a border elsewhere
_MAX_GATES = 48  # a region with more, or with too few nodes, is crossed by single edges
_FEWEST_NODES = 24
_ZIGZAG = 1.1  # of a way along edges over the straight line; a long sweep counts on it
_WIDEN_BELOW = 7000  # nodes along the way; on a short one a landmark's detour weighs more
_ANYWHERE, _BY_OPTIONS, _IN_OPENED, _IN_REGION, _THERE_AND_BACK = range(5)  # kinds of sweep
_DONE, _SPENT = -1, -2
# Plain numbers as arguments would compile each kernel twice.
_AT_GOAL: Any = np.int64(-1)  # as `via`, which is otherwise an edge, or -2 less a landmark
_NO_LIMIT: Any = np.int64(2**62)

# Seen from a region: the edge, the landmark at its far end, and where that is.
_GATE = np.dtype([("edge", "i4"), ("outer", "i4"), ("x", "f8"), ("y", "f8")], align=True)


class _Options(NamedTuple):
    gates: Array  # [table, place]
    value_m: Array  # V [table, place of the landmark, place of the gate to enter by]
    counts: Array  # tables in use, questions asked


class Hierarchical:
    """A `Search` whose work grows with the number of regions, not of nodes."""

    def __init__(self, graph: Graph, short_sweep: int = _SHORT_SWEEP) -> None:
        self._graph, self._short_sweep = graph, short_sweep
        self._parts = no_regions()
        gates = np.zeros((0, _MAX_GATES), _GATE)
        value_m = np.zeros((0, _MAX_GATES, _MAX_GATES), np.float32)
        self._options = _Options(gates, value_m, np.zeros(2, np.int64))
        self._root = self._local = agenda_for(0)

    def set_costs(self, edge_ids: Array, cost_m: Array) -> None:
        edge_ids = np.ascontiguousarray(edge_ids, np.int64)
        self._catch_up()
        change_costs(
            self._graph.net, self._parts, edge_ids, np.ascontiguousarray(cost_m, np.float64)
        )

    def way(self, starts: Ends, goals: Ends) -> Way | None:
        if not len(starts[0]) or not len(goals[0]):
            return None
        self._catch_up()
        found = _way(
            self._parts, self._options, self._root, self._local, starts, goals, self._short_sweep
        )
        return Way(*found) if found[0] < math.inf else None

    def learn(self) -> Array:
        """Learn every option now instead of on first need. Returns the landmarks."""
        self._catch_up()
        parts = self._parts
        names = np.unique(parts.members["region"][: parts.counts[0]])
        for r in names[~parts.regions["ready"][names]].tolist():
            _prepare(parts, self._options, self._local, r)
        gates = parts.links[parts.roles == GATE]
        return np.union1d(gates["a"], gates["b"])

    def _catch_up(self) -> None:
        net = self._graph.net
        if net.counts.tolist()[:2] == self._parts.counts.tolist():
            return
        self._parts = covering(self._parts, net)
        if (nodes := len(self._parts.members)) > len(self._root.labels):
            self._root, self._local = agenda_for(nodes), agenda_for(nodes)
            # A table is handed out only to nodes that never had one, so these are enough.
            gates, value_m, counts = self._options
            tables = nodes // _FEWEST_NODES + 1
            self._options = _Options(padded(gates, tables), padded(value_m, tables), counts)


@kernel
def _way(
    parts: Regions,
    options: _Options,
    root: Agenda,
    local: Agenda,
    starts: Ends,
    goals: Ends,
    short_sweep: int,
) -> tuple[float, Array, Array]:
    members, regions = parts.members, parts.regions
    options.counts[1] += 1
    for ends in (starts[0], goals[0]):
        for n in ends:
            regions[members[n]["region"]]["opened"] = options.counts[1]
    best_m, nodes, edges = math.inf, starts[0][:0], starts[0][:0]
    for kind in range(_ANYWHERE, _IN_OPENED + 1):
        _begin(root, goals[0], goals[1])
        budget = short_sweep if kind == _ANYWHERE else _NO_LIMIT
        while True:
            state = _sweep(parts, options, root, kind, starts, budget)
            if state < 0:
                break
            _prepare(parts, options, local, state)
        if state == _SPENT:
            continue
        best_m, best = math.inf, starts[0][0]
        for k in range(len(starts[0])):
            if value_of(root, starts[0][k]) + starts[1][k] < best_m:
                best_m, best = value_of(root, starts[0][k]) + starts[1][k], starts[0][k]
        if best_m == math.inf:
            break
        nodes, edges = _follow(parts.links, root.labels, best)
        if kind != _BY_OPTIONS:
            break
        _open_along(parts, options, nodes)
    return best_m, nodes, edges


@kernel
def _follow(links: Array, labels: Array, start: int) -> tuple[Array, Array]:
    """Return the greedy nodes from a start to a goal, and the `via` that leaves each."""
    trail = [start]
    while labels[trail[-1]]["via"] != _AT_GOAL:
        via: Any = np.int64(labels[trail[-1]]["via"])
        trail.append(across(links, via, trail[-1])[0] if via >= 0 else -2 - via)
    nodes, vias = np.empty(len(trail), np.int64), np.empty(len(trail), np.int64)
    for k in range(len(trail)):
        nodes[k], vias[k] = trail[k], labels[trail[k]]["via"]
    return nodes, vias[:-1]


@kernel
def _open_along(parts: Regions, options: _Options, nodes: Array) -> None:
    """Open the regions of these nodes, and on a short way also those beside them."""
    members, regions, question = parts.members, parts.regions, options.counts[1]
    count = 0
    for n in nodes:
        region = regions[members[n]["region"]]
        count += region["size"] if region["opened"] != question else 0
        region["opened"] = question
    if count < _WIDEN_BELOW:
        for n in nodes:
            region = regions[members[n]["region"]]
            for place in range(region["gates"]):
                outer = options.gates[region["table"], place]["outer"]
                regions[members[outer]["region"]]["opened"] = question


@kernel
def _begin(agenda: Agenda, nodes: Array, value_m: Array) -> None:
    restart(agenda)
    for k in range(len(nodes)):
        if value_m[k] < value_of(agenda, nodes[k]):
            improve(agenda, nodes[k], value_m[k], _AT_GOAL, value_m[k])


@kernel
def _sweep(
    parts: Regions,
    options: _Options,
    agenda: Agenda,
    kind: int,
    starts: Ends,
    budget: int,
) -> int:
    """Back values up, best first, until the best of `starts` is settled, or all if there is none.

    Returns _DONE, _SPENT after `budget` nodes, or a region to prepare before calling again.
    """
    members, regions, links, roles, _ = parts
    (start_nodes, join_m), (gates, option_m, _) = starts, options
    (labels, heap, counts), question = agenda, options.counts[1]
    # Coming from a start costs at least `pull` times the line from the first, less `lead_m`.
    x_m = y_m = spread_m = lead_m = pull = 0.0
    best_m = _DETOUR_M if kind == _THERE_AND_BACK else math.inf
    for k in range(len(start_nodes)):
        node = members[start_nodes[k]]
        if k == 0:
            x_m, y_m, pull = node["x"], node["y"], 1.0 if kind == _ANYWHERE else _ZIGZAG
        gap_m = math.sqrt((node["x"] - x_m) ** 2 + (node["y"] - y_m) ** 2)
        spread_m, lead_m = max(spread_m, pull * gap_m + 0.01), max(lead_m, pull * gap_m - join_m[k])
        best_m = min(best_m, value_of(agenda, start_nodes[k]) + join_m[k])
    while counts[WAITING] and heap[1]["bound_m"] - lead_m < best_m:
        here = heap[1]["node"]
        here_m, r = labels[here]["value_m"], members[here]["region"]
        region = regions[r]
        if kind == _BY_OPTIONS and not region["ready"]:
            return int(r)
        budget -= 1
        if budget < 0:
            return _SPENT
        if heap[1]["bound_m"] - here_m <= spread_m:
            for k in range(len(start_nodes)):
                if start_nodes[k] == here:
                    best_m = min(best_m, here_m + join_m[k])
        drop_first(agenda)
        if kind == _BY_OPTIONS and region["gates"] and region["opened"] != question:
            for place in range(region["gates"]):
                gate = gates[region["table"], place]
                n: Any = np.int64(gate["outer"])
                q_m = option_m[region["table"], members[here]["place"], place] + here_m
                if q_m < value_of(agenda, n):
                    gap_m = math.sqrt((gate["x"] - x_m) ** 2 + (gate["y"] - y_m) ** 2)
                    improve(agenda, n, q_m, -2 - here, q_m + pull * gap_m)
            continue
        following = first_edge(members, here)
        while following >= 0:
            e, link = following, links[following]
            n, following = across(links, e, here)
            if kind == _THERE_AND_BACK:
                q_m = max(link["ab_m"], link["ba_m"]) + here_m
            else:
                q_m = (link["ab_m"] if link["a"] == n else link["ba_m"]) + here_m
            if q_m >= value_of(agenda, n):
                continue
            if kind != _ANYWHERE and members[n]["region"] != r:
                opened = regions[members[n]["region"]]["opened"] == question
                by_gate = kind == _BY_OPTIONS and roles[e] == GATE
                if kind >= _IN_REGION or not (opened or by_gate):
                    continue
            gap_m = math.sqrt((members[n]["x"] - x_m) ** 2 + (members[n]["y"] - y_m) ** 2)
            improve(agenda, n, q_m, e, q_m + pull * gap_m)
    return _DONE


@kernel
def _sweep_regions(
    parts: Regions, options: _Options, agenda: Agenda, seeds: Array, kind: Any
) -> None:
    """Value the nodes in the regions of `seeds` by the way to those."""
    value_m = np.zeros(len(seeds))
    _begin(agenda, seeds, value_m)
    _sweep(parts, options, agenda, kind, (seeds[:0], value_m[:0]), _NO_LIMIT)


@kernel
def _prepare(parts: Regions, options: _Options, agenda: Agenda, r: int) -> None:
    """Choose a region's gates, and learn its options unless they still hold."""
    members, regions, links, roles, _ = parts
    region = regions[r]
    border = [(r, r, r)]  # an edge, and its inner and outer nodes
    border.pop()
    n = r
    while n >= 0:
        e = first_edge(members, n)
        while e >= 0:
            m, following = across(links, e, n)
            if members[m]["region"] != r:
                border.append((e, n, m))
            e = following
        n = members[n]["next"]
    _choose_gates(parts, options, agenda, border)
    chosen = [crossing for crossing in border if roles[crossing[0]] == GATE]
    same = region["learned"] and region["gates"] == len(chosen)
    region["ready"] = region["learned"] = region["bordered"] = True
    region["gates"] = 0
    if len(chosen) > _MAX_GATES or region["size"] < _FEWEST_NODES:
        return
    if not region["table"]:
        options.counts[0] += 1
        region["table"] = options.counts[0]
    region["gates"] = len(chosen)
    gates, value_m = options.gates[region["table"]], options.value_m[region["table"]]
    for place in range(len(chosen)):
        gate, (e, inner, outer) = gates[place], chosen[place]
        same = same and gate["edge"] == e
        gate["edge"], gate["outer"], members[inner]["place"] = e, outer, place
        gate["x"], gate["y"] = members[outer]["x"], members[outer]["y"]
    landmark = np.empty(1, np.int64)
    for place in range(len(chosen)):
        landmark[0] = chosen[place][1]
        if same or members[landmark[0]]["place"] != place:
            continue
        _sweep_regions(parts, options, agenda, landmark, np.int64(_IN_REGION))
        for entry in range(len(chosen)):
            e, inner, outer = chosen[entry]
            inward_m = links[e]["ab_m"] if links[e]["a"] == outer else links[e]["ba_m"]
            value_m[place, entry] = inward_m + value_of(agenda, inner)


@kernel
def _choose_gates(parts: Regions, options: _Options, agenda: Agenda, border: Any) -> None:
    """Make the easiest undecided edge a gate, for all that it can stand in for; and repeat.

    It stands in for an edge only if there is a short way by it in both directions. So whatever
    way the graph has, the gates have too.
    """
    members, regions, links, roles, _ = parts
    ends = np.empty(2, np.int64)
    while True:
        gate, least = -1, math.inf
        for e, inner, outer in border:
            if roles[e] == UNDECIDED:
                a, b = members[inner], members[outer]
                length_m = math.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2)
                toll = min(links[e]["ab_m"], links[e]["ba_m"]) / (length_m + 1e-9)
                regions[members[outer]["region"]]["bordered"] = True
                if toll < least:
                    gate, least, ends[0], ends[1] = e, toll, inner, outer
        if gate < 0:
            return
        roles[gate] = GATE
        gate_m = max(links[gate]["ab_m"], links[gate]["ba_m"])
        _sweep_regions(parts, options, agenda, ends, np.int64(_THERE_AND_BACK))
        for e, inner, outer in border:
            link = links[e]
            by_gate_m = value_of(agenda, inner) + gate_m + value_of(agenda, outer)
            direct_m = min(link["ab_m"], link["ba_m"])
            if roles[e] == UNDECIDED and by_gate_m < direct_m + _DETOUR_M:
                roles[e] = PLAIN
