"""Listens to the stages, and keeps what the report needs to play a run again."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from toponav import messages as m
from toponav.footprint import gap_m
from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.report.graph_history import GraphHistory
from toponav.report.records import LONGEST_PAUSE_S, Glimpse, Sample, Story
from toponav.report.thinning import Thinned
from toponav.report.timeline import MOST_EVENTS, Timeline
from toponav.robot import Body
from toponav.settings import Settings

MOST_SAMPLES, MOST_SCANS = 20_000, 3_000
MOST_PINNED = 1_000  # events that keep a pose and a scan of their own
_MOST_BEAMS = 360
_PERIOD_S = 0.1
_STALE_S = 0.5
_NOWHERE = Pose(math.nan, math.nan, math.nan)


class Collector:
    """Its memory is bounded, but for a few numbers a goal and its copy of the map."""

    INPUTS: ClassVar[tuple[type[m.Message], ...]] = (
        m.Sweep,
        m.Motion,
        m.Location,
        m.MapUpdate,
        m.Goal,
        m.Outcome,
        m.Route,
        m.Report,
        m.Wanted,
        m.GuardState,
    )

    def __init__(self, body: Body, settings: Settings) -> None:
        self._body, self._timeline, self._graph = body, Timeline(), GraphHistory(body, settings)
        self._samples = Thinned[Sample](_PERIOD_S, MOST_SAMPLES, merge=_with_least_clearance)
        self._glimpses = Thinned[Glimpse](2 * _PERIOD_S, MOST_SCANS)
        self._pinned: list[tuple[Sample, Glimpse | None]] = []
        self._origin_s = 0.0  # the stamp at which `t_s` is zero, which moves if the clock jumps
        self._clocks: list[tuple[float, float]] = []
        self._sweep: m.Sweep | None = None
        self._motion: m.Motion | None = None
        self._location: m.Location | None = None
        self._wanted: m.Wanted | None = None
        self._truth = _NOWHERE
        self._swept_s, self._clearance_m = -math.inf, math.inf
        self._replanned = False
        self._takers: dict[type[m.Message], Callable[[Any], None]] = {
            m.Sweep: self._take_sweep,
            m.Motion: self._take_motion,
            m.Location: self._take_location,
            m.MapUpdate: self._graph.take_update,
            m.Goal: self._take_goal,
            m.Outcome: self._timeline.take_outcome,
            m.Route: self._take_route,
            m.Report: self._timeline.take_report,
            m.Wanted: self._take_wanted,
            m.GuardState: self._timeline.take_guard,
        }
        # Or it would compile in the middle of a run in real time.
        _nearest_m(body, np.zeros(0, np.float32), np.zeros(0, np.uint8), *Pose(), 0.0)

    def hear(self, now_s: float, said: Iterable[m.Message], truth: Pose = _NOWHERE) -> None:
        """Take all that was said in a step, and the true pose if that is known."""
        timeline, samples, self._truth = self._timeline, self._samples.items, truth
        t_s, events = self._advance(now_s), len(timeline.events)
        for message in said:
            if take := self._takers.get(type(message)):
                take(message)
        if t_s >= self._graph.due_s or len(timeline.events) > events:
            self._graph.catch_up(t_s)
        if self._swept_s == t_s >= self._glimpses.due_s and (glimpse := self._glimpse()):
            self._glimpses.add(glimpse)
        if t_s >= self._samples.due_s:
            self._samples.add(self._sample())
        elif self._swept_s == t_s and self._clearance_m < samples[-1].clearance_m:
            samples[-1] = samples[-1]._replace(clearance_m=self._clearance_m)
        if len(timeline.events) > events and len(self._pinned) < MOST_PINNED:
            self._pin(events)
        if (goal := timeline.goal) and self._location and goal.frame == self._location.frame:
            self._graph.note_values(t_s, goal, self._replanned)
        self._replanned = False

    def note(self, text: str) -> None:
        """Put a line on the timeline, at the time of the latest step."""
        self._timeline.add("note", text, alarm=True)

    def story(self) -> Story:
        timeline, graph = self._timeline, self._graph
        graph.catch_up(timeline.t_s)
        samples = [self._sample(), *(own for own, _ in self._pinned), *self._samples.items]
        glimpses = filter(None, (self._glimpse(), *(own for _, own in self._pinned)))
        return Story(
            self._body,
            self._clocks or [(0.0, 0.0)],
            timeline.t_s,
            _in_order(samples),
            _in_order([*glimpses, *self._glimpses.items]),
            graph.values.items,
            graph.nodes.changes(),
            graph.edges.changes(),
            {
                "poses": self._samples.period_s,
                "scans": self._glimpses.period_s,
                "values": graph.values.period_s,
                "graph": graph.period_s,
            },
            timeline.events,
            timeline.counts,
            timeline.errands,
            graph.router.view.graph.node_xy,
            graph.open_edges(),
        )

    def _advance(self, now_s: float) -> float:
        timeline = self._timeline
        step_s = now_s - timeline.stamp_s
        if not (self._clocks and 0 <= step_s <= LONGEST_PAUSE_S):
            self._origin_s = now_s - timeline.t_s
            if self._clocks:
                way = "back" if step_s < 0 else "forward"
                self.note(f"The clock went {way} by {abs(step_s):.2f} s")
            if len(self._clocks) < MOST_EVENTS:
                self._clocks.append((timeline.t_s, self._origin_s))
        timeline.stamp_s, timeline.t_s = now_s, max(now_s - self._origin_s, timeline.t_s)
        return timeline.t_s

    def _take_sweep(self, sweep: m.Sweep) -> None:
        beams = (sweep.free_m, sweep.hit, *sweep.base_from_fan, sweep.step_rad)
        self._sweep, self._swept_s = sweep, self._timeline.t_s
        self._clearance_m = _nearest_m(self._body, *beams)

    def _take_motion(self, motion: m.Motion) -> None:
        self._motion = motion

    def _take_wanted(self, wanted: m.Wanted) -> None:
        self._wanted = wanted

    def _take_location(self, location: m.Location) -> None:
        self._timeline.follow(self._location, location)
        self._location, self._graph.router.driven_m = location, location.driven_m

    def _take_goal(self, goal: m.Goal) -> None:
        self._timeline.take_goal(goal)
        self._graph.begin_trip(self._timeline.t_s)

    def _take_route(self, route: m.Route) -> None:
        self._timeline.take_route(route)
        self._replanned = True

    def _is_fresh(self, message: m.Message) -> bool:
        return abs(self._timeline.stamp_s - message.stamp_s) <= _STALE_S

    def _sample(self) -> Sample:
        t_s, motion, wanted, pose = self._timeline.t_s, self._motion, self._wanted, _NOWHERE
        if location := self._location:
            pose = location.map_from_base
            if motion and motion.stamp_s > location.stamp_s:
                pose = location.map_from_odom @ motion.odom_from_base
        return Sample(
            t_s,
            *pose,
            *self._truth,
            motion.speed_mps if motion and self._is_fresh(motion) else math.nan,
            wanted.speed_mps if wanted and self._is_fresh(wanted) else math.nan,
            self._clearance_m if t_s - self._swept_s <= _STALE_S else math.inf,
            self._graph.node_count,
        )

    def _glimpse(self) -> Glimpse | None:
        """Return the latest scan. Of merged beams the shortest stays, so no thin leg is lost."""
        if (sweep := self._sweep) is None or self._location is None:
            return None
        ranges_m, group = (
            np.where(sweep.hit, sweep.free_m, np.inf),
            -(-len(sweep.hit) // _MOST_BEAMS),
        )
        if group > 1:
            ranges_m = np.minimum.reduceat(ranges_m, np.arange(0, len(ranges_m), group))
        ranges_cm = np.where(ranges_m < 600, 100 * ranges_m + 0.5, 0).astype(np.uint16)
        fan = self._location.map_from_odom @ sweep.odom_from_base @ sweep.base_from_fan
        fan @= Pose(0.0, 0.0, (group - 1) / 2 * sweep.step_rad)
        return Glimpse(self._swept_s, fan, group * sweep.step_rad, ranges_cm)

    def _pin(self, first_event: int) -> None:
        """Keep what the robot saw at a stop or a fault, which thinning would soon lose."""
        if any(e.alarm or e.kind == "guard" for e in self._timeline.events[first_event:]):
            self._pinned.append((self._sample(), self._glimpse()))


def _with_least_clearance(earlier: Sample, later: Sample) -> Sample:
    return earlier._replace(clearance_m=min(earlier.clearance_m, later.clearance_m))


def _in_order(items: list[Any]) -> list[Any]:
    """Return one item for each time: of several, the last."""
    return [item for _, item in sorted({item.t_s: item for item in items}.items())]


@kernel
def _nearest_m(
    body: Body, free_m: Array, hit: Array, x_m: float, y_m: float, first_rad: float, step_rad: float
) -> float:
    """Return how far the nearest hit is from the outline."""
    least_m, reach_m = math.inf, body.swept_m + math.hypot(x_m, y_m)
    for i in range(len(free_m)):
        if hit[i] and free_m[i] - reach_m < least_m:
            rad = first_rad + i * step_rad
            hit_x_m, hit_y_m = x_m + free_m[i] * math.cos(rad), y_m + free_m[i] * math.sin(rad)
            least_m = min(least_m, gap_m(body, hit_x_m, hit_y_m))
    return least_m
