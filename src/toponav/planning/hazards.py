"""Routes that keep away from the places where the robot once stalled."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from toponav.geometry import Array, resample
from toponav.planning.router import ROUTE_SPACING_M, Plan
from toponav.planning.smoothing import smooth
from toponav.planning.terrain import Terrain, line_cost_m, survey

_LEAD_POINTS = 8  # before and after a hazard, in which to swerve
_SIDESTEPS_M = [side * 0.1 * k for k in range(1, 13) for side in (1, -1)]
_STANDOFFS_M = (0.0, 0.25)


def near_hazard(terrain: Terrain, points: Array) -> Array:
    """Return for each of `points` (N, 2) whether it is too near a hazard."""
    gaps_m = np.linalg.norm(points[:, None] - terrain.hazards, axis=2)
    return np.asarray((gaps_m < terrain.hazard_m).any(axis=1))


def avoiding(terrain: Terrain, plan_on: Callable[[Terrain], Plan]) -> Plan:
    """Return the cheaper of swerving round the hazards and taking another way.

    The graph is too coarse to show a way past one in a corridor, so it cannot decide alone.
    """
    if not len(terrain.hazards):
        return plan_on(terrain)
    heedless = plan_on(terrain._replace(hazards=np.empty((0, 2))))
    if not near_hazard(terrain, heedless.points).any():
        return heedless
    terrain = terrain._replace(slowness=heedless.floor)
    plans = [_swerving(terrain, plan) for plan in (heedless, plan_on(terrain))]
    return min(plans, key=lambda plan: (not plan.ends_at_goal, survey(terrain, plan.points)[0]))


def _swerving(terrain: Terrain, plan: Plan) -> Plan:
    points = plan.points
    near = np.flatnonzero(near_hazard(terrain, points))
    if not len(near):
        return plan
    pieces, done = [], 0
    for run in np.split(near, np.flatnonzero(np.diff(near) > 2 * _LEAD_POINTS) + 1):
        first, last = max(run[0] - _LEAD_POINTS, 0), min(run[-1] + _LEAD_POINTS, len(points) - 1)
        stretch = points[first : last + 1]
        pieces += [points[done:first], _swerve(terrain, stretch, points[run[0]], points[run[-1]])]
        done = last + 1
    corners = smooth(terrain, np.vstack((*pieces, points[done:])))
    return replace(plan, points=resample(corners, ROUTE_SPACING_M))


def _swerve(terrain: Terrain, stretch: Array, entry: Array, leave: Array) -> Array:
    """Return the cheapest of a stretch and its copies with the middle moved to one side."""
    along = stretch[-1] - stretch[0]
    along /= max(math.hypot(*along), 1e-9)
    across = np.array((-along[1], along[0]))
    best, best_m = stretch, survey(terrain, stretch)[0]
    for side_m, off_m in itertools.product(_SIDESTEPS_M, _STANDOFFS_M):
        middle = np.array((entry - off_m * along, leave + off_m * along)) + side_m * across
        corners = np.vstack((stretch[0], middle, stretch[-1]))
        cost_m = sum(
            line_cost_m(terrain, ax_m, ay_m, bx_m, by_m, terrain.passable_m)
            for (ax_m, ay_m), (bx_m, by_m) in itertools.pairwise(corners.tolist())
        )
        if cost_m < best_m:
            best, best_m = corners, cost_m
    return best
