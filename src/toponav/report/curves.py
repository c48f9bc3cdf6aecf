"""A training run's report: how the policy did on unseen courses as it learned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toponav.report import document
from toponav.report.plots import COLOURS, FAILED, Drawn, chart_figure, trace

History = Sequence[Mapping[str, float]]

# Title, hint and unit; and each line's name, key and colour.
_CHARTS = {
    "outcomes": (
        ("Outcomes", "The other courses ran out of time.", "Share of courses"),
        (("Arrived", "arrived", COLOURS[1]), ("Contact", "contact", FAILED)),
    ),
    "pace": (
        ("Pace", "Speed made good along the route.", "Share of top speed"),
        (("Pace", "pace", COLOURS[0]),),
    ),
    "reward": (
        ("Reward", "The policy with the highest so far is kept.", "Mean for a course"),
        (("Reward", "reward", COLOURS[2]),),
    ),
    "level": (
        ("Curriculum", "Of the training courses. The unseen ones are always at 1.", "Level"),
        (("Level", "level", COLOURS[3]),),
    ),
}


def render_curves(history: History, settings: Mapping[str, Any]) -> str:
    """Return the page. `history` has a row for each time that the policy was judged."""
    figures, sections, kept = {}, [], [row for row in history if row["promoted"]]
    for name, ((title, hint, unit), lines) in _CHARTS.items():
        traces = [
            _trace(label, history, key, "lines+markers", line={"color": colour})
            for label, key, colour in lines
        ]
        if name == "reward":
            star = {"symbol": "star", "size": 12, "color": COLOURS[1]}
            traces.append(_trace("Kept", kept, "reward", "markers", marker=star))
        figures[name] = chart_figure(traces, "Minutes of processor time", unit)
        sections.append(document.section(title, hint, document.chart(name, title)))
    totals = {"Policy kept": "none from this run"}
    if kept:
        totals = {
            "Policy kept at step": f"{kept[-1]['steps']:,}",
            "Arrived": f"{kept[-1]['arrived']:.1%}",
            "Contact": f"{kept[-1]['contact']:.1%}",
            "Pace": f"{kept[-1]['pace']:.2f}",
            "Steps stopped by the guard": f"{kept[-1]['guarded']:.2%}",
        }
    body = document.totals(totals) + document.side_by_side(sections)
    body += document.settings_table(settings)
    return document.document(settings["robot"] or "Any robot", "train", body, figures)


def _trace(name: str, rows: History, key: str, mode: str, **style: Any) -> Drawn:
    points = np.array([(row["minutes"], row[key]) for row in rows])
    return trace(name, points, mode, hovertemplate="%{x:.1f} min: %{y}<extra></extra>", **style)
