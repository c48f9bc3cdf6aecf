"""Seen free space and obstacles: a growing grid, drawn from a prior map and from sweeps."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.mapping import evidence, keepout
from toponav.mapping.field import TILE, TILE_SUMMARY, Field, by_tile, summarise
from toponav.mapping.map_file import GridMap
from toponav.messages import KeepOut, Sweep
from toponav.robot import Body

CELL_M = 0.05
MAX_CELLS = 64_000_000
_MAX_PRIOR_CELLS = 16_000_000  # a larger prior map gets coarser cells
_MIDDLE_SPOT = 0x88


class SiteTooLarge(InputError):
    def __init__(self, cell_m: float) -> None:
        side_m = math.sqrt(MAX_CELLS) * cell_m
        super().__init__(f"the site is larger than the limit of {side_m:.0f} x {side_m:.0f} m")


def cell_size_m(prior: GridMap | None) -> float:
    if prior is None:
        return CELL_M
    area_m2 = np.prod(np.ptp(_corners(prior), axis=0))
    return CELL_M * math.ceil(math.sqrt(area_m2 / CELL_M**2 / _MAX_PRIOR_CELLS))


def _corners(prior: GridMap) -> Array:
    rows, columns = prior.free.shape
    corners = np.array([(0, 0), (columns, 0), (0, rows), (columns, rows)]) * prior.resolution_m
    return prior.map_from_grid.apply(corners)


class Grid:
    def __init__(self, body: Body, cell_m: float) -> None:
        self._body = body
        self._tile_m = cell_m * TILE
        self.first_tile = (0, 0)  # row and column, counted from the map frame's origin
        self.state: Array = np.zeros((0, 0), np.uint8)
        self.spot: Array = np.zeros((0, 0), np.uint8)
        self.tiles: Array = np.zeros((0, 0), TILE_SUMMARY)
        self._flags: Array = np.zeros((0, 0), np.uint8)
        self._mask: KeepOut | None = None
        self._forbidden: Array = np.zeros((0, 0), bool)  # has no cells while there is no mask
        reach_m = max(0.5, body.comfortable_m + 0.15, 4 * cell_m)
        self.field = Field(np.zeros((0, 0), np.uint8), 0.0, 0.0, cell_m, reach_m)

    def cover(self, low_m: Array, high_m: Array) -> None:
        """Grow to hold a box of (x, y), with a drivable rim of unseen tiles around it."""
        if self._grow(low_m, high_m) and self._mask:
            self.set_keepout(self._mask)

    def set_keepout(self, mask: KeepOut | None) -> None:
        """Count a mask's cells as obstacles in the field, though not in `state` or `spot`."""
        self._mask = mask = mask if mask and mask.forbidden.any() else None
        if not self.tiles.size:
            return
        if mask:
            # The way round a zone may lie beyond what has been seen.
            with contextlib.suppress(SiteTooLarge):
                self._grow(*keepout.bounds_m(mask))
        before = self._forbidden
        self._forbidden = keepout.forbidden_cells(mask, self.field) if mask else before[:0].copy()
        if before.size and mask:
            changed = before ^ self._forbidden
        else:
            changed = self._forbidden if mask else before
        rows, columns = np.nonzero(by_tile(changed).any(axis=(2, 3)))
        if len(rows):  # and a tile more, for the margin
            self._restamp_around(
                int(rows.min()) - 1,
                int(rows.max()) + 1,
                int(columns.min()) - 1,
                int(columns.max()) + 1,
            )

    def _grow(self, low_m: Array, high_m: Array) -> bool:
        rim_m = self.field.reach_m + 2 * self._tile_m
        low = np.floor((low_m[::-1] - rim_m) / self._tile_m)
        high = np.ceil((high_m[::-1] + rim_m) / self._tile_m)
        if self.tiles.size:
            old_low = np.array(self.first_tile)
            old_high = old_low + self.tiles.shape
            if (low >= old_low).all() and (high <= old_high).all():
                return False
            spare = np.maximum(8, np.array(self.tiles.shape) // 6)
            low = np.where(low < old_low, low - spare, old_low)
            high = np.where(high > old_high, high + spare, old_high)
        if np.prod(high - low) * TILE**2 > MAX_CELLS:
            raise SiteTooLarge(self.field.cell_m)
        rows, columns = (high - low).astype(int)
        row, column = (self.first_tile - low).astype(int) if self.tiles.size else (0, 0)

        def grown(layer: Array, scale: int) -> Array:
            new = np.zeros((rows * scale, columns * scale), layer.dtype)
            new[row * scale :, column * scale :][: layer.shape[0], : layer.shape[1]] = layer
            return new

        self.state, self.spot = grown(self.state, TILE), grown(self.spot, TILE)
        self.tiles, self._flags = grown(self.tiles, 1), grown(self._flags, 1)
        if self._forbidden.size:
            self._forbidden = grown(self._forbidden, TILE)
        self.first_tile = (int(low[0]), int(low[1]))
        self.field = self.field._replace(
            cells=grown(self.field.cells, TILE),
            x_m=float(low[1] * self._tile_m),
            y_m=float(low[0] * self._tile_m),
        )
        return True

    def add_prior(self, prior: GridMap) -> None:
        """Draw a map. Whatever it does not show as free is solid until the lidar sees through."""
        corners = _corners(prior)
        self.cover(corners.min(axis=0), corners.max(axis=0))
        field = self.field
        origin_m = np.array((field.x_m, field.y_m))
        free = np.pad(prior.free, 1)
        grid_from_map = prior.map_from_grid.inverse()
        centers_m = np.empty((self.state.shape[1], 2))
        centers_m[:, 0] = field.x_m + (np.arange(len(centers_m)) + 0.5) * field.cell_m
        for row in range(len(self.state)):
            centers_m[:, 1] = field.y_m + (row + 0.5) * field.cell_m
            source = np.floor(grid_from_map.apply(centers_m) / prior.resolution_m).astype(int) + 1
            source = source.clip(0, np.array(free.shape[::-1]) - 1)
            is_free = free[source[:, 1], source[:, 0]]
            self.state[row] = np.where(is_free, evidence.FREE, evidence.SOLID)
        self.spot[:] = _MIDDLE_SPOT
        # Sampling alone would lose walls thinner than a cell, so draw each surface as well.
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            faces = np.argwhere(~free & np.roll(free, (-dy, -dx), (0, 1)))[:, ::-1] - 0.5
            faces_m = prior.map_from_grid.apply(
                (faces + 0.45 * np.array((dx, dy))) * prior.resolution_m
            )
            u, v = ((faces_m - origin_m) / field.cell_m * 16).astype(int).T
            self.state[v // 16, u // 16] = evidence.SOLID
            self.spot[v // 16, u // 16] = v % 16 * 16 + u % 16
        self.redraw()

    def redraw(self) -> None:
        """Derive the whole field from `state` and `spot`."""
        self._restamp(0, len(self.tiles), 0, self.tiles.shape[1])

    def add_sweep(self, sweep: Sweep, map_from_base: Pose) -> None:
        fan = map_from_base @ sweep.base_from_fan
        body_m = self._body.swept_m + max(fan.distance_m(map_from_base), 2)
        sight_m = max(min(float(sweep.free_m.max()), evidence.SIGHT_M), body_m)
        center_m = np.array(fan[:2])
        self.cover(center_m - sight_m, center_m + sight_m)
        body = self._body
        evidence.add_sweep(
            self.field,
            self.state,
            self.spot,
            self._flags,
            sweep.free_m,
            sweep.hit,
            (fan.x, fan.y, fan.yaw),
            sweep.step_rad,
            min(body.half_y_m, body.half_x_m - abs(body.center_x_m)) + body.round_m,
            (map_from_base.x, map_from_base.y),
        )
        for index in np.flatnonzero(self._flags >= evidence.CLEARED).tolist():
            row, column = divmod(index, self.tiles.shape[1])
            self._restamp_around(row, row, column, column)

    def take_changes(self) -> tuple[Array, Array]:
        """Return the tiles that changed since the last call, and those that now drive otherwise."""
        index = np.flatnonzero(self._flags)
        self._flags.flat[index] = 0
        return index, index[summarise(self.field, self.tiles, index, self._body.passable_m)]

    def _restamp_around(self, row0: int, row1: int, column0: int, column1: int) -> None:
        """Redraw all that a change in these tiles, the last included, can reach."""
        around = math.ceil(self.field.reach_m / self._tile_m)
        self._restamp(row0 - around, row1 + around + 1, column0 - around, column1 + around + 1)

    def _restamp(self, row0: int, row1: int, column0: int, column1: int) -> None:
        rows, columns = self.tiles.shape
        r0, r1, c0, c1 = max(row0, 0), min(row1, rows), max(column0, 0), min(column1, columns)
        box = (r0 * TILE, r1 * TILE, c0 * TILE, c1 * TILE)
        evidence.restamp(self.field, self.state, self.spot, self._flags, box)
        evidence.forbid(self.field, self._forbidden, self._flags, box)
