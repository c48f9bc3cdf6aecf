"""A copy of the mapper's graph and clearance field, kept up to date from its updates."""

from __future__ import annotations

import numpy as np

from toponav.geometry import Array
from toponav.mapping.field import TILE, TILE_SUMMARY, Field, by_tile, summarise
from toponav.mapping.graph import Graph
from toponav.messages import MapUpdate


def update_of(
    graph: Graph,
    field: Field,
    changes: tuple[int, Array, Array] | None = None,
    stamp_s: float = 0.0,
    version: int = 0,
) -> MapUpdate:
    """Return a whole map, or its `changes`: the first new node, edge ids and tile indices."""
    tiles = by_tile(field.cells)
    rows, columns = tiles.shape[:2]
    first, edge_ids, index = changes or (0, graph.edges["id"], np.flatnonzero(tiles.any((2, 3))))
    return MapUpdate(
        stamp_s,
        version,
        changes is None,
        graph.node_rows(first),
        graph.edge_rows(edge_ids),
        *field[1:],
        rows,
        columns,
        index.astype(np.int32),
        tiles[np.divmod(index, max(columns, 1))].ravel(),
    )


class SiteView:
    def __init__(self, passable_m: float) -> None:
        self.version = -1
        self.graph = Graph()
        self._passable_m = passable_m
        self.field = Field(np.zeros((0, 0), np.uint8), 0.0, 0.0, 1.0, 1.0)
        self.tiles: Array = np.zeros((0, 0), TILE_SUMMARY)

    def apply(self, update: MapUpdate) -> bool:
        """Take an update. Returns False, and changes nothing, if one before it was missed."""
        if update.whole:
            self.graph = Graph()
        elif update.version != self.version + 1:
            return False
        self.version = update.version
        if len(update.nodes) or len(update.edges):
            self.graph.put(update.nodes, update.edges)
        shape = (update.tile_rows, update.tile_columns)
        if update.whole or shape != self.tiles.shape:
            old, old_tiles = self.field, self.tiles
            cells = np.zeros((shape[0] * TILE, shape[1] * TILE), np.uint8)
            origin = (update.origin_x_m, update.origin_y_m)
            self.field = Field(cells, *origin, update.cell_m, update.reach_m)
            self.tiles = np.zeros(shape, TILE_SUMMARY)
            if not update.whole and old_tiles.size:
                row = round((old.y_m - update.origin_y_m) / update.cell_m / TILE)
                column = round((old.x_m - update.origin_x_m) / update.cell_m / TILE)
                where = np.s_[row : row + len(old_tiles), column : column + old_tiles.shape[1]]
                by_tile(cells)[where], self.tiles[where] = by_tile(old.cells), old_tiles
        if len(update.tile_index):
            index = update.tile_index.astype(np.int64)
            changed = update.tile_cells.reshape(-1, TILE, TILE)
            by_tile(self.field.cells)[np.divmod(index, shape[1])] = changed
            summarise(self.field, self.tiles, index, self._passable_m)
        return True
