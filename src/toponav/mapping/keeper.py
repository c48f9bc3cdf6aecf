"""Keeps an atlas in its memory file: loads it, and writes what has changed."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.mapping import records
from toponav.mapping.atlas import Atlas
from toponav.mapping.field import by_tile
from toponav.mapping.map_file import GridMap
from toponav.mapping.part import Part
from toponav.mapping.records import PART_TABLES, Row
from toponav.memory.reader import ReadTable
from toponav.memory.store import Store
from toponav.robot import Body

_log = logging.getLogger(__name__)


@dataclass
class _Unsaved:
    """Of one part: the first new row of tables that only grow, and the changed rows of others."""

    nodes: int = 0
    keyframes: int = 0
    links: int = 0
    edges: set[int] = field(default_factory=set)
    views: set[int] = field(default_factory=set)
    tiles: set[tuple[int, int]] = field(default_factory=set)

    @classmethod
    def nothing(cls, part: Part) -> _Unsaved:
        return cls(len(part.site.graph.nodes), len(part.site.views), len(part.tracker.graph.links))

    @classmethod
    def everything(cls, part: Part) -> _Unsaved:
        unsaved = cls(edges=set(range(len(part.site.graph.edges))))
        unsaved.add_tiles(part, np.flatnonzero(by_tile(part.site.grid.state).any(axis=(2, 3))))
        return unsaved

    def add_tiles(self, part: Part, index: Array) -> None:
        grid = part.site.grid
        rows, columns = np.divmod(index, max(grid.tiles.shape[1], 1))
        rows, columns = rows + grid.first_tile[0], columns + grid.first_tile[1]
        self.tiles.update(zip(rows.tolist(), columns.tolist(), strict=True))

    def rows(self, part: Part) -> dict[str, Iterable[Row]]:
        site = part.site
        return {
            "nodes": site.graph.node_rows(self.nodes).tolist(),
            "edges": site.graph.edge_rows(np.fromiter(self.edges, int)).tolist(),
            "keyframes": records.keyframe_rows(part, self.keyframes),
            "views": records.view_rows(
                part, {*self.views, *range(self.keyframes, len(site.views))}
            ),
            "links": records.link_rows(part, self.links),
            "tiles": records.tile_rows(site.grid, self.tiles),
        }


class Keeper:
    def __init__(
        self,
        folder: Path,
        atlas: Atlas,
        part_on: Callable[[GridMap | None], Part],
        prior: GridMap | None,
        body: Body,
    ) -> None:
        """Fill an empty atlas from the folder, if that holds anything."""
        self._store = Store(folder, records.SCHEMA, records.FORMAT_VERSION)
        self._atlas, self._body = atlas, body
        self._unsaved: _Unsaved | None = None  # of the current part; None when all must be written
        try:
            self._store.load(lambda: self._open(part_on, prior))
        except InputError:
            self._store.close()
            raise

    def note(self, tile_index: Array, edge_ids: Array) -> None:
        if self._unsaved:
            self._unsaved.add_tiles(self._atlas.part, tile_index)
            self._unsaved.edges.update(edge_ids.tolist())

    def note_keyframe(self, k: int) -> None:
        if self._unsaved:
            self._unsaved.views.add(k)

    def note_everything(self) -> None:
        self._unsaved = None

    def save(self) -> None:
        atlas = self._atlas
        facts: dict[str, Any] = {
            "last_known": json.dumps(atlas.last_known),
            "body": json.dumps(self._body._asdict()),
            "node_spacing_m": atlas.part.site.spacing_m,
        }
        if self._unsaved:
            due, clear = {atlas.index: self._unsaved}, ["hazards"]
        else:
            due = {n: _Unsaved.everything(part) for n, part in enumerate(atlas.parts)}
            clear = list(PART_TABLES)
            facts |= records.prior_facts(atlas.parts[0].site.prior)
            facts |= {"parts": len(atlas.parts), "passable_m": self._body.passable_m}
            facts["masked"] = atlas.parts[0].site.is_masked
        tables: dict[str, list[Row]] = {name: [] for name in PART_TABLES}
        for n, unsaved in due.items():
            for name, rows in unsaved.rows(atlas.parts[n]).items():
                tables[name] += [(n, *row) for row in rows]
        for n, part in enumerate(atlas.parts):
            tables["hazards"] += [(n, k, *row) for k, row in enumerate(part.site.hazards.tolist())]
        try:
            self._store.write({"facts": facts.items(), **tables}, clear)
        except InputError as error:  # a full disk should not strand the robot
            _log.error("%s; trying again shortly", error)
        else:
            self._unsaved = _Unsaved.nothing(atlas.part)

    def close(self) -> None:
        self._store.close()

    def _open(self, part_on: Callable[[GridMap | None], Part], prior: GridMap | None) -> None:
        atlas, facts = self._atlas, dict(self._store.read("facts"))
        atlas.parts[:], atlas.last_known = [], None
        if not facts:
            return
        if any(facts.get(name) != value for name, value in records.prior_facts(prior).items()):
            raise InputError(
                f"{self._store.path} was learned without this map; give another --memory folder"
            )
        parts = stored_parts(self._store.read, facts, part_on)
        for part in parts:
            if facts["passable_m"] == self._body.passable_m and not facts["masked"]:
                part.site.grid.take_changes()
                self._unsaved = _Unsaved.nothing(parts[0])
            else:  # another robot fits through other gaps, and a keep-out zone may have gone
                part.site.update_graph(None)
        atlas.parts[:], atlas.last_known = parts, _stored_last_known(facts)


def stored_parts(
    read: ReadTable, facts: dict[str, Any], part_on: Callable[[GridMap | None], Part]
) -> list[Part]:
    stored = {name: sorted(read(name), key=lambda row: row[:3]) for name in PART_TABLES}
    parts = [part_on(None if n else records.stored_prior(facts)) for n in range(facts["parts"])]
    for n, part in enumerate(parts):
        own = {name: [row[1:] for row in rows if row[0] == n] for name, rows in stored.items()}
        records.fill(part, own)
    return parts


def _stored_last_known(facts: dict[str, Any]) -> tuple[int, Pose, Pose] | None:
    if known := json.loads(facts["last_known"]):
        return range(facts["parts"])[known[0]], Pose(*known[1]), Pose(*known[2])
    return None
