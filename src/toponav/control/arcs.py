"""The fan of arcs that a policy chooses from, and where each would lead.

A forward arc has a speed, and aims at a point ahead on a lane beside the local path. Keeping to one
choice therefore settles on a straight line, however few the choices are. All is in the base frame.
"""

import math

import numpy as np

from toponav.control.braking import BRAKING_SHARE
from toponav.control.local_path import ROOM, X, Y
from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.robot import Body

_SHARES = (1.0, 0.7, 0.42, 0.18)  # of the top speed
_LANES_M = (0.0, 0.07, -0.07, 0.25, -0.25, 0.7, -0.7)  # to the left of the path
FORWARD = len(_SHARES) * len(_LANES_M)
# Two turns on the spot, and a creep straight on. None reverses: many lidars do not see behind.
TURN, TURN_AWAY, CREEP, STOP = range(FORWARD, FORWARD + 4)
ARCS = STOP + 1
SHARE = np.array([share for share in _SHARES for _ in _LANES_M] + [0, 0, 0.1, 0], np.float32)
LANE_M = np.array(_LANES_M * len(_SHARES) + (0.0,) * 4, np.float32)

AHEAD_S = np.cumsum((0.1, 0.1, 0.1, 0.1, 0.15, 0.15, 0.15, 0.15, 0.2, 0.2, 0.2, 0.2))
AHEAD = len(AHEAD_S)
HOLDS, BRAKES = 2, 6  # samples of holding an arc for 0.1 s, and of braking from it
PX, PY, COS, SIN, SPEED, RATE, ALONG, ACROSS = range(8)  # rows of a forecast
_SPACING_M = 0.1  # of the lanes' points
_F = np.float32  # single precision throughout lets the loops over arcs run in vector registers


@kernel
def lay_out(path: Array, pose: tuple[float, float, float], ends: bool, reach_m: float) -> Array:
    """Return evenly spaced rows of x, y, tangent, ease and distance left along a local path.

    Past the path's end they run straight on, or with `ends` stay there.
    """
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    spine, count = np.empty((int(reach_m / _SPACING_M) + len(path) * 2, 6), np.float32), 0
    length_m, x_m, y_m, tx, ty = 0.0, 0.0, 0.0, 1.0, 0.0
    for i in range(len(path) - 1):
        dx, dy = path[i, X] - pose[0], path[i, Y] - pose[1]
        x_m, y_m = cos * dx + sin * dy, cos * dy - sin * dx
        dx, dy = path[i + 1, X] - path[i, X], path[i + 1, Y] - path[i, Y]
        step_m = math.sqrt(dx * dx + dy * dy)
        if step_m > 1e-6:
            tx, ty = (cos * dx + sin * dy) / step_m, (cos * dy - sin * dx) / step_m
        room_m = path[i, ROOM]
        for k in range(i + 1, min(i + 5, len(path))):
            room_m = min(room_m, path[k, ROOM])
        until_m = length_m + step_m if i < len(path) - 2 else math.inf
        while count < len(spine) and count * _SPACING_M < until_m:
            on_m = count * _SPACING_M - length_m
            on_m = min(on_m, step_m) if ends else on_m
            spine[count, 0], spine[count, 1] = x_m + tx * on_m, y_m + ty * on_m
            spine[count, 2], spine[count, 3] = tx, ty
            spine[count, 4] = min(max(room_m / 0.2, 0.6), 1.0)  # looking far cuts corners
            count += 1
        length_m += step_m
    for k in range(len(spine)):
        spine[k, 5] = max(length_m - k * _SPACING_M, 0.0) if ends else 1e3
    return spine


@kernel
def forecast(
    body: Body, spine: Array, along_m: float, velocity: tuple[float, float], top_mps: float
) -> tuple[Array, Array, Array]:
    """Return each arc's command (ARCS, 2), and two forecasts (samples, 8, ARCS).

    In the first the robot keeps to its choice of speed and lane. In the second it holds the
    command, and then brakes.
    """
    now = np.zeros((8, ARCS), np.float32)
    now[COS], now[SPEED], now[RATE], now[ALONG] = 1.0, velocity[0], velocity[1], along_m
    keeping = np.empty((AHEAD, 8, ARCS), np.float32)
    braking = np.empty((HOLDS + BRAKES, 8, ARCS), np.float32)
    wanted, aims = np.zeros((3, ARCS), np.float32), np.empty((3, ARCS), np.float32)
    commands, before = np.empty((ARCS, 2)), now
    for k in range(AHEAD):
        _steer(body, spine, before, top_mps, aims, wanted)
        wanted[2] = AHEAD_S[k] - (AHEAD_S[k - 1] if k else 0.0)
        if k == 0:
            for arc in range(ARCS):
                commands[arc, 0], commands[arc, 1] = wanted[0, arc], wanted[1, arc]
            for hold in range(HOLDS):
                _move(body, braking[hold - 1] if hold else now, wanted, 1.0, braking[hold])
        wanted[1, TURN_AWAY] = commands[TURN_AWAY, 1]
        _move(body, before, wanted, 1.0, keeping[k])
        before = keeping[k]
        _project(spine, before)
    held = braking[HOLDS - 1]
    for arc in range(ARCS):
        stop_s = abs(held[SPEED, arc]) / body.accel_mps2
        stop_s = max(stop_s, abs(held[RATE, arc]) / body.yaw_accel_radps2) / BRAKING_SHARE
        wanted[0, arc], wanted[1, arc], wanted[2, arc] = 0.0, 0.0, stop_s / BRAKES
    for k in range(HOLDS, HOLDS + BRAKES):
        _move(body, braking[k - 1], wanted, BRAKING_SHARE, braking[k])
    return commands, keeping, braking


@leaf
def _steer(
    body: Body, spine: Array, state: Array, top_mps: float, aims: Array, wanted: Array
) -> None:
    """Fill the first two rows of `wanted` with each arc's speed and yaw rate."""
    last = _F(len(spine) - 1.001)
    for arc in range(ARCS):
        here = min(state[ALONG, arc] * _F(1 / _SPACING_M), last)
        look_m = (_F(0.27) + _F(0.33) * abs(state[SPEED, arc])) * spine[np.uint32(here), 4]
        ahead = min(here + look_m * _F(1 / _SPACING_M), last)
        i = np.uint32(ahead)
        j, share = i + np.uint32(1), ahead - _F(i)
        lane_m = LANE_M[arc] * min(spine[i, 5], _F(1.0))
        aims[0, arc] = spine[i, 0] + (spine[j, 0] - spine[i, 0]) * share - spine[i, 3] * lane_m
        aims[1, arc] = spine[i, 1] + (spine[j, 1] - spine[i, 1]) * share + spine[i, 2] * lane_m
        aims[2, arc] = spine[i, 5]
    top, accel = _F(top_mps), _F(body.accel_mps2)
    most_radps, yaw_accel = _F(body.yaw_rate_radps), _F(body.yaw_accel_radps2)
    for arc in range(ARCS):
        dx, dy = aims[0, arc] - state[PX, arc], aims[1, arc] - state[PY, arc]
        distance_m = np.sqrt(dx * dx + dy * dy) + _F(1e-6)
        cos = (state[COS, arc] * dx + state[SIN, arc] * dy) / distance_m
        sin = (state[COS, arc] * dy - state[SIN, arc] * dx) / distance_m
        # Within 5% of the bearing, and unlike atan2 it vectorises.
        off_rad = _F(3) * abs(sin) / (_F(2) + cos) if cos > 0 else _F(1.5) * (_F(1) - cos)
        left_m = distance_m + aims[2, arc]
        speed_mps = min(SHARE[arc] * top, min(np.sqrt(accel * left_m), _F(4) * left_m))
        gain = max(_F(3), _F(2) * speed_mps / max(distance_m, _F(0.1)))
        rate_radps = min(gain * off_rad, min(np.sqrt(yaw_accel * off_rad), most_radps))
        # A harder turn would skid or tip the robot, and then no forecast holds.
        rate_radps = min(rate_radps, accel / max(speed_mps, abs(state[SPEED, arc])))
        wanted[0, arc], wanted[1, arc] = speed_mps, rate_radps if sin > 0 else -rate_radps
    wanted[1, TURN_AWAY] = math.copysign(most_radps / 3, -wanted[1, TURN_AWAY])
    wanted[1, CREEP] = wanted[1, STOP] = 0.0


@leaf
def _move(body: Body, state: Array, wanted: Array, share: float, after: Array) -> None:
    """Ramp towards the speed and yaw rate in `wanted`, for the seconds in its third row."""
    accel, yaw_accel = _F(share * body.accel_mps2), _F(share * body.yaw_accel_radps2)
    for arc in range(ARCS):
        after[SPEED, arc], after[PX, arc] = _ramp(
            state[SPEED, arc], wanted[0, arc], accel, wanted[2, arc]
        )
    for arc in range(ARCS):
        after[RATE, arc], after[PY, arc] = _ramp(
            state[RATE, arc], wanted[1, arc], yaw_accel, wanted[2, arc]
        )
    for arc in range(ARCS):
        step_m, quarter_rad = after[PX, arc], after[PY, arc] * _F(0.25)
        # A rotation by half the turn, from the tangent of half of that.
        tan = quarter_rad * (_F(1) + quarter_rad * quarter_rad * _F(1 / 3))
        scale = _F(1) / (_F(1) + tan * tan)
        c, s = (_F(1) - tan * tan) * scale, _F(2) * tan * scale
        cos = state[COS, arc] * c - state[SIN, arc] * s
        sin = state[SIN, arc] * c + state[COS, arc] * s
        after[PX, arc] = state[PX, arc] + step_m * cos
        after[PY, arc] = state[PY, arc] + step_m * sin
        after[COS, arc], after[SIN, arc] = cos * c - sin * s, sin * c + cos * s
        after[ALONG, arc] = state[ALONG, arc]


@kernel
def _ramp(now: _F, wanted: _F, rate: _F, duration_s: _F) -> tuple[_F, _F]:
    """Return the velocity reached, and the distance covered."""
    gain = min(max(wanted - now, -rate * duration_s), rate * duration_s)
    return now + gain, (now + gain) * duration_s - gain * abs(gain) * (_F(0.5) / rate)


@leaf
def _project(spine: Array, state: Array) -> None:
    """Update how far along and beside the path each arc has come."""
    last = _F(len(spine) - 1)
    for arc in range(ARCS):
        i = np.uint32(min(state[ALONG, arc] * _F(1 / _SPACING_M) + _F(1), last))
        dx, dy = state[PX, arc] - spine[i, 0], state[PY, arc] - spine[i, 1]
        on_m = min(dx * spine[i, 2] + dy * spine[i, 3], spine[i, 5])
        state[ALONG, arc] = max(_F(i) * _F(_SPACING_M) + on_m, _F(0))
        state[ACROSS, arc] = dy * spine[i, 2] - dx * spine[i, 3]
