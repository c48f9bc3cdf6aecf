"""The site memory's tables, and a part of a site as rows of them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from toponav.geometry import Array, Pose
from toponav.localisation.pose_graph import LINK
from toponav.mapping.field import TILE, by_tile
from toponav.mapping.graph import EDGE_ROW, NODE_ROW
from toponav.mapping.grid import Grid
from toponav.mapping.map_file import GridMap
from toponav.mapping.part import Part
from toponav.mapping.site import HAZARD, ON_PRIOR, View
from toponav.messages import Sweep

FORMAT_VERSION = 2
# Every blob is a little-endian array. Each row of a part's tables begins with the part's number.
SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE nodes (part, id, x_m, y_m, keyframe, PRIMARY KEY (part, id));
CREATE TABLE edges (
    part, id, a, b, state, clearance_m, slowness_ab, slowness_ba, spread_ab, spread_ba,
    crossings_ab, crossings_ba, latest_slowness, crossed_m, sightings, seen_m, shut_for_s,
    watched_s, cleared, PRIMARY KEY (part, id));
CREATE TABLE keyframes (part, id, x_m, y_m, yaw_rad, surfaces BLOB, PRIMARY KEY (part, id));
CREATE TABLE views (
    part, id, sweep_order, base_x_m, base_y_m, base_yaw_rad, fan_x_m, fan_y_m, fan_yaw_rad,
    step_rad, free_m BLOB, hit BLOB, PRIMARY KEY (part, id));
CREATE TABLE links (
    part, id, a, b, x_m, y_m, yaw_rad, information BLOB, PRIMARY KEY (part, id));
CREATE TABLE hazards (part, id, x_m, y_m, keyframe, PRIMARY KEY (part, id));
CREATE TABLE tiles (part, row, col, state BLOB, spot BLOB, PRIMARY KEY (part, row, col));
"""
PART_TABLES = ("nodes", "edges", "keyframes", "views", "links", "hazards", "tiles")

Row = tuple[Any, ...]


def keyframe_rows(part: Part, first: int) -> Iterator[Row]:
    for k in range(first, len(part.site.views)):
        yield k, *part.site.poses[k].tolist(), part.tracker.surfaces[k].astype("<f4").tobytes()


def view_rows(part: Part, ids: Iterable[int]) -> Iterator[Row]:
    for k in ids:
        view = part.site.views[k]
        sweep = view.sweep
        beams = (sweep.free_m.astype("<f4").tobytes(), sweep.hit.tobytes())
        yield k, view.order, *view.keyframe_from_base, *sweep.base_from_fan, sweep.step_rad, *beams


def link_rows(part: Part, first: int) -> Iterator[Row]:
    for k, (a, b, offset, information) in enumerate(part.tracker.graph.links[first:], first):
        yield k, int(a), int(b), *offset.tolist(), information.astype("<f8").tobytes()


def tile_rows(grid: Grid, tiles: Iterable[tuple[int, int]]) -> Iterator[Row]:
    """Tiles are counted from the map frame's origin, so that they keep their keys as it grows."""
    state, spot = by_tile(grid.state), by_tile(grid.spot)
    for row, column in tiles:
        here = (row - grid.first_tile[0], column - grid.first_tile[1])
        if any(cells := state[here].tobytes()):
            yield row, column, cells, spot[here].tobytes()


def fill(part: Part, tables: dict[str, list[Row]]) -> None:
    """Load an empty part from its rows, in order of key. Raises ValueError on nonsense."""
    site, tracker = part.site, part.tracker
    nodes, edges = np.array(tables["nodes"], NODE_ROW), np.array(tables["edges"], EDGE_ROW)
    site.hazards = np.array([row[1:] for row in tables["hazards"]], HAZARD)
    links = [
        (r[1], r[2], r[3:6], np.frombuffer(r[6], "<f8").reshape(3, 3)) for r in tables["links"]
    ]
    tracker.graph.links = np.array(links, LINK)
    tracker.graph.poses = np.array([row[1:4] for row in tables["keyframes"]], float).reshape(-1, 3)
    tracker.surfaces = [
        np.frombuffer(row[4], "<f4").reshape(-1, 6).copy() for row in tables["keyframes"]
    ]
    site.add_keyframes([_view(*row[1:]) for row in tables["views"]], tracker.graph.poses)
    keyframes = len(site.poses)
    # Compiled code does not check bounds.
    if not (
        len(site.views) == keyframes
        and all(row[0] == k for name in PART_TABLES[:5] for k, row in enumerate(tables[name]))
        and all(_within(edges[end], 0, len(nodes)) for end in "ab")
        and all(_within(tracker.graph.links[end], 0, keyframes) for end in "ab")
        and all(_within(table["keyframe"], ON_PRIOR, keyframes) for table in (nodes, site.hazards))
        and (edges["a"] != edges["b"]).all()
        and np.isfinite(nodes["x"].sum() + nodes["y"].sum() + site.poses.sum())
        and (np.minimum(edges["slowness_ab"], edges["slowness_ba"]) >= 1).all()
        and all(_within(edges[name], 0, np.inf) for name in EDGE_ROW.names or ())
    ):
        raise ValueError("its graph is damaged")
    site.graph.put(nodes, edges)
    if not site.prior:  # a loop may have closed after the map was last drawn
        tracker.graph.solve()
    if rows := tables["tiles"]:
        grid, where = site.grid, np.array([row[:2] for row in rows])
        tile_m = TILE * grid.field.cell_m
        grid.cover(where.min(axis=0)[::-1] * tile_m, (where.max(axis=0)[::-1] + 1) * tile_m)
        where -= grid.first_tile
        for layer, column in ((grid.state, 2), (grid.spot, 3)):
            cells = np.frombuffer(b"".join(row[column] for row in rows), np.uint8)
            by_tile(layer)[where[:, 0], where[:, 1]] = cells.reshape(len(rows), TILE, TILE)
        grid.redraw()


def _within(values: Array, low: float, high: float) -> bool:
    return bool(((values >= low) & (values < high)).all())


def _view(order: int, *row: Any) -> View:
    free_m, hit = np.frombuffer(row[7], "<f4").copy(), np.frombuffer(row[8], np.uint8).copy()
    sweep = Sweep(0.0, Pose(), Pose(*row[3:6]), row[6], free_m, hit.reshape(free_m.shape))
    return View(Pose(*row[0:3]), sweep, order)


def prior_facts(prior: GridMap | None) -> dict[str, Any]:
    if prior is None:
        return {}
    layout = json.dumps([prior.free.shape, prior.resolution_m, prior.map_from_grid])
    return {"prior_layout": layout, "prior_cells": np.packbits((prior.free, prior.walls)).tobytes()}


def stored_prior(facts: dict[str, Any]) -> GridMap | None:
    if "prior_layout" not in facts:
        return None
    (rows, columns), resolution_m, origin = json.loads(facts["prior_layout"])
    cells = np.unpackbits(np.frombuffer(facts["prior_cells"], np.uint8))[: 2 * rows * columns]
    free, occupied = cells.reshape(2, rows, columns).astype(bool)
    return GridMap(free, resolution_m, Pose(*origin), occupied)
