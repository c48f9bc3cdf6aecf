"""Slowing down for someone who is about to walk into the robot's way, whoever steers."""

from __future__ import annotations

import math

import numpy as np

from toponav.control import movers
from toponav.control.braking import BRAKING_SHARE, STEP_S, State, advance
from toponav.control.pilot import Velocity
from toponav.footprint import gap_m
from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.messages import Sweep
from toponav.robot import Body

_HOLD_S = 0.3  # a person is noticed late, and may change course
_GAP_M, _DOUBT_MPS = 0.05, 0.3  # kept from where someone should be, and its growth with time
_SWERVE_MPS2 = 1.5  # with which someone may set off, or turn
_NEXT_LOOK_S = 0.12  # the hold against that, which needs no noticing
_CREEP_MPS = 0.4  # what only might happen slows the robot to no less, or a post could bar its way
_SCALES = (1.0, 0.8, 0.6, 0.4, 0.2)


def follow(tracks: Array, sweep: Sweep, busy: bool = False) -> Array:
    """Return the tracks of what moves, after a sweep. If `busy`, the mapper has seen people."""
    fan = (sweep.odom_from_base @ sweep.base_from_fan)[:]
    tracks = movers.track(tracks, sweep.stamp_s, sweep.free_m, sweep.hit, fan, sweep.step_rad)
    if busy:
        movers.believe_sooner(tracks)
    return tracks


@kernel
def give_way(body: Body, tracks: Array, state: State, command: Velocity, at_s: float) -> Velocity:
    """Return the command, slowed along its arc until the robot could stop before it met anyone.

    `state` is the one expected at `at_s`.
    """
    walkers, anyone = movers.moving(tracks, at_s), movers.may_move(tracks, at_s)
    if len(walkers) + len(anyone) == 0 or command[0] == 0.0:
        return command
    anyone = _with_hidden(anyone, state)
    for scale in _SCALES:
        slowed = (command[0] * scale, command[1] * scale)
        if _meets(body, walkers, state, slowed, _HOLD_S, 0.0):
            continue
        creeps = abs(slowed[0]) <= _CREEP_MPS or scale == _SCALES[-1]
        if creeps or not _meets(body, anyone, state, slowed, _NEXT_LOOK_S, _SWERVE_MPS2):
            return slowed
    return 0.0, 0.0


@kernel
def _with_hidden(seen: Array, state: State) -> Array:
    """Add a twin who stands right behind each, where the lidar cannot see."""
    both = np.zeros((2 * len(seen), 5))
    for k in range(len(seen)):
        for column in range(5):
            both[2 * k, column] = seen[k, column]
        dx, dy, twin = seen[k, 0] - state[0], seen[k, 1] - state[1], both[2 * k + 1]
        further = 2 * (seen[k, 4] + _GAP_M) / (math.hypot(dx, dy) + 1e-9)
        twin[0], twin[1], twin[4] = seen[k, 0] + dx * further, seen[k, 1] + dy * further, seen[k, 4]
    return both


@leaf
def _meets(
    body: Body, walkers: Array, state: State, command: Velocity, hold_s: float, swerve_mps2: float
) -> bool:
    ahead_s = 0.0
    while ahead_s < hold_s or state[3] != 0.0:
        if ahead_s < hold_s:
            state = advance(body, state, command, 1.0)
        else:
            state = advance(body, state, (0.0, 0.0), BRAKING_SHARE)
        ahead_s += STEP_S
        cos, sin = math.cos(state[2]), math.sin(state[2])
        for k in range(len(walkers)):
            dx = walkers[k, 0] + walkers[k, 2] * ahead_s - state[0]
            dy = walkers[k, 1] + walkers[k, 3] * ahead_s - state[1]
            x_m, y_m = cos * dx + sin * dy, cos * dy - sin * dx
            doubt_m = (_DOUBT_MPS + swerve_mps2 * ahead_s / 2) * ahead_s
            ahead = x_m * state[3] > -doubt_m * abs(state[3])  # or may be
            if ahead and gap_m(body, x_m, y_m) < walkers[k, 4] + _GAP_M + doubt_m:
                return True
    return False
