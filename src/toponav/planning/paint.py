"""Spreads what the edges have taught to the floor beside them, so that short cuts pay it too."""

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel
from toponav.mapping.field import TILE, Field
from toponav.mapping.graph import OPEN
from toponav.polyline import segment_gap_m

EVEN: Array = np.empty((0, 0))
_REACH_M = 0.7
_AVOIDED = 50.0


@kernel
def paint(
    field: Field, nodes: Array, edges: Array, slowness: Array, slow: Array, avoided: Array
) -> Array:
    """Return each tile's slowness. Near a slow edge it is that of the nearest edge."""
    shape = (field.cells.shape[0] // TILE, field.cells.shape[1] // TILE)
    floor, gap_m = np.ones(shape), np.full(shape, _REACH_M)
    tile_m = TILE * field.cell_m
    for k in range(len(slow) + len(edges) + len(avoided)):
        e = k - len(slow)
        is_avoided = e >= len(edges)
        e = slow[k] if e < 0 else avoided[e - len(edges)] if is_avoided else e
        if edges[e]["state"] != OPEN:
            continue
        a, b = nodes[edges[e]["a"]], nodes[edges[e]["b"]]
        row = int(((a["y"] + b["y"]) / 2 - field.y_m) / tile_m)
        column = int(((a["x"] + b["x"]) / 2 - field.x_m) / tile_m)
        span = int((max(abs(a["x"] - b["x"]), abs(a["y"] - b["y"])) / 2 + _REACH_M) / tile_m) + 1
        inside = 0 <= row < shape[0] and 0 <= column < shape[1]
        if k >= len(slow) and not is_avoided and not (inside and gap_m[row, column] < _REACH_M):
            continue
        for r in range(max(row - span, 0), min(row + span + 1, shape[0])):
            for c in range(max(column - span, 0), min(column + span + 1, shape[1])):
                x_m, y_m = field.x_m + (c + 0.5) * tile_m, field.y_m + (r + 0.5) * tile_m
                here_m = segment_gap_m(x_m, y_m, a["x"], a["y"], b["x"], b["y"])
                if is_avoided:
                    if here_m < tile_m:
                        floor[r, c] = _AVOIDED
                elif here_m < gap_m[r, c]:
                    floor[r, c], gap_m[r, c] = max(slowness[e, 0], slowness[e, 1]), here_m
    return floor


@kernel
def left_m(field: Field, floor: Array, points: Array) -> Array:
    """Return for each of a route's points the rest of it, in metres of even floor."""
    rest_m, tile_m = np.zeros(len(points)), TILE * field.cell_m
    for i in range(len(points) - 2, -1, -1):
        x_m, y_m = points[i, 0], points[i, 1]
        row, column = int((y_m - field.y_m) / tile_m), int((x_m - field.x_m) / tile_m)
        painted = 0 <= row < floor.shape[0] and 0 <= column < floor.shape[1]
        slowness = floor[row, column] if painted and floor[row, column] < _AVOIDED else 1.0
        step_m = np.sqrt((points[i + 1, 0] - x_m) ** 2 + (points[i + 1, 1] - y_m) ** 2)
        rest_m[i] = rest_m[i + 1] + slowness * step_m
    return rest_m
