"""Slowing down for someone who is about to walk into the robot's way, whoever steers."""

from __future__ import annotations

import math

from toponav.control import movers
from toponav.control.braking import BRAKING_SHARE, STEP_S, State, advance
from toponav.control.pilot import Velocity
from toponav.footprint import gap_m
from toponav.geometry import Array
from toponav.jit import kernel
from toponav.messages import Sweep
from toponav.robot import Body

_HOLD_S = 0.3  # a person is noticed late, and may change course
_GAP_M, _DOUBT_MPS = 0.05, 0.3  # kept from where someone should be, and its growth with time
_SCALES = (1.0, 0.8, 0.6, 0.4, 0.2)


def follow(tracks: Array, sweep: Sweep) -> Array:
    """Return the tracks of what moves, after a sweep."""
    fan = (sweep.odom_from_base @ sweep.base_from_fan)[:]
    return movers.track(tracks, sweep.stamp_s, sweep.free_m, sweep.hit, fan, sweep.step_rad)


@kernel
def give_way(body: Body, tracks: Array, state: State, command: Velocity, at_s: float) -> Velocity:
    """Return the command, slowed along its arc until the robot could stop before it met anyone.

    `state` is the one expected at `at_s`.
    """
    walkers = movers.moving(tracks, at_s)
    if len(walkers) == 0 or command[0] == 0.0:
        return command
    for scale in _SCALES:
        slowed = (command[0] * scale, command[1] * scale)
        if not _meets(body, walkers, state, slowed):
            return slowed
    return 0.0, 0.0


@kernel
def _meets(body: Body, walkers: Array, state: State, command: Velocity) -> bool:
    ahead_s = 0.0
    while ahead_s < _HOLD_S or state[3] != 0.0:
        if ahead_s < _HOLD_S:
            state = advance(body, state, command, 1.0)
        else:
            state = advance(body, state, (0.0, 0.0), BRAKING_SHARE)
        ahead_s += STEP_S
        cos, sin = math.cos(state[2]), math.sin(state[2])
        for k in range(len(walkers)):
            dx = walkers[k, 0] + walkers[k, 2] * ahead_s - state[0]
            dy = walkers[k, 1] + walkers[k, 3] * ahead_s - state[1]
            x_m, y_m = cos * dx + sin * dy, cos * dy - sin * dx
            keep_m = walkers[k, 4] + _GAP_M + _DOUBT_MPS * ahead_s
            if x_m * state[3] > 0.0 and gap_m(body, x_m, y_m) < keep_m:
                return True
    return False
