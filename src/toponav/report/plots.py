"""Pieces of Plotly figures, as plain data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from toponav.geometry import Array

Figure = dict[str, Any]  # "data" and "layout"
Drawn = dict[str, Any]  # a trace or a shape

COLOURS = ("#2563eb", "#059669", "#9333ea", "#d97706", "#0891b2", "#db2777", "#4d7c0f")
FAILED = "#dc2626"

_LAYOUT = {
    "showlegend": True,
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "modebar": {"orientation": "v"},
    "font": {"family": "system-ui, sans-serif", "color": "#475569"},
    "hovermode": "closest",
}


def plan_figure(traces: list[Drawn], shapes: list[Drawn], **layout: Any) -> Figure:
    """Return a view from above, in metres."""
    axis = {"zeroline": False, "showgrid": False, "ticksuffix": " m", "automargin": True}
    axis["constrain"] = "domain"  # which keeps the labels beside the plan
    axes = {"xaxis": axis, "yaxis": {**axis, "scaleanchor": "x"}, "dragmode": "pan"}
    layout["margin"] = {"l": 10, "r": 28, "t": 10, "b": 10}  # the buttons are on the right
    return {"data": traces, "layout": {**_LAYOUT, **axes, "shapes": shapes, **layout}}


def chart_figure(traces: list[Drawn], x_title: str, y_title: str, **x_style: Any) -> Figure:
    """Return a chart whose y axis starts at zero."""
    axis = {"automargin": True, "gridcolor": "#eef1f5", "zerolinecolor": "#cbd2dc"}
    x_axis = {**axis, "title": {"text": x_title}, "zeroline": False, **x_style}
    y_axis = {**axis, "title": {"text": y_title}, "rangemode": "tozero"}
    return {"data": traces, "layout": {**_LAYOUT, "xaxis": x_axis, "yaxis": y_axis}}


def trace(name: str, points: Array, mode: str, **style: Any) -> Drawn:
    """Return an SVG trace, which unlike WebGL draws on every machine."""
    x, y = (
        [value if math.isfinite(value) else None for value in column]
        for column in np.round(np.asarray(points, dtype=float).reshape(-1, 2), 3).T.tolist()
    )
    hover = {} if "hovertemplate" in style else {"hoverinfo": "skip"}
    return {"name": name, "x": x, "y": y, "mode": mode, **hover, **style}


def shape(name: str, polylines: list[Array], **style: Any) -> Drawn:
    """Return groups of polylines (N, P, 2) as one SVG path.

    As a trace, each polyline would be an element of the page, and a large map would crawl.
    """
    path = svg_path(polylines)
    shown = {"visible": bool(path), "showlegend": True, "layer": "between"}
    return {"type": "path", "name": name, "path": path, **shown, **style}


def svg_path(polylines: list[Array]) -> str:
    return "".join(
        "M" + "L".join(f"{x:.3f},{y:.3f}" for x, y in line)
        for group in polylines
        for line in group.tolist()
    )


def closed_edges(lines: Array) -> Drawn:
    return shape("Closed edges", [lines], line={"color": FAILED, "width": 1.5, "dash": "2px,4px"})
