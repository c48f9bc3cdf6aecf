"""Places to go and look at, before the goal itself can or should be driven to."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from toponav.mapping.site import ON_PRIOR
from toponav.planning.costs import Costs
from toponav.planning.dead_ends import best_dead_end
from toponav.planning.learner import Quest
from toponav.planning.risks import LONGEST_WAIT_S, Choice, at, choose
from toponav.planning.scene import Point, Scene
from toponav.planning.search import Ends
from toponav.polyline import segment_gap_m

_COVERS_M = 0.8
_BESIDE_GOAL_M = 1.5
_THERE_M = 0.9  # more than the planner leaves of a route that ends before the goal
_MOST_HOPES, _CLOSE_M, _NEARNESS = 200, 4.0, 3.0
_LEAST_SAVING = 0.2  # of the trip, through a dead end
_LEAST_AGE_TRIPS = 4.0


class Errand(NamedTuple):
    goals: Ends
    shut: int = -1  # the closed edge to wait at, if that is what it is


def covered_goal(costs: Costs, goal_xy: Point, quest: Quest) -> Errand | None:
    """Return where to see a goal that something stood on, unless that is known to be staying."""
    graph = costs.graph
    for e in np.setdiff1d(costs.closed, quest.banned).tolist():
        edge = graph.edges[e]
        ends = np.array((edge["a"], edge["b"]), np.int64)
        (ax_m, ay_m), (bx_m, by_m) = graph.nodes[["x", "y"]][ends].tolist()
        may_clear = edge["seen_m"] < quest.since_m or costs.wait_s[e] <= LONGEST_WAIT_S
        if (
            edge["sightings"] & 1
            and may_clear
            and segment_gap_m(*goal_xy, ax_m, ay_m, bx_m, by_m) < _COVERS_M
        ):
            return Errand((ends, np.zeros(2)), e)
    return None


def beside_goal(costs: Costs, here_xy: Point, goal_xy: Point) -> Errand | None:
    """Where things come and go, return nodes from which to see if a goal is still covered."""
    graph = costs.graph
    if math.dist(here_xy, goal_xy) < _BESIDE_GOAL_M + _THERE_M or not graph.edges["cleared"].any():
        return None
    gaps_m = np.hypot(*(graph.node_xy - goal_xy).T)
    nodes = np.flatnonzero(gaps_m < _BESIDE_GOAL_M)
    return Errand((nodes, _NEARNESS * gaps_m[nodes])) if len(nodes) else None


def to_last_hope(
    scene: Scene, starts: Ends, here_xy: Point, goal_xy: Point, quest: Quest
) -> Choice | None:
    """Return a way to a place close by or where things come and go, as near the goal as can be.

    When there seems to be no way, someone may have been standing in a doorway never yet seen clear.
    """
    if quest.searched:
        return None
    edges, xy_m = scene.costs.graph.edges, scene.costs.graph.node_xy
    close = np.flatnonzero(np.hypot(*(xy_m - here_xy).T) < _CLOSE_M)
    nodes = np.union1d(edges["a"][edges["cleared"] > 0], close)
    gaps_m = np.hypot(*(xy_m[nodes] - goal_xy).T)
    nearest = np.argsort(gaps_m, kind="stable")[:_MOST_HOPES]
    choice = choose(scene.towards((nodes[nearest], _NEARNESS * gaps_m[nearest])), starts)
    quest.searched = choice is not None and len(choice.way.nodes) == 1
    return None if quest.searched else choice


def to_viewpoint(scene: Scene, starts: Ends, here_xy: Point, quest: Quest) -> Choice | None:
    if quest.viewpoint < 0:
        return None
    there_xy = scene.costs.graph.nodes[["x", "y"]][quest.viewpoint].item()
    detour = choose(scene.towards(at(quest.viewpoint)), starts)
    if not detour or math.dist(here_xy, there_xy) < _THERE_M:
        quest.viewpoint, detour = -1, None
    return detour


def dead_end_to_see(scene: Scene, starts: Ends, goals: Ends, greedy: Choice, quest: Quest) -> int:
    """Return a node from which to see a dead end that is due for a look, or -1."""
    graph, trip_m = scene.costs.graph, max(greedy.cost_m, 1.0)
    field, outlook = scene.terrain.field, scene.towards(goals)
    if not quest.explorer.may_doubt_walls(trip_m) or outlook.is_spent:
        return -1
    if (graph.nodes["keyframe"] == ON_PRIOR).all():
        return -1
    from_start_m, to_goal_m = scene.values_m(starts), scene.values_m(goals)
    node = best_dead_end(field, graph.net, from_start_m, to_goal_m, (1 - _LEAST_SAVING) * trip_m)
    if node < 0 or not (there := choose(scene.towards(at(node)), starts)):
        return -1
    edges = graph.edges
    seen_m = edges["seen_m"][(edges["a"] == node) | (edges["b"] == node)].max(initial=0.0)
    if (age_m := quest.since_m - seen_m) < _LEAST_AGE_TRIPS * trip_m:
        return -1
    last = len(there.way.nodes) - 1
    # One node further, since an obstacle takes a few scans to be seen through.
    viewpoint = int(there.way.nodes[min(outlook.first_sight(there.way, last) + 1, last)])
    going, back = choose(scene.towards(at(viewpoint)), starts), choose(outlook, at(viewpoint))
    cost_m = going.cost_m + back.cost_m - trip_m if going and back else math.inf
    worthwhile = viewpoint < len(graph.nodes)
    return viewpoint if worthwhile and quest.explorer.doubts_wall(cost_m, age_m, trip_m) else -1
