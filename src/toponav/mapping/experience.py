"""What driving and looking teach about edges: how slow they are, how often shut, and for how long.

Age is the distance that the robot has driven since. Unlike a clock, that survives restarts, never
runs backwards, and stands still while the robot waits at one blockage.
"""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.learning.estimates import add_trial, expected_wait_s, failure_odds, track_mean
from toponav.mapping.evidence import SIGHT_M
from toponav.mapping.graph import CLOSED, OPEN, RETIRED, Net, across, first_edge, nodes_near
from toponav.polyline import segment_gap_m

VISIT_M = 4.0  # an edge out of sight for less than this is still on the same visit
RESEND_M = 0.5  # how far `seen_m` may lag for an edge that has ever been shut
_BESIDE_M, _SAME_DOOR_M = 0.6, 0.7
_LONGEST_EDGE_M = 4.0
_MAX_NEAR = 64
_TRUST_M = 150.0  # at this age old crossings weigh half as much against a new one
_HALF_LIFE_M = 10_000.0  # of what was learned, where the robot never goes again
_WAITS_KEPT = 0.95  # of the record of waits, at each new blockage
_LONGEST_WATCH_S = 120.0  # or a robot parked by a shut door would write for ever
_REFUSAL_S = 15.0  # the wait that a place counts for where the controller gave up


def latest_m(edges: Array) -> float:
    """Return how far the robot had driven when it last learned anything."""
    return float(max(edges["seen_m"].max(initial=0.0), edges["crossed_m"].max(initial=0.0)))


@kernel
def believe(edges: Array, ids: Array, driven_m: float) -> tuple[Array, Array, Array]:
    """Return slowness (K, 2), failure odds and the seconds that a blockage lasts."""
    slowness, odds, wait_s = np.empty((len(ids), 2)), np.empty(len(ids)), np.empty(len(ids))
    for k in range(len(ids)):
        edge = edges[ids[k]]
        kept = 0.5 ** (max(driven_m - edge["crossed_m"], 0.0) / _HALF_LIFE_M)
        slowness[k, 0] = 1.0 + (edge["slowness_ab"] - 1.0) * kept
        slowness[k, 1] = 1.0 + (edge["slowness_ba"] - 1.0) * kept
        kept = 0.5 ** (max(driven_m - edge["seen_m"], 0.0) / _HALF_LIFE_M)
        odds[k] = failure_odds(np.int64(edge["sightings"]))[0] * kept  # type: ignore[arg-type]
        wait_s[k] = expected_wait_s(1.0 * edge["watched_s"], 1.0 * edge["cleared"])
    return slowness, odds, wait_s


@kernel
def add_crossing(
    edges: Array, e: int, forward: bool, slowness: float, driven_m: float, least_rate: float
) -> None:
    edge = edges[e]
    trust = 1.0 / (1.0 + max(driven_m - edge["crossed_m"], 0.0) / _TRUST_M)
    edge["crossings_ab"] *= trust
    edge["crossings_ba"] *= trust
    if forward:
        edge["slowness_ab"], edge["spread_ab"], edge["crossings_ab"] = track_mean(
            edge["slowness_ab"], edge["spread_ab"], edge["crossings_ab"], slowness, least_rate
        )
    else:
        edge["slowness_ba"], edge["spread_ba"], edge["crossings_ba"] = track_mean(
            edge["slowness_ba"], edge["spread_ba"], edge["crossings_ba"], slowness, least_rate
        )
    edge["latest_slowness"], edge["crossed_m"], edge["changed"] = slowness, driven_m, True


@kernel
def _edges_near(net: Net, x_m: float, y_m: float) -> list[int]:
    near, gaps_m = np.empty(_MAX_NEAR, np.int64), np.empty(_MAX_NEAR)
    found = []
    for k in range(nodes_near(net, x_m, y_m, _LONGEST_EDGE_M, near, gaps_m)):
        e = first_edge(net.nodes, near[k])
        while e >= 0:
            if net.edges[e]["a"] == near[k] and net.edges[e]["state"] != RETIRED:
                found.append(e)
            e = across(net.edges, e, near[k])[1]
    return found


@kernel
def add_stretch(net: Net, ends: Array, slowness: float, driven_m: float, least_rate: float) -> None:
    """Credit a driven stretch (2, 2) to the edges beside it, since routes are smoothed."""
    dx, dy = ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
    length_m = math.sqrt(dx * dx + dy * dy) + 1e-9
    for e in _edges_near(net, ends[0, 0] + dx / 2, ends[0, 1] + dy / 2):
        a, b = net.nodes[net.edges[e]["a"]], net.nodes[net.edges[e]["b"]]
        x_m, y_m = (a["x"] + b["x"]) / 2 - ends[0, 0], (a["y"] + b["y"]) / 2 - ends[0, 1]
        along_m, across_m = (x_m * dx + y_m * dy) / length_m, (x_m * dy - y_m * dx) / length_m
        if 0.0 <= along_m < length_m and abs(across_m) < _BESIDE_M:
            ex, ey = b["x"] - a["x"], b["y"] - a["y"]
            cos = (ex * dx + ey * dy) / (math.sqrt(ex * ex + ey * ey) * length_m)
            for forward in (True, False):
                if (cos if forward else -cos) > -0.3:  # one that lies across it counts both ways
                    add_crossing(net.edges, e, forward, slowness, driven_m, least_rate)


@kernel
def add_sighting(edges: Array, e: int, shut: bool, driven_m: float, elapsed_s: float) -> None:
    """A visit is one trial, however long it lasts, and the last sight of the edge decides it."""
    edge = edges[e]
    before = edge["sightings"]
    if before == 0 or driven_m - max(edge["seen_m"], edge["in_sight_m"]) > VISIT_M:
        edge["sightings"] = add_trial(np.int64(before))  # type: ignore[arg-type]
        edge["shut_for_s"], edge["refused"], edge["changed"] = 0.0, False, True
    edge["sightings"] = edge["sightings"] & ~1 | (shut or edge["refused"])
    if shut and edge["shut_for_s"] < _LONGEST_WATCH_S:
        if edge["shut_for_s"] == 0.0:
            edge["watched_s"] *= _WAITS_KEPT
            edge["cleared"] *= _WAITS_KEPT
        edge["changed"] = True
        edge["shut_for_s"] += elapsed_s
        edge["watched_s"] += elapsed_s
    elif not shut and edge["shut_for_s"] > 0.0:
        edge["cleared"], edge["shut_for_s"], edge["changed"] = edge["cleared"] + 1.0, 0.0, True
    has_failed = edge["sightings"] & (edge["sightings"] - 1) != 0
    moved_on = driven_m - edge["seen_m"] >= RESEND_M
    edge["changed"] |= edge["sightings"] != before or (has_failed and moved_on)
    edge["in_sight_m"] = driven_m
    if edge["changed"]:
        edge["seen_m"] = driven_m


@kernel
def add_refusal(net: Net, x_m: float, y_m: float, passable_m: float, driven_m: float) -> None:
    """Count a failure where the controller could not go on, though the map shows a way."""
    for e in _edges_near(net, x_m, y_m):
        edge = net.edges[e]
        a, b = net.nodes[edge["a"]], net.nodes[edge["b"]]
        if segment_gap_m(x_m, y_m, a["x"], a["y"], b["x"], b["y"]) < passable_m:
            add_sighting(net.edges, e, edge["state"] == CLOSED, driven_m, 0.0)
            edge["watched_s"] += _REFUSAL_S * (not edge["refused"])
            edge["sightings"], edge["refused"], edge["changed"] = edge["sightings"] | 1, True, True


@kernel
def add_sightings(
    net: Net,
    fan: tuple[float, float, float],
    step_rad: float,
    free_m: Array,
    hit: Array,
    passable_m: float,
    driven_m: float,
    elapsed_s: float,
) -> None:
    """Note each edge that a sweep shows to be open or shut. `fan` is the first beam's pose."""
    nodes, edges = net.nodes, net.edges
    near, visible = [], np.zeros(net.counts[0], np.bool_)
    for n in range(net.counts[0]):
        dx, dy = nodes[n]["x"] - fan[0], nodes[n]["y"] - fan[1]
        if dx * dx + dy * dy < SIGHT_M**2:
            near.append(n)
            beam = int((math.atan2(dy, dx) - fan[2] + step_rad / 2) % math.tau / step_rad)
            visible[n] = beam < len(free_m) and free_m[beam] ** 2 > dx * dx + dy * dy
    for n in near:
        e = first_edge(nodes, n)
        while e >= 0:
            m, following = across(edges, e, n)
            edge = edges[e]
            if edge["a"] == n and edge["sightings"] == 0 and edge["changed"]:
                _adopt_history(net, e)
            if edge["a"] == n and edge["state"] == OPEN:
                # It reopens only by being seen through.
                if (visible[n] and visible[m]) or edge["shut_for_s"] > 0.0:
                    add_sighting(edges, e, edge["state"] == CLOSED, driven_m, elapsed_s)
            elif edge["a"] == n and edge["state"] == CLOSED:
                ends = (nodes[n]["x"], nodes[n]["y"], nodes[m]["x"], nodes[m]["y"])
                if _is_hit(ends, fan, step_rad, free_m, hit, passable_m):
                    add_sighting(edges, e, edge["state"] == CLOSED, driven_m, elapsed_s)
            e = following


@kernel
def _adopt_history(net: Net, e: int) -> None:
    """A new edge beside one that has been shut may well go through the same door."""
    edge = net.edges[e]
    a, b = net.nodes[edge["a"]], net.nodes[edge["b"]]
    x_m, y_m = (a["x"] + b["x"]) / 2, (a["y"] + b["y"]) / 2
    for k in _edges_near(net, x_m, y_m):
        old = net.edges[k]
        c, d = net.nodes[old["a"]], net.nodes[old["b"]]
        gap_m = min(
            segment_gap_m(x_m, y_m, c["x"], c["y"], d["x"], d["y"]),
            segment_gap_m(
                (c["x"] + d["x"]) / 2, (c["y"] + d["y"]) / 2, a["x"], a["y"], b["x"], b["y"]
            ),
        )
        # One that is open while the other is shut goes round whatever is there.
        alike = old["state"] == edge["state"] and gap_m < _SAME_DOOR_M
        if alike and old["watched_s"] > edge["watched_s"]:
            edge["sightings"], edge["seen_m"] = old["sightings"], old["seen_m"]
            edge["watched_s"], edge["cleared"] = old["watched_s"], old["cleared"]
            edge["changed"] = True


@kernel
def _is_hit(
    ends: tuple[float, float, float, float],
    fan: tuple[float, float, float],
    step_rad: float,
    free_m: Array,
    hit: Array,
    passable_m: float,
) -> bool:
    """Return whether any beam ends on something in the way of an edge."""
    dx, dy = (ends[0] + ends[2]) / 2 - fan[0], (ends[1] + ends[3]) / 2 - fan[1]
    range_m = math.sqrt(dx * dx + dy * dy)
    radius_m = math.hypot(ends[2] - ends[0], ends[3] - ends[1]) / 2 + passable_m
    for i in range(len(free_m)):
        if hit[i] and abs(free_m[i] - range_m) < radius_m:
            x_m = fan[0] + free_m[i] * math.cos(fan[2] + i * step_rad)
            y_m = fan[1] + free_m[i] * math.sin(fan[2] + i * step_rad)
            if segment_gap_m(x_m, y_m, *ends) < passable_m:
                return True
    return False
