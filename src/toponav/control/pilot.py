"""What the controller asks of whoever steers: the follower, or a learned policy."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from toponav.control.braking import State
from toponav.geometry import Array

Velocity = tuple[float, float]  # speed and yaw rate


class Situation(NamedTuple):
    """All in the odometry frame."""

    path: Array  # from `local_path`
    obstacles: Array  # (N, 2)
    tracks: Array  # from `movers.track`
    state: State  # in which a command sent now will find the robot
    last: Velocity  # the command before this one
    ends: bool  # whether the robot is to stop at the end of `path`
    top_mps: float
    now_s: float
    delay_s: float
    floor_share: float  # of a command that the floor allows


class Pilot(Protocol):
    patience_s: float  # for which it may choose to get nowhere, though there is a way on

    def steer(self, situation: Situation) -> Velocity | None:
        """Return what to drive until the next step, or None for no safe way on."""
