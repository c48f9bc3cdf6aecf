"""The robot's own planners as learners on the route environment, with the mapper's crediting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from toponav.learning.episodes import Step
from toponav.mapping.experience import add_stretch
from toponav.mapping.graph import Graph
from toponav.planning.costs import Costs
from toponav.planning.exploration import Explorer
from toponav.planning.learner import Quest, decide
from toponav.planning.risks import Outlook, at
from toponav.settings import Settings
from toponav.sim.route_environment import RouteEnv

_DEFAULTS = Settings.model_validate({})


class PlannerLearner:
    """Unless its prior is the map, it plans only as far as the first node that it has not been to.

    That node is worth the prior's guess, as a frontier is on the robot.
    """

    def __init__(
        self,
        planner: Callable[[Graph], Costs],
        env: RouteEnv,
        exploration: float = _DEFAULTS.exploration,
    ) -> None:
        self._env, self._graph, roads = env, Graph(), env.roads
        self._graph.put(*roads.rows)
        self._costs, self._explorer = planner(self._graph), Explorer(exploration)
        self._costs.note(np.arange(len(roads.length_m)), roads.length_m, 0.0)
        self._driven_m = 10.0
        self._quest: Quest | None = None
        self._been = np.full(len(roads.xy), env.prior == "map")
        self._goals = at(env.goal)

    def act(self, state: int, info: dict[str, Any]) -> int:
        costs, roads = self._costs, self._env.roads
        heads = roads.head[roads.first[state] : roads.first[state + 1]]
        if not self._been[state]:
            self._been[state], ends = True, np.union1d(self._goals[0], heads)
            ends = ends[~self._been[ends]]  # the goal is one, since no step is taken from it
            self._goals = ends, self._env.guess_s[ends] * roads.speed_mps
        if self._quest is None:
            costs.begin_trip(self._driven_m)
            self._quest = Quest(self._driven_m + 0.01, self._explorer)
        goals, since_m = self._goals, self._quest.since_m
        outlook = Outlook(costs, lambda s: costs.search.way(s, goals), lambda _, k: k, 1.0, since_m)
        choice = decide(outlook, at(state), self._quest)
        assert choice
        return int((heads == choice.way.nodes[1]).argmax())

    def learn(self, step: Step) -> None:
        roads, edges = self._env.roads, self._graph.edges
        length_m = roads.length_m[roads.edge[roads.first[step.state] + step.action]]
        self._driven_m += length_m
        felt = max(-step.reward * roads.speed_mps / length_m, 1.0)
        ends = roads.xy[[step.state, step.next_state]]
        add_stretch(self._graph.net, ends, felt, self._driven_m, _DEFAULTS.learning_rate)
        changed = np.flatnonzero(edges["changed"])
        edges["changed"] = False
        self._costs.reconsider(changed, self._driven_m)
        if step.terminated or step.truncated:
            self._quest = None

    def exploit(self) -> None:
        self._explorer = Explorer(0.0)
