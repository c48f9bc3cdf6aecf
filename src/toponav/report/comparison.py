"""What `compare` prints, and leaves in `--out`: summary.json and report.html."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.report import document, side_by_side
from toponav.report.output import write_summary
from toponav.report.plots import Drawn, Figure, chart_figure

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
    return f"{task}\n{_LEGEND}\n\n{side_by_side.columns('', _TITLES, _TITLES)}"


def line(result: Comparison, name: str) -> str:
    return side_by_side.columns(name, cells(result.learners[name], result.optimum_s), _TITLES)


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
    write_summary(out, summary)
    return _write_page(result, out)


def _write_page(result: Comparison, out: Path) -> Path:
    settings, hint = result.settings, "The median over seeds, and their range."
    families = dict.fromkeys(result.families[name] for name in result.learners)
    charts = {f"curves{i}": (f, hint, _curves(result, f)) for i, f in enumerate(families)}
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
        factor = 1000 if unit.endswith(" ms") else 1
        values = {
            name: factor * measures(runs, result.optimum_s)[:, column]
            for name, runs in result.learners.items()
        }
        charts[title.split()[0].lower()] = (title, hint, side_by_side.dots(values, unit, **_LOG))
    totals = {"Best route": f"{result.optimum_s:.1f} s", "Nodes": f"{result.nodes:,}"}
    totals |= {name.capitalize(): str(settings[name]) for name in ("trips", "seeds", "prior")}
    rows = {name: cells(runs, result.optimum_s) for name, runs in result.learners.items()}
    top = document.totals(totals) + side_by_side.results(_LEGEND, _TITLES, rows)
    return side_by_side.write_page(out, Path(settings["world"]).stem, top, charts, settings)


def _curves(result: Comparison, family: str) -> Figure:
    trips = result.settings["trips"]
    firsts = np.arange(0, trips, math.ceil(trips / _MOST_POINTS))
    sizes, traces = np.diff(firsts, append=trips), list[Drawn]()
    for index, name in enumerate(n for n in result.learners if result.families[n] == family):
        time_s = np.add.reduceat([run.time_s for run in result.learners[name]], firsts, axis=1)
        hover = "Trip %{x}: %{y} times the optimum"
        traces += side_by_side.band(
            name, index, firsts + 1, time_s / sizes / result.optimum_s, hover
        )
    figure = chart_figure(traces, "Trip", "Time over the optimum")
    worst = max(run.time_s.max() for runs in result.learners.values() for run in runs)
    highest = math.log10(worst / result.optimum_s) + 0.05  # the same for every family
    figure["layout"]["yaxis"] |= {**_LOG, "range": [-0.05, highest]}
    return figure
