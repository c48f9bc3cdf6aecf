"""The BARN Challenge's 50 public test worlds: the whole stack on a Jackal, with no map.

python -m benchmarks.barn BARN_FOLDER [--runs 10] [--every 1] [--controller follower]
"""

import argparse
import contextlib
import csv
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import track

from benchmarks.driving import COLUMNS, Tally, steps
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.settings import EvalSettings

STARTED_M, ARRIVED_M, LIMIT_S, TOP_MPS = 0.1, 1.0, 100.0, 2.0


class Run(NamedTuple):
    outcome: str
    time_s: float
    score: float


def score(time_s, reference_m):
    """Return what a run that succeeded scores."""
    optimal_s = reference_m / TOP_MPS
    return optimal_s / min(max(time_s, 2 * optimal_s), 8 * optimal_s)


def run(scenario, reference_m, tally):
    goal, started_s = Pose(*scenario.settings.goal[0]), None
    with contextlib.closing(steps(scenario, tally)) as driving:
        for evaluation in driving:
            now_s, body = evaluation.sim.now_s, evaluation.sim.body
            if started_s is None and body.world_from_base.distance_m(scenario.start) >= STARTED_M:
                started_s = now_s
            time_s = now_s - (started_s or now_s)
            if body.touching:
                return Run("contact", time_s, 0.0)
            if time_s > LIMIT_S:
                return Run("timeout", time_s, 0.0)
            if body.world_from_base.distance_m(goal) <= ARRIVED_M:
                return Run("arrived", time_s, score(time_s, reference_m))
    return Run("gave up", time_s, 0.0)


def runs_in(folder, entry, seeds, controller, tally):
    """Return a world's run for each seed."""
    given = {
        "world": str(folder / f"world_{entry['world']}.world"),
        "start": [entry[f"start_{axis}"] for axis in ("x", "y", "yaw")],
        "goal": [(entry["goal_x"], entry["goal_y"])],
        "robot": "jackal",
        "controller": controller,
    }
    world, runs = None, []
    for seed in seeds:
        scenario = prepare(EvalSettings(**given, seed=seed), world)
        world = scenario.world
        runs.append(run(scenario, float(entry["reference_path_length_m"]), tally))
        if runs[-1].score < 0.5:
            outcome, time_s, _ = runs[-1]
            print(f"world {entry['world']}, seed {seed}: {outcome} after {time_s:.1f} s")
    return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("barn", type=Path, help="a folder with index.csv and the .world files")
    parser.add_argument("--runs", type=int, default=10, help="seeded runs in each world")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth world")
    parser.add_argument("--controller", default=EvalSettings.model_fields["controller"].default)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with (arguments.barn / "index.csv").open() as file:
        entries = list(csv.DictReader(file))[:: arguments.every]
    tally, seeds = Tally(), range(arguments.runs)
    table = [runs_in(arguments.barn, e, seeds, arguments.controller, tally) for e in track(entries)]
    runs = [run for world in table for run in world]
    scores = np.mean([[run.score for run in world] for world in table], axis=0)
    times_s = [run.time_s for run in runs if run.outcome == "arrived"]
    contacts = sum(run.outcome == "contact" for run in runs)
    print(f"| Controller | Score | Arrived | Contacts | Median, s | {COLUMNS} |")
    print("|---" * 7 + "|")
    print(
        f"| {arguments.controller} | {scores.mean():.4f} ({scores.min():.4f}-{scores.max():.4f}) "
        f"| {len(times_s)} of {len(runs)} | {contacts} | {np.median(times_s or np.nan):.2f} "
        f"| {tally.cells()} |"
    )


if __name__ == "__main__":
    main()
