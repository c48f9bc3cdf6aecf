"""Finds a dead end that may be a blocked passage, for a robot that has never seen it open.

To a lidar, a door that has always been shut is a wall. But where a passage ends at something thin,
with a much shorter way to the goal right behind it, a rare look can pay.
"""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.field import Field, line_clearance_m, probe
from toponav.mapping.graph import Net, nodes_near
from toponav.mapping.site import ON_PRIOR

_DIRECTIONS = 32
_TOUCH_M = 0.06
_END_M, _THICKEST_M, _BEHIND_M = 2.0, 2.0, 8.0  # ahead of a node; the blockage; the search beyond
_WIDEST_M, _PARALLEL_M = 2.8, 0.2


@kernel
def _free_m(field: Field, x_m: float, y_m: float, dx: float, dy: float, most_m: float) -> float:
    """Return how far a ray goes before it meets a seen obstacle, or infinity past `most_m`."""
    along_m = 0.0
    while along_m < most_m:
        clearance_m = probe(field, x_m + along_m * dx, y_m + along_m * dy)[0]
        if clearance_m < _TOUCH_M:
            return along_m
        along_m += clearance_m - _TOUCH_M / 2
    return math.inf


@kernel
def _is_passage(field: Field, end_x_m: float, end_y_m: float, dx: float, dy: float) -> bool:
    """Return whether walls run along both sides of the way to a point."""
    width_m = 0.0
    for side in (1.0, -1.0):
        across = (-side * dy, side * dx, _WIDEST_M)
        near_m = _free_m(field, end_x_m - 0.4 * dx, end_y_m - 0.4 * dy, *across)
        far_m = _free_m(field, end_x_m - 1.4 * dx, end_y_m - 1.4 * dy, *across)
        width_m += near_m if abs(near_m - far_m) < _PARALLEL_M else math.inf
    return width_m < _WIDEST_M


@kernel
def best_dead_end(
    field: Field, net: Net, from_start_m: Array, to_goal_m: Array, most_m: float
) -> int:
    """Return the node before the one that would give the cheapest way, below `most_m`; or -1."""
    near, gaps_m = np.empty(4, np.int64), np.empty(4)
    best, best_m = -1, most_m
    for n in range(net.counts[0]):
        # A wall in a map that the user gave is a wall.
        if from_start_m[n] >= best_m or net.nodes[n]["keyframe"] == ON_PRIOR:
            continue
        x_m, y_m = net.nodes[n]["x"], net.nodes[n]["y"]
        for k in range(_DIRECTIONS):
            dx, dy = math.cos(k * math.tau / _DIRECTIONS), math.sin(k * math.tau / _DIRECTIONS)
            end_m = _free_m(field, x_m, y_m, dx, dy, _END_M)
            if end_m == math.inf:
                continue
            end_x_m, end_y_m = x_m + end_m * dx, y_m + end_m * dy
            if not _is_passage(field, end_x_m, end_y_m, dx, dy):
                continue
            for behind_m in np.arange(0.4, _BEHIND_M, 0.1):
                px, py = end_x_m + behind_m * dx, end_y_m + behind_m * dy
                clearance_m, known = probe(field, px, py)
                if clearance_m < _TOUCH_M and behind_m > _THICKEST_M:
                    break
                if not known or clearance_m < 0.25:
                    continue
                for i in range(nodes_near(net, px, py, _END_M, near, gaps_m)):
                    node = net.nodes[near[i]]
                    cost_m = from_start_m[n] + behind_m + gaps_m[i] + to_goal_m[near[i]]
                    cost_m += 2 * end_m  # so that the node nearest to it wins
                    if cost_m < best_m and line_clearance_m(
                        field, px, py, node["x"], node["y"], _TOUCH_M
                    ):
                        best, best_m = n, cost_m
                break
    return best
