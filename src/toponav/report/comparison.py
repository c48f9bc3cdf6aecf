"""What `compare` prints, and leaves in `--out`: summary.json and report.html."""

from __future__ import annotations

import json
import math
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.report import document
from toponav.report.output import REPORT_NAME, prepare_folder, replace_file
from toponav.report.plots import COLOURS, Drawn, Figure, chart_figure, trace

_SUMMARY = "summary.json"
_TITLES = ("First", "Last tenth", "Final", "Driving, h", "Compute, s", "Timeouts")
_LEGEND = """First, last tenth and final are trip times over the optimum. The final trip is one
more, without exploring. Each is the median over seeds, and timeouts are their sum."""
_MOST_POINTS = 200  # of a curve
_LOG = {"type": "log", "minorloglabels": "complete"}


class Run(NamedTuple):
    """One learner on one seed."""

    time_s: Array  # of each trip
    timeouts: int
    compute_s: float
    final_s: float  # infinite if that trip timed out


class Comparison(NamedTuple):
    settings: dict[str, Any]
    start: list[float]
    goal: list[float]
    nodes: int
    optimum_s: float
    families: dict[str, str]  # the learners of one share a chart
    learners: dict[str, list[Run]]


def measures(runs: list[Run], optimum_s: float) -> Array:
    """Return a row for each seed, in the order of `_TITLES`."""
    rows = []
    for time_s, timeouts, compute_s, final_s in runs:
        trips_s = np.array((time_s[0], time_s[-math.ceil(len(time_s) / 10) :].mean(), final_s))
        rows.append((*trips_s / optimum_s, time_s.sum() / 3600, compute_s, timeouts))
    return np.array(rows)


def cells(runs: list[Run], optimum_s: float) -> list[str]:
    rows = measures(runs, optimum_s)
    middles = np.median(rows[:, :-1], axis=0)
    figures = [f"{x:.{3 if x < 0.1 else 2 if x < 10 else 1 if x < 100 else 0}f}" for x in middles]
    return [*(text.replace("inf", "timeout") for text in figures), f"{rows[:, -1].sum():.0f}"]


def heading(result: Comparison) -> str:
    ends = "From ({:g}, {:g}) to ({:g}, {:g})".format(*result.start, *result.goal)
    task = f"{ends} on {result.nodes:,} nodes, the best route takes {result.optimum_s:.1f} s."
    return f"{task}\n{_LEGEND}\n\n{_columns('', _TITLES)}"


def line(result: Comparison, name: str) -> str:
    return _columns(name, cells(result.learners[name], result.optimum_s))


def _columns(name: str, texts: Any) -> str:
    return f"{name:21}" + "".join(
        f"{t:>{max(len(w), 6) + 2}}" for t, w in zip(texts, _TITLES, strict=True)
    )


def prepare_out(out: Path) -> None:
    prepare_folder(out, (_SUMMARY, REPORT_NAME))


def write(result: Comparison, out: Path) -> Path:
    """Write the numbers before the picture, and return the report's path."""
    learners = {
        name: {
            "time_s": np.mean([run.time_s for run in runs], axis=0).tolist(),
            "seeds": [
                run._asdict()
                | {"time_s": run.time_s.tolist()}
                | ({"final_s": None} if math.isinf(run.final_s) else {})
                for run in runs
            ],
        }
        for name, runs in result.learners.items()
    }
    summary = {**result._asdict(), "seed": result.settings["seed"], "learners": learners}
    del summary["families"]
    replace_file(out / _SUMMARY, json.dumps(summary, indent=2, allow_nan=False) + "\n")
    replace_file(out / REPORT_NAME, _page(result))
    return out / REPORT_NAME


def _page(result: Comparison) -> str:
    settings, figures, curves, bars = result.settings, {}, [], []
    for index, family in enumerate(dict.fromkeys(result.families[n] for n in result.learners)):
        figures[f"curves{index}"] = _curves(result, family)
        hint = "The median over seeds, and their range."
        curves.append(document.section(family, hint, document.chart(f"curves{index}", "Curves")))
    for column, title, hint, unit in (
        (3, "Driving time", "For all the trips.", "Hours"),
        (4, "Compute time", "The planners run a step at a time from Python.", "Processor ms"),
        (
            2,
            "Final quality",
            "One more trip, without exploring. A timeout has no dot.",
            "Over the optimum",
        ),
    ):
        figures[key := title.split()[0].lower()] = _spreads(result, column, unit)
        bars.append(document.section(title, hint, document.chart(key, title)))
    rows = (
        f"<tr><td>{'</td><td>'.join((escape(name), *cells(runs, result.optimum_s)))}</td></tr>"
        for name, runs in result.learners.items()
    )
    given = (f"<tr><th>{k}</th><td>{escape(str(v))}</td></tr>" for k, v in settings.items())
    totals = {"Best route": f"{result.optimum_s:.1f} s", "Nodes": f"{result.nodes:,}"}
    totals |= {name.capitalize(): str(settings[name]) for name in ("trips", "seeds", "prior")}
    body = (
        document.totals(totals),
        document.section(
            "Results", _LEGEND, document.table(("Learner", *_TITLES), rows, 'class="figures"')
        ),
        document.side_by_side(curves + bars),
        document.section(
            "Settings", "", document.table(("Setting", "Value"), given, 'class="wordy"')
        ),
    )
    name, style = Path(settings["world"]).stem, ".scroll { max-height: none; }"
    return document.document(name, "compare", "".join(body), figures, style)


def _curves(result: Comparison, family: str) -> Figure:
    trips = result.settings["trips"]
    firsts = np.arange(0, trips, math.ceil(trips / _MOST_POINTS))
    sizes, traces = np.diff(firsts, append=trips), list[Drawn]()
    for index, name in enumerate(n for n in result.learners if result.families[n] == family):
        time_s = np.add.reduceat([run.time_s for run in result.learners[name]], firsts, axis=1)
        low, middle, high = (
            np.column_stack((firsts + 1, row))
            for row in np.percentile(time_s / sizes / result.optimum_s, (0, 50, 100), axis=0)
        )
        colour, name = COLOURS[index % len(COLOURS)], escape(name)
        band = {"fill": "toself", "fillcolor": f"{colour}22", "showlegend": False}
        hover = "Trip %{x}: %{y} times the optimum"
        traces += [
            trace(f"{name} range", np.vstack((low, high[::-1])), "none", legendgroup=name, **band),
            trace(
                name,
                middle,
                "lines" if trips > 1 else "markers",
                legendgroup=name,
                line={"color": colour, "width": 1.5},
                hovertemplate=hover,
            ),
        ]
    figure = chart_figure(traces, "Trip", "Time over the optimum")
    worst = max(run.time_s.max() for runs in result.learners.values() for run in runs)
    highest = math.log10(worst / result.optimum_s) + 0.05  # the same for every family
    figure["layout"]["yaxis"] |= {**_LOG, "range": [-0.05, highest]}
    return figure


def _spreads(result: Comparison, column: int, unit: str) -> Figure:
    """Return a dot for each learner and seed."""
    rows = [measures(runs, result.optimum_s)[:, column] for runs in result.learners.values()]
    factor = 1000 if unit.endswith(" ms") else 1
    points = np.array([(index, factor * y) for index, row in enumerate(rows) for y in row])
    marker = {"color": COLOURS[0], "opacity": 0.5, "size": 8}
    dots = trace(unit, points, "markers", marker=marker, hovertemplate="%{y}<extra></extra>")
    names = [escape(name) for name in result.learners]
    figure = chart_figure([dots], "", unit, tickvals=list(range(len(names))), ticktext=names)
    figure["layout"]["xaxis"]["tickangle"] = -45
    figure["layout"]["yaxis"] |= _LOG
    figure["layout"]["showlegend"] = False
    return figure
