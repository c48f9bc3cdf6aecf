"""Nav2's actions that ask for a path, and do not drive it."""

from __future__ import annotations

import time
from typing import Any

from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose

from toponav.messages import PathQuery
from toponav.planning.failures import NoRoute
from toponav.planning.planner import Planner
from toponav.ros import convert
from toponav.ros.actions import TF_ERROR, Server, failure_code
from toponav.ros.poses import PoseReader, Refusal, listed, to_path

# Each action's type, and the base of its error codes.
ACTIONS = {
    "compute_path_to_pose": (ComputePathToPose, 200),
    "compute_path_through_poses": (ComputePathThroughPoses, 300),
}


class PathServer:
    def __init__(self, node: Any, planner: Planner, reader: PoseReader, name: str) -> None:
        self._node, self._planner, self._reader = node, planner, reader
        kind, self._codes = ACTIONS[name]
        self._server = Server(node, kind, name, lambda _: bool(node.active), self._answer)

    def _answer(self, handle: Any) -> None:
        began_s = time.monotonic()
        try:
            fields = {"path": self._path(handle.request)}
        except Refusal as refusal:
            fields = {"error_code": self._codes + TF_ERROR, "error_msg": str(refusal)}
        except NoRoute as error:
            fields = {"error_code": failure_code(str(error), self._codes), "error_msg": str(error)}
        took = convert.duration(time.monotonic() - began_s)
        self._server.conclude(handle, "path" in fields, planning_time=took, **fields)

    def _path(self, request: Any) -> Any:
        reader, planner = self._reader, self._planner
        if hasattr(request, "goals"):
            goals = reader.read(listed(request.goals))
        else:
            goals = reader.read([*getattr(request, "viapoints", ()), request.goal])
        start = reader.read([request.start])[0] if request.use_start else reader.robot()
        self._node.note(PathQuery(self._node.now_s, start, tuple(goals)))
        points = planner.path(start, goals)
        return to_path(self._node.now_s, planner.whereabouts.frame, points, goals[-1].yaw)
