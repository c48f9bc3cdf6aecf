"""What `compare --task control` prints, and leaves in `--out`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from toponav.geometry import Array
from toponav.report import document, side_by_side
from toponav.report.output import write_summary
from toponav.report.plots import Figure, chart_figure, trace

RANDOM = "random arcs"
_TITLES = (
    "Reward",
    "Worst seed",
    "Over random",
    "+-",
    "Arrived",
    "Contact",
    "Pace",
    "Driving, h",
    "Compute, s",
)
_FORMATS = (".2f", ".2f", ".1f", ".1f", ".1%", ".1%", ".2f", ".1f", ".0f")
_LEGEND = """Each figure is a mean over seeds, on the same unseen courses. Over random is the reward
gained on each course, with its 95% interval over courses. Pace is the share of top speed made good.
Driving and compute are what learning took."""


class Run(NamedTuple):
    """One learner on one seed, or a driver that does not learn."""

    courses: dict[str, Array]  # each course's reward, arrived, contact and pace, at the end
    curve: list[tuple[float, float]]  # processor seconds, and the reward on the first courses
    driving_s: float = 0.0
    compute_s: float = 0.0
    policy: bytes = b""


class Comparison(NamedTuple):
    settings: dict[str, Any]
    curve_courses: int
    references: dict[str, list[Run]]
    families: dict[str, str]  # the learners of one share a chart
    learners: dict[str, list[Run]]

    @property
    def rows(self) -> dict[str, list[Run]]:
        return self.references | self.learners


def cells(result: Comparison, name: str) -> list[str]:
    runs = result.rows[name]
    rewards, *others = (
        np.array([run.courses[key] for run in runs])
        for key in ("reward", "arrived", "contact", "pace")
    )
    gains = rewards.mean(0) - result.references[RANDOM][0].courses["reward"]
    doubt = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    spent = np.mean([(run.driving_s / 3600, run.compute_s) for run in runs], axis=0)
    figures = (rewards.mean(), rewards.mean(1).min(), gains.mean(), doubt, *map(np.mean, others))
    return [format(x, form) for x, form in zip((*figures, *spent), _FORMATS, strict=True)]


def heading() -> str:
    return f"{_LEGEND}\n\n{side_by_side.columns('', _TITLES, _TITLES)}"


def line(result: Comparison, name: str) -> str:
    return side_by_side.columns(name, cells(result, name), _TITLES)


def write(result: Comparison, out: Path) -> Path:
    """Write the numbers before the picture, and return the report's path."""
    settings, rows = result.settings, result.rows
    summary = {
        part: {name: {"seeds": list(map(_plain, runs))} for name, runs in group.items()}
        for part, group in (("references", result.references), ("learners", result.learners))
    }
    write_summary(out, {"settings": settings, "seed": settings["seed"], **summary})
    hint = f"The median over seeds and their range, on the first {result.curve_courses} courses."
    families = dict.fromkeys(result.families[name] for name in result.learners)
    charts = {f"curves{i}": (f, hint, _curves(result, f)) for i, f in enumerate(families)}
    final = {n: np.array([r.courses["reward"].mean() for r in runs]) for n, runs in rows.items()}
    spent = {
        name: np.array([(run.driving_s / 3600, run.compute_s) for run in runs]).T
        for name, runs in result.learners.items()
    }
    for title, hint, unit, values in (
        ("Final quality", "On all the unseen courses.", "Mean reward", final),
        (
            "Driving time",
            "Simulated, while learning.",
            "Hours",
            {n: s[0] for n, s in spent.items()},
        ),
        ("Compute time", "Without judging.", "Processor s", {n: s[1] for n, s in spent.items()}),
    ):
        charts[title.split()[0].lower()] = (title, hint, side_by_side.dots(values, unit))
    top = document.totals(
        {n.capitalize(): str(settings[n]) for n in ("minutes", "seeds", "courses")}
    )
    top += side_by_side.results(_LEGEND, _TITLES, {name: cells(result, name) for name in rows})
    return side_by_side.write_page(out, settings["robot"] or "Any robot", top, charts, settings)


def _plain(run: Run) -> dict[str, Any]:
    courses = {name: values.tolist() for name, values in run.courses.items()}
    spent = {"driving_s": run.driving_s, "compute_s": run.compute_s}
    return {"courses": courses, "curve": run.curve, **spent}


def _curves(result: Comparison, family: str) -> Figure:
    traces, hover = [], "%{x} s: %{y}"
    for index, name in enumerate(n for n in result.learners if result.families[n] == family):
        time_s, rewards = np.array([run.curve for run in result.learners[name]]).transpose(2, 0, 1)
        traces += side_by_side.band(name, index, time_s.mean(0), rewards, hover)
    end_s = 60 * result.settings["minutes"]
    for (name, (run,)), dash in zip(
        result.references.items(), ("dot", "dash", "dashdot"), strict=True
    ):
        level = run.courses["reward"][: result.curve_courses].mean()
        style = {"color": "#64748b", "width": 1, "dash": dash}
        traces.append(trace(name, np.array(((0, level), (end_s, level))), "lines", line=style))
    return chart_figure(traces, "Processor seconds", "Mean reward")
