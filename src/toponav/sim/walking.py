"""How people move: one kernel on plain arrays.

A person heads for a target, veers round whoever is ahead, and never steps towards a wall, a person
or the robot's way once close to it. One who gets nowhere turns back, and one who has stood by the
robot for a while walks off. Nobody dodges a robot that drives at them.
"""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel

# The columns of a table of people. X is NaN for one who is away.
X, Y, RADIUS, VX, VY, PACE, TARGET_X, TARGET_Y = range(8)
REST_S, STUCK_S, NEAR_S = 8, 9, 10  # left to stand; spent getting nowhere; spent by the robot
RANDOM = 11  # the state of the person's own generator, a whole number in [1, MODULUS)
FIRST, POINTS, NEXT, WAY = 12, 13, 14, 15  # their rows of `routes`, the one ahead, and 1 or -1
ORDER = 16  # not about this row: the rows in order of x, which start as 0, 1, 2, ...
AREA = 17  # the six numbers of a `Shape`
COLUMNS = 23
MODULUS = 2**31 - 1

# The outline tables of `Outlines`; and x, y, where the robot could have stopped by, and its radius.
Walls = tuple[Array, Array, Array, tuple[float, float, float], tuple[int, int]]
RobotWay = tuple[float, float, float, float, float]

_ACCEL_MPS2 = 1.5
_WALL_GAP_M, _PERSON_GAP_M, _ROBOT_GAP_M = 0.05, 0.05, 0.15
_LOOK_M = 1.2
_NEIGHBOURS_M = 2.4  # beyond the furthest that anyone looks, by two steps
_AIM_M = 0.8
_ARRIVED_M = 0.3
_BESIDE_M = 0.45
_PATIENCE_S = 2.5


@kernel
def step_people(
    people: Array, routes: Array, walls: Walls, robot: RobotWay, duration_s: float
) -> None:
    """Move `people` (N, COLUMNS) in place, by at most 0.1 s. `routes` is (K, 2)."""
    _sort_along_x(people)
    found, low = np.empty(len(people), np.int64), 0
    for rank in range(len(people)):
        me, count = people[int(people[rank, ORDER])], 0
        if math.isnan(me[X]):
            break
        while _x_at(people, low) < me[X] - _NEIGHBOURS_M:
            low += 1
        for k in range(low, len(people)):
            if _x_at(people, k) > me[X] + _NEIGHBOURS_M:
                break
            j = int(people[k, ORDER])
            if k != rank and abs(people[j, Y] - me[Y]) < _NEIGHBOURS_M:
                found[count], count = j, count + 1
        near = found[:count]
        _decide(me, routes, walls, robot, duration_s)
        wish_x, wish_y = _wish(me, people, near, robot)
        change = math.hypot(wish_x - me[VX], wish_y - me[VY])
        share = min(_ACCEL_MPS2 * duration_s / (change + 1e-9), 1.0)
        me[VX] += share * (wish_x - me[VX])
        me[VY] += share * (wish_y - me[VY])
        # Sliding along one thing may lead into another, and then the person stops.
        for _ in range(2):
            if not _give_way(me, people, near, walls, robot, duration_s):
                break
        else:
            me[VX] = me[VY] = 0.0
        me[X] += me[VX] * duration_s
        me[Y] += me[VY] * duration_s


@kernel
def _sort_along_x(people: Array) -> None:
    """By insertion, since a step changes the order little. Those who are away come last."""
    for rank in range(1, len(people)):
        k = rank
        while k > 0 and _x_at(people, k) < _x_at(people, k - 1):
            people[k, ORDER], people[k - 1, ORDER] = people[k - 1, ORDER], people[k, ORDER]
            k -= 1


@kernel
def _x_at(people: Array, rank: int) -> float:
    x = people[int(people[rank, ORDER]), X]
    return math.inf if math.isnan(x) else x


@kernel
def _decide(me: Array, routes: Array, walls: Walls, robot: RobotWay, duration_s: float) -> None:
    """Choose a new target on arriving, on getting nowhere, or to leave the robot room."""
    if me[POINTS]:
        _aim_along_leg(me, routes)
    to_x, to_y = me[TARGET_X] - me[X], me[TARGET_Y] - me[Y]
    left_m = math.hypot(to_x, to_y)
    gaining = me[VX] * to_x + me[VY] * to_y > 0.25 * me[PACE] * left_m
    me[REST_S] -= duration_s
    me[STUCK_S] = max(me[STUCK_S] + (-1 if gaining or me[REST_S] > 0 else 1) * duration_s, 0.0)
    beside = math.hypot(me[X] - robot[0], me[Y] - robot[1]) < me[RADIUS] + robot[4] + _BESIDE_M
    me[NEAR_S] = me[NEAR_S] + duration_s if beside else 0.0
    arrived, stuck = left_m < _ARRIVED_M, me[STUCK_S] > _PATIENCE_S
    in_the_way = me[NEAR_S] > _PATIENCE_S and not me[POINTS]
    if not (arrived or stuck or in_the_way):
        return
    me[STUCK_S] = me[NEAR_S] = 0.0
    if me[POINTS]:
        _follow_route(me, routes, stuck)
    else:
        me[REST_S] = 3.0 * _random(me) if arrived and not beside else 0.0
        _stroll(me, walls, robot, beside)


@kernel
def _follow_route(me: Array, routes: Array, turn_back: bool) -> None:
    first, last = int(me[FIRST]), int(me[FIRST] + me[POINTS]) - 1
    if turn_back:
        me[WAY] = -me[WAY]
    if not first <= me[NEXT] + me[WAY] <= last:
        if routes[first, 0] == routes[last, 0] and routes[first, 1] == routes[last, 1]:
            me[NEXT] = first + last - me[NEXT]
        else:
            me[WAY] = -me[WAY]
    me[NEXT] += me[WAY]


@kernel
def _aim_along_leg(me: Array, routes: Array) -> None:
    """Aim a little way on, so that one who has stepped aside is back on the line for a doorway."""
    a, b = routes[int(me[NEXT] - me[WAY])], routes[int(me[NEXT])]
    x, y = _nearest_on(a[0], a[1], b[0], b[1], me[X], me[Y])
    share = min(_AIM_M / (math.hypot(b[0] - x, b[1] - y) + 1e-9), 1.0)
    me[TARGET_X], me[TARGET_Y] = x + share * (b[0] - x), y + share * (b[1] - y)


@kernel
def _stroll(me: Array, walls: Walls, robot: RobotWay, beside: bool) -> None:
    """Aim for the end of the longest of a few random straight walks within the person's area."""
    best_m = -1.0
    for _ in range(6 if beside else 3):
        heading_rad = math.tau * _random(me)
        if beside:
            away_rad = math.atan2(me[Y] - robot[1], me[X] - robot[0])
            heading_rad = away_rad + (heading_rad - math.pi) / 2
        x, y, walked_m, most_m = me[X], me[Y], 0.0, 1.0 + 5.0 * _random(me)
        dx, dy = 0.15 * math.cos(heading_rad), 0.15 * math.sin(heading_rad)
        while walked_m < most_m and _nearest_wall(walls, x + dx, y + dy)[0] > me[RADIUS]:
            leaving = _outside_m(me, x + dx, y + dy) > _outside_m(me, x, y)
            if leaving and not (beside and walked_m < 1.0):
                break
            x, y, walked_m = x + dx, y + dy, walked_m + 0.15
        if walked_m > best_m:
            best_m, me[TARGET_X], me[TARGET_Y] = walked_m, x, y


@kernel
def _wish(me: Array, people: Array, near: Array, robot: RobotWay) -> tuple[float, float]:
    """Return the velocity towards the target, bent round whoever is ahead."""
    if me[REST_S] > 0.0:
        return 0.0, 0.0
    to_x, to_y = me[TARGET_X] - me[X], me[TARGET_Y] - me[Y]
    left_m = math.hypot(to_x, to_y) + 1e-9
    cos, sin = to_x / left_m, to_y / left_m
    veer = _veer(robot[0] - me[X], robot[1] - me[Y], cos, sin, me[RADIUS] + robot[4] + 0.3)
    for j in near:
        width_m = me[RADIUS] + people[j, RADIUS] + 0.1
        veer += _veer(people[j, X] - me[X], people[j, Y] - me[Y], cos, sin, width_m)
    pace_mps = me[PACE] / math.sqrt(1.0 + veer * veer)
    return pace_mps * (cos - veer * sin), pace_mps * (sin + veer * cos)


@kernel
def _veer(dx: float, dy: float, cos: float, sin: float, width_m: float) -> float:
    """Return the slope to the left that passes someone at an offset. Head on, people keep right."""
    ahead_m, left_m = dx * cos + dy * sin, dy * cos - dx * sin
    if not (0.0 < ahead_m < _LOOK_M + width_m and abs(left_m) < width_m):
        return 0.0
    return (left_m + (width_m if left_m < -0.05 else -width_m)) / max(ahead_m - width_m / 2, 0.3)


@kernel
def _give_way(
    me: Array, people: Array, near: Array, walls: Walls, robot: RobotWay, duration_s: float
) -> bool:
    """Drop the parts of a velocity that lead into something. Return whether there were any."""
    step_m = math.hypot(me[VX], me[VY]) * duration_s
    if not step_m:
        return False
    reach_m, hindered = me[RADIUS] + step_m, False
    for j in near:
        apart_m = reach_m + people[j, RADIUS] + _PERSON_GAP_M
        hindered |= _slide(me, people[j, X], people[j, Y], apart_m)
    x, y = _nearest_on(robot[0], robot[1], robot[2], robot[3], me[X], me[Y])
    apart_m = reach_m + robot[4] + _ROBOT_GAP_M
    if math.hypot(x - me[X], y - me[Y]) < apart_m:
        hindered |= _slide(me, x, y, apart_m) | _slide(me, robot[0], robot[1], math.inf)
    # The wall nearest to where the step ends, which in a corner is not the one beside the person.
    _, x, y = _nearest_wall(walls, me[X] + me[VX] * duration_s, me[Y] + me[VY] * duration_s)
    if math.hypot(x - me[X], y - me[Y]) < reach_m + _WALL_GAP_M:
        hindered |= _slide(me, x, y, math.inf, 0.05)
    return hindered


@kernel
def _slide(me: Array, x: float, y: float, within_m: float, spare: float = 0.0) -> bool:
    """Turn a velocity that nears a point so that it passes by, or by `spare` leads away."""
    dx, dy = x - me[X], y - me[Y]
    square_m2, nearing = dx * dx + dy * dy, me[VX] * dx + me[VY] * dy
    if not (square_m2 < within_m * within_m and nearing > 1e-9):
        return False
    me[VX] -= (1.0 + spare) * nearing / square_m2 * dx
    me[VY] -= (1.0 + spare) * nearing / square_m2 * dy
    return True


@kernel
def _nearest_wall(walls: Walls, x: float, y: float) -> tuple[float, float, float]:
    """Return the distance to the nearest outline within a bin's width, and that point of it."""
    shapes, starts, members, frame, (rows, columns) = walls
    row, column = math.floor((y - frame[1]) / frame[2]), math.floor((x - frame[0]) / frame[2])
    best = (math.inf, math.inf, math.inf)
    low, high = min(max(column - 1, 0), columns), min(max(column + 2, 0), columns)
    for r in range(max(row - 1, 0), min(row + 2, rows)):
        for k in range(starts[r * columns + low], starts[r * columns + high]):
            s = members[k]
            u, v = _nearest_on(shapes[s, 0], shapes[s, 1], shapes[s, 2], shapes[s, 3], x, y)
            centre_m = math.sqrt((x - u) ** 2 + (y - v) ** 2)
            if centre_m - shapes[s, 4] < best[0]:
                rim = shapes[s, 4] / (centre_m + 1e-12)
                best = (centre_m - shapes[s, 4], u + rim * (x - u), v + rim * (y - v))
    return best


@kernel
def _nearest_on(
    x0: float, y0: float, x1: float, y1: float, x: float, y: float
) -> tuple[float, float]:
    dx, dy = x1 - x0, y1 - y0
    share = min(max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
    return x0 + share * dx, y0 + share * dy


@kernel
def _outside_m(me: Array, x: float, y: float) -> float:
    """Return how far a point is outside a person's area; 0 within it."""
    dx, dy, cos, sin = (
        x - me[AREA],
        y - me[AREA + 1],
        math.cos(me[AREA + 4]),
        math.sin(me[AREA + 4]),
    )
    along_m = max(abs(dx * cos + dy * sin) - me[AREA + 2], 0.0)
    across_m = max(abs(dy * cos - dx * sin) - me[AREA + 3], 0.0)
    return float(max(math.hypot(along_m, across_m) - me[AREA + 5], 0.0))


@kernel
def _random(me: Array) -> float:
    """Return a number in (0, 1) from Park and Miller's generator, which is exact in a float."""
    me[RANDOM] = me[RANDOM] * 48271 % MODULUS
    return float(me[RANDOM] / MODULUS)
