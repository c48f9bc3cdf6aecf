"""The planner node."""

from __future__ import annotations

import math

import numpy as np

from toponav import messages as m
from toponav.planning.planner import Planner
from toponav.planning.trip import Tour
from toponav.ros import path_queries
from toponav.ros.display import Display
from toponav.ros.facade import Facade
from toponav.ros.goals import GoalServer
from toponav.ros.nodes.base import StageNode
from toponav.ros.occupancy import MapPublisher
from toponav.ros.poses import PoseReader


class PlannerNode(StageNode):
    NAME, TRIGGERS = "planner", (m.Location, m.Goal, Tour, m.Cancel, m.Report)
    stage: Planner

    def set_up(self) -> None:
        reader = PoseReader(self.stage.whereabouts, lambda: self.frames)
        self._goals = GoalServer(self, self.stage, reader, self._order)
        self._paths = [
            path_queries.PathServer(self, self.stage, reader, name) for name in path_queries.ACTIONS
        ]
        self._display = Display(self, self.stage)
        self._facade = Facade(self, self.stage)
        self._map = MapPublisher(self, self.stage)
        self.every(1.0, self._refresh)
        if self.settings.respawn:  # the controller may hold a route to a goal that died with us
            self.port.send(m.Route(0.0, 0, np.empty((0, 2)), False, math.nan))

    def step(self, now_s: float) -> None:
        super().step(now_s)
        if self.stepping:
            self._goals.follow_up(now_s)

    def send(self, message: m.Message) -> None:
        self.port.send(message)
        if isinstance(message, m.Outcome):
            self._goals.finish(message)
        elif isinstance(message, m.Route):
            self._display.show_route(message)

    def halt(self) -> None:
        self._abandon("the planner node was deactivated")

    def close(self) -> None:
        super().close()
        self._abandon("toponav is stopping")

    def _abandon(self, reason: str) -> None:
        said = self.stage.abandon(self.now_s, reason)
        if self.journal:
            self.journal.end("take")  # or a full entry could part the order from its answer
            self.journal.took(m.Abandon(self.now_s, reason))
            self.journal.end("take", said=said)
        for message in said:
            self.send(message)

    def _order(self, order: m.Goal | m.Cancel) -> None:
        order.stamp_s = self.now_s
        if isinstance(order, m.Goal):
            self.port.send(m.Goal(self.now_s, order.goal_id, order.map_from_goal, order.frame))
        self.take(order)

    def _refresh(self) -> None:
        self._facade.refresh()
        self._map.refresh(self.now_s)
        self._display.show_graph(self.now_s)
