"""A world's outlines, sorted into square bins so that what is near a place is quick to find."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array
from toponav.sim.world import World

_BIN_M = 0.6
_MAX_BINS = 1000  # along each axis


class Outlines:
    """The fixed solids, and each of the world's obstacles while it is shown. None is at first."""

    def __init__(self, world: World) -> None:
        loose = (World.of_shapes("").with_solids([item.shape]) for item in world.obstacles)
        self._parts = [_rows(part) for part in (world, *loose)]
        self._ends = np.cumsum([len(part) for part in self._parts])
        shapes = np.vstack(self._parts)
        self.tables = (shapes, *_sort_into_bins(shapes))  # as kernels take them
        shapes[self._ends[0] :] = math.nan  # which fails every comparison, and so is never met

    def show(self, obstacle: int, shown: bool) -> None:
        rows = slice(*self._ends[obstacle : obstacle + 2])
        self.tables[0][rows] = self._parts[obstacle + 1] if shown else math.nan


def _rows(world: World) -> Array:
    """Return segments and circles in one table: x0, y0, x1, y1, radius."""
    segments = np.column_stack((world.segments, np.zeros(len(world.segments))))
    return np.vstack((segments, world.circles[:, (0, 1, 0, 1, 2)]))


def _sort_into_bins(
    shapes: Array,
) -> tuple[Array, Array, tuple[float, float, float], tuple[int, int]]:
    """Return each bin's first entry, the shapes by bin, and the bins' frame and count."""
    ends, radius_m = shapes[:, :4].reshape(-1, 2, 2), shapes[:, 4:]
    low = (
        (ends.min(axis=1) - radius_m).min(axis=0, initial=math.inf) if len(shapes) else np.zeros(2)
    )
    high = (ends.max(axis=1) + radius_m).max(axis=0, initial=-math.inf) if len(shapes) else low
    bin_m = max(_BIN_M, float((high - low).max()) / _MAX_BINS)
    low = low - bin_m / 2
    columns, rows = ((high - low) / bin_m).astype(int) + 2
    # A long segment is binned piece by piece, or a diagonal one would fill its whole box.
    pieces = (np.hypot(*(ends[:, 1] - ends[:, 0]).T) / bin_m).astype(int) + 1
    owner, k = _counted(pieces)
    step = (ends[:, 1] - ends[:, 0])[owner] / pieces[owner, None]
    middle = ends[owner, 0] + step * (k[:, None] + 0.5) - low
    half = np.abs(step) / 2 + radius_m[owner] + 1e-6
    first, last = ((middle - half) / bin_m).astype(int), ((middle + half) / bin_m).astype(int)
    span = last - first + 1
    piece, k = _counted(span.prod(axis=1))
    bins = (first[piece, 1] + k // span[piece, 0]) * columns + first[piece, 0] + k % span[piece, 0]
    bins, members = np.divmod(np.unique(bins * len(shapes) + owner[piece]), max(len(shapes), 1))
    starts = np.searchsorted(bins, np.arange(rows * columns + 1))
    return starts, members, (float(low[0]), float(low[1]), bin_m), (int(rows), int(columns))


def _counted(counts: Array) -> tuple[Array, Array]:
    """Return (i, k) for every k below counts[i]."""
    i = np.repeat(np.arange(len(counts)), counts)
    return i, np.arange(len(i)) - (np.cumsum(counts) - counts)[i]
