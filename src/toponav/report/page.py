"""A run's report.html: the world, the graph and the trips."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import numpy as np

from toponav.geometry import Array, arc_lengths_m
from toponav.report import document
from toponav.report.plots import COLOURS, FAILED, Drawn, closed_edges, plan_figure, shape, trace
from toponav.report.records import Results, Trip
from toponav.report.trip_times import trip_time_charts
from toponav.report.world_shapes import height_over_width, station_trace, world_shapes

_TRACK_POINTS = 40_000
_TRACK_STEP_M = 0.03
_GRAPH = "#b6c6dd"

_SCRIPT = """
const plan = document.getElementById("plan");
const rows = [...document.querySelectorAll("#trips tbody tr")];
const tracks = plan.data.flatMap((trace, index) => trace.legendgroup === "trips" ? [index] : []);
function choose(row) {
  const all = row.classList.contains("chosen");
  rows.forEach(other => other.classList.toggle("chosen", !all && other === row));
  Plotly.restyle(plan, {opacity: rows.map(other => all || other === row ? 1 : 0.1)}, tracks);
  plan.scrollIntoView({block: "nearest"});
}
for (const row of rows) {
  row.onclick = () => choose(row);
  row.onkeydown = event => { if (event.key === "Enter") choose(row); };
}
"""


def render_page(results: Results, settings: Mapping[str, Any]) -> str:
    """Return the page. `settings` are the run's, in JSON's types."""
    world = results.world
    # Plotly fits its axes to the shapes only if there is a trace, and a run may have no trip.
    anchor = np.vstack((world.boxes[:1, :2], world.circles[:1, :2]))
    traces = _trip_traces(results.trips) or [trace("", anchor, "none", showlegend=False)]
    traces.append(station_trace(world))
    charts, figures = trip_time_charts(results)
    figures["plan"] = plan_figure(traces, world_shapes(world) + _graph_shapes(results))
    label = "Floor plan with the graph and the trips"
    setting_rows = "".join(_setting_rows({"seed": results.seed, **settings}))
    body = f"""{_totals(results)}{charts}
<section>{document.plan("plan", label, height_over_width(world))}</section>
{_trip_table(results.trips)}
<section><details><summary>Settings</summary>
<div class="scroll"><table class="wordy">{setting_rows}</table></div></details></section>"""
    return document.document(world.name, "run", body, figures, _SCRIPT)


def _graph_shapes(results: Results) -> list[Drawn]:
    node_xy = np.asarray(results.node_xy, dtype=float).reshape(-1, 2)
    lines = node_xy[np.asarray(results.edges, dtype=int).reshape(-1, 2)]
    is_open = np.asarray(results.edge_open, dtype=bool)
    # A line of no length with round caps is a dot that keeps its size at any zoom.
    dots = np.stack((node_xy, node_xy), axis=1)
    dot = {"color": "#7d93b5", "width": 4 if len(node_xy) < 2_000 else 2}
    return [
        shape("Open edges", [lines[is_open]], line={"color": _GRAPH, "width": 0.8}),
        closed_edges(lines[~is_open]),
        shape("Nodes", [dots], line=dot),
    ]


def _trip_traces(trips: list[Trip]) -> list[Drawn]:
    if not trips:
        return []
    tracks = [np.asarray(trip.track, dtype=float).reshape(-1, 4)[:, 1:3] for trip in trips]
    total_m = sum(arc_lengths_m(track)[-1] for track in tracks)
    step_m = max(_TRACK_STEP_M, total_m / _TRACK_POINTS)
    traces = [
        trace(
            "Trips",
            _thin(track, step_m),
            "lines",
            line={"color": _colour(index), "width": 2.5 if len(trips) <= 10 else 1.5},
            legendgroup="trips",
            showlegend=index == 0,
            hovertemplate=f"Trip {index}<br>%{{x:.2f}}, %{{y:.2f}}<extra></extra>",
        )
        for index, track in enumerate(tracks)
    ]
    numbers = list(range(len(trips)))
    colours = [_colour(index) for index in numbers]
    label = "%{fullData.name}: trip %{text}<br>%{x:.2f}, %{y:.2f}<extra></extra>"
    ring = {"symbol": "circle-open", "size": 17, "color": colours, "line": {"width": 2}}
    star = {"symbol": "star", "size": 13, "color": colours, "line": {"color": "white", "width": 1}}
    starts, goals = np.array([t.start[:2] for t in trips]), np.array([t.goal[:2] for t in trips])
    failed = [i for i in numbers if trips[i].outcome != "arrived"]
    ends = np.array([tracks[i][-1] if len(tracks[i]) else starts[i] for i in failed])
    cross = {"symbol": "x", "size": 11, "color": FAILED}
    return [
        *traces,
        trace("Start", starts, "markers", marker=ring, hovertemplate=label, text=numbers),
        trace("Goal", goals, "markers", marker=star, hovertemplate=label, text=numbers),
        _goal_labels(goals),
        trace("Ended short", ends, "markers", marker=cross, hovertemplate=label, text=failed),
    ]


def _goal_labels(goals: Array) -> Drawn:
    """Name each goal by its first trips, unless there are too many goals to read."""
    trips_to = defaultdict(list)
    for index, (x, y) in enumerate(goals.tolist()):
        trips_to[x, y].append(str(index))
    text = [", ".join(own if len(own) <= 3 else [*own[:2], "\u2026"]) for own in trips_to.values()]
    shown = {"visible": len(text) <= 40, "showlegend": False, "textposition": "top center"}
    # A line break lifts the label clear of the goal's ring.
    return trace("", np.array(list(trips_to)), "text", text=[f"{t}<br> " for t in text], **shown)


def _thin(track_xy: Array, step_m: float) -> Array:
    """Keep a point for each `step_m` driven, and both ends."""
    if len(track_xy) < 3:
        return track_xy
    firsts = np.unique(arc_lengths_m(track_xy) // step_m, return_index=True)[1]
    return track_xy[np.union1d(firsts, [len(track_xy) - 1])]


def _colour(trip_index: int) -> str:
    return COLOURS[trip_index % len(COLOURS)]


def _totals(results: Results) -> str:
    trips = results.trips
    closed = len(results.edges) - np.count_nonzero(results.edge_open)
    totals = {
        "Arrived": f"{sum(trip.outcome == 'arrived' for trip in trips)} of {len(trips)}",
        "Driven": f"{sum(trip.length_m for trip in trips):,.1f} m",
        "Time": f"{sum(trip.time_s for trip in trips):,.1f} s",
        "Guard stops": f"{sum(trip.guard_stops for trip in trips):,}",
        "Nodes": f"{len(results.node_xy):,}",
        "Edges (closed)": f"{len(results.edges):,} ({closed:,})",
    }
    return document.totals(totals)


def _trip_table(trips: list[Trip]) -> str:
    if not trips:
        return document.section("Trips", "No trip was driven.")
    titles = ("Trip", "Outcome", "Start", "Goal", "Time (s)", "Length (m)", "Guard stops", "Reason")
    rows = (
        f'<tr tabindex="0"><td><i style="background:{_colour(index)}"></i>{index}</td>'
        f'<td class="{"arrived" if trip.outcome == "arrived" else "failed"}">'
        f"{escape(trip.outcome)}</td><td>{trip.start[0]:.2f}, {trip.start[1]:.2f}</td>"
        f"<td>{trip.goal[0]:.2f}, {trip.goal[1]:.2f}</td><td>{trip.time_s:.1f}</td>"
        f"<td>{trip.length_m:.1f}</td><td>{trip.guard_stops}</td><td>{escape(trip.reason)}</td></tr>"
        for index, trip in enumerate(trips)
    )
    table = document.table(titles, rows, 'id="trips" class="wordy"')
    return document.section("Trips", "Click a row to pick its track out on the plan.", table)


def _setting_rows(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _setting_rows(value, f"{prefix}{key}.")
        else:
            yield f"<tr><th>{escape(prefix + key)}</th><td>{escape(str(value))}</td></tr>"
