"""Goals in, by Nav2's driving actions or on `goal_pose`; feedback and results out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped

from toponav.messages import Cancel, Goal, Outcome
from toponav.planning.planner import Planner
from toponav.planning.trip import own_goal_ids
from toponav.ros.actions import Server, build
from toponav.ros.jobs import ThroughPoses, ToPose, Waypoints
from toponav.ros.poses import Malformed, PoseReader, Refusal

ACTION = ToPose.ACTION
ID_BYTES = 6  # of the action's UUID, which a float64 holds exactly
_FEEDBACK_EVERY_S = 0.2
_INACTIVE = "goal refused: the planner node is not active"


class GoalServer:
    def __init__(
        self,
        node: Any,
        planner: Planner,
        reader: PoseReader,
        order: Callable[[Goal | Cancel], None],
    ) -> None:
        self._node, self._planner, self._reader, self._order = node, planner, reader, order
        self._log = node.get_logger()
        self._jobs: dict[int, ToPose] = {}  # by the id of the goal that each has given the planner
        self._next: Goal | None = None
        self._own_ids = own_goal_ids()
        self._feedback_s = -math.inf
        node.create_subscription(PoseStamped, "goal_pose", self._hear_pose, 10)
        self._servers = {}
        for kind in (ToPose, ThroughPoses, Waypoints):
            accepts = functools.partial(self._accepts, kind)
            start = functools.partial(self._start, kind)
            self._servers[kind] = Server(node, kind.KIND, kind.ACTION, accepts, start, self._cancel)

    def finish(self, outcome: Outcome) -> None:
        if outcome.outcome in ("unreachable", "lost"):
            self._log.warning(f"{outcome.outcome}: {outcome.reason}")
        if (job := self._jobs.pop(outcome.goal_id, None)) is None:
            return
        if job.goes_on_after(outcome) and not job.handle.is_cancel_requested:
            self._next = job.order(next(self._own_ids))
            self._jobs[self._next.goal_id] = job
        else:
            self._conclude(job, outcome)

    def follow_up(self, now_s: float) -> None:
        """After a step: order the next waypoint, if one is due, and give feedback."""
        if order := self._next:
            self._next = None
            self._order(order)
        trip, location = self._planner.trip, self._planner.location
        if not (trip and location and (job := self._jobs.get(trip.goal.goal_id))):
            return
        if abs(now_s - self._feedback_s) >= _FEEDBACK_EVERY_S:
            self._feedback_s = now_s
            fields = job.feedback(now_s, trip, location)
            job.handle.publish_feedback(build(job.KIND.Feedback, **fields))

    def _hear_pose(self, stamped: Any) -> None:
        if not self._node.active:
            self._log.error(_INACTIVE)
            return
        try:
            (pose,) = self._reader.read([stamped])
        except Refusal as refusal:
            self._log.error(f"goal refused: {refusal}")
        else:
            self._order(Goal(0.0, next(self._own_ids), pose, self._planner.whereabouts.frame))

    def _accepts(self, kind: type[ToPose], request: Any) -> bool:
        if not self._node.active:
            self._log.error(_INACTIVE)
            return False
        try:
            self._reader.read(kind.poses_of(request))
        except Malformed as refusal:
            self._log.error(f"goal refused: {refusal}")
            return False
        except Refusal:
            pass  # a rejection carries no reason, so it is accepted and then aborted
        if getattr(request, "behavior_tree", ""):
            self._log.warning("the goal's behavior_tree is ignored: toponav runs none")
        return True

    def _start(self, kind: type[ToPose], handle: Any) -> None:
        job = kind(handle)
        goal_id = int.from_bytes(bytes(handle.goal_id.uuid[:ID_BYTES]), "little")
        try:
            job.frame, job.poses = self._planner.whereabouts.frame, self._reader.read(job.given)
        except Refusal as refusal:
            self._log.error(f"goal refused: {refusal}")
            self._conclude(job, Outcome(0.0, goal_id, "lost", str(refusal)))
            return
        if goal_id in self._jobs:  # a client's ids need not be random
            goal_id = next(self._own_ids)
        self._jobs[goal_id], self._feedback_s = job, -math.inf
        self._order(job.order(goal_id))

    def _cancel(self, handle: Any) -> None:
        for goal_id in [key for key, job in self._jobs.items() if job.handle is handle]:
            self._order(Cancel(0.0, goal_id))

    def _conclude(self, job: ToPose, outcome: Outcome) -> None:
        self._servers[type(job)].conclude(job.handle, job.succeeded(outcome), **job.result(outcome))
