"""A run's trip times over its trips, in forms that show whether the robot is getting faster."""

from __future__ import annotations

from collections import Counter

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from toponav.geometry import Array
from toponav.report import document
from toponav.report.plots import COLOURS, FAILED, Drawn, Figure, chart_figure, trace
from toponav.report.records import Results, Trip

_SAME_PLACE_M = 0.6
_NOWHERE_M = 1e9  # a recording may hold a goal that is not a number
_SHORTEST_TRIP_M = 1.0  # below this, starting and stopping is all that a trip's time shows
_MOST_POINTS = 2_000
_SEARCHED_NODES = 20_000_000  # for all trips together


def trip_time_charts(results: Results) -> tuple[str, dict[str, Figure]]:
    """Return the charts' HTML and figures. Trips that cannot be compared get none."""
    trips, sections, figures = results.trips, [], {}
    series = repeated_trips(trips)
    if series:
        figures["times"] = _figure(_series_traces(trips, series), "Seconds", len(trips))
        hint = "One line for each two places that the robot drove between more than once."
        sections.append(document.section("Trip times", hint, document.chart("times", hint)))
    if sum(map(len, series[:2])) < len(trips) - 1 and len(paces := paces_spm(results)) > 1:
        figures["pace"] = _figure(_pace_traces(paces), "Seconds a metre", len(trips))
        hint = "Each arrival's time over the length of the shortest way known at the end."
        sections.append(document.section("Pace", hint, document.chart("pace", hint)))
    return document.side_by_side(sections), figures


def repeated_trips(trips: list[Trip]) -> list[list[int]]:
    """Return groups of trips between the same two places, either way round, largest first."""
    # Goals come first, so that they and not the poses reached are the places' centres.
    ends = np.array([t.goal[:2] for t in trips] + [t.start[:2] for t in trips], float).reshape(
        -1, 2
    )
    ends[~np.isfinite(ends)] = _NOWHERE_M
    tree, place = cKDTree(ends), np.full(len(ends), -1)
    for k in range(len(ends)):
        if place[k] < 0:
            near = np.array(tree.query_ball_point(ends[k], _SAME_PLACE_M))
            place[near[place[near] < 0]] = k
    pairs = [frozenset(pair) for pair in place.reshape(2, -1).T.tolist()]
    counts = Counter(pair for pair in pairs if len(pair) == 2).most_common(len(COLOURS))
    return [[k for k, own in enumerate(pairs) if own == pair] for pair, n in counts if n > 1]


def paces_spm(results: Results) -> Array:
    """Return rows of a trip's number and its seconds for each metre of the shortest way."""
    node_xy = results.story.node_xy
    arrived = [k for k, trip in enumerate(results.trips) if trip.outcome == "arrived"]
    if not len(node_xy):
        return np.empty((0, 2))
    a, b = results.story.open_edges.T
    lengths_m = np.hypot(*(node_xy[a] - node_xy[b]).T)
    graph = sparse.csr_matrix((lengths_m, (a, b)), (len(node_xy), len(node_xy)))
    tree, rows = cKDTree(node_xy), []
    for k in _spread(arrived, min(_MOST_POINTS, max(_SEARCHED_NODES // len(node_xy), 30))):
        trip = results.trips[k]
        ends = np.array((trip.start[:2], trip.goal[:2]))
        gaps_m, (first, last) = tree.query(ends)
        between_m = dijkstra(graph, directed=False, indices=first, limit=trip.length_m)[last]
        # The graph zigzags, and what was driven is also a way.
        way_m = min(between_m + gaps_m.sum(), trip.length_m)
        if way_m >= _SHORTEST_TRIP_M:
            rows.append((k, trip.time_s / way_m))
    return np.array(rows).reshape(-1, 2)


def _spread(numbers: list[int], most: int) -> list[int]:
    return numbers[:: len(numbers) // most + 1]


def _figure(traces: list[Drawn], unit: str, trips: int) -> Figure:
    return chart_figure(traces, "Trip", unit, **({"dtick": 1} if trips <= 12 else {}))


def _series_traces(trips: list[Trip], series: list[list[int]]) -> list[Drawn]:
    label = "Trip %{x}: %{y:.1f} s<extra></extra>"
    traces, failed = [], list[tuple[int, float]]()
    for numbers, colour in zip(series, COLOURS, strict=False):
        first, shown = trips[numbers[0]], _spread(numbers, _MOST_POINTS)
        name = " \u2194 ".join(f"({x:.1f}, {y:.1f})" for x, y, *_ in (first.start, first.goal))
        # A trip that gave up early is not a fast one.
        times = [(k, trips[k].time_s) for k in shown if trips[k].outcome == "arrived"]
        failed += [(k, trips[k].time_s) for k in shown if trips[k].outcome != "arrived"]
        mode = "lines+markers" if len(times) <= 200 else "lines"
        traces.append(
            trace(name, np.array(times), mode, line={"color": colour}, hovertemplate=label)
        )
    cross = {"symbol": "x", "size": 9, "color": FAILED}
    short = trace("Ended short", np.array(failed), "markers", marker=cross, hovertemplate=label)
    return [*traces, short]


def _pace_traces(paces: Array) -> list[Drawn]:
    label = "Trip %{x}: %{y:.2f} s/m<extra></extra>"
    dot = {"color": COLOURS[0], "size": 7 if len(paces) <= 200 else 3, "opacity": 0.55}
    traces = [trace("Trips", paces, "markers", marker=dot, hovertemplate=label)]
    if len(paces) >= 10:
        window = max(5, len(paces) // 10) | 1
        mean = ndimage.uniform_filter1d(paces[:, 1], window)
        line = np.column_stack((paces[:, 0], mean))
        traces.append(trace(f"Mean of {window}", line, "lines", line={"color": COLOURS[0]}))
    return traces
