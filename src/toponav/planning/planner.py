"""The planner stage: holds one goal, keeps a route to it, and learns from driving that route."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from toponav.geometry import Array, Pose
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
)
from toponav.planning import failures, legs
from toponav.planning.failures import NoRoute
from toponav.planning.hazards import near_hazard
from toponav.planning.learner import PLANNERS
from toponav.planning.pursuit import Pursuit
from toponav.planning.router import Router
from toponav.planning.trip import Trip
from toponav.planning.whereabouts import Whereabouts
from toponav.robot import Body
from toponav.settings import Settings

_RESYNC_S = 1.0
_SETTLE_S = 0.5  # for a corrected pose and the map that goes with it both to arrive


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
        self._settings = settings
        self.router = Router(body, settings.node_spacing_m, PLANNERS[settings.planner])
        self._pursuit = Pursuit(body, settings, self.router)
        self.trip: Trip | None = None
        self.whereabouts = Whereabouts(body.speed_mps)
        self._new_hazards: Hazards | None = None
        self._new_location: Location | None = None
        self._updates: list[MapUpdate] = []
        self._orders: list[Goal | Cancel] = []
        self._reports: list[Report] = []
        self._in_step_s: float | None = None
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
            self._pursuit.paused = message.paused
            if message.paused:
                self._pursuit.stopwatch.interrupt()

    def step(self, now_s: float) -> list[Message]:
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
            elif abs(now_s - self._in_step_s) > _RESYNC_S:
                self._in_step_s = now_s
                self._out.append(MapRequest(now_s))
        return self._said()

    def abandon(self, now_s: float, reason: str) -> list[Message]:
        """End the trip, and any that is still to start, without taking a step."""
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
            self.router, self.router.terrain(hazards=self._pursuit.hazards), start, goals
        )

    def _said(self) -> list[Message]:
        pursuit = self._pursuit
        said = [*pursuit.lessons, *self._out, *filter(None, [pursuit.route])]
        pursuit.lessons, self._out, pursuit.route = [], [], None
        return said

    def _apply(self, update: MapUpdate, now_s: float) -> None:
        known_nodes, known_edges = self.router.view.graph.net.counts[:2].tolist()
        if not (self.router.apply(update) and (trip := self.trip)):
            return
        if not update.whole:
            if len(trip.awaited) and not trip.has_news:
                trip.has_news = bool(np.isin(trip.awaited, update.edges["id"]).any())
            return
        self._shake(trip, now_s)
        trip.planned_s, trip.planned_version, trip.surveyed_version = -math.inf, -1, -1
        if len(update.nodes) < known_nodes or len(update.edges) < known_edges:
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
            trip.why = f"the robot was {report.event}"
            self._pursuit.drop_route(trip, now_s, trip.why)

    def _beware(self, hazards: Hazards) -> None:
        before = self._pursuit.hazards
        self._pursuit.hazards, self._new_hazards = (
            np.array(hazards.points_map, float, order="C"),
            None,
        )
        if self.trip and (progress := self.trip.progress):
            was_near, is_near = (
                near_hazard(self.router.terrain(hazards=places), progress.ahead)
                for places in (before, self._pursuit.hazards)
            )
            if (is_near & ~was_near).any():
                self.trip.spoil("the route passed a stall")

    def _locate(self, location: Location, now_s: float) -> None:
        jumped, trip = self.whereabouts.follow(location), self.trip
        self._pursuit.trail.extend(location.map_from_odom.inverse() @ location.map_from_base)
        if trip is None:
            return
        if location.lost:
            trip.why = "no longer lost"
            self._pursuit.drop_route(trip, now_s, "the robot is lost")
            if trip.lost_since_s is None or now_s < trip.lost_since_s:
                trip.lost_since_s = now_s
            if now_s - trip.lost_since_s >= self._settings.patience_s:
                self._end(now_s, "lost", location.lost)
            return
        trip.lost_since_s = None
        if jumped:
            self._shake(trip, now_s)
            trip.spoil("the pose jumped")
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
            try:
                self._pursuit.follow(trip, location, now_s)
            except NoRoute as error:
                self._end(now_s, "unreachable", str(error))

    def _shake(self, trip: Trip, now_s: float) -> None:
        if trip.shaken_s is None:
            trip.shaken_s = now_s
        self._pursuit.stopwatch.interrupt()

    def _end(self, now_s: float, outcome: str, reason: str) -> None:
        assert self.trip
        self._pursuit.drop_route(self.trip, now_s)
        self._out.append(Outcome(now_s, self.trip.goal.goal_id, outcome, reason))
        self.trip = None
