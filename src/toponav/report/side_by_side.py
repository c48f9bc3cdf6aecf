"""What the reports of `compare` share: a table of learners, and charts of the spread over seeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from toponav.geometry import Array
from toponav.report import document
from toponav.report.output import REPORT_NAME, SUMMARY_NAME, prepare_folder, replace_file
from toponav.report.plots import COLOURS, Drawn, Figure, chart_figure, trace

Chart = tuple[str, str, Figure]  # with its title and hint


def prepare_out(out: Path) -> None:
    prepare_folder(out, (SUMMARY_NAME, REPORT_NAME))


def columns(name: str, texts: Sequence[str], titles: Sequence[str]) -> str:
    return f"{name:21}" + "".join(
        f"{t:>{max(len(w), 6) + 2}}" for t, w in zip(texts, titles, strict=True)
    )


def band(name: str, index: int, x: Array, seeds: Array, hover: str) -> list[Drawn]:
    """Return the median and the range of curves (seeds, len(x))."""
    low, middle, high = (np.column_stack((x, y)) for y in np.percentile(seeds, (0, 50, 100), 0))
    colour, name = COLOURS[index % len(COLOURS)], escape(name)
    fill = {"fill": "toself", "fillcolor": f"{colour}22", "showlegend": False}
    line = {"line": {"color": colour, "width": 1.5}, "hovertemplate": hover}
    return [
        trace(f"{name} range", np.vstack((low, high[::-1])), "none", legendgroup=name, **fill),
        trace(name, middle, "lines" if len(x) > 1 else "markers", legendgroup=name, **line),
    ]


def dots(learners: Mapping[str, Array], unit: str, **y_style: Any) -> Figure:
    """Return a dot for each learner and seed."""
    points = np.array([(index, y) for index, row in enumerate(learners.values()) for y in row])
    marker = {"color": COLOURS[0], "opacity": 0.5, "size": 8}
    drawn = trace(unit, points, "markers", marker=marker, hovertemplate="%{y}<extra></extra>")
    names = [escape(name) for name in learners]
    figure = chart_figure([drawn], "", unit, tickvals=list(range(len(names))), ticktext=names)
    figure["layout"]["xaxis"]["tickangle"] = -45
    figure["layout"]["yaxis"] |= y_style
    figure["layout"]["showlegend"] = False
    return figure


def results(legend: str, titles: Sequence[str], cells: Mapping[str, Sequence[str]]) -> str:
    rows = (f"<tr><td>{'</td><td>'.join((escape(n), *row))}</td></tr>" for n, row in cells.items())
    table = document.table(("Learner", *titles), rows, 'class="figures"')
    return document.section("Results", legend, table)


def write_page(
    out: Path, name: str, top: str, charts: Mapping[str, Chart], settings: Mapping[str, Any]
) -> Path:
    """`top` is the HTML above the charts. Returns the page's path."""
    sections = (
        document.section(title, hint, document.chart(key, title))
        for key, (title, hint, _) in charts.items()
    )
    body = top + document.side_by_side(sections) + document.settings_table(settings)
    figures, style = {key: c[2] for key, c in charts.items()}, ".scroll { max-height: none; }"
    replace_file(out / REPORT_NAME, document.document(name, "compare", body, figures, style))
    return out / REPORT_NAME
