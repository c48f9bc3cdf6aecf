"""What is recorded of a run. Each `t_s` counts from its first step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from toponav.geometry import Array, Pose, arc_lengths_m
from toponav.mapping.map_file import GridMap
from toponav.report.thinning import Changes
from toponav.robot import Body

if TYPE_CHECKING:
    from toponav.sim.world import World

LONGEST_PAUSE_S = 300.0  # between steps. A longer one, as when a clock is set, takes no time.


@dataclass
class Trip:
    """One drive to one goal, in the world frame."""

    start: tuple[float, float, float]
    goal: tuple[float, ...]  # x, y and perhaps yaw
    outcome: str
    time_s: float
    length_m: float
    reason: str
    guard_stops: int
    track: Array  # (T, 4) stamp, x, y, yaw

    @classmethod
    def along(cls, track: Array, goal: Pose, outcome: str, reason: str, guard_stops: int) -> Trip:
        return cls(
            start=tuple(track[0, 1:].tolist()),
            goal=goal[:2] if np.isnan(goal.yaw) else goal[:],
            outcome=outcome,
            time_s=round(float(track[-1, 0] - track[0, 0]), 3),
            length_m=round(float(arc_lengths_m(track[:, 1:3])[-1]), 3),
            reason=reason,
            guard_stops=guard_stops,
            track=track,
        )


class Sample(NamedTuple):
    """The robot at one time, in the map frame. What is not known is NaN."""

    t_s: float
    x_m: float  # as the stack believed
    y_m: float
    yaw_rad: float
    true_x_m: float
    true_y_m: float
    true_yaw_rad: float
    speed_mps: float
    wanted_mps: float
    clearance_m: float  # the least until the next sample
    nodes: int


class Glimpse(NamedTuple):
    """A scan, where the stack believed that it was taken."""

    t_s: float
    map_from_fan: Pose
    step_rad: float
    ranges_cm: Array  # uint16, 0 where nothing was hit


class Values(NamedTuple):
    t_s: float
    goal_s: float  # when their goal was given
    seconds: Array  # float32, from each node


@dataclass(slots=True)
class Event:
    t_s: float
    end_s: float  # inf if it lasted to the end
    kind: str
    text: str
    alarm: bool = False
    points: Array | None = None  # (N, 2): a route's corners, or a place


@dataclass
class Errand:
    """A goal as the stack saw it. `given_s` and `ended_s` are stamps."""

    goal: Pose
    span: Event
    given_s: float
    ended_s: float = np.inf
    outcome: str = "canceled"
    reason: str = "the run ended"
    guard_stops: int = 0


@dataclass
class Story:
    """What a `Collector` has kept."""

    body: Body
    clocks: list[tuple[float, float]]  # from each `t_s` on, what to add to it to get the stamp
    duration_s: float
    samples: list[Sample]
    glimpses: list[Glimpse]
    values: list[Values]
    nodes: Changes  # x, y
    edges: Changes  # a, b, look
    periods_s: dict[str, float]  # to which each of those has been thinned
    events: list[Event]
    counts: Mapping[str, int]  # of each kind of event, kept or not
    errands: list[Errand]
    node_xy: Array  # (N, 2) at the end
    open_edges: Array  # (E, 2) node indices, at the end

    def trips(self, track: Array) -> list[Trip]:
        """Return the stack's own account of its goals, along a track (T, 4)."""
        track, trips = track[np.argsort(track[:, 0], kind="stable")], []
        for errand in self.errands if len(track) else ():
            first, last = np.searchsorted(track[:, 0], (errand.given_s, errand.ended_s), "right")
            own = track[max(first - 1, 0) : max(last, first, 1)]
            ending = (errand.outcome, errand.reason, errand.guard_stops)
            trips.append(Trip.along(own, errand.goal, *ending))
        return trips


@dataclass
class Results:
    """A simulated run has a `world`. A replay has the `floor` that it saw, and a `track`."""

    name: str
    settings: dict[str, Any]
    seed: int
    trips: list[Trip]
    story: Story
    world: World | None = None
    floor: GridMap | None = None
    track: Array | None = None  # (T, 4) stamp, x, y, yaw, between trips as well
    notes: Sequence[str] = ()  # what the reader should know first
    source: Mapping[str, Any] = field(default_factory=dict)  # facts about the recording

    def tracks(self) -> list[Array]:
        """Return each trip's track. Of a whole `track`, a trip has all until the next begins."""
        if self.track is None:
            return [trip.track for trip in self.trips]
        starts_s = [trip.track[0, 0] for trip in self.trips[1:]]
        reached_s = np.maximum.accumulate(self.track[:, 0])
        return np.split(self.track, np.searchsorted(reached_s, starts_s))
