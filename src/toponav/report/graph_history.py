"""The graph and its values over a run, from a router that hears what the planner's does."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from toponav import messages as m
from toponav.geometry import Array
from toponav.mapping.graph import OPEN
from toponav.planning.learner import PLANNERS
from toponav.planning.router import Router
from toponav.report.records import Values
from toponav.report.thinning import History, Thinned
from toponav.robot import Body
from toponav.settings import Settings

SLOW = OPEN + 1  # an edge's look is this, or its state
_MOST_CHANGES = 200_000  # of nodes, and of edges
_MOST_VALUES = 1_000_000
_LEAST_WEIGHT = 400  # of one set of values, which bounds how many a small graph has
_GRAPH_EVERY_S, _VALUES_EVERY_S = 1.0, 5.0


class GraphHistory:
    """Its router is its own, so that asking for values cannot sway a decision."""

    def __init__(self, body: Body, settings: Settings) -> None:
        self.router = Router(body, settings.node_spacing_m, PLANNERS[settings.planner])
        self.nodes, self.edges = History(2, _MOST_CHANGES), History(3, _MOST_CHANGES)
        self.values = Thinned[Values](
            _VALUES_EVERY_S, _MOST_VALUES, lambda values: max(len(values.seconds), _LEAST_WEIGHT)
        )
        self.node_count = 0
        self._goal_s = self._valued_goal_s = math.nan
        self._valued_version = -1
        self.due_s = 0.0  # to catch up
        self._latest: m.MapUpdate | None = None
        self._edge_rows: list[bytes] = []  # of the updates up to that one; tables are slow to join

    @property
    def period_s(self) -> float:
        return max(_GRAPH_EVERY_S, self.nodes.period_s, self.edges.period_s)

    def take_update(self, update: m.MapUpdate) -> None:
        """Pricing edges is the dear part, so theirs wait for `catch_up`, to be priced once."""
        if update.whole:
            self._edge_rows = []
        elif (latest := self._latest) and latest.whole:
            self._apply()
        elif latest:
            self.router.apply(replace(latest, edges=latest.edges[:0]))
        self._latest = update
        self._edge_rows.append(update.edges.tobytes())

    def catch_up(self, t_s: float) -> None:
        self.due_s = t_s + self.period_s
        if self._apply():
            self._note_graph(t_s)

    def begin_trip(self, t_s: float) -> None:
        self._goal_s = t_s
        self._apply()
        if len(self.router.view.graph.edges):
            self.router.costs.begin_trip(self.router.driven_m)
        self._note_graph(t_s)

    def note_values(self, t_s: float, goal: m.Goal, replanned: bool) -> None:
        """Keep them for each goal, each route while there is room, and each period with news."""
        view, values = self.router.view, self.values
        wanted = t_s >= values.due_s or (replanned and values.period_s == _VALUES_EVERY_S)
        news = (wanted and view.version != self._valued_version) or (
            self._goal_s != self._valued_goal_s
        )
        if news and self.node_count and math.isfinite(goal.map_from_goal.x + goal.map_from_goal.y):
            self._valued_goal_s, self._valued_version = self._goal_s, view.version
            seconds = self.router.values_s(goal.map_from_goal).astype(np.float32)
            values.add(Values(t_s, self._goal_s, seconds))

    def open_edges(self) -> Array:
        edges = self.router.view.graph.edges
        edges = edges[edges["state"] == OPEN]
        return np.column_stack((edges["a"], edges["b"]))

    def _apply(self) -> bool:
        if self._latest is None:
            return False
        newest_first = np.frombuffer(b"".join(self._edge_rows), self._latest.edges.dtype)[::-1]
        edges = newest_first[np.unique(newest_first["id"], return_index=True)[1]]
        update, self._latest, self._edge_rows = replace(self._latest, edges=edges), None, []
        return self.router.apply(update)

    def _note_graph(self, t_s: float) -> None:
        graph = self.router.view.graph
        edges = graph.edges
        table = np.column_stack((edges["a"], edges["b"], edges["state"]))
        table[self.router.costs.slow, 2] = SLOW
        self.nodes.note(t_s, graph.node_xy.round(2))
        self.edges.note(t_s, table)
        self.node_count = len(graph.nodes)
