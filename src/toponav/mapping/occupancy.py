"""The clearance field as the cells of an OccupancyGrid."""

from __future__ import annotations

import numpy as np

from toponav.geometry import Array
from toponav.mapping.field import FORBIDDEN, KNOWN, OCCUPIED, Field

_MOST_CELLS = 4_000_000  # a larger site is made coarser


def occupancy(field: Field) -> tuple[Array, float]:
    """Return int8 cells [row, column], 0 for free, 100 for occupied and else -1; and their size.

    The field holds all that a prior map leaves unknown as solid. A lidar sees only surfaces, so a
    solid mass counts as occupied only where it faces the floor.
    """
    cells, cell_m = field.cells, field.cell_m
    while cells.size > _MOST_CELLS:  # occupied is the greatest value, and unknown the least
        cells = np.maximum(cells[::2], cells[1::2])
        cells, cell_m = np.maximum(cells[:, ::2], cells[:, 1::2]), 2 * cell_m
    solid = cells == OCCUPIED
    free = (cells >= KNOWN) & ~solid
    mass = _widened(~_widened(~solid))
    occupied = solid & (~mass | _widened(free | (cells == FORBIDDEN)))
    return occupied * np.int8(100) - ~(occupied | free), cell_m


def _widened(mask: Array) -> Array:
    """Add the eight neighbours of each cell. SciPy's filters would hold up the planner's steps."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return np.asarray(rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:])
