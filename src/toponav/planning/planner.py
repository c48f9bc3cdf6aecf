"""The planner stage: holds one goal, keeps a route to it, and learns from driving that route."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from toponav.geometry import Array, Pose
from toponav.mapping.experience import RESEND_M
from toponav.messages import (
    Cancel,
    Goal,
    GuardState,
    Hazards,
    Location,
    MapRequest,
    MapUpdate,
    Message,
    Outcome,
    Report,
    Route,
)
from toponav.planning import failures, legs
from toponav.planning.exploration import Explorer
from toponav.planning.failures import NoRoute
from toponav.planning.hazards import near_hazard
from toponav.planning.learner import PLANNERS, Quest
from toponav.planning.progress import Progress
from toponav.planning.risks import LONGEST_WAIT_S, edges_of
from toponav.planning.router import ROUTE_SPACING_M, Plan, Router
from toponav.planning.stopwatch import Stopwatch
from toponav.planning.terrain import BLOCK_RADIUS_M, survey
from toponav.planning.trail import Trail
from toponav.planning.trip import Trip
from toponav.planning.whereabouts import Whereabouts
from toponav.robot import Body
from toponav.settings import Settings

_RETHINK_S = 3.0  # while the route holds, but the map has changed
_NEWS_S = 0.5  # after news of an edge that the choice of route hung on
_RETRY_S = 1.0  # while there is no route
_SETTLE_S = 0.5  # for a corrected pose and the map that goes with it both to arrive
_OFF_ROUTE_M = 0.7
_PASSED_M = 0.3  # this near to a pose on the way, the robot heads for the next
_SWITCH_SHARE, _SWITCH_M = 0.03, 0.3  # what a new route must save, so that ties do not flip
_LOOK_FROM_M, _LOOKED_M, _LOOK_S = 0.6, 2.0, 2.0
_SHARP_RAD = 1.0
_NO_POINTS = np.empty((0, 2))


class Planner:
    INPUTS: ClassVar[tuple[type[Message], ...]] = (
        MapUpdate,
        Location,
        Goal,
        Cancel,
        Report,
        GuardState,
        Hazards,
    )

    def __init__(self, body: Body, settings: Settings) -> None:
        self._body, self._settings = body, settings
        self.router = Router(body, settings.node_spacing_m, PLANNERS[settings.planner])
        self._explorer, self._stopwatch = Explorer(settings.exploration), Stopwatch(body)
        self.trip: Trip | None = None
        self.whereabouts = Whereabouts(body.speed_mps)
        self._hazards: Array = _NO_POINTS
        self._new_hazards: Hazards | None = None
        self._new_location: Location | None = None
        self._updates: list[MapUpdate] = []
        self._orders: list[Goal | Cancel] = []
        self._reports: list[Report] = []
        self._paused = False
        self._trail = Trail()
        self._in_step_s: float | None = None
        self._route: Route | None = None
        self._out: list[Message] = []

    @property
    def location(self) -> Location | None:
        return self.whereabouts.latest

    def take(self, message: Message) -> None:
        if isinstance(message, Location):
            self._new_location = message
        elif isinstance(message, MapUpdate):
            self._updates.append(message)
        elif isinstance(message, Goal | Cancel):
            self._orders.append(message)
        elif isinstance(message, Report):
            self._reports.append(message)
        elif isinstance(message, Hazards):
            self._new_hazards = message
        elif isinstance(message, GuardState):
            self._paused = message.paused
            if message.paused:
                self._stopwatch.interrupt()

    def step(self, now_s: float) -> list[Message]:
        self._out, self._route = [], None
        while self._updates:
            self._apply(self._updates.pop(0), now_s)
        while self._orders:
            self._obey(self._orders.pop(0), now_s)
        while self._reports:
            self._heed(self._reports.pop(0), now_s)
        if self._new_hazards:
            self._beware(self._new_hazards)
        if location := self._new_location:
            self._new_location, self.router.driven_m = None, location.driven_m
            self._locate(location, now_s)
            # One behind is an update still on its way; a lasting gap is not.
            if location.map_version <= self.router.view.version or self._in_step_s is None:
                self._in_step_s = now_s
            elif abs(now_s - self._in_step_s) > _RETRY_S:
                self._in_step_s = now_s
                self._out.append(MapRequest(now_s))
        return self._said()

    def abandon(self, now_s: float, reason: str) -> list[Message]:
        """End the trip, and any that is still to start, without taking a step."""
        self._out, self._route = [], None
        while self._orders:
            self._obey(self._orders.pop(0), now_s)
        if self.trip:
            self._end(now_s, "canceled", reason)
        return self._said()

    def path(self, start: Pose, goals: Sequence[Pose]) -> Array:
        """Return the points (N, 2) of a way through the goals, and leave the trip as it is."""
        if not self.router.view.tiles.size:
            raise NoRoute(failures.NO_MAP)
        return legs.whole_path(
            self.router, self.router.terrain(hazards=self._hazards), start, goals
        )

    def _said(self) -> list[Message]:
        return [*self._out, self._route] if self._route else self._out

    def _apply(self, update: MapUpdate, now_s: float) -> None:
        known_edges = len(self.router.view.graph.edges)
        if not (self.router.apply(update) and (trip := self.trip)):
            return
        if not update.whole:
            if len(trip.awaited) and not trip.has_news:
                trip.has_news = bool(np.isin(trip.awaited, update.edges["id"]).any())
            return
        self._shake(trip, now_s)
        trip.planned_s, trip.planned_version, trip.surveyed_version = -math.inf, -1, -1
        if len(update.edges) < known_edges:
            trip.forget_edges()

    def _obey(self, order: Goal | Cancel, now_s: float) -> None:
        if isinstance(order, Goal):
            if self.trip:
                self._end(now_s, "replaced", "replaced by a newer goal")
            self.trip = Trip.to(order)
        elif self.trip and self.trip.goal.goal_id == order.goal_id:
            self._end(now_s, "canceled", "canceled")

    def _heed(self, report: Report, now_s: float) -> None:
        trip = self.trip
        if trip is None or trip.goal.goal_id != report.goal_id:
            return
        if report.event == "arrived":
            self._end(now_s, "arrived", "")
        elif report.event == "cramped":
            self._end(now_s, "unreachable", failures.CRAMPED)
        else:
            trip.blocks = np.vstack((trip.blocks, (report.x_map_m, report.y_map_m)))
            trip.recoveries += 1
            self._drop_route(trip, now_s)

    def _beware(self, hazards: Hazards) -> None:
        before = self._hazards
        self._hazards, self._new_hazards = np.array(hazards.points_map, float, order="C"), None
        if self.trip and (progress := self.trip.progress):
            was_near, is_near = (
                near_hazard(self.router.terrain(hazards=places), progress.ahead)
                for places in (before, self._hazards)
            )
            self.trip.spoiled |= bool((is_near & ~was_near).any())

    def _locate(self, location: Location, now_s: float) -> None:
        jumped, trip = self.whereabouts.follow(location), self.trip
        self._trail.extend(location.map_from_odom.inverse() @ location.map_from_base)
        if trip is None:
            return
        if location.lost:
            self._drop_route(trip, now_s)
            if trip.lost_since_s is None or now_s < trip.lost_since_s:
                trip.lost_since_s = now_s
            if now_s - trip.lost_since_s >= self._settings.patience_s:
                self._end(now_s, "lost", location.lost)
            return
        trip.lost_since_s = None
        if jumped:
            self._shake(trip, now_s)
            trip.spoiled = True
        if trip.frame != location.frame:
            if (new_from_old := self.whereabouts.current_from(trip.frame)) is None:
                self._end(now_s, "lost", self.whereabouts.why_not(trip.frame))
                return
            trip.move_to(location.frame, new_from_old)
        if trip.shaken_s is not None:
            # Topics overtake one another, and a pose from another map may seem to be in a wall.
            apart = location.map_version != self.router.view.version
            if apart and abs(now_s - trip.shaken_s) < _SETTLE_S:
                return
            trip.shaken_s = None
        if self.router.view.tiles.size:
            self._pursue(trip, location, now_s)

    def _shake(self, trip: Trip, now_s: float) -> None:
        if trip.shaken_s is None:
            trip.shaken_s = now_s
        self._stopwatch.interrupt()

    def _end(self, now_s: float, outcome: str, reason: str) -> None:
        assert self.trip
        self._drop_route(self.trip, now_s)
        self._out.append(Outcome(now_s, self.trip.goal.goal_id, outcome, reason))
        self.trip = None

    def _drop_route(self, trip: Trip, now_s: float) -> None:
        if trip.progress:
            self._route = Route(now_s, trip.goal.goal_id, _NO_POINTS, False, math.nan)
        trip.progress, trip.planned_s = None, -math.inf
        self._stopwatch.interrupt()

    def _pursue(self, trip: Trip, location: Location, now_s: float) -> None:
        pose, waited_s = location.map_from_base, abs(now_s - trip.planned_s)
        if not pose.distance_m(trip.targets[0]) <= failures.MAX_GOAL_DISTANCE_M:
            self._end(now_s, "unreachable", failures.TOO_FAR)
        elif (progress := trip.progress) is None:
            if waited_s >= (_NEWS_S if trip.has_news else _RETRY_S):
                self._plan(trip, location, now_s, None)
        else:
            if not trip.spoiled:
                self._learn(progress, location)
                self._review(trip, progress)
            if trip.spoiled:
                self._plan(trip, location, now_s, None)
            elif trip.planned_version != self.router.view.version and waited_s >= (
                _NEWS_S if trip.has_news else _RETHINK_S
            ):
                holds = progress.plan.ends_at_goal and trip.shortfall_m == 0
                self._plan(trip, location, now_s, progress if holds else None)

    def _review(self, trip: Trip, progress: Progress) -> None:
        """Tick off the poses that have been passed, and see whether the route still serves."""
        trip.spoiled = progress.off_route_m > _OFF_ROUTE_M
        passed_m = progress.length_m - progress.remaining_m + _PASSED_M
        while len(trip.targets) > 1 and trip.reached_m and trip.reached_m[0] <= passed_m:
            del trip.targets[0], trip.reached_m[0]
            trip.spoiled |= not trip.routed_to_goal
        if not progress.plan.ends_at_goal and progress.remaining_m < _LOOK_FROM_M:
            trip.spoiled = True
        if trip.surveyed_version != self.router.view.version and not trip.spoiled:
            trip.surveyed_version, before_m = self.router.view.version, trip.shortfall_m
            trip.shortfall_m = survey(self.router.terrain(), progress.ahead)[1]
            trip.spoiled = trip.shortfall_m > before_m + 1e-3

    def _learn(self, progress: Progress, location: Location) -> None:
        progress.advance(location.map_from_base)
        if self._paused or progress.remaining_m < self._stopwatch.ramp_m:
            self._stopwatch.interrupt()
        elif experience := self._stopwatch.advance(location):
            self._out.append(experience)

    def _plan(
        self, trip: Trip, location: Location, now_s: float, incumbent: Progress | None
    ) -> None:
        router, pose = self.router, location.map_from_base
        trip.planned_s, trip.planned_version, trip.spoiled = now_s, router.view.version, False
        if trip.quest is None:
            router.costs.begin_trip(location.driven_m)
            trip.quest = Quest(location.driven_m - 2 * RESEND_M, self._explorer)
        terrain = router.terrain(_clear_of(trip.blocks, pose), self._hazards)
        trail = location.map_from_odom.apply(self._trail.points_odom)
        try:
            plan = legs.plan_leg(router, terrain, pose, trip.targets[0], trip.quest, trail)
        except NoRoute as error:
            if incumbent is None:
                self._wait(trip, str(error), now_s)
            return
        shut = np.array([plan.shut] * (plan.shut >= 0), np.int64)
        trip.awaited = np.concatenate((shut, edges_of(plan.choice.avoided), trip.quest.pace[0]))
        trip.has_news = False
        if plan.shut >= 0 and len(plan.points) * ROUTE_SPACING_M < _LOOK_FROM_M + 0.2:
            self._hold(trip, trip.quest, plan, now_s)
            return
        plan, reached_m = legs.carry_on(router, terrain, plan, trip.targets[1:])
        terrain = terrain._replace(slowness=plan.floor)
        cost_m, shortfall_m = survey(terrain, plan.points)
        turn_m = self._turn_m(pose, plan)
        if incumbent and len(reached_m) <= len(trip.reached_m):
            to_beat_m = survey(terrain, incumbent.ahead)[0] * (1 - _SWITCH_SHARE) - _SWITCH_M
            fewer = len(reached_m) < len(trip.reached_m) and plan.shut < 0
            if fewer or cost_m + plan.beyond_m + turn_m > to_beat_m:
                return
        if turn_m > _SHARP_RAD / self._body.yaw_rate_radps * 2 * self._body.speed_mps:
            self._stopwatch.interrupt()
        trip.progress, trip.held_since_s = Progress(plan, router.left_s(plan)), None
        trip.reached_m, trip.shortfall_m, trip.stuck_since_s = reached_m, shortfall_m, None
        yaw_rad = trip.targets[-1].yaw
        self._route = Route(now_s, trip.goal.goal_id, plan.points, trip.routed_to_goal, yaw_rad)

    def _hold(self, trip: Trip, quest: Quest, plan: Plan, now_s: float) -> None:
        """Stand before a closed edge while it is worth waiting for, and can be seen."""
        self._drop_route(trip, now_s)
        trip.planned_s, trip.stuck_since_s = now_s, None
        if trip.held_since_s is None or now_s < trip.held_since_s:
            trip.held_since_s = now_s
        in_sight = self.router.view.graph.edges[plan.shut]["seen_m"] >= quest.since_m
        if now_s - trip.held_since_s >= (LONGEST_WAIT_S if in_sight else _LOOK_S):
            quest.banned = np.union1d(quest.banned, self._closed_around(plan.points[-1]))
            quest.banned, trip.held_since_s = np.union1d(quest.banned, [plan.shut]), None

    def _wait(self, trip: Trip, reason: str, now_s: float) -> None:
        """Stand still for a while, since what blocks the way may be a person."""
        self._drop_route(trip, now_s)
        trip.planned_s = now_s
        if trip.stuck_since_s is None or now_s < trip.stuck_since_s:
            trip.stuck_since_s = now_s
        if now_s - trip.stuck_since_s < self._settings.patience_s:
            return
        if not len(trip.blocks):
            self._end(now_s, "unreachable", reason)
        elif trip.retried_blocks:
            self._end(now_s, "unreachable", failures.STUCK)
        else:
            trip.blocks, trip.retried_blocks = _NO_POINTS, True

    def _turn_m(self, pose: Pose, plan: Plan) -> float:
        """Return the time of turning onto a plan, as the distance it would have driven."""
        x_m, y_m = pose.inverse().apply(plan.points[min(5, len(plan.points) - 1)])
        return abs(math.atan2(y_m, x_m)) / self._body.yaw_rate_radps * 2 * self._body.speed_mps

    def _closed_around(self, xy: Array) -> Array:
        graph, closed = self.router.view.graph, self.router.costs.closed
        near = np.hypot(*(graph.node_xy - xy).T) < _LOOKED_M
        return np.asarray(closed[near[graph.edges["a"][closed]] | near[graph.edges["b"][closed]]])


def _clear_of(blocks: Array, pose: Pose) -> Array:
    """Push away the blocks that cover the robot, as that of a stall may, so that it can leave."""
    if not len(blocks):
        return blocks
    ahead = 1e-6 * np.array((math.cos(pose.yaw), math.sin(pose.yaw)))
    offsets = blocks - pose[:2] + ahead
    gaps_m = np.linalg.norm(offsets, axis=1, keepdims=True)
    return np.asarray(pose[:2] + offsets * np.maximum((BLOCK_RADIUS_M + 0.02) / gaps_m, 1.0))
