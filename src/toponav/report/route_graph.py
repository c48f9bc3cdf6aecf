"""The learned graph in the GeoJSON that Nav2's route server loads."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from toponav.geometry import Array
from toponav.polyline import segment_gap_m
from toponav.report.learned import Learned

LARGEST_MESSAGE_ID = 65_535  # nav2_msgs holds ids in 16 bits
STALL_PENALTY_S = 1000.0
_LEAST_TIME_S = 0.001  # Nav2 takes 0 to mean that no time is known
# As in Nav2's own graphs. It makes QGIS show metres.
_CRS = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}


def id_count(learned: Learned) -> int:
    ends = learned.ends[learned.is_open]
    return len(np.unique(ends)) + ends.size


def route_geojson(learned: Learned, frame: str) -> str:
    """Return the open edges, once each way, and their nodes: a feature a line."""
    head = json.dumps({"type": "FeatureCollection", "name": "toponav", "crs": _CRS})[:-1]
    features = ",\n".join(map(json.dumps, _features(learned, frame)))
    return f'{head}, "features": [\n{features}\n]}}\n'


def _features(learned: Learned, frame: str) -> Iterator[dict[str, Any]]:
    """No node shares its id with an edge, since Nav2 keeps one list of blocked ids for both.

    Its scorers throw on a whole number where they expect a float, so all figures are floats.
    """
    is_open = learned.is_open
    used, ends = np.unique(learned.ends[is_open], return_inverse=True)
    node_xy = learned.node_xy[used].round(3).tolist()
    for number, xy in enumerate(node_xy):
        yield _feature("Point", xy, {"id": number, "frame": frame})
    time_s = learned.lengths_m[:, None] * learned.slowness / learned.body.speed_mps
    penalty_s = learned.failure_odds * learned.wait_s + STALL_PENALTY_S * _passes_a_stall(learned)
    figures = np.column_stack((np.maximum(time_s, _LEAST_TIME_S), penalty_s, learned.failure_odds))
    rows = zip(ends.reshape(-1, 2).tolist(), figures[is_open].round(3).tolist(), strict=True)
    for k, ((a, b), (there_s, back_s, penalty, odds)) in enumerate(rows):
        for way, (start, end, taken_s) in enumerate(((a, b, there_s), (b, a, back_s))):
            properties = {
                "id": len(node_xy) + 2 * k + way,
                "startid": start,
                "endid": end,
                "cost": round(taken_s + penalty, 3),
                "metadata": {"abs_time_taken": taken_s, "penalty": penalty, "failure_odds": odds},
            }
            yield _feature("LineString", [node_xy[start], node_xy[end]], properties)


def _feature(kind: str, coordinates: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _passes_a_stall(learned: Learned) -> Array:
    lines, radius_m = learned.lines, learned.body.passable_m
    passes = np.zeros(len(lines), bool)
    reach_m = learned.lengths_m.max(initial=0.0) / 2 + radius_m
    middles = cKDTree(lines.mean(axis=1))
    for stall in learned.stalls_xy.tolist():
        for e in middles.query_ball_point(stall, reach_m):
            passes[e] |= segment_gap_m(*stall, *lines[e].ravel()) < radius_m
    return passes
