"""A goal, and what the planner knows about the way to it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from toponav.geometry import Array, Pose
from toponav.messages import Goal
from toponav.planning.costs import NO_EDGES
from toponav.planning.learner import Quest
from toponav.planning.progress import Progress

NO_GOAL = -1  # the id of a turn on the spot, whose end is no arrival


def own_goal_ids() -> Iterator[int]:
    """Return ids for goals that come with none. Those of clients are never negative."""
    return itertools.count(NO_GOAL - 1, -1)


@dataclass(slots=True)
class Tour(Goal):
    """A goal with poses to pass on the way, without stopping and at any heading."""

    vias: tuple[Pose, ...] = ()


@dataclass
class Trip:
    goal: Goal  # as it was given
    frame: str  # that the rest is in
    targets: list[Pose]  # those not yet passed; the last is the goal
    progress: Progress | None = None
    reached_m: list[float] = field(default_factory=list)  # along the route, the targets it reaches
    shortfall_m: float = 0.0  # of the route's clearance, when last surveyed
    spoiled: bool = False  # the route is to be replaced, though the robot need not stop for that
    why: str = "a new goal"  # the reason to send with the next route
    shaken_s: float | None = None  # when the pose or the map jumped, until the two agree again
    planned_s: float = -math.inf
    planned_version: int = -1
    surveyed_version: int = -1
    stuck_since_s: float | None = None
    busy_s: float = -math.inf  # when people were last about, while it was stuck
    turning: bool = False  # to face the goal, while there is no route
    lost_since_s: float | None = None
    blocks: Array = field(default_factory=lambda: np.empty((0, 2)))
    retried_blocks: bool = False
    quest: Quest | None = None  # from the first plan on
    awaited: Array = field(default_factory=NO_EDGES.copy)  # edges whose news may change the route
    has_news: bool = False
    held_since_s: float | None = None  # before a closed edge
    recoveries: int = 0

    @classmethod
    def to(cls, goal: Goal) -> Trip:
        vias = goal.vias if isinstance(goal, Tour) else ()
        return cls(goal, goal.frame, [*vias, goal.map_from_goal])

    @property
    def routed_to_goal(self) -> bool:
        return len(self.reached_m) == len(self.targets)

    def spoil(self, why: str) -> None:
        if self.progress and not self.spoiled:
            self.why = why
        self.spoiled = True

    def move_to(self, frame: str, new_from_old: Pose) -> None:
        self.frame = frame
        self.targets = [new_from_old @ target for target in self.targets]
        self.blocks = new_from_old.apply(self.blocks)
        self.forget_edges()

    def forget_edges(self) -> None:
        """The graph is another, in which the ids mean other edges."""
        self.quest, self.awaited = None, NO_EDGES
        self.spoil("the graph was replaced")

    def remaining(self) -> tuple[float, float]:
        """Return the metres and expected seconds left; zero while there is no route."""
        if self.progress is None:
            return 0.0, 0.0
        beyond = self.targets[max(len(self.reached_m) - 1, 0) :]
        progress, unrouted_m = self.progress, sum(map(Pose.distance_m, beyond, beyond[1:]))
        left_m = progress.remaining_m + progress.plan.beyond_m + unrouted_m
        return left_m, progress.remaining_s + unrouted_m * progress.pace_spm
