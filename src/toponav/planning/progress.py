"""How far along a plan the robot is."""

from __future__ import annotations

from toponav.geometry import Array, Pose, arc_lengths_m
from toponav.planning.router import Plan
from toponav.polyline import locate


class Progress:
    def __init__(self, plan: Plan, left_s: Array) -> None:
        self.plan, self._left_s = plan, left_s
        self.index = 0.0  # along `plan.points`, between whole numbers
        self.off_route_m = 0.0
        self.length_m = float(arc_lengths_m(plan.points)[-1])
        self._spacing_m = max(self.length_m / (len(plan.points) - 1), 1e-9)
        self.pace_spm = float(left_s[0] - left_s[-1]) / max(self.length_m, 1e-9)

    @property
    def remaining_m(self) -> float:
        return self.length_m - self.index * self._spacing_m

    @property
    def remaining_s(self) -> float:
        return float(self._left_s[round(self.index)])

    @property
    def ahead(self) -> Array:
        return self.plan.points[int(self.index) :]

    def advance(self, pose: Pose) -> None:
        self.index, self.off_route_m = locate(self.plan.points, pose.x, pose.y, self.index)
