"""The clearance field: for each cell, whether it has been seen and how near an obstacle is.

A cell is one byte. Bit 7 says that it is known; the rest is closeness, from 0 (no obstacle within
`reach_m`) to 127 (on one). Zero is thus unknown and open, which is what untouched memory holds.
Tiles of 8 x 8 cells are the unit of change, and of search through unseen space.
"""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel, leaf

TILE = 8
KNOWN = 128
CLOSEST = 127
OCCUPIED = KNOWN + CLOSEST
FORBIDDEN = CLOSEST  # by a keep-out mask: an obstacle that nobody has seen
# The controller cuts corners that the lidar does not show, so a zone has a margin round it.
ZONE_MARGIN_M = 0.12
IN_MARGIN = CLOSEST - 1  # no cell beside a real obstacle is this close
# A gap that only just fits is not explored, and one in use stays open a little below the limit.
# Otherwise noise could shut it behind the robot.
HYSTERESIS_M = 0.015

# `shut` has a bit for each cell that is not part of the tile's one drivable patch, (dx, dy) leads
# from the tile's middle to that patch's roomiest cell, and `seen` says that all of it is known.
TILE_SUMMARY = np.dtype([("shut", "i8"), ("seen", "u1"), ("dx", "i1"), ("dy", "i1")], align=True)
FIRST_COLUMN = 0x0101010101010101
FIRST_ROW = 0xFF


class Field(NamedTuple):
    cells: Array  # uint8 [row, column], rows along y
    x_m: float  # of the first cell's lower left corner, in the map frame
    y_m: float
    cell_m: float
    reach_m: float


def by_tile(layer: Array) -> Array:
    """View a layer of cells as [tile row, tile column, 8, 8]."""
    rows, columns = layer.shape
    return layer.reshape(rows // TILE, TILE, columns // TILE, TILE).swapaxes(1, 2)


@kernel
def cell_clearance_m(field: Field, row: int, column: int) -> float:
    return float(field.reach_m * (CLOSEST - (field.cells[row, column] & CLOSEST)) / CLOSEST)


@leaf
def probe(field: Field, x_m: float, y_m: float) -> tuple[float, bool]:
    """Return the interpolated clearance at a point, and whether it has been seen."""
    u, v = (x_m - field.x_m) / field.cell_m - 0.5, (y_m - field.y_m) / field.cell_m - 0.5
    cells = field.cells
    if not (0.0 <= u < cells.shape[1] - 1 and 0.0 <= v < cells.shape[0] - 1):
        return field.reach_m, False
    row, column = int(v), int(u)
    u, v = u - column, v - row
    low = (cells[row, column] & CLOSEST) * (1 - u) + (cells[row, column + 1] & CLOSEST) * u
    high = (cells[row + 1, column] & CLOSEST) * (1 - u) + (cells[row + 1, column + 1] & CLOSEST) * u
    known = cells[row + (v >= 0.5), column + (u >= 0.5)] >= KNOWN
    return field.reach_m * (1.0 - (low * (1 - v) + high * v) / CLOSEST), known


@kernel
def line_clearance_m(
    field: Field, ax_m: float, ay_m: float, bx_m: float, by_m: float, needed_m: float
) -> float:
    """Return the least clearance along a line, or 0 where it is unseen or below `needed_m`."""
    steps = int(math.sqrt((bx_m - ax_m) ** 2 + (by_m - ay_m) ** 2) / field.cell_m) + 1
    dx, dy = (bx_m - ax_m) / steps, (by_m - ay_m) / steps
    least_m = field.reach_m
    for i in range(steps + 1):
        clearance_m, known = probe(field, ax_m + i * dx, ay_m + i * dy)
        if clearance_m < needed_m or not known:
            return 0.0
        least_m = min(least_m, clearance_m)
    return least_m


@kernel
def summarise(field: Field, tiles: Array, index: Array, passable_m: float) -> Array:
    """Refresh the summaries of the tiles in `index`. Returns whose drivable patch changed.

    A tile that a thin wall divides keeps one side, an unseen one first, so no search leaks through.
    """
    changed = np.zeros(len(index), np.bool_)
    most = int(CLOSEST * (1.0 - (passable_m + HYSTERESIS_M) / field.reach_m))
    for k in range(len(index)):
        row, column = divmod(index[k], tiles.shape[1])
        drivable = unseen = 0
        best, best_bit = -1, 0
        for bit in range(TILE * TILE):
            cell = field.cells[row * TILE + (bit >> 3), column * TILE + (bit & 7)]
            if cell & CLOSEST <= most:
                drivable |= 1 << bit
                score = (CLOSEST - (cell & CLOSEST)) * 16 + 8
                score -= abs((bit >> 3) - 4) + abs((bit & 7) - 4)
                if cell < KNOWN:
                    unseen |= 1 << bit
                    score += 4096
                if score > best:
                    best, best_bit = score, bit
        patch, grown = 0, drivable & (1 << best_bit)
        while grown != patch:
            patch = grown
            grown |= ((patch << 1) & ~FIRST_COLUMN) | ((patch >> 1) & 0x7F7F7F7F7F7F7F7F)
            grown |= (patch << 8) | ((patch >> 8) & 0x00FFFFFFFFFFFFFF)
            grown &= drivable
        tile = tiles[row, column]
        changed[k] = tile["shut"] != ~patch or tile["seen"] != (unseen == 0)
        tile["shut"], tile["seen"] = ~patch, unseen == 0
        tile["dx"], tile["dy"] = (best_bit & 7) - 4, (best_bit >> 3) - 4
    return changed


@kernel
def tile_point(field: Field, tiles: Array, row: int, column: int) -> tuple[float, float]:
    """Return the point that stands for a tile."""
    tile = tiles[row, column]
    return (
        field.x_m + (column * TILE + tile["dx"] + 4.5) * field.cell_m,
        field.y_m + (row * TILE + tile["dy"] + 4.5) * field.cell_m,
    )
