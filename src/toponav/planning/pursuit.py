"""Keeps a route to a trip's goal: when to plan again, when to wait, and when to give up."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.mapping.experience import RESEND_M
from toponav.messages import (
    Experience,
    Location,
    Route,
)
from toponav.planning import failures, legs
from toponav.planning.exploration import Explorer
from toponav.planning.failures import NoRoute
from toponav.planning.learner import Quest
from toponav.planning.progress import Progress
from toponav.planning.risks import LONGEST_WAIT_S, STAYING_S, edges_of
from toponav.planning.router import ROUTE_SPACING_M, Plan, Router
from toponav.planning.stopwatch import Stopwatch
from toponav.planning.terrain import BLOCK_RADIUS_M, survey
from toponav.planning.trail import Trail
from toponav.planning.trip import NO_GOAL, Trip
from toponav.robot import Body
from toponav.settings import Settings

_RETHINK_S = 3.0  # while the route holds, but the map has changed
_NEWS_S = 0.5  # after news of an edge that the choice of route hung on
_RETRY_S = 1.0  # while there is no route
_OFF_ROUTE_M = 0.7
_PASSED_M = 0.3  # this near to a pose on the way, the robot heads for the next
_SWITCH_SHARE, _SWITCH_M = 0.03, 0.3  # what a new route must save, so that ties do not flip
_LOOK_FROM_M, _LOOKED_M, _LOOK_S = 0.6, 2.0, 2.0
_SHARP_RAD = 1.0
_STALE_M = 10.0  # of a tour, after which what it saw shut may have opened
_WAITED = "after a wait"
_NO_POINTS = np.empty((0, 2))


class Pursuit:
    def __init__(self, body: Body, settings: Settings, router: Router) -> None:
        self._body, self._settings, self.router = body, settings, router
        self._explorer = Explorer(settings.exploration)
        self.stopwatch, self.trail = Stopwatch(body), Trail()
        self.hazards: Array = _NO_POINTS
        self.paused = False
        self.route: Route | None = None  # and the next, until the planner has sent them
        self.lessons: list[Experience] = []

    def drop_route(self, trip: Trip, now_s: float, reason: str = "") -> None:
        if trip.progress or trip.turning:
            self.route = Route(now_s, trip.goal.goal_id, _NO_POINTS, False, math.nan, reason)
        trip.progress, trip.planned_s, trip.turning = None, -math.inf, False
        self.stopwatch.interrupt()

    def follow(self, trip: Trip, location: Location, now_s: float) -> None:
        """Raises NoRoute when the goal is to be given up."""
        pose, waited_s = location.map_from_base, abs(now_s - trip.planned_s)
        if not pose.distance_m(trip.targets[0]) <= failures.MAX_GOAL_DISTANCE_M:
            raise NoRoute(failures.TOO_FAR)
        if (progress := trip.progress) is None:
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
                trip.why = "a better way" if holds else "more has been seen"
                self._plan(trip, location, now_s, progress if holds else None)

    def _review(self, trip: Trip, progress: Progress) -> None:
        """Tick off the poses that have been passed, and see whether the route still serves."""
        if progress.off_route_m > _OFF_ROUTE_M:
            trip.spoil("the robot left the route")
        passed_m = progress.length_m - progress.remaining_m + _PASSED_M
        while len(trip.targets) > 1 and trip.reached_m and trip.reached_m[0] <= passed_m:
            del trip.targets[0], trip.reached_m[0]
            if not trip.routed_to_goal:
                trip.spoil("a pose on the way was passed")
            if trip.quest and self.router.driven_m - trip.quest.since_m > _STALE_M:
                trip.quest = None
        if not progress.plan.ends_at_goal and progress.remaining_m < _LOOK_FROM_M:
            trip.spoil("the route ended short of the goal")
        if trip.surveyed_version != self.router.view.version and not trip.spoiled:
            trip.surveyed_version, before_m = self.router.view.version, trip.shortfall_m
            trip.shortfall_m = survey(self.router.terrain(), progress.ahead)[1]
            if trip.shortfall_m > before_m + 1e-3:
                trip.spoil("an obstacle on the route")

    def _learn(self, progress: Progress, location: Location) -> None:
        progress.advance(location.map_from_base)
        if self.paused or progress.remaining_m < self.stopwatch.ramp_m:
            self.stopwatch.interrupt()
        elif experience := self.stopwatch.advance(location):
            self.lessons.append(experience)

    def _plan(
        self, trip: Trip, location: Location, now_s: float, incumbent: Progress | None
    ) -> None:
        router, pose = self.router, location.map_from_base
        trip.planned_s, trip.planned_version, trip.spoiled = now_s, router.view.version, False
        if trip.quest is None:
            router.costs.begin_trip(location.driven_m)
            trip.quest = Quest(location.driven_m - 2 * RESEND_M, self._explorer)
        trip.quest.banned = np.intersect1d(trip.quest.banned, router.costs.closed)
        terrain = router.terrain(_clear_of(trip.blocks, pose), self.hazards)
        trail = location.map_from_odom.apply(self.trail.points_odom)
        try:
            plan = legs.plan_leg(router, terrain, pose, trip.targets[0], trip.quest, trail)
        except NoRoute as error:
            if incumbent is None:
                self._wait(trip, location, str(error), now_s)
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
            self.stopwatch.interrupt()
        trip.progress = Progress(plan, router.left_s(plan))
        trip.held_since_s, trip.turning = None, False
        trip.reached_m, trip.shortfall_m, trip.stuck_since_s = reached_m, shortfall_m, None
        ending = (trip.routed_to_goal, trip.targets[-1].yaw)
        self.route = Route(now_s, trip.goal.goal_id, plan.points, *ending, trip.why)

    def _hold(self, trip: Trip, quest: Quest, plan: Plan, now_s: float) -> None:
        """Stand before a closed edge while it is worth waiting for, and can be seen."""
        self.drop_route(trip, now_s, "waiting at a way that is shut")
        trip.planned_s, trip.stuck_since_s, trip.why = now_s, None, _WAITED
        if trip.held_since_s is None or now_s < trip.held_since_s:
            trip.held_since_s = now_s
        edge = self.router.view.graph.edges[plan.shut]
        in_sight = edge["seen_m"] >= quest.since_m and edge["sightings"] & 1
        may_open = self.router.costs.wait_s[plan.shut] <= LONGEST_WAIT_S
        limit_s = _LOOK_S if not in_sight else LONGEST_WAIT_S if may_open else STAYING_S / 2
        if now_s - trip.held_since_s >= limit_s:
            quest.banned = np.union1d(quest.banned, self._closed_around(plan.points[-1]))
            quest.banned, trip.held_since_s = np.union1d(quest.banned, [plan.shut]), None

    def _wait(self, trip: Trip, location: Location, reason: str, now_s: float) -> None:
        """Stand still for a while, since what blocks the way may be a person."""
        if trip.stuck_since_s is None or now_s < trip.stuck_since_s:
            self.drop_route(trip, now_s, reason)
            trip.stuck_since_s, trip.why = now_s, _WAITED
        pose = location.map_from_base
        ahead = pose.inverse() @ trip.targets[0]
        if reason == failures.NO_WAY and ahead.x < 0 and not trip.turning:
            # A lidar may be blind behind, and never see the way clear.
            yaw_rad, trip.turning = pose.yaw + math.atan2(ahead.y, ahead.x), True
            here = np.array([pose[:2]] * 2)
            self.route = Route(now_s, NO_GOAL, here, True, yaw_rad, "turning to look for a way")
        trip.planned_s = now_s
        if location.busy:  # so a way may yet open
            trip.busy_s = min(now_s, trip.stuck_since_s + LONGEST_WAIT_S)
        since_s = max(trip.stuck_since_s, min(trip.busy_s, now_s))
        if now_s - since_s < self._settings.patience_s:
            return
        if not len(trip.blocks):
            raise NoRoute(reason)
        if trip.retried_blocks:
            raise NoRoute(failures.STUCK)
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
