"""A long way in `eval`, with no map: changing sites, people, drifting odometry and sensor faults.

python -m benchmarks.endurance [--sites 20] [--km 6] [--jobs 2]

Each site's run is kept in `--runs`, so the benchmark resumes where it stopped.
"""

import argparse
import contextlib
import functools
import logging
import multiprocessing
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.kept import kept
from benchmarks.sensor_faults import Faults
from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.settings import EvalSettings
from toponav.sim.generators import GENERATORS

# A TurtleBot's kilometre takes several times as many steps.
ROBOTS = ["turtlebot4" if site in (0, 5) else "jackal" for site in range(20)]
WANDERERS, QUARTERS = 4, 4


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def drive(seed, robot, length_m):
    """Drive between a site's stations, with nobody to help after a failure."""
    world = GENERATORS["site"](people=WANDERERS).world("site", seed)
    faults, quarters, failures = Faults(seed), [], []
    driven_m = spent_s = steps = 0

    def after_trip(trip):
        nonlocal driven_m
        driven_m += trip.length_m
        if trip.outcome != "arrived":
            failures.append((len(referee.trips) - 1, trip.outcome, trip.reason))
            print(f"site {seed}, {robot}, trip {failures[-1]}", flush=True)
        referee.trips[-1] = None  # its track would count as the stack's memory

    with contextlib.ExitStack() as stack:
        memory = stack.enter_context(tempfile.TemporaryDirectory())
        given = {"robot": robot, "seed": seed, "memory": memory, "trips": round(length_m / 5)}
        scenario = prepare(EvalSettings(**given), world)
        evaluation = stack.enter_context(contextlib.closing(Evaluation(scenario)))
        referee, sim = Referee(scenario, after_trip), evaluation.sim
        while len(quarters) < QUARTERS and not referee.done:
            inputs = faults(sim.tick()) + referee.watch(sim)
            began_s = time.thread_time()
            said = evaluation.answer(inputs)
            spent_s, steps = spent_s + time.thread_time() - began_s, steps + 1
            referee.hear(said)
            if driven_m >= length_m * (len(quarters) + 1) / QUARTERS:
                site = evaluation.navigator.stages["mapper"].site
                sizes = (resident_mb(), len(site.graph.nodes), len(site.views))
                quarters.append((1e6 * spent_s / steps, *sizes))
                spent_s = steps = 0
    totals = {"km": driven_m / 1000, "hours": sim.now_s / 3600, "trips": len(referee.trips)}
    return {**totals, "faults": faults.count, "failures": failures, "quarters": quarters}


def run(seed, robots, km, folder):
    logging.disable(logging.WARNING)
    robot = robots[seed % len(robots)]
    return robot, kept(folder / f"{robot}-{seed}-{km:g}.json", lambda: drive(seed, robot, 1e3 * km))


def show(runs):
    print("| Robot | km | Hours | Faults | Trips | Failed |\n" + "|---" * 6 + "|")
    for name in (*sorted({robot for robot, _ in runs}), "all"):
        own = [run for robot, run in runs if name in (robot, "all")]
        sums = (sum(run[key] for run in own) for key in ("km", "hours", "faults", "trips"))
        failed = Counter(outcome for run in own for _, outcome, _ in run["failures"])
        print(f"| {name} | " + " | ".join(f"{n:,.0f}" for n in sums) + f" | {dict(failed)} |")
    quarters = np.array([run["quarters"] for _, run in runs if len(run["quarters"]) == QUARTERS])
    print("\n| Mean of sites, by quarter | 1 | 2 | 3 | 4 | Worst site's 4 over its 2 |")
    print("|---" * 6 + "|")
    for name, by_site in zip(("Step, µs", "MB", "Nodes", "Keyframes"), quarters.T, strict=True):
        means = " | ".join(f"{mean:.0f}" for mean in by_site.mean(axis=1))
        print(f"| {name} | {means} | {max(by_site[3] / by_site[1]):.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--km", type=float, default=6, help="on each site")
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--robots", nargs="+", default=ROBOTS, help="take the sites in turn")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--runs", type=Path, default=Path("out/endurance"))
    given = parser.parse_args()
    job = functools.partial(run, robots=given.robots, km=given.km, folder=given.runs)
    with multiprocessing.Pool(given.jobs, maxtasksperchild=1) as pool:
        show(pool.map(job, range(given.first_seed, given.first_seed + given.sites), 1))


if __name__ == "__main__":
    main()
