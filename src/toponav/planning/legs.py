"""One route through several poses, planned a leg at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toponav.geometry import Array, Pose, arc_lengths_m, resample
from toponav.mapping.field import FORBIDDEN
from toponav.planning.failures import MAX_GOAL_DISTANCE_M, TOO_FAR, NoRoute
from toponav.planning.hazards import avoiding
from toponav.planning.learner import Quest
from toponav.planning.router import ROUTE_SPACING_M, Plan, Router
from toponav.planning.terrain import Terrain, cell_at

_AHEAD_M = 6.0  # beyond the first pose: further than any robot needs to brake
_MOST_LEGS = 20
_SHARP_RAD = 1.9
_NO_POINTS: Array = np.empty((0, 2))


def plan_leg(
    router: Router,
    terrain: Terrain,
    start: Pose,
    goal: Pose,
    quest: Quest | None = None,
    trail: Array = _NO_POINTS,
) -> Plan:
    if not start.distance_m(goal) <= MAX_GOAL_DISTANCE_M:
        raise NoRoute(TOO_FAR)
    plan_on = functools.partial(router.plan, start=start, goal=goal, quest=quest, trail=trail)
    return avoiding(terrain, plan_on)


def carry_on(
    router: Router, terrain: Terrain, first: Plan, goals: Sequence[Pose]
) -> tuple[Plan, list[float]]:
    """Extend a leg through the next few goals. Also returns how far along it reaches each one.

    It ends before a leg that doubles back, since the controller would turn before it got there.
    """
    if _in_zone(terrain, first.points[0]):
        return _way_out(terrain, first), []
    if not first.ends_at_goal:
        return first, []
    legs, reached_m = [first], [_length_m(first)]
    for goal in goals[:_MOST_LEGS]:
        try:
            leg = plan_leg(router, terrain, Pose(*legs[-1].points[-1].tolist()), goal)
        except NoRoute:  # the robot may yet see a way
            break
        if _turn_rad(np.vstack([before.points for before in legs]), leg.points) > _SHARP_RAD:
            break
        legs.append(leg)
        reached_m.append(reached_m[-1] + _length_m(leg))
        if reached_m[-1] > reached_m[0] + _AHEAD_M:
            break
    if len(legs) == 1:
        return first, reached_m
    points = resample(np.vstack([leg.points for leg in legs]), ROUTE_SPACING_M)
    return replace(first, points=points), reached_m


def whole_path(router: Router, terrain: Terrain, start: Pose, goals: Sequence[Pose]) -> Array:
    """Return the points (N, 2) of a way through all the goals."""
    legs: list[Array] = []
    for goal in goals:
        legs.append(plan_leg(router, terrain, start, goal).points[bool(legs) :])
        start = Pose(*legs[-1][-1].tolist())
    return np.vstack(legs)


def _in_zone(terrain: Terrain, xy: Array) -> bool:
    return cell_at(terrain.field, float(xy[0]), float(xy[1])) == FORBIDDEN


def _way_out(terrain: Terrain, plan: Plan) -> Plan:
    """End a plan just outside the keep-out zone, so the robot cuts no corner and stays slow."""
    outside = (k for k, xy in enumerate(plan.points) if not _in_zone(terrain, xy))
    last = next(outside, len(plan.points))
    return replace(plan, points=plan.points[: last + 1], ends_at_goal=False, shut=-1)


def _length_m(plan: Plan) -> float:
    return float(arc_lengths_m(plan.points)[-1])


def _turn_rad(before: Array, after: Array) -> float:
    (ax, ay), (bx, by) = before[-1] - before[-6:][0], after[:6][-1] - after[0]
    return abs(math.atan2(ax * by - ay * bx, ax * bx + ay * by + 1e-9))
