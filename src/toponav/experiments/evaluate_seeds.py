"""`toponav eval --seeds N`: a robot learns from trip to trip, so a seed's trips stay together."""

from __future__ import annotations

import contextlib
from typing import Any

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.parcel import FILE_SETTINGS
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.experiments.seeds import each_seed
from toponav.mapping.keepout import load_keepout
from toponav.report.results import clear_track, trip_facts, write_results
from toponav.report.seeds import write_seeds
from toponav.settings import EvalSeeds, EvalSettings, narrowed

Trips = list[dict[str, Any]]


def evaluate_seeds(settings: EvalSeeds) -> int:
    """Print a line for each seed, and keep those that finished however the run ends."""
    one = narrowed(settings, EvalSettings)
    total = settings.seeds * len(prepare(one).settings.goal)
    if settings.keepout:
        load_keepout(settings.keepout)
    runs: dict[int, Trips] = {}
    try:
        for seed, trips in each_seed(_drive, one, settings):
            runs[seed] = trips
            line = "{arrived} of {trips} trips arrived after {time_s:.1f} s, {length_m:.1f} m"
            print(f"seed {seed}: {line.format(**_totals(trips))}", flush=True)
    except KeyboardInterrupt:
        pass
    finally:
        trips = [{"seed": seed, **trip} for seed in sorted(runs) for trip in runs[seed]]
        arrived = _totals(trips)["arrived"]
        if runs:
            print(f"{arrived} of {total} trips arrived.")
        if runs and settings.out:
            rows = {seed: _totals(runs[seed]) for seed in runs}
            clear_track(settings.out)
            report = write_seeds(settings.out, settings.world, "eval", settings, rows, trips=trips)
            print(f"Report: {report.resolve()}")
    return int(arrived < total)


def _drive(settings: EvalSettings, shown: EvalSettings) -> Trips:
    scenario = prepare(settings)
    referee = Referee(scenario)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        evaluation.run(referee)
    if settings.out:
        results = referee.results()
        results.settings |= shown.model_dump(mode="json", include={*FILE_SETTINGS, "out"})
        write_results(results, settings.out)
    return [trip_facts(trip) for trip in referee.trips]


def _totals(trips: Trips) -> dict[str, Any]:
    outcomes = [trip["outcome"] for trip in trips]
    counts = {name: outcomes.count(name) for name in ("arrived", "contact")}
    sums = {name: round(sum(trip[name] for trip in trips), 3) for name in ("time_s", "length_m")}
    return {"trips": len(trips), **counts, **sums}
