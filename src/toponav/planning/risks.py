"""Chooses between trying a way that may be shut, waiting for it, and going round.

This is the Canadian traveller's problem, solved to a small depth. A gate is a group of nearby edges
that may be shut together. Trying it risks the lesser of waiting there and of turning back from
where it first comes into sight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.mapping.graph import CLOSED
from toponav.planning.costs import DOUBTFUL, NO_EDGES, Costs
from toponav.planning.search import Ends, Way

LONGEST_WAIT_S = 60.0
STAYING_S = 20.0  # longer than people stand in the way
_BESIDE_M, _GATE_M = 1.0, 2.0
_MOST_GATES_AVOIDED = 5
_DEEP_SEARCHES, _MOST_SEARCHES = 120, 240  # a long plan would pause the robot
_TRIFLE_M = 0.5
_DEAD_END_M = 40.0  # what a gate risks when there is no other way


class Gate(NamedTuple):
    edges: Array
    index: int  # type: ignore[assignment]  # of the first of them along a way
    odds: float
    wait_m: float  # infinite if it is not worth waiting for
    seen: bool  # shut, on this trip


class Choice(NamedTuple):
    way: Way
    risk_m: float
    avoided: tuple[Gate, ...]

    @property
    def cost_m(self) -> float:
        return self.way.cost_m + self.risk_m


@dataclass(slots=True)
class Effort:
    """The searches that one plan has made. Past a few, it thinks less deeply."""

    searches: int = 0


@dataclass(slots=True)
class Outlook:
    """The ways to one goal, as they look on one trip."""

    costs: Costs
    search: Callable[[Ends], Way | None]  # from some starts, under the costs of the moment
    first_sight: Callable[[Way, int], int]  # the earliest of a way's nodes to see a later one
    speed_mps: float
    since_m: float  # what was seen after this is taken to be so still
    trusted: Array = field(default_factory=NO_EDGES.copy)  # taken to be open until seen
    effort: Effort = field(default_factory=Effort)

    def way(self, starts: Ends) -> Way | None:
        self.effort.searches += 1
        return self.search(starts)

    @property
    def is_spent(self) -> bool:
        """Whether nothing more should be searched for that the trip can do without."""
        return self.effort.searches > _MOST_SEARCHES


def at(node: int) -> Ends:
    return np.array([node], np.int64), np.zeros(1)


def edges_of(gates: tuple[Gate, ...]) -> Array:
    return np.unique(np.concatenate([gate.edges for gate in gates])) if gates else NO_EDGES


def choose(outlook: Outlook, starts: Ends, depth: int = 1) -> Choice | None:
    """Avoid the riskiest gate, and again, while that could still lead to a cheaper way."""
    costs, avoided = outlook.costs, tuple[Gate, ...]()
    best: Choice | None = None
    while True:
        with costs.tolled(edges_of(avoided)):
            way = outlook.way(starts)
            if way is None or (best and way.cost_m >= best.cost_m):
                return best
            total_m, options = 0.0, []
            for gate in reversed(list(_gates(outlook, way))):
                risk_m, avoidable = _risk_m(outlook, way, gate, total_m, depth)
                total_m += risk_m
                options += [(risk_m, gate)] * avoidable
        choice = Choice(way, total_m, avoided)
        if choice.cost_m < (best.cost_m if best else math.inf):
            best = choice
        if not options:
            return best
        if len(avoided) < _MOST_GATES_AVOIDED:
            avoided += (max(options, key=lambda option: option[0])[1],)
        elif len(avoided) == _MOST_GATES_AVOIDED and len(costs.closed):
            avoided += (Gate(costs.closed, 0, 1.0, math.inf, True),)
        else:
            return best


def last_resort(outlook: Outlook, starts: Ends) -> Choice | None:
    """With no way worth its wait, return one by any gate not yet watched for long."""
    costs, edges = outlook.costs, outlook.costs.graph.edges[outlook.costs.closed]
    staying = (edges["seen_m"] >= outlook.since_m) & (edges["shut_for_s"] >= STAYING_S)
    with costs.tolled(costs.closed[staying]):
        way = outlook.way(starts)
    return way and Choice(way, 0.0, ())


def _risk_m(
    outlook: Outlook, way: Way, gate: Gate, later_m: float, depth: int
) -> tuple[float, bool]:
    """Return what trying a gate is expected to add, and whether a way round is worth seeking."""
    if gate.odds * gate.wait_m < _TRIFLE_M:
        return gate.odds * gate.wait_m, False
    sight = at(way.nodes[outlook.first_sight(way, gate.index)])
    deep = depth and not gate.seen and outlook.effort.searches < _DEEP_SEARCHES
    with outlook.costs.tolled(gate.edges):
        around = choose(outlook, sight, depth - 1) if deep else outlook.way(sight)
    if gate.seen:
        return gate.wait_m, around is not None
    through = outlook.way(sight)
    regret_m = _DEAD_END_M
    if around and through:  # the risks of later gates count on both sides or on neither
        later_m = min(later_m, around.risk_m) if isinstance(around, Choice) else 0.0
        regret_m = max(around.cost_m - through.cost_m - later_m, 0.0)
    return gate.odds * min(gate.wait_m, regret_m), around is not None


def _gates(outlook: Outlook, way: Way) -> Iterator[Gate]:
    costs, ids = outlook.costs, outlook.costs.doubtful
    if not len(ids):
        return
    edges, nodes = costs.graph.edges, costs.graph.nodes
    along = way.edges
    maybe = (along >= 0) & ((costs.odds[along] >= DOUBTFUL) | (edges["state"][along] == CLOSED))
    if not maybe.any():
        return
    rows = edges[ids]
    shut, seen = rows["state"] == CLOSED, rows["seen_m"] >= outlook.since_m
    a, b = (nodes["x"][rows[end]] + 1j * nodes["y"][rows[end]] for end in "ab")
    middle = (a + b) / 2
    left = shut | ~seen
    for index in np.flatnonzero(maybe).tolist():
        k = int(np.searchsorted(ids, e := along[index]))
        if not left[k]:
            continue
        # What is seen to be shut may be in the way of a door that is not seen.
        alike = (shut | ~seen) if not seen[k] else (shut & (seen | (costs.odds[ids] > 0.5)))
        alike[k], gaps_m, waits_s = True, np.abs(middle - middle[k]), costs.wait_s[ids]
        # One edge has seen too few waits, so its neighbours' count too, by the time watched.
        weights = (rows["watched_s"] + 1.0) * (alike & (gaps_m < _BESIDE_M))
        wait_s = float(weights.sum() / max((weights / waits_s).sum(), 1e-9))
        lasting = waits_s >= min(wait_s, LONGEST_WAIT_S) / 4  # so a crowd is no part of a door
        members = alike & (gaps_m < np.where(lasting, _GATE_M, _BESIDE_M))
        left &= ~members
        crossed = np.intersect1d(ids[members], along)
        odds = float(costs.odds[crossed].max())
        if seen[k]:  # the longer it has lasted, the less it is one of the usual blockages
            wait_s, odds = max(wait_s, 2.0 * float(edges["shut_for_s"][crossed].max())), 1.0
        elif e in outlook.trusted:
            continue
        wait_m = wait_s * outlook.speed_mps if wait_s <= LONGEST_WAIT_S else math.inf
        yield Gate(ids[members], index, max(odds, DOUBTFUL), wait_m, bool(seen[k]))
