"""From a planner's way across the graph to one smoothed route."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from toponav.geometry import Array, Pose, resample
from toponav.mapping.field import FORBIDDEN
from toponav.mapping.graph import CLOSED, Graph
from toponav.mapping.itm import MATCH_SPACINGS
from toponav.mapping.view import SiteView
from toponav.messages import MapUpdate
from toponav.planning import failures, unseen
from toponav.planning import terrain as ground
from toponav.planning.costs import NO_EDGES, Costs
from toponav.planning.errands import (
    Errand,
    beside_goal,
    covered_goal,
    dead_end_to_see,
    to_last_hope,
    to_viewpoint,
)
from toponav.planning.failures import NoRoute
from toponav.planning.learner import Quest, decide
from toponav.planning.paint import EVEN, left_m, paint
from toponav.planning.propagation import NO_FRONTIERS
from toponav.planning.risks import Choice, at, edges_of
from toponav.planning.scene import Point, Scene
from toponav.planning.search import Ends, Way
from toponav.planning.smoothing import smooth
from toponav.robot import Body

ROUTE_SPACING_M = 0.1
GOAL_SHIFT_M = 0.2  # how far a goal too near a wall may be moved
_START_SHIFT_M, _ZONE_EXIT_M = 0.6, 0.9
_HAZARD_MARGIN_M = 0.2  # beside the flanks
_NO_POINTS: Array = np.empty((0, 2))


@dataclass
class Plan:
    points: Array  # (N, 2) in the map frame, about ROUTE_SPACING_M apart
    ends_at_goal: bool
    choice: Choice
    floor: Array  # the slowness of each tile, as it was supposed to be
    shut: int = -1  # the closed edge that it ends before, to look at it or wait for it
    beyond_m: float = 0.0  # the cost of the way from there


class Router:
    def __init__(self, body: Body, spacing_m: float, planner: Callable[[Graph], Costs]) -> None:
        self._body, self._reach_m, self.planner = body, MATCH_SPACINGS * spacing_m, planner
        self.view = SiteView(body.passable_m)
        self.costs = planner(self.view.graph)
        self.driven_m = 0.0  # the site's clock
        self._all_seen_at = -1  # the map's version

    def apply(self, update: MapUpdate) -> bool:
        """Take a map update. Returns False if an earlier one was missed."""
        if not self.view.apply(update):
            return False
        if update.whole:
            self.costs, self._all_seen_at = self.planner(self.view.graph), -1
        if len(update.edges):
            ids = update.edges["id"].astype(np.int64)
            base_m = ground.edge_costs_m(self.terrain(), self.view.graph.net, ids)
            self.costs.note(ids, base_m, self.driven_m)
        if update.whole:
            self.costs.begin_trip(self.driven_m)
        return True

    def terrain(self, blocks: Array = _NO_POINTS, hazards: Array = _NO_POINTS) -> ground.Terrain:
        body = self._body
        # A box must line up for a tight gap, and cannot turn in it.
        toll = 0.8 if body.swept_m < body.passable_m else 1.5
        hazard_m = body.half_y_m + body.round_m + _HAZARD_MARGIN_M
        clearances_m = (hazard_m, body.passable_m, body.comfortable_m)
        return ground.Terrain(self.view.field, EVEN, blocks, hazards, *clearances_m, toll)

    def left_s(self, plan: Plan) -> Array:
        """Return the expected seconds to the goal from each of a plan's points."""
        rest_m = left_m(self.view.field, plan.floor, plan.points)
        return (rest_m + plan.beyond_m + plan.choice.risk_m) / self._body.speed_mps

    def values_s(self, goal: Pose) -> Array:
        """Return every node's expected seconds to a goal, were all doubtful edges open."""
        scene = self._scene(self.terrain())
        value_m = scene.values_m(scene.attach_goal(goal[:2]), scene.frontiers)
        return value_m[: len(self.view.graph.nodes)] / self._body.speed_mps

    def plan(
        self,
        terrain: ground.Terrain,
        start: Pose,
        goal: Pose,
        quest: Quest | None = None,
        trail: Array = _NO_POINTS,
    ) -> Plan:
        """Return the best route. Only on a `quest` may it explore, or end before a closed edge.

        `trail` (N, 2) is the way that the robot came, latest first. It leads out of a spot that
        the graph does not reach.
        """
        costs, terrain = self.costs, terrain._replace(slowness=self._floor())
        last, errand = self._clear_goal(terrain, start, goal, quest)
        first, failure = self._clear_start(terrain, start)
        scene = self._scene(terrain)
        scene.since_m, scene.straight_m = (
            quest.since_m if quest else math.inf,
            math.dist(first, last),
        )
        starts, goals = scene.attach(first), errand.goals if errand else scene.attach_goal(last)
        lead_in, banned = np.array([first]), quest.banned if quest else costs.closed
        with costs.tolled(*ground.edge_tolls_m(terrain, self.view.graph.net)), costs.tolled(banned):
            begins = quest is not None and quest.hope is None
            choice = decide(scene.towards(goals), starts, quest)
            if not choice:
                if (line_m := ground.line_cost_m(terrain, *first, *last, terrain.passable_m)) < 1e9:
                    choice = Choice(Way(line_m, NO_EDGES, NO_EDGES), 0.0, ())
                elif way_out := self._back_out(scene, goals, start, trail, quest):
                    lead_in, choice = way_out
                elif errand:
                    raise NoRoute(failures.GOAL_OCCUPIED)
                elif quest and (choice := to_last_hope(scene, starts, first, last, quest)):
                    errand = Errand(at(choice.way.nodes[-1]))
                else:
                    raise NoRoute(failure)
            elif quest and not errand:
                if begins and not quest.explores:
                    quest.viewpoint = dead_end_to_see(scene, starts, goals, choice, quest)
                if detour := to_viewpoint(scene, starts, first, quest):
                    choice, errand = detour, Errand(at(quest.viewpoint))
        if choice.avoided or (quest and len(quest.pace[0])):
            with costs.paced(*(quest.pace if quest else (NO_EDGES, 1.0))):
                scene.terrain = terrain._replace(slowness=self._floor(edges_of(choice.avoided)))
        return self._smoothed(scene, np.concatenate(([start[:2]], lead_in)), choice, last, errand)

    def _scene(self, terrain: ground.Terrain) -> Scene:
        ways = unseen.Ways(self.view.graph.net, self.view.tiles, self._reach_m)
        frontiers = NO_FRONTIERS
        if self._all_seen_at != self.view.version:
            frontiers = unseen.frontiers(terrain, ways)
            if not len(terrain.blocks) and frontiers[0].max(initial=-1) < 0:
                self._all_seen_at, frontiers = self.view.version, NO_FRONTIERS
        return Scene(self.costs, terrain, ways, frontiers, self._body.speed_mps)

    def _floor(self, avoided: Array = NO_EDGES) -> Array:
        costs, graph = self.costs, self.view.graph
        if not (len(costs.slow) or len(avoided)):
            return EVEN
        return paint(self.view.field, graph.nodes, graph.edges, costs.slowness, costs.slow, avoided)

    def _clear_goal(
        self, terrain: ground.Terrain, start: Pose, goal: Pose, quest: Quest | None
    ) -> tuple[Point, Errand | None]:
        """Return a drivable point at the goal, or else the goal and where to see it from."""
        if ground.cell_at(terrain.field, goal.x, goal.y) == FORBIDDEN:
            raise NoRoute(failures.GOAL_FORBIDDEN)
        last = ground.step_clear(terrain, goal.x, goal.y, self._body.swept_m + 0.06, GOAL_SHIFT_M)
        if not math.isnan(last[0]):
            return last, None
        if quest and (
            errand := covered_goal(self.costs, goal[:2], quest)
            or beside_goal(self.costs, start[:2], goal[:2])
        ):
            return goal[:2], errand
        raise NoRoute(failures.GOAL_OCCUPIED)

    def _clear_start(self, terrain: ground.Terrain, start: Pose) -> tuple[Point, str]:
        """Return a drivable point at the start, and the reason to give if no way leads from it."""
        in_zone = ground.cell_at(terrain.field, start.x, start.y) == FORBIDDEN
        shift_m = _ZONE_EXIT_M if in_zone else _START_SHIFT_M
        first = ground.step_clear(terrain, start.x, start.y, terrain.passable_m, shift_m)
        if not math.isnan(first[0]):
            return first, failures.NO_WAY
        if in_zone:
            raise NoRoute(failures.START_FORBIDDEN)
        return (start.x, start.y), failures.START_OCCUPIED

    def _back_out(
        self,
        scene: Scene,
        goals: Ends,
        start: Pose,
        trail: Array,
        quest: Quest | None,
    ) -> tuple[Array, Choice] | None:
        """Return as much of the trail as leads to a way, and that way."""
        here, squeezed_m = start[:2], self._body.half_y_m + self._body.round_m + 0.015
        tried = set[int]()
        for k, (x_m, y_m) in enumerate(trail.tolist()):
            if ground.line_cost_m(scene.terrain, *here, x_m, y_m, squeezed_m) == math.inf:
                break
            here = (x_m, y_m)
            starts = scene.attach(here)
            # States that one point reaches are joined to one another, so fail alike.
            new = tried.isdisjoint(starts[0].tolist()) and len(starts[0])
            tried.update(starts[0].tolist())
            if new and (choice := decide(scene.towards(goals), starts, quest)):
                return trail[: k + 1], choice
        return None

    def _smoothed(
        self,
        scene: Scene,
        lead_in: Array,
        choice: Choice,
        last: Point,
        errand: Errand | None,
    ) -> Plan:
        way, shut, beyond_m = choice.way, errand.shut if errand else -1, 0.0
        terrain, points = scene.terrain, np.concatenate((scene.points_of(way.nodes), [last]))
        end = len(points) - 1 - bool(errand)
        if len(self.costs.closed) and len(closed := np.flatnonzero(self._is_closed(way.edges))):
            shut, end = int(way.edges[closed[0]]), int(closed[0])
        if not (ends_at_goal := end == len(points) - 1):
            beyond_m = float(left_m(terrain.field, terrain.slowness, points[max(end, 0) :])[0])
        points = points[: end + 1]
        points = resample(smooth(terrain, np.concatenate((lead_in, points))), ROUTE_SPACING_M)
        return Plan(points, ends_at_goal, choice, terrain.slowness, shut, beyond_m)

    def _is_closed(self, edges: Array) -> Array:
        return np.asarray((edges >= 0) & (self.view.graph.edges["state"][edges] == CLOSED))
