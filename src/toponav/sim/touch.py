"""True gaps between a robot's outline and what is around it."""

import math

from toponav.control.braking import State
from toponav.footprint import gap_m
from toponav.geometry import Array
from toponav.jit import kernel
from toponav.robot import Body
from toponav.sim.walking import RADIUS, X, Y

FAR_M = 0.5  # no gap is given as wider


@kernel
def solid_gap_m(body: Body, shapes: Array, state: State) -> float:
    """Return the gap to the nearest of the segments and circles of `Outlines`; at most 0 inside."""
    cos, sin, least_m = math.cos(state[2]), math.sin(state[2]), FAR_M
    for k in range(len(shapes)):
        x0, y0 = shapes[k, 0] - state[0], shapes[k, 1] - state[1]
        x1, y1 = shapes[k, 2] - state[0], shapes[k, 3] - state[1]
        beyond_m = max(max(min(x0, x1), -max(x0, x1)), max(min(y0, y1), -max(y0, y1)))
        if beyond_m > body.swept_m + least_m + shapes[k, 4]:
            continue
        x0, y0 = cos * x0 + sin * y0, cos * y0 - sin * x0
        x1, y1 = cos * x1 + sin * y1, cos * y1 - sin * x1
        least_m = min(least_m, _segment_gap_m(body, x0, y0, x1, y1) - shapes[k, 4])
    return least_m


@kernel
def _segment_gap_m(body: Body, x0: float, y0: float, x1: float, y1: float) -> float:
    least_m = min(gap_m(body, x0, y0), gap_m(body, x1, y1))
    dx, dy = x1 - x0, y1 - y0
    if dx == dy == 0.0:
        return least_m
    x0 -= body.center_x_m
    crosses = (
        abs(x0 + dx / 2) <= body.half_x_m + abs(dx) / 2
        and abs(y0 + dy / 2) <= body.half_y_m + abs(dy) / 2
        and abs(x0 * dy - y0 * dx) <= body.half_x_m * abs(dy) + body.half_y_m * abs(dx)
    )
    if crosses:
        return -body.round_m
    for x_m in (-body.half_x_m, body.half_x_m):
        for y_m in (-body.half_y_m, body.half_y_m):
            share = min(max(((x_m - x0) * dx + (y_m - y0) * dy) / (dx * dx + dy * dy), 0.0), 1.0)
            away_m = math.sqrt((x0 + share * dx - x_m) ** 2 + (y0 + share * dy - y_m) ** 2)
            least_m = min(least_m, away_m - body.round_m)
    return least_m


@kernel
def person_gap_m(body: Body, people: Array, state: State) -> tuple[float, float]:
    """Return the gap to the nearest person, and how fast the robot's own motion is closing it."""
    cos, sin, least_m, closing_mps = math.cos(state[2]), math.sin(state[2]), FAR_M, 0.0
    for k in range(len(people)):
        dx, dy = people[k, X] - state[0], people[k, Y] - state[1]
        x_m, y_m = cos * dx + sin * dy, cos * dy - sin * dx
        away_m = gap_m(body, x_m, y_m)
        if away_m - people[k, RADIUS] < least_m:
            least_m = away_m - people[k, RADIUS]
            soon_m = gap_m(
                body, x_m + 1e-3 * (state[4] * y_m - state[3]), y_m - 1e-3 * state[4] * x_m
            )
            closing_mps = (away_m - soon_m) / 1e-3
    return least_m, closing_mps
