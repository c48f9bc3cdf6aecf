"""Plans of a site's part, with its graph coloured by learned speed or by failure odds."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from toponav.geometry import Array
from toponav.report import plots
from toponav.report.learned import DOUBTFUL_ODDS, SLOW_SHARE, Learned, Place, wait_text
from toponav.report.plots import Drawn, Figure
from toponav.report.seen_map import OCCUPIED, kinds, picture_url

# Both run from good to bad, and darken, so that they can be told apart without hue.
_SPEED_SHARES = (np.inf, 0.85, SLOW_SHARE, 0.5, 0.3, 0.0)
_SPEED_COLOURS = ("#38bdf8", "#facc15", "#f97316", "#be123c", "#4c0519")
_ODDS = (DOUBTFUL_ODDS, 0.25, 0.5, 0.75, np.inf)
_ODDS_COLOURS = _SPEED_COLOURS[1:]
_PLAIN, _INK = "#c5cfdd", "#0f172a"
_MOST_LINES = 20_000  # more make the page crawl, so plain ones are then painted on the floor
_MOST_LABELS = 2_000
_SHARP_PIXELS = 2_500


def speed_plan(learned: Learned, places: list[Place]) -> Figure:
    speed_mps, bands = learned.speed_mps, []
    for high, low in itertools.pairwise(np.array(_SPEED_SHARES) * learned.body.speed_mps):
        name = f"{low:.2f}+ m/s" if high == np.inf else f"{low:.2f}-{high:.2f}"
        bands.append((name, learned.is_open & (speed_mps >= low) & (speed_mps < high)))
    shown = _first(np.argsort(speed_mps), learned.is_driven)
    text = [f"{speed:.2f} m/s" for speed in speed_mps[shown]]
    return _plan(
        learned, "Not driven", bands, _SPEED_COLOURS, _labels(learned, shown, text), places
    )


def odds_plan(learned: Learned, places: list[Place]) -> Figure:
    odds, bands = learned.failure_odds, []
    for low, high in itertools.pairwise(_ODDS):
        bands.append((f"{100 * low:.0f}-{min(high, 1):.0%}", (odds >= low) & (odds < high)))
    shown = _first(np.argsort(-odds), odds >= 0.01)
    text = [f"Shut on {odds[e]:.0%} of visits, for {wait_text(learned.wait_s[e])}" for e in shown]
    plain = f"Under {DOUBTFUL_ODDS:.0%}"
    return _plan(learned, plain, bands, _ODDS_COLOURS, _labels(learned, shown, text), places)


def _first(order: Array, wanted: Array) -> Array:
    return np.asarray(order[wanted[order]][:_MOST_LABELS])


def _labels(learned: Learned, edges: Array, text: list[str]) -> Drawn:
    """Return unseen markers, since a shape says nothing when the pointer is over it."""
    label = "%{text}<br>%{x:.1f}, %{y:.1f}<extra></extra>"
    style = {"marker": {"opacity": 0, "color": _INK}, "showlegend": False, "hovertemplate": label}
    return plots.trace("Labels", learned.lines[edges].mean(axis=1), "markers", text=text, **style)


def _plan(
    learned: Learned,
    plain_name: str,
    bands: list[tuple[str, Array]],
    colours: tuple[str, ...],
    labels: Drawn,
    places: list[Place],
) -> Figure:
    lines, floor = learned.lines, learned.floor
    plain = lines[learned.is_open & ~np.any([chosen for _, chosen in bands], axis=0)]
    painted, plain = (plain, plain[:0]) if len(plain) > _MOST_LINES else (plain[:0], plain)
    width = 3 if len(lines) < 1_000 else 2
    shapes = [
        plots.shape(plain_name, [plain], line={"color": _PLAIN, "width": 0.8}),
        *(
            plots.shape(name, [lines[chosen]], line={"color": colour, "width": width})
            for (name, chosen), colour in zip(bands, colours, strict=True)
        ),
        plots.closed_edges(lines[~learned.is_open]),
    ]
    corners = np.array(((0, 0), floor.free.shape[::-1])) * floor.resolution_m
    corners = floor.map_from_grid.apply(corners)
    cross = {"symbol": "x", "size": 11, "color": "#7e22ce", "line": {"color": "white", "width": 1}}
    where = "Stalled at %{x:.1f}, %{y:.1f}<extra></extra>"
    traces = [
        # Plotly does not fit its axes to an image.
        plots.trace("Corners", corners, "lines", line={"width": 0}, showlegend=False),
        labels,
        plots.trace("Stalls", learned.stalls_xy, "markers", marker=cross, hovertemplate=where),
        _numbers(places),
    ]
    return plots.plan_figure(traces, shapes, images=[_floor_image(learned, painted, corners)])


def _numbers(places: list[Place]) -> Drawn:
    return plots.trace(
        "Places",
        np.array([place.xy for place in places]),
        "markers+text",
        text=[str(k + 1) for k in range(len(places))],
        textfont={"color": _INK, "size": 11},
        marker={"size": 17, "color": "#ffffffcc", "line": {"color": _INK, "width": 1}},
        showlegend=False,
    )


def _floor_image(learned: Learned, painted: Array, corners: Array) -> dict[str, Any]:
    floor = learned.floor
    image = Image.fromarray(kinds(floor))
    pen = ImageDraw.Draw(image)
    for line in ((painted - corners[0]) / floor.resolution_m).reshape(-1, 4).tolist():
        pen.line(line, fill=OCCUPIED + 1)
    # Browsers blur what they enlarge. Told not to, they drop thin walls from what they shrink.
    times = max(1, _SHARP_PIXELS // max(image.size))
    image = image.resize((image.width * times, image.height * times), Image.Resampling.NEAREST)
    (left, bottom), (right, top) = corners.tolist()
    return {
        "source": picture_url(image, _PLAIN),
        **{"xref": "x", "yref": "y", "x": left, "y": top},
        **{"sizex": right - left, "sizey": top - bottom, "sizing": "stretch", "layer": "below"},
    }
