"""Hands out a scenario's goals one after another, and scores each trip on the true pose."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from toponav.experiments.scenario import Scenario
from toponav.geometry import Pose
from toponav.messages import Cancel, Goal, GuardState, Message, Outcome
from toponav.report.collector import Collector
from toponav.report.results import Results, Trip
from toponav.settings import EvalSettings
from toponav.sim.simulation import Simulation

ARRIVAL_M = 0.35
DRIFT_SHARE = 0.01  # of the goal's distance from where the map began, with no prior map


class Referee:
    """In a scenario without goals, it scores those that it hears others give."""

    def __init__(self, scenario: Scenario, on_trip: Callable[[Trip], None] | None = None) -> None:
        self._scenario, self._on_trip = scenario, on_trip
        self._leads = bool(scenario.settings.goal)
        self._waiting = deque(
            Goal(0.0, k, Pose(*(*goal, math.nan)[:3]))
            for k, goal in enumerate(scenario.settings.goal)
        )
        self._outcomes: dict[int, Outcome] = {}
        settings = scenario.settings
        self._collector = Collector(scenario.robot.body, settings) if settings.out else None
        self._now_s, self._truth = 0.0, scenario.start
        self._begun: list[Message] = []  # the goal of a trip that begins in this step
        self.trips: list[Trip] = []
        self._goal: Goal | None = None
        self._track: list[tuple[float, float, float, float]] = []
        self._deadline_s = math.inf
        self._verdict: tuple[str, str] | None = None  # its own, which overrules the stack's
        self._guard_stops = 0
        self._was_touching = False

    @staticmethod
    def inputs(settings: EvalSettings) -> tuple[type[Message], ...]:
        return Collector.INPUTS if settings.out else (GuardState, Goal, Outcome)

    @property
    def done(self) -> bool:
        return self._leads and not (self._waiting or self._goal)

    def watch(self, sim: Simulation) -> list[Message]:
        """Note the true pose before the stack steps. Returns a goal or cancellation for it."""
        now_s, pose, touching = sim.now_s, sim.body.world_from_base, sim.body.touching
        self._now_s, self._truth = now_s, pose
        orders: list[Message] = []
        if self._goal is None and self._waiting:
            self._goal = goal = self._waiting.popleft()
            sim.trip, self._begun = len(self.trips), [goal]
            if self._leads:
                self._deadline_s = now_s + self._allowance_s(pose.distance_m(goal.map_from_goal))
                orders.append(Goal(now_s, goal.goal_id, goal.map_from_goal))
        elif self._goal and self._verdict is None:
            # A trip that starts against the last trip's wall may still back away from it.
            if touching and not self._was_touching:
                self._verdict = ("contact", "the robot touched an obstacle")
            elif now_s > self._deadline_s:
                self._verdict = ("timeout", "the trip ran out of time")
            if self._verdict and self._leads:
                orders.append(Cancel(now_s, self._goal.goal_id))
        self._was_touching = touching
        if self._goal:
            self._track.append((now_s, *pose))
        return orders

    def hear(self, said: Sequence[Message]) -> None:
        if self._collector:  # which is to have our account of the trips, and not the stack's
            self._tell(*self._begun, *(m for m in said if not isinstance(m, (Goal, Outcome))))
            self._begun = []
        for message in said:
            if isinstance(message, GuardState):
                self._guard_stops += bool(self._goal) and message.reason not in ("", "idle")
            elif isinstance(message, Outcome):
                self._outcomes[message.goal_id] = message
            elif isinstance(message, Goal) and not self._leads:
                self._waiting.append(message)
        if self._goal and (ended := self._outcomes.pop(self._goal.goal_id, None)):
            self.end_trip(ended.outcome, ended.reason)

    def end_trip(self, outcome: str, reason: str) -> None:
        """Score the trip under way, if there is one."""
        if self._goal is None or not self._track:
            return
        scenario, goal, track = self._scenario, self._goal.map_from_goal, np.array(self._track)
        outcome, reason = self._verdict or (outcome, reason)
        miss_m = goal.distance_m(Pose(*track[-1, 1:]))
        drift_m = 0.0 if scenario.prior else DRIFT_SHARE * goal.distance_m(scenario.start)
        if outcome == "arrived" and miss_m > ARRIVAL_M + drift_m:
            outcome, reason = "lost", f"the robot stopped {miss_m:.2f} m from the goal"
        self._tell(Outcome(self._now_s, self._goal.goal_id, outcome, reason))
        trip = Trip.along(track, goal, outcome, reason, self._guard_stops)
        self.trips.append(trip)
        self._goal, self._verdict, self._track, self._guard_stops = None, None, [], 0
        if self._on_trip:
            self._on_trip(trip)

    def results(self) -> Results:
        """Only a scenario with `out` has them."""
        assert self._collector
        settings, world = self._scenario.settings, self._scenario.world
        shown = settings.model_dump(mode="json", exclude={"goal"} if settings.trips else set())
        return Results(world.name, shown, settings.seed, self.trips, self._collector.story(), world)

    def _tell(self, *said: Message) -> None:
        if self._collector:
            self._collector.hear(self._now_s, said, self._truth)

    def _allowance_s(self, distance_m: float) -> float:
        """Return time enough to search all of the floor, a lane one metre wide at a time."""
        scenario = self._scenario
        share = min((floor.speed_share for floor in scenario.world.floors), default=1.0)
        way_m = 3 * min(distance_m, 1000.0) / share + scenario.floor.area_m2
        searching_s = way_m / min(scenario.robot.speed_mps, 1.0)
        return scenario.settings.trip_timeout_s or 120 + scenario.settings.patience_s + searching_s
