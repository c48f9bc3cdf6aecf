"""The second phase of topological Q-learning: going to see whether a bad way has got better.

After Hafez and Loo (2015), exploration follows an internal reward for improving the values. Ours is
computed and not learned: it is what a look at a place is expected to save on later trips, which
grows while the place goes unseen. A look is a hope: the route is planned as if the place were good,
until the robot sees or feels otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.learning.estimates import failure_odds
from toponav.planning.clusters import components
from toponav.planning.costs import NO_EDGES, Costs
from toponav.planning.risks import Choice, Gate, Outlook, at, choose
from toponav.planning.search import Ends

_CHANGES_A_TRIP = 0.02  # how often a bad place is thought to turn good
_HORIZON_TRIPS = 5.0  # over which settling a present doubt pays
_LEAST_SAVING = 0.05
_INCOME = 0.05  # the share of all driving that looks may add in the long run
_WALL_INCOME = 0.025
_PROBE_M = 1.5  # into a slow place, to feel whether it still is
_STILL_SLOW = 0.5  # of its excess over an even floor
_MOST_PATCHES = 4
# Without curiosity, a way that only shares a cluster with a slow floor would never be tried.
_CURIOSITY, _SATED_BY, _RECOVERY = 2.5, 0.1, 0.05


class Hope(NamedTuple):
    open: Array = NO_EDGES
    fast: Array = NO_EDGES
    still_slow: float = math.inf  # a crossing of `fast` that is as slow as this ends the hope

    def is_dashed(self, costs: Costs, since_m: float) -> bool:
        rows = costs.graph.edges[self.fast]
        felt = (rows["crossed_m"] >= since_m) & (rows["latest_slowness"] >= self.still_slow)
        return bool(felt.any())


class Look(NamedTuple):
    hope: Hope
    reward_m: float
    cost_m: float  # expected
    worst_m: float


class Explorer:
    def __init__(self, bound: float) -> None:
        self.bound = bound  # the share that a look may add to a trip
        self._credit_m = 0.0
        self._wall_debt_m = 0.0
        self.curiosity = _CURIOSITY  # trips for which the saving on a way presumed slow counts

    def pick(self, outlook: Outlook, starts: Ends, greedy: Choice) -> Hope:
        """Return the hope for a trip that begins now, which is empty on most trips."""
        trip_m = max(greedy.cost_m, 1.0)
        self.curiosity = min(self.curiosity + _RECOVERY, _CURIOSITY)
        self._credit_m = min(self._credit_m + _INCOME * trip_m, self.bound * trip_m)
        if self._credit_m <= 0.0:
            return Hope()
        looks = [_at_gate(outlook, starts, greedy, gate) for gate in greedy.avoided]
        looks += _at_slow_places(outlook, starts, greedy)
        worthwhile = [
            look
            for look in looks
            if look and look.reward_m >= look.cost_m and look.worst_m <= self.bound * trip_m
        ]
        if not worthwhile:
            return Hope()
        look = max(worthwhile, key=lambda look: look.reward_m / max(look.cost_m, 0.1))
        self._credit_m -= max(look.cost_m, 0.0)
        return look.hope

    def indulge(self, share: float) -> None:
        """Note a try that is expected to add this share to the trip, so that few more follow."""
        self.curiosity *= 0.5 ** (max(share, 0.0) / _SATED_BY)

    def may_doubt_walls(self, trip_m: float) -> bool:
        """Call it once a trip. A wall is seldom a door, so looks at walls have a smaller budget."""
        self._wall_debt_m = max(self._wall_debt_m - _WALL_INCOME * trip_m, 0.0)
        return self.bound > 0.0 and self._wall_debt_m == 0.0

    def doubts_wall(self, cost_m: float, age_m: float, trip_m: float) -> bool:
        """Return whether to look at a wall, and pay for it."""
        if not cost_m <= min(self.bound * trip_m, _WALL_INCOME * age_m):
            return False
        self._wall_debt_m = max(cost_m, 0.0)
        return True


def _reward_m(saving_m: float, age_m: float, greedy: Choice, good_now: float = 0.0) -> float:
    """A change is as likely on each trip, and costs more the longer it goes unnoticed."""
    trips = max(age_m, 0.0) / max(greedy.way.cost_m, 1.0)
    return saving_m * (good_now * _HORIZON_TRIPS + _CHANGES_A_TRIP * trips**2 / 2)


def _at_gate(outlook: Outlook, starts: Ends, greedy: Choice, gate: Gate) -> Look | None:
    hopeful = replace(outlook, trusted=gate.edges)
    if gate.seen or outlook.is_spent or not (hoped := choose(hopeful, starts)):
        return None
    saving_m = greedy.cost_m - hoped.cost_m
    crossed = np.flatnonzero(np.isin(hoped.way.edges, gate.edges))
    if saving_m < _LEAST_SAVING * greedy.cost_m or not len(crossed):
        return None
    sight = at(hoped.way.nodes[outlook.first_sight(hoped.way, int(crossed[0]))])
    through = choose(hopeful, sight)
    with outlook.costs.tolled(gate.edges):
        around = choose(outlook, sight)
    if not (through and around):
        return None
    worst_m = min(around.cost_m - through.cost_m, gate.wait_m) - saving_m
    rows = outlook.costs.graph.edges[hoped.way.edges[crossed]]
    good_now = min(failure_odds(history)[1] for history in rows["sightings"].tolist())
    reward_m = _reward_m(saving_m, outlook.since_m - rows["seen_m"].min(), greedy, good_now)
    cost_m = gate.odds * worst_m - (1 - gate.odds) * saving_m
    return Look(Hope(open=gate.edges), reward_m, cost_m, worst_m)


def _at_slow_places(outlook: Outlook, starts: Ends, greedy: Choice) -> Iterator[Look | None]:
    """Weigh the patches of slow edges that the best way would cross if none were slow."""
    costs, slow = outlook.costs, outlook.costs.slow
    if not len(slow):
        return
    rows = costs.graph.edges[slow]
    patch = components(len(costs.graph.nodes), rows["a"], rows["b"])[rows["a"]]
    left = np.ones(len(slow), bool)
    for _ in range(_MOST_PATCHES):
        if outlook.is_spent:
            return
        with costs.paced(slow[left]):
            way = outlook.way(starts)
        if way is None or way.cost_m > greedy.cost_m * (1 - _LEAST_SAVING):
            return
        if not (crossed := left & np.isin(slow, way.edges)).any():
            return
        excess_m = costs.base_m[slow] * (costs.slowness[slow].max(axis=1) - 1) * crossed
        worst = patch == np.bincount(patch, excess_m).argmax()
        left &= ~worst
        yield _at_patch(outlook, starts, greedy, slow[worst])


def _at_patch(outlook: Outlook, starts: Ends, greedy: Choice, patch: Array) -> Look | None:
    costs = outlook.costs
    with costs.paced(patch):
        if not (hoped := choose(outlook, starts)):
            return None
        saving_m, way = greedy.cost_m - hoped.cost_m, hoped.way
        crossed = np.flatnonzero(np.isin(way.edges, patch))
        if saving_m < _LEAST_SAVING * greedy.cost_m or not len(crossed):
            return None
        if np.array_equal(way.edges, greedy.way.edges):  # it will be felt anyway
            return None
        base_m = costs.base_m[way.edges[crossed]]
        felt = min(int(np.searchsorted(base_m.cumsum(), _PROBE_M)), len(crossed) - 1)
        probe = at(way.nodes[crossed[felt] + 1])
        through = choose(outlook, probe)
    if not (through and (around := choose(outlook, probe))):
        return None
    excess = costs.slowness[way.edges[crossed]].max(axis=1) - 1
    worst_m = around.cost_m - through.cost_m - saving_m + (base_m * excess)[: felt + 1].sum()
    still_slow = 1 + _STILL_SLOW * float(np.median(excess))
    rows = costs.graph.edges[patch]
    confirmed_m = rows["crossed_m"][rows["latest_slowness"] >= still_slow].max(initial=0.0)
    reward_m = _reward_m(saving_m, outlook.since_m - confirmed_m, greedy)
    return Look(Hope(fast=patch, still_slow=still_slow), reward_m, worst_m, worst_m)
