"""Turns what the stages say into a run's events."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from toponav import messages as m
from toponav.geometry import Array, arc_lengths_m, wrap
from toponav.report.records import Errand, Event

MOST_EVENTS = 20_000  # of each kind, so that a restless guard cannot crowd out the rest
_MOST_CORNERS = 100
_STRAIGHT_RAD = 0.01
_JUMP_M, _JUMP_RAD = 0.3, 0.2
_REPORTS = {
    "blocked": "The controller found the way blocked",
    "stalled": "Stalled against something that the lidar misses",
    "cramped": "No room to turn at the goal",
}


class Timeline:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.counts = Counter[str]()
        self.errands: list[Errand] = []
        self.goal: m.Goal | None = None
        self.t_s = self.stamp_s = 0.0  # of the step under way
        self._lasting: dict[str, Event] = {}  # by kind

    def add(self, kind: str, text: str, alarm: bool = False, points: Array | None = None) -> Event:
        event = Event(self.t_s, self.t_s, kind, text, alarm, points)
        self.counts[kind] += 1
        if self.counts[kind] <= MOST_EVENTS:
            self.events.append(event)
        return event

    def take_goal(self, goal: m.Goal) -> None:
        if self.goal:
            newer = "replaced by a newer goal"
            self.take_outcome(m.Outcome(goal.stamp_s, self.goal.goal_id, "replaced", newer))
        x_m, y_m, _ = goal.map_from_goal
        self._begin(span := self.add("trip", f"Trip {len(self.errands)} to ({x_m:.2f}, {y_m:.2f})"))
        self.errands.append(Errand(goal.map_from_goal, span, self.stamp_s))
        self.goal = goal

    def take_outcome(self, ending: m.Outcome) -> None:
        if self.goal is None or self.goal.goal_id != ending.goal_id:
            return
        self._end("trip")
        errand, self.goal = self.errands[-1], None
        errand.ended_s, errand.outcome, errand.reason = self.stamp_s, ending.outcome, ending.reason
        text = _because(f"Trip {len(self.errands) - 1}: {ending.outcome}", ending.reason)
        self.add("trip", text, ending.outcome not in ("arrived", "replaced", "canceled"))

    def take_route(self, route: m.Route) -> None:
        self._end("route")
        if len(points := route.points_map):
            text = _because(f"Route of {arc_lengths_m(points)[-1]:.1f} m", route.reason)
            self._begin(self.add("route", text, points=_corners(points)))
        elif route.reason:
            self._begin(self.add("route", _because("No route", route.reason), alarm=True))

    def take_guard(self, state: m.GuardState) -> None:
        self._end("guard")
        if state.reason not in ("", "idle"):
            text = _because("Stopped", state.reason) if state.paused else state.reason.capitalize()
            self._begin(self.add("guard", text, not state.reason.startswith("slowed")))
            if self.goal:
                self.errands[-1].guard_stops += 1

    def take_report(self, report: m.Report) -> None:
        if text := _REPORTS.get(report.event):
            self.add("controller", text, True, np.array([(report.x_map_m, report.y_map_m)]))

    def follow(self, before: m.Location | None, now: m.Location) -> None:
        if now.lost != (before.lost if before else ""):
            self._end("pose")
            if now.lost:
                self._begin(self.add("pose", _because("Lost", now.lost), alarm=True))
            else:
                self.add("pose", "Found again")
        elif before and now.map_from_odom != before.map_from_odom and not now.lost:
            pose = now.map_from_base
            uncorrected = before.map_from_odom @ now.map_from_odom.inverse() @ pose
            jump_m, jump_rad = pose.distance_m(uncorrected), abs(wrap(pose.yaw - uncorrected.yaw))
            if jump_m > _JUMP_M or jump_rad > _JUMP_RAD:
                self.add("pose", f"Corrected by {jump_m:.2f} m and {jump_rad:.2f} rad")
        if now.frame != (before.frame if before else m.MAP_FRAME):
            self.add("pose", f"Now in the frame {now.frame}", now.frame != m.MAP_FRAME)

    def _begin(self, event: Event) -> None:
        event.end_s, self._lasting[event.kind] = math.inf, event

    def _end(self, kind: str) -> None:
        if event := self._lasting.pop(kind, None):
            event.end_s = self.t_s


def _because(text: str, reason: str) -> str:
    return f"{text}: {reason}" if reason else text


def _corners(points: Array) -> Array:
    """Return a route's ends and its sharpest corners. It is taut, so the rest add nothing."""
    steps = np.diff(points[:, 0] + 1j * points[:, 1])
    turns_rad = np.abs(np.angle(steps[1:] * steps[:-1].conj()))
    sharpest = np.argsort(-turns_rad)[:_MOST_CORNERS]
    kept = np.union1d(sharpest[turns_rad[sharpest] > _STRAIGHT_RAD] + 1, (0, len(points) - 1))
    return np.asarray(points[kept])
