"""What a policy sees, in training and on the robot: the situation, and then a row for each arc.

Nothing in it depends on the lidar's beams, or on which side is left. Lengths of travel are shares
of what the body could do at top speed, and gaps are from its true outline.
"""

from __future__ import annotations

import math

import numpy as np

from toponav.control import movers
from toponav.control.arcs import (
    ACROSS,
    AHEAD,
    AHEAD_S,
    ALONG,
    ARCS,
    COS,
    FORWARD,
    LANE_M,
    PX,
    PY,
    SIN,
    STOP,
    forecast,
    lay_out,
)
from toponav.control.braking import BRAKING_SHARE, State
from toponav.control.local_path import ROOM
from toponav.footprint import gap_m
from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.polyline import locate
from toponav.robot import Body

VERSION = 1  # raise it with any change here, or in arcs.py, that alters what a number means
DECISION_PERIOD_S = 0.1
HANDOVER_M = 0.25  # from the route's end, where the follower parks the robot
CONTEXT, FEATURES = 20, 16
SIZE = CONTEXT + ARCS * FEATURES
ALLOWED = 0  # the feature that is 1 for an arc that the robot could brake from, and else 0
MARGIN_M = 0.035  # more than the guard's, since the forecast is coarser than the guard's check
_WIDE_M, _WIDE_OF_MOVERS_M = 0.4, 1.0  # wider gaps all look the same
_SOON, _LATER = 4, 8  # samples that end the first two of the forecast's three spans
_F = np.float32


def allowed(observations: Array) -> Array:
    """Return the mask (..., ARCS) of observations (..., SIZE). Stopping is always allowed."""
    return observations[..., CONTEXT + ALLOWED :: FEATURES] > 0.5


@kernel
def observe(
    body: Body,
    path: Array,
    obstacles: Array,
    tracks: Array,
    state: State,
    last: tuple[float, float],
    ends: bool,
    top_mps: float,
    now_s: float,
    delay_s: float,
) -> tuple[Array, Array]:
    """Return the observation (SIZE,), all within [-2, 2], and each arc's command (ARCS, 2).

    `state` is the one expected after `delay_s`, and `last` is the command sent before this one.
    """
    pose, fastest_mps = state[:3], max(top_mps, abs(state[3]))
    far_m = body.speed_mps * AHEAD_S[-1]
    spine = lay_out(path, pose, ends, far_m + 1.0)
    index, beside_m = locate(spine, 0.0, 0.0, 0.0)
    commands, keeping, braking = forecast(body, spine, index * 0.1, state[3:], top_mps)
    i, start_m = int(index), _headway_m(spine, ends, index * 0.1, 0.0, 0.0)

    walkers = _in_base_frame(movers.moving(tracks, now_s + delay_s), pose)
    braking_m = fastest_mps * 0.2 + fastest_mps**2 / (2 * BRAKING_SHARE * body.accel_mps2)
    points = _thinned(body, obstacles, pose, max(fastest_mps * AHEAD_S[-1], braking_m) + _WIDE_M)
    braking_gaps_m = _gaps_m(body, braking, points)
    gaps_m = _gaps_m(body, keeping, _standing(points, walkers, delay_s))
    walker_gaps_m = _walker_gaps_m(body, keeping, walkers)
    gap_now_m = _WIDE_M
    for k in range(len(points)):
        gap_now_m = min(gap_now_m, points[k, 2])
    need_m = max(min(MARGIN_M, gap_now_m - 1e-3), 1e-3)

    observation = np.empty(SIZE, np.float32)
    rows = observation[CONTEXT:].reshape(ARCS, FEATURES)
    best_free = choices = 0.0
    for arc in range(ARCS):
        row, (speed_mps, rate_radps) = rows[arc], commands[arc]
        braking_gap_m = _least(braking_gaps_m, 0, len(braking), arc)
        k, soon, free_m = 0, keeping[_SOON - 1], 0.0
        while k < AHEAD and min(gaps_m[k, arc], walker_gaps_m[k, arc]) >= need_m:
            k += 1
        if k:
            at = keeping[k - 1]
            free_m = _headway_m(spine, ends, at[ALONG, arc], at[PX, arc], at[PY, arc]) - start_m
        soon_m = _headway_m(spine, ends, soon[ALONG, arc], soon[PX, arc], soon[PY, arc]) - start_m
        row[ALLOWED] = braking_gap_m >= need_m or arc == STOP
        row[1] = speed_mps / body.speed_mps
        row[2] = abs(speed_mps - last[0]) / body.speed_mps
        row[3] = math.sqrt(abs(rate_radps - last[1]) / body.yaw_rate_radps)
        row[4] = abs(rate_radps) / body.yaw_rate_radps
        row[5] = math.sqrt(abs(LANE_M[arc]))
        row[6] = soon_m / (body.speed_mps * AHEAD_S[_SOON - 1])
        row[7] = free_m / far_m
        row[8] = _alignment(spine, keeping[_SOON], arc) - abs(keeping[_SOON, ACROSS, arc])
        row[9] = _nearness(braking_gap_m, _WIDE_M)
        for span, (first, end) in enumerate(((0, _SOON), (_SOON, _LATER), (_LATER, AHEAD))):
            row[10 + span] = _nearness(_least(gaps_m, first, end, arc), _WIDE_M)
            row[13 + span] = _nearness(_least(walker_gaps_m, first, end, arc), _WIDE_OF_MOVERS_M)
        if row[ALLOWED] and arc < FORWARD:
            best_free, choices = max(best_free, row[7]), choices + 1 / FORWARD

    room_m, bend = _WIDE_M, 0.0
    for k in range(min(i, len(path) - 1), min(i + 4 + int(10 * braking_m), len(path))):
        room_m = min(room_m, path[k, ROOM])
    for k in range(i, min(i + 4 + int(7 * far_m), len(spine))):
        bend = max(bend, 1.0 - spine[k, 2] * spine[i, 2] - spine[k, 3] * spine[i, 3])
    context = (
        state[3] / body.speed_mps,
        abs(state[4]) / body.yaw_rate_radps,
        top_mps / body.speed_mps,
        math.log(body.speed_mps) / 2,
        body.speed_mps / body.accel_mps2,
        body.speed_mps / body.yaw_rate_radps,
        body.yaw_rate_radps / body.yaw_accel_radps2,
        4 * (body.swept_m - body.half_y_m - body.round_m),
        4 * delay_s,
        np.float64(spine[i, 2]),
        min(beside_m, 2.0),
        1.0 - min(spine[i, 5] / far_m, 1.0),
        _nearness(room_m, _WIDE_M),
        math.sqrt(bend),
        _nearness(gap_now_m, _WIDE_M),
        _nearness(_least(walker_gaps_m, 0, AHEAD, STOP), _WIDE_OF_MOVERS_M),
        _nearness(_least(walker_gaps_m, 0, AHEAD, 0), _WIDE_OF_MOVERS_M),
        np.float64(rows[0, 7]),
        best_free,
        choices,
    )
    for k in range(CONTEXT):
        observation[k] = context[k]
    for k in range(SIZE):
        observation[k] = min(max(observation[k], _F(-2)), _F(2))
    return observation, commands


@leaf
def _headway_m(spine: Array, ends: bool, along_m: float, x_m: float, y_m: float) -> float:
    """Return the way made along the path. Being beside or beyond its end is not being there."""
    if not ends:
        return along_m
    away_m = math.sqrt((spine[-1, 0] - x_m) ** 2 + (spine[-1, 1] - y_m) ** 2)
    return float(min(along_m, spine[0, 5] - away_m))


@kernel
def _nearness(gap_m: float, wide_m: float) -> float:
    """Return 1 for touching, down to 0 for a wide gap. The last centimetres count most."""
    return 1.0 - math.sqrt(min(max(gap_m / wide_m, 0.0), 1.0))


@leaf
def _least(gaps_m: Array, first: int, end: int, arc: int) -> float:
    least_m = gaps_m[first, arc]
    for k in range(first + 1, end):
        least_m = min(least_m, gaps_m[k, arc])
    return float(least_m)


@leaf
def _alignment(spine: Array, state: Array, arc: int) -> float:
    """Return the cosine between an arc's heading and that of the path just ahead of it."""
    i = min(int(state[ALONG, arc] * 10) + 2, len(spine) - 1)
    return float(state[COS, arc] * spine[i, 2] + state[SIN, arc] * spine[i, 3])


@kernel
def _in_base_frame(walkers: Array, pose: tuple[float, float, float]) -> Array:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for k in range(len(walkers)):
        dx, dy = walkers[k, 0] - pose[0], walkers[k, 1] - pose[1]
        vx, vy = walkers[k, 2], walkers[k, 3]
        walkers[k, 0], walkers[k, 1] = cos * dx + sin * dy, cos * dy - sin * dx
        walkers[k, 2], walkers[k, 3] = cos * vx + sin * vy, cos * vy - sin * vx
    return walkers


@kernel
def _thinned(body: Body, points: Array, pose: tuple[float, float, float], reach_m: float) -> Array:
    """Return x, y in the base frame and the gap, for points in reach. Far ones are sparser."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    kept, count, spacing_m2 = np.empty((len(points), 3), np.float32), 0, 0.0
    last_x_m = last_y_m = 0.0
    for i in range(len(points)):
        dx, dy = points[i, 0] - pose[0], points[i, 1] - pose[1]
        x_m, y_m = cos * dx + sin * dy, cos * dy - sin * dx
        k = min(i + 1, len(points) - 1)
        # The last of a run is a corner, or the side of a door.
        goes_on = (points[k, 0] - points[i, 0]) ** 2 + (points[k, 1] - points[i, 1]) ** 2 < 0.01
        if goes_on and k > i and (x_m - last_x_m) ** 2 + (y_m - last_y_m) ** 2 < spacing_m2:
            continue
        away_m = gap_m(body, x_m, y_m)
        last_x_m, last_y_m, spacing_m2 = x_m, y_m, min(0.015 + 0.06 * max(away_m, 0.0), 0.1) ** 2
        if away_m < reach_m + body.swept_m:
            kept[count, 0], kept[count, 1], kept[count, 2] = x_m, y_m, away_m
            count += 1
    return kept[:count]


@kernel
def _standing(points: Array, walkers: Array, delay_s: float) -> Array:
    """Return the points that belong to nothing that moves."""
    if len(walkers) == 0:
        return points
    kept, count = np.empty_like(points), 0
    for i in range(len(points)):
        for k in range(len(walkers)):
            dx = points[i, 0] - walkers[k, 0] + walkers[k, 2] * delay_s
            dy = points[i, 1] - walkers[k, 1] + walkers[k, 3] * delay_s
            if dx * dx + dy * dy < (walkers[k, 4] + 0.15) ** 2:
                break
        else:
            kept[count, 0], kept[count, 1] = points[i, 0], points[i, 1]
            count += 1
    return kept[:count]


@leaf
def _outside_m2(shape: tuple[_F, _F, _F], state: Array, arc: int, x_m: _F, y_m: _F) -> _F:
    """Return the squared distance from a point to the body's box, at the pose of one arc."""
    dx, dy = x_m - state[PX, arc], y_m - state[PY, arc]
    over_x_m = max(abs(state[COS, arc] * dx + state[SIN, arc] * dy - shape[0]) - shape[1], _F(0))
    over_y_m = max(abs(state[COS, arc] * dy - state[SIN, arc] * dx) - shape[2], _F(0))
    return over_x_m * over_x_m + over_y_m * over_y_m


@kernel
def _gaps_m(body: Body, states: Array, points: Array) -> Array:
    """Return the gap (samples, ARCS) to the nearest point. Past `_WIDE_M` it is not exact."""
    shape = (_F(body.center_x_m), _F(body.half_x_m), _F(body.half_y_m))
    gaps_m, near = np.full((len(states), ARCS), _F(100)), np.empty_like(points)
    for k in range(len(states)):
        state, least, reach_m = states[k], gaps_m[k], _F(body.swept_m + _WIDE_M)
        low_x_m = high_x_m = state[PX, 0]
        low_y_m = high_y_m = state[PY, 0]
        for arc in range(ARCS):
            low_x_m, high_x_m = min(low_x_m, state[PX, arc]), max(high_x_m, state[PX, arc])
            low_y_m, high_y_m = min(low_y_m, state[PY, arc]), max(high_y_m, state[PY, arc])
        count = 0
        for i in range(len(points)):
            near[count, 0], near[count, 1] = x_m, y_m = points[i, 0], points[i, 1]
            beyond_m = max(max(low_x_m - x_m, x_m - high_x_m), max(low_y_m - y_m, y_m - high_y_m))
            count += beyond_m < reach_m
        for i in range(0, count, 2):  # two at a time share the loads of the poses
            j = min(i + 1, count - 1)
            x_m, y_m, next_x_m, next_y_m = near[i, 0], near[i, 1], near[j, 0], near[j, 1]
            for arc in range(ARCS):
                one_m2 = _outside_m2(shape, state, arc, x_m, y_m)
                other_m2 = _outside_m2(shape, state, arc, next_x_m, next_y_m)
                least[arc] = min(least[arc], min(one_m2, other_m2))
        for arc in range(ARCS):
            least[arc] = np.sqrt(least[arc]) - _F(body.round_m)
    return gaps_m


@kernel
def _walker_gaps_m(body: Body, states: Array, walkers: Array) -> Array:
    """Return the gap (AHEAD, ARCS) to the nearest mover, should each keep its velocity."""
    shape = (_F(body.center_x_m), _F(body.half_x_m), _F(body.half_y_m))
    gaps_m = np.full((AHEAD, ARCS), _F(100))
    for k in range(AHEAD):
        state, least = states[k], gaps_m[k]
        for i in range(len(walkers)):
            x_m = _F(walkers[i, 0] + walkers[i, 2] * AHEAD_S[k])
            y_m = _F(walkers[i, 1] + walkers[i, 3] * AHEAD_S[k])
            radius_m = _F(walkers[i, 4] + body.round_m)
            for arc in range(ARCS):
                away_m = np.sqrt(_outside_m2(shape, state, arc, x_m, y_m)) - radius_m
                least[arc] = min(least[arc], away_m)
    return gaps_m
