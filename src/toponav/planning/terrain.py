"""What driving along a straight line is expected to cost, in metres of open, even floor."""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel, leaf
from toponav.mapping.field import (
    CLOSEST,
    FORBIDDEN,
    HYSTERESIS_M,
    IN_MARGIN,
    KNOWN,
    OCCUPIED,
    TILE,
    Field,
    probe,
)
from toponav.mapping.graph import OPEN, Net
from toponav.polyline import segment_gap_m

UNSEEN_FACTOR = 1.5  # unseen space is taken to be open, but a way through it is seldom straight
BLOCK_RADIUS_M = 0.25
_HAZARD_TOLL = 2000.0  # for each metre too near one, so that nearly any other way is better
_HAZARD_SLACK_M = 0.02  # spacing a route evenly shaves its corners
_SCRAPE_TOLL = 6.0  # counts only in the last few centimetres


class Terrain(NamedTuple):
    field: Field
    slowness: Array  # for each tile, from the edges beside it
    blocks: Array  # (K, 2) places where the robot could not go on
    hazards: Array  # (H, 2) places where it stalled, on any trip
    hazard_m: float  # the distance to keep from those
    passable_m: float
    comfortable_m: float
    tight_toll: float  # extra cost per metre at the least passable clearance


@leaf
def is_blocked(blocks: Array, ax_m: float, ay_m: float, bx_m: float, by_m: float) -> bool:
    for k in range(len(blocks)):
        if segment_gap_m(blocks[k, 0], blocks[k, 1], ax_m, ay_m, bx_m, by_m) < BLOCK_RADIUS_M:
            return True
    return False


@leaf
def hazard_toll_m(terrain: Terrain, ax_m: float, ay_m: float, bx_m: float, by_m: float) -> float:
    """Charge by the length that lies near hazards, so a robot beside one takes a short way out."""
    hazards, radius_m = terrain.hazards, terrain.hazard_m + _HAZARD_SLACK_M
    dx, dy = bx_m - ax_m, by_m - ay_m
    length_m, near_m = math.sqrt(dx * dx + dy * dy) + 1e-12, 0.0
    for k in range(len(hazards)):
        x_m, y_m = hazards[k, 0] - ax_m, hazards[k, 1] - ay_m
        along_m, across_m = (x_m * dx + y_m * dy) / length_m, (x_m * dy - y_m * dx) / length_m
        if abs(across_m) < radius_m:
            half_m = math.sqrt(radius_m**2 - across_m**2)
            near_m += max(min(along_m + half_m, length_m) - max(along_m - half_m, 0.0), 0.0)
    return _HAZARD_TOLL * near_m


@kernel
def cell_at(field: Field, x_m: float, y_m: float) -> int:
    u, v = (x_m - field.x_m) / field.cell_m, (y_m - field.y_m) / field.cell_m
    if 0.0 <= u < field.cells.shape[1] and 0.0 <= v < field.cells.shape[0]:
        return int(field.cells[int(v), int(u)])
    return 0


@kernel
def _meets_obstacle(field: Field, ax_m: float, ay_m: float, bx_m: float, by_m: float) -> bool:
    """Look at the cells themselves, because a keep-out zone hides the clearance within it."""
    steps = int(math.sqrt((bx_m - ax_m) ** 2 + (by_m - ay_m) ** 2) / field.cell_m) + 1
    for i in range(1, steps + 1):
        x_m, y_m = ax_m + (bx_m - ax_m) * i / steps, ay_m + (by_m - ay_m) * i / steps
        for row in range(-1, 2):
            for column in range(-1, 2):
                if (
                    cell_at(field, x_m + column * field.cell_m, y_m + row * field.cell_m)
                    == OCCUPIED
                ):
                    return True
    return False


@leaf
def line_cost_m(
    terrain: Terrain, ax_m: float, ay_m: float, bx_m: float, by_m: float, needed_m: float
) -> float:
    """Return the cost of a line, or infinity if its clearance falls below `needed_m`."""
    return cost_up_to_m(terrain, ax_m, ay_m, bx_m, by_m, needed_m, math.inf)


@leaf
def cost_up_to_m(
    terrain: Terrain,
    ax_m: float,
    ay_m: float,
    bx_m: float,
    by_m: float,
    needed_m: float,
    most_m: float,
) -> float:
    """Like `line_cost_m`, but give infinity as soon as the cost is sure to be above `most_m`."""
    field, slowness, cells = terrain.field, terrain.slowness, terrain.field.cells
    length_m = math.sqrt((bx_m - ax_m) ** 2 + (by_m - ay_m) ** 2)
    cost_m = length_m + hazard_toll_m(terrain, ax_m, ay_m, bx_m, by_m)
    if is_blocked(terrain.blocks, ax_m, ay_m, bx_m, by_m):
        cost_m = math.inf
    steps = int(length_m / field.cell_m) + 1
    dx, dy, step_m = (bx_m - ax_m) / steps, (by_m - ay_m) / steps, length_m / steps
    u0, v0 = (ax_m - field.x_m) / field.cell_m, (ay_m - field.y_m) / field.cell_m
    du, dv = dx / field.cell_m, dy / field.cell_m
    # Most of a line is far from everything. There one cell answers for the next few points too.
    spare_m = field.reach_m - terrain.comfortable_m - 0.75 * field.cell_m
    roomy = KNOWN + int(CLOSEST * spare_m / field.reach_m)
    stride = 1 if slowness.size else 1 + max(int(spare_m / field.cell_m), 0)
    i, per_room = 0, 1.0 / (terrain.comfortable_m - terrain.passable_m)
    while i <= steps and cost_m < math.inf:
        u, v = u0 + i * du, v0 + i * dv
        inside = 0.0 <= u < cells.shape[1] and 0.0 <= v < cells.shape[0]
        cell = cells[int(v), int(u)] if inside else 0
        if cell == KNOWN and not slowness.size:
            i += stride
            continue
        factor = UNSEEN_FACTOR
        if cell >= KNOWN:
            factor = slowness[int(v) // TILE, int(u) // TILE] if slowness.size else 1.0
        if cell | KNOWN > roomy:
            clearance_m = probe(field, ax_m + i * dx, ay_m + i * dy)[0]
            squeeze = min(max(terrain.comfortable_m - clearance_m, 0.0) * per_room, 1.2)
            factor += terrain.tight_toll * squeeze + _SCRAPE_TOLL * squeeze**6
            cost_m = math.inf if clearance_m < needed_m else cost_m
        cost_m += (factor - 1.0) * (step_m if 0 < i < steps else step_m / 2)
        cost_m = math.inf if cost_m > most_m else cost_m
        i += 1
    return cost_m if cost_m <= most_m else math.inf


@kernel
def _roomier(terrain: Terrain, x_m: float, y_m: float) -> tuple[float, float]:
    """Return the clearest of a point and those around it, unless it is clear enough."""
    best_m, best_xy = probe(terrain.field, x_m, y_m)[0], (x_m, y_m)
    step_m = terrain.comfortable_m - best_m
    for k in range(8 if step_m > 0.0 else 0):
        px = x_m + step_m * math.cos(k * math.tau / 8)
        py = y_m + step_m * math.sin(k * math.tau / 8)
        clearance_m = probe(terrain.field, px, py)[0]
        # Only a step straight away from a wall, and not one out of a doorway, gains this much.
        if clearance_m > max(best_m, terrain.comfortable_m - 0.25 * step_m):
            best_m, best_xy = clearance_m, (px, py)
    return best_xy


@kernel
def _enters_zone(field: Field, ax_m: float, ay_m: float, bx_m: float, by_m: float) -> bool:
    steps = int(math.sqrt((bx_m - ax_m) ** 2 + (by_m - ay_m) ** 2) / field.cell_m) + 1
    dx, dy = (bx_m - ax_m) / steps, (by_m - ay_m) / steps
    inside = False
    for i in range(steps + 1):
        inside |= cell_at(field, ax_m + i * dx, ay_m + i * dy) == FORBIDDEN
    return inside


@kernel
def edge_costs_m(terrain: Terrain, net: Net, ids: Array) -> Array:
    """Return what edges cost when they are open. No waiting opens a keep-out zone."""
    costs_m = np.empty(len(ids))
    for k in range(len(ids)):
        edge = net.edges[ids[k]]
        a, b = net.nodes[edge["a"]], net.nodes[edge["b"]]
        costs_m[k] = math.hypot(b["x"] - a["x"], b["y"] - a["y"])
        if edge["state"] == OPEN:
            # A node born beside something that has since gone may hug a wall. Routes will not.
            ax_m, ay_m = _roomier(terrain, a["x"], a["y"])
            bx_m, by_m = _roomier(terrain, b["x"], b["y"])
            eased_m = max(line_cost_m(terrain, ax_m, ay_m, bx_m, by_m, -math.inf), costs_m[k])
            costs_m[k] = line_cost_m(terrain, a["x"], a["y"], b["x"], b["y"], -math.inf)
            costs_m[k] = min(costs_m[k], eased_m)
        elif _enters_zone(terrain.field, a["x"], a["y"], b["x"], b["y"]):
            costs_m[k] = math.inf
    return costs_m


@kernel
def edge_tolls_m(terrain: Terrain, net: Net) -> tuple[Array, Array]:
    """Return the edges that blocks and hazards make dearer, and by how much."""
    count = net.counts[1] if len(terrain.blocks) + len(terrain.hazards) else 0
    ids, tolls_m, tolled = np.empty(count, np.int64), np.empty(count), 0
    for e in range(count):
        a, b = net.nodes[net.edges[e]["a"]], net.nodes[net.edges[e]["b"]]
        ids[tolled], tolls_m[tolled] = e, hazard_toll_m(terrain, a["x"], a["y"], b["x"], b["y"])
        if is_blocked(terrain.blocks, a["x"], a["y"], b["x"], b["y"]):
            tolls_m[tolled] = math.inf
        tolled += tolls_m[tolled] > 0.0
    return ids[:tolled], tolls_m[:tolled]


@kernel
def step_clear(
    terrain: Terrain, x_m: float, y_m: float, wanted_m: float, limit_m: float
) -> tuple[float, float]:
    """Return a passable point within `limit_m`, as clear as `wanted_m` if it can be; or NaN."""
    here_m = probe(terrain.field, x_m, y_m)[0]
    if here_m >= wanted_m:
        return x_m, y_m
    best, best_xy = math.inf, (math.nan, math.nan)
    steps = int(limit_m / 0.025)
    cell = cell_at(terrain.field, x_m, y_m)
    in_zone = cell != OCCUPIED and cell & CLOSEST >= IN_MARGIN
    for i in range(-steps, steps + 1):
        for j in range(-steps, steps + 1):
            px, py, away_m = x_m + i * 0.025, y_m + j * 0.025, math.sqrt(i * i + j * j) * 0.025
            clearance_m = probe(terrain.field, px, py)[0]
            score = away_m + 3 * max(wanted_m - clearance_m, 0.0)
            if away_m <= limit_m and clearance_m >= terrain.passable_m and score < best:
                if in_zone and _meets_obstacle(terrain.field, x_m, y_m, px, py):
                    continue
                needed_m = min(here_m, terrain.passable_m) - 0.02
                if line_cost_m(terrain, x_m, y_m, px, py, needed_m) < math.inf:
                    best, best_xy = score, (px, py)
    return best_xy


@kernel
def survey(terrain: Terrain, points: Array) -> tuple[float, float]:
    """Return a polyline's cost, and how far in all its points fall short of passable clearance."""
    cost_m = shortfall_m = 0.0
    for i in range(1, len(points)):
        x_m, y_m = points[i, 0], points[i, 1]
        cost_m += line_cost_m(terrain, points[i - 1, 0], points[i - 1, 1], x_m, y_m, -math.inf)
        shortfall_m += max(
            terrain.passable_m - HYSTERESIS_M - probe(terrain.field, x_m, y_m)[0], 0.0
        )
    return cost_m, shortfall_m
