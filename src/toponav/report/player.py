"""The part of a run's report that plays it: its HTML, and the data for its scripts."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from toponav.geometry import Array, arc_lengths_m
from toponav.mapping.map_file import GridMap
from toponav.report import document, seen_map
from toponav.report.packing import packed
from toponav.report.plots import COLOURS
from toponav.report.records import LONGEST_PAUSE_S, Results, Sample, Story
from toponav.report.world_shapes import Drawing, world_corners, world_drawings

_SCRIPTS = ("unpack.js", "run.js", "plan.js", "strips.js", "events.js", "player.js")
_TRACK_POINTS, _TRACK_STEP_M = 40_000, 0.03
_MS = _MM = _MRAD = 0.001
_CM = 0.01

Columns = dict[str, dict[str, Any]]


def player(results: Results) -> tuple[str, str]:
    """Return the HTML and the script."""
    story, floor = results.story, results.floor
    drawings = world_drawings(results.world) if results.world else []
    floor = floor if floor and floor.free.size else None
    samples = _samples(story)
    texts = {text: k for k, text in enumerate(dict.fromkeys(e.text for e in story.events))}
    kinds = list(story.counts)
    run = {
        "duration": round(story.duration_s, 3),
        "clocks": story.clocks,
        "periods": story.periods_s,
        "body": story.body._asdict(),
        "bounds": _bounds(results, floor, np.column_stack((samples["x_m"], samples["y_m"]))),
        "drawings": [drawing._asdict() for drawing in drawings],
        "floor": floor and _floor(floor),
        "colours": COLOURS,
        "texts": list(texts),
        "kinds": kinds,
        "tables": {
            "samples": {name: packed(column, _MM) for name, column in samples.items()},
            **_scans(story),
            **_graph(story),
            **_events(story, texts, kinds),
            **_tracks(results),
        },
    }
    html = document.assets("player.html").replace("<!-- world -->", _legend(drawings))
    script = document.constant("packedRun", run) + document.assets(*_SCRIPTS)
    return html, f'"use strict";\n{script}'


def _samples(story: Story) -> dict[str, Array]:
    own = dict(zip(Sample._fields, np.array(story.samples, float).T, strict=True))
    if not np.nan_to_num(own["speed_mps"]).any():  # some odometry gives poses alone
        steps_m = np.hypot(np.diff(own["x_m"]), np.diff(own["y_m"]))
        own["speed_mps"][:-1] = steps_m / np.diff(own["t_s"])
    return own


def _legend(drawings: list[Drawing]) -> str:
    return "".join(
        f'<span><i style="background:{own.fill or "none"};border:1px '
        f'{"dashed" if own.dashed else "solid"} {own.line or own.fill}"></i>'
        f"{escape(own.name)}</span>"
        for own in drawings
        if own.name
    )


def _bounds(results: Results, floor: GridMap | None, driven_xy: Array) -> list[float]:
    """Return the left, bottom, right and top of what there is to see."""
    groups = [results.story.node_xy, driven_xy]
    if results.world:
        groups.append(world_corners(results.world))
    if floor:
        size_m = np.array(floor.free.shape[::-1]) * floor.resolution_m
        groups.append(floor.map_from_grid.apply(size_m * ((0, 0), (0, 1), (1, 0), (1, 1))))
    points = np.vstack(groups)
    points = points[np.isfinite(points).all(axis=1)]
    points = points if len(points) else np.zeros((1, 2))
    return [*(points.min(axis=0) - 0.4).tolist(), *(points.max(axis=0) + 0.4).tolist()]


def _floor(floor: GridMap) -> dict[str, Any]:
    return {
        "url": seen_map.picture_url(Image.fromarray(seen_map.kinds(floor))),
        "unknown": seen_map.COLOURS[seen_map.UNKNOWN],
        "origin": [float(value) for value in floor.map_from_grid],
        "cell": floor.resolution_m,
    }


def _scans(story: Story) -> dict[str, Columns]:
    scans = story.glimpses
    ranges = [scan.ranges_cm for scan in scans]
    return {
        "scans": {
            "t_s": packed([scan.t_s for scan in scans], _MS),
            **_places([scan.map_from_fan[:2] for scan in scans]),
            "yaw_rad": packed([scan.map_from_fan.yaw for scan in scans], _MRAD),
            "step_rad": packed([scan.step_rad for scan in scans], 1e-7),
            "first": _firsts(ranges),
        },
        "beams": {"range_m": packed(_joined(ranges) * _CM, _CM)},
    }


def _graph(story: Story) -> dict[str, Columns]:
    nodes, edges, seconds = story.nodes, story.edges, [own.seconds for own in story.values]
    a, b, look = (packed(column, 1) for column in edges.rows.T)
    return {
        "nodes": {
            "t_s": packed(nodes.t_s, _MS),
            "id": packed(nodes.ids, 1),
            **_places(nodes.rows, _CM),
        },
        "edges": {"t_s": packed(edges.t_s, _MS), "id": packed(edges.ids, 1)}
        | {"a": a, "b": b, "look": look},
        "values": {
            "t_s": packed([own.t_s for own in story.values], _MS),
            "goal_s": packed([own.goal_s for own in story.values], _MS),
            "first": _firsts(seconds),
        },
        "worth": {"seconds": packed(_joined(seconds), 0.1)},
    }


def _events(story: Story, texts: dict[str, int], kinds: list[str]) -> dict[str, Columns]:
    events, errands = story.events, story.errands
    points = [np.empty((0, 2)) if event.points is None else event.points for event in events]
    return {
        "events": {
            "t_s": packed([event.t_s for event in events], _MS),
            "end_s": packed([event.end_s for event in events], _MS),
            "kind": packed([kinds.index(event.kind) for event in events], 1),
            "text": packed([texts[event.text] for event in events], 1),
            "alarm": packed([event.alarm for event in events], 1),
            "first": _firsts(points),
        },
        "corners": _places(_joined(points), _CM),
        "trips": {
            "t_s": packed([errand.span.t_s for errand in errands], _MS),
            "end_s": packed([errand.span.end_s for errand in errands], _MS),
            **_places([errand.goal[:2] for errand in errands]),
            "arrived": packed([errand.outcome == "arrived" for errand in errands], 1),
        },
    }


def _tracks(results: Results) -> dict[str, Columns]:
    tracks = _timed(results)
    total_m = sum(arc_lengths_m(track[:, 1:3])[-1] for track in tracks)
    tracks = [_thin(track, max(_TRACK_STEP_M, total_m / _TRACK_POINTS)) for track in tracks]
    marks = _joined(tracks).reshape(-1, 4)
    return {
        "tracks": {"first": _firsts(tracks)},
        "marks": {"t_s": packed(marks[:, 0], _MS), **_places(marks[:, 1:3], _CM)},
    }


def _timed(results: Results) -> list[Array]:
    """Return the tracks with the timeline's times in place of stamps."""
    tracks = results.tracks()
    rows = _joined(tracks).reshape(-1, 4)
    steps_s = np.diff(rows[:, 0], prepend=results.story.clocks[0][1]).clip(0)
    if results.track is not None:  # or there may be any wait between trips
        steps_s[steps_s > LONGEST_PAUSE_S] = 0
    rows[:, 0] = np.cumsum(steps_s)
    return np.split(rows, np.cumsum([len(track) for track in tracks], dtype=int))[:-1]


def _thin(track: Array, step_m: float) -> Array:
    """Keep a point for each `step_m` driven, and both ends."""
    if len(track) < 3:
        return track
    firsts = np.unique(arc_lengths_m(track[:, 1:3]) // step_m, return_index=True)[1]
    return track[np.union1d(firsts, [len(track) - 1])]


def _places(points: ArrayLike, unit: float = _MM) -> Columns:
    x_m, y_m = np.reshape(points, (-1, 2)).T
    return {"x_m": packed(x_m, unit), "y_m": packed(y_m, unit)}


def _firsts(groups: Sequence[Array]) -> dict[str, Any]:
    """Return where each group starts when they are joined, and where the last ends."""
    return packed(np.cumsum([0, *map(len, groups)]), 1)


def _joined(groups: Sequence[Array]) -> Array:
    return np.concatenate(groups) if groups else np.empty(0)
