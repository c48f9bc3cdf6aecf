"""What each directed edge is expected to cost, kept in step with the search that uses it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.experience import believe
from toponav.mapping.graph import CLOSED, OPEN, Graph
from toponav.planning.search import Search

NO_EDGES: Array = np.empty(0, np.int64)
SLOW = 1.25  # smaller differences are the noise of cornering
DOUBTFUL = 0.15  # failure odds
_SHUT_TOLL = 0.6  # a metre: it may have opened, but a step aside is surer
_LAST_RESORT_M = 1000.0  # for one beside a keep-out zone, or closed by nothing that was seen


class Costs:
    """Each edge is judged by its own experience. Costs are in metres of open, even floor."""

    def __init__(self, graph: Graph, search: Search) -> None:
        self.graph, self.search = graph, search
        self.base_m: Array = np.empty(0)  # before anything is learned
        self._known = 0  # edges
        self.slowness: Array = np.empty((0, 2))  # from a to b, and back
        self.odds: Array = np.empty(0)
        self.wait_s: Array = np.empty(0)
        self.cost_m: Array = np.empty((0, 2))
        # The few edges that need a second thought. Closed ones are doubtful too.
        self.slow = self.doubtful = self.closed = NO_EDGES

    def note(self, ids: Array, base_m: Array, driven_m: float) -> None:
        """Take new or changed edges."""
        if len(self.base_m) < len(self.graph.edges):
            size = len(self.graph.net.edges)
            self.base_m, self.odds, self.wait_s, self.slowness, self.cost_m = (
                np.resize(column, (size, *column.shape[1:]))
                for column in (self.base_m, self.odds, self.wait_s, self.slowness, self.cost_m)
            )
        # Where things come and go, what is beside an edge now says little about next time, so it
        # keeps its least cost. A closed edge's is only its length.
        edges, known = self.graph.edges, ids < self._known
        before_m, self._known = np.where(known, self.base_m[ids], np.inf), len(edges)
        lowest_m = np.where(edges["state"][ids] == OPEN, np.minimum(base_m, before_m), before_m)
        keeps = known & (edges["watched_s"][ids] > 0) & np.isfinite(base_m + before_m)
        self.base_m[ids] = np.where(keeps, lowest_m, base_m)
        self.reconsider(ids, driven_m)

    def begin_trip(self, driven_m: float) -> None:
        self.reconsider(np.union1d(self.slow, self.doubtful), driven_m)

    def opinions(self) -> list[tuple[Array, Array]]:
        """Return other estimates worth a thought, each as edges and their slowness."""
        return []

    def estimate(self, ids: Array, driven_m: float) -> tuple[Array, Array, Array]:
        """Return slowness (K, 2), failure odds and waiting time."""
        return believe(self.graph.net.edges, ids, driven_m)

    def reconsider(self, ids: Array, driven_m: float) -> None:
        self.slowness[ids], self.odds[ids], self.wait_s[ids] = self.estimate(ids, driven_m)
        self._set(ids, self.priced(ids, self.slowness[ids]))
        maybe = np.unique(np.concatenate((self.slow, self.doubtful, ids)))
        self.slow, self.doubtful = _notable(self.graph.edges, maybe, self.slowness, self.odds)
        self.closed = self.doubtful[self.graph.edges["state"][self.doubtful] == CLOSED]

    def priced(self, ids: Array, slowness: Array) -> Array:
        return _price(self.graph.net.edges, ids, self.base_m, slowness)

    @contextmanager
    def tolled(self, ids: Array, toll_m: Array | float = np.inf) -> Iterator[None]:
        """Suppose that some edges cost more: by default, that they cannot be taken."""
        if not len(ids):
            yield
            return
        before_m = self.cost_m[ids]
        self._set(ids, before_m + np.reshape(toll_m, (-1, 1)))
        try:
            yield
        finally:
            self._set(ids, before_m)

    @contextmanager
    def paced(self, ids: Array, slowness: Array | float = 1.0) -> Iterator[None]:
        """Suppose that some edges have another slowness."""
        if not len(ids):
            yield
            return
        before, before_m = self.slowness[ids], self.cost_m[ids]
        self.slowness[ids] = slowness
        self._set(ids, before_m + self.base_m[ids, None] * (self.slowness[ids] - before))
        try:
            yield
        finally:
            self.slowness[ids] = before
            self._set(ids, before_m)

    def _set(self, ids: Array, cost_m: Array) -> None:
        self.cost_m[ids] = cost_m
        self.search.set_costs(ids, cost_m)


@kernel
def _price(edges: Array, ids: Array, base_m: Array, slowness: Array) -> Array:
    cost_m = np.empty((len(ids), 2))
    for k in range(len(ids)):
        edge = edges[ids[k]]
        toll_m = 0.0 if edge["state"] == OPEN else np.inf
        if edge["state"] == CLOSED:
            toll_m = _SHUT_TOLL * base_m[ids[k]] if edge["sightings"] & 1 else _LAST_RESORT_M
        for way in range(2):
            cost_m[k, way] = base_m[ids[k]] * slowness[k, way] + toll_m
    return cost_m


@kernel
def _notable(edges: Array, ids: Array, slowness: Array, odds: Array) -> tuple[Array, Array]:
    slow, doubtful = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64)
    slows = doubts = 0
    for e in ids:
        state = edges[e]["state"]
        if state == OPEN and max(slowness[e, 0], slowness[e, 1]) >= SLOW:
            slow[slows], slows = e, slows + 1
        if state == CLOSED or (state == OPEN and odds[e] >= DOUBTFUL):
            doubtful[doubts], doubts = e, doubts + 1
    return slow[:slows], doubtful[:doubts]
