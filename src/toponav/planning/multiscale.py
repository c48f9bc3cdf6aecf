"""Multi-scale Q-learning, after Takase, Kubota and Baba (2012): neighbours share what they learn.

Each scale cuts the graph into connected clusters, so none spans a wall. An edge's estimate blends
its own with its clusters', and the coarse share fades as it is crossed itself. So one slow crossing
teaches the lanes beside it, in both directions.
"""

from __future__ import annotations

import numpy as np

from toponav.geometry import Array
from toponav.mapping.graph import RETIRED, Graph
from toponav.planning.clusters import components
from toponav.planning.costs import Costs
from toponav.planning.search import Search

# A cluster's side, and its weight against the guess that an untried floor is even. Each scale has
# two grids, half a side apart, so that no border hides a neighbour.
_SCALES = ((2.5, 6.0), (5.0, 1.5), (10.0, 0.25))
_OWN_WEIGHT, _REVERSE_WEIGHT = 200.0, 30.0
_RECENT_M = 100.0  # a crossing this much older than its cluster's latest counts half


class SharedCosts(Costs):
    def __init__(self, graph: Graph, search: Search) -> None:
        super().__init__(graph, search)
        self._clusters: Array = np.empty((0, 0), np.int64)  # [grid, edge]
        self._shared: Array = np.empty((0, 3))  # weighted slowness, its weight, and failure odds

    def begin_trip(self, driven_m: float) -> None:
        edges = self.graph.edges
        tried = edges["crossings_ab"] + edges["crossings_ba"] > 0
        ids = np.arange(len(edges))
        own, odds, _ = super().estimate(ids, driven_m)
        if not (tried.any() or odds.any()):
            return
        if self._clusters.shape[1] != len(edges):
            self._clusters = _clusters(self.graph)
        crossed = np.column_stack((edges["crossings_ab"], edges["crossings_ba"])) > 0
        slowness = (own * crossed).sum(axis=1) / np.maximum(crossed.sum(axis=1), 1)
        live = edges["state"] != RETIRED
        evidence = (tried & live) / (1 + (driven_m - edges["crossed_m"]) / _RECENT_M) ** 2
        self._shared = np.zeros((len(edges), 3))
        for grid, cluster in enumerate(self._clusters):
            mean, known = _pooled(cluster, slowness, evidence)
            weight = _SCALES[grid // 2][1] * known
            self._shared[:, 0] += weight * mean
            self._shared[:, 1] += weight
        self._shared[:, 2] = _pooled(self._clusters[0], odds, live & (edges["sightings"] > 0))[0]
        self.reconsider(ids, driven_m)

    def opinions(self) -> list[tuple[Array, Array]]:
        """The finest scale alone, which may know of a fast lane that the others have blurred."""
        edges = self.graph.edges[self.slow]
        own = np.column_stack((edges["slowness_ab"], edges["slowness_ba"])).astype(float)
        return [(self.slow, own)] if len(self.slow) else []

    def estimate(self, ids: Array, driven_m: float) -> tuple[Array, Array, Array]:
        own, odds, wait_s = super().estimate(ids, driven_m)
        shared, pooled = np.zeros((len(ids), 3)), ids < len(self._shared)
        shared[pooled] = self._shared[ids[pooled]]
        edges = self.graph.edges
        tried = np.column_stack((edges["crossings_ab"][ids], edges["crossings_ba"][ids]))
        there, back = _OWN_WEIGHT * tried, _REVERSE_WEIGHT * (tried[:, ::-1] > 0)
        total = there * own + back * own[:, ::-1] + shared[:, :1] + 1
        slowness = np.maximum(total / (there + back + shared[:, 1:2] + 1), 1.0)
        return slowness, np.where(edges["sightings"][ids] > 0, odds, shared[:, 2]), wait_s


def _pooled(cluster: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Return for each edge its cluster's mean, and whether there is one."""
    total = np.bincount(cluster, weights)
    mean = np.bincount(cluster, weights * values) / np.maximum(total, 1e-300)
    return mean[cluster], total[cluster] > 0


def _clusters(graph: Graph) -> Array:
    a, b, xy_m = graph.edges["a"], graph.edges["b"], graph.node_xy
    labels = []
    for side_m, _ in _SCALES:
        for shift in (0.0, 0.5):
            cell = np.floor(xy_m / side_m + shift)
            inside = (cell[a] == cell[b]).all(axis=1)
            labels.append(components(len(xy_m), a[inside], b[inside])[a])
    return np.array(labels)
