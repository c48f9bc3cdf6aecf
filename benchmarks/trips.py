"""Random trips on public maps: arrivals, contacts, route length and the speed of `eval`.

python -m benchmarks.trips MAPS_FOLDER [--seeds 3] [--robot turtlebot4]
"""

import argparse
import contextlib
import logging
import time
from pathlib import Path

import numpy as np
from rich.progress import track

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.rehearsal import rehearse
from toponav.settings import STAGES, EvalSettings


def measure(path, robot, seed, with_map, count):
    """Return the trips, each one's length over the grid optimum, and the processor time."""
    started_s = time.process_time()
    prior = path if with_map else None
    scenario = prepare(
        EvalSettings(world=str(path), map=prior, robot=robot, trips=count, seed=seed)
    )
    referee = Referee(scenario)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        evaluation.run(referee)
    spent_s = time.process_time() - started_s
    optimum_m = scenario.floor.grid_optimum_m
    return referee.trips, [t.length_m / optimum_m(t.start, t.goal) for t in referee.trips], spent_s


def row(path, robot, seeds, with_map, count):
    runs = [measure(path, robot, seed, with_map, count) for seed in seeds]
    trips = [trip for run in runs for trip in run[0]]
    arrived, contacts = (sum(t.outcome == word for t in trips) for word in ("arrived", "contact"))
    ratios = [np.mean(run[1]) for run in runs]
    speed = min(sum(trip.time_s for trip in run[0]) / run[2] for run in runs)
    return (
        f"| {path.parent.name} | {'yes' if with_map else 'no'} | {arrived} of {len(trips)} "
        f"| {contacts} | {np.mean(ratios):.3f} ({min(ratios):.3f}-{max(ratios):.3f}) "
        f"| {speed:.0f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, help="a folder with one folder for each map")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trips", type=int, default=30, help="for each seed")
    parser.add_argument("--robot", default="turtlebot4")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    rehearse(STAGES)
    paths = [path for path in sorted(arguments.maps.glob("*/*.yaml")) if "campus" not in str(path)]
    print("| Map | `--map` | Arrived | Contacts | Length / grid optimum | Times real time |")
    print("|---|---|---|---|---|---|")
    for path, with_map in track([(path, known) for known in (False, True) for path in paths]):
        seeds = range(100, 100 + arguments.seeds)
        print(row(path, arguments.robot, seeds, with_map, arguments.trips), flush=True)


if __name__ == "__main__":
    main()
