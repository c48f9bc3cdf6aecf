"""How much of the gap between the shortest route and an oracle the planners close, in PyBullet.

python -m benchmarks.learning [--sites 20] [--first-seed 2000] [--jobs 2]

Each run is kept in `--runs`, so the benchmark resumes where it stopped. Delete that to start anew.
"""

import argparse
import functools
import itertools
import json
import logging
import multiprocessing
from collections import Counter
from operator import methodcaller
from pathlib import Path

import numpy as np

from benchmarks.kept import kept
from benchmarks.references import crowd_slowness, drive, during, oracle, shortest
from benchmarks.sites import rough_gap, site
from toponav.planning.learner import PLANNERS
from toponav.robot import load_robot
from toponav.settings import Settings

DEFAULT = Settings.model_fields["planner"].default
LEAST_GAP = 1.25
LIKELY_GAP = 1.45  # on the graph, which overrates doors since it sees none from afar
SETTLED = range(10, 30)
# Troubles leave after trip 30 of one run, and arrive after trip 20 of another.
CALM, WORSE, BETTER = range(10, 20), range(30, 40), range(40, 50)
NEVER = 10**6
# What the search found among seeds 1000-1551. Each is tried again, but the rest are not.
FOUND = (1004, 1085, 1100, 1150, 1160, 1189, 1202, 1304, 1344, 1365)
FOUND += (1370, 1396, 1399, 1429, 1436, 1439, 1447, 1450, 1459, 1551)


class Site:
    def __init__(self, seed, robot, folder):
        self.seed, self._robot, self._folder = seed, robot, folder
        self._world = site(seed)
        self.shortest = self._kept("shortest", self._shortest)
        self.oracle = self._oracle("oracle", SETTLED)

    def _kept(self, name, run):
        return kept(self._folder / f"{self._robot}-{self.seed}-{name}.json", run)

    def _drive(self, world, trips, **how):
        return drive(world, self.seed, trips, robot=self._robot, **how)

    def _run(self, name, world, trips, **how):
        return self._kept(name, lambda: record(self._drive(world, trips, **how)))

    def _shortest(self):
        trips = self._drive(self._world, SETTLED, **shortest(self._world))
        speed_mps = load_robot(self._robot).speed_mps
        crowds = crowd_slowness(self._world, trips, speed_mps)
        # The oracle may take a way through a crowd that the shortest route never met.
        if any(g.shape and s == 1.0 for g, s in zip(self._world.people, crowds, strict=True)):
            tried = self._drive(self._world, SETTLED[:6], **oracle(self._world, crowds))
            crowds = crowd_slowness(self._world, trips + tried, speed_mps)
        return {**record(trips), "crowds": crowds}

    def _oracle(self, name, trips):
        return self._run(name, self._world, trips, **oracle(self._world, self.shortest["crowds"]))

    def _calm(self, name, trips):
        world = during(self._world, NEVER, NEVER)
        return self._run(name, world, trips, **shortest(world))

    def learner(self, planner, trips):
        world = during(self._world, 0, SETTLED.stop - 1)
        return self._run(f"{planner}-{trips}", world, range(trips), planner=planner)

    def changes(self, planner):
        """Return (planner's, reference's) seconds: with no troubles, after they come, and go."""
        world = during(self._world, CALM.stop, None)
        worse = self._run(f"{planner}-worse", world, range(WORSE.stop), planner=planner)
        better = self.learner(planner, BETTER.stop)
        return [
            (charged_s(worse, CALM), total_s(self._calm("calm", CALM))),
            (charged_s(worse, WORSE), total_s(self._oracle("oracle-worse", WORSE))),
            (charged_s(better, BETTER), total_s(self._calm("calm-better", BETTER))),
        ]

    def mapless(self, planner):
        """Return the seconds with no troubles and no map: learning, and only mapping."""
        world, trips = during(self._world, NEVER, NEVER), range(CALM.stop)
        learning = self._run(f"{planner}-mapless", world, trips, with_plan=False, planner=planner)
        how = {"with_plan": False, "exploration": 0, "learning_rate": 0}
        return charged_s(learning, CALM), total_s(self._run("mapless", world, trips, **how), CALM)


def record(trips):
    return {"time_s": [t.time_s for t in trips], "outcomes": [t.outcome for t in trips]}


def total_s(run, trips=None):
    return sum(run["time_s"][trips.start : trips.stop] if trips else run["time_s"])


def charged_s(run, trips):
    """A planner's trip that fails costs it the run's longest trip too. A reference's does not."""
    failed = sum(word != "arrived" for word in run["outcomes"][trips.start : trips.stop])
    return total_s(run, trips) + failed * max(run["time_s"])


def troubled(seed, robot, folder):
    """Return a site where the shortest route is slow enough, or None."""
    # Driving is dear, so sites unlikely to have such a gap are passed over without it.
    if rough_gap(site(seed)) < LIKELY_GAP:
        return None
    found = Site(seed, robot, folder)
    return found if total_s(found.shortest) >= LEAST_GAP * total_s(found.oracle) else None


def show(name, values):
    quartiles = " | ".join(f"{value:.1%}" for value in np.percentile(values, (0, 25, 50, 75, 100)))
    print(f"| {name} | {len(values)} | {np.mean(values):.1%} | {quartiles} |", flush=True)


def compare(pool, sites, planners, fewer):
    usual, best = np.array([(total_s(s.shortest), total_s(s.oracle)) for s in sites]).T
    print("| What | Sites | Mean | Least | Quartile | Median | Quartile | Most |")
    print("|---" * 8 + "|")
    show("Shortest route, over the oracle", usual / best - 1)

    def gap_closed(planner, count, trips):
        runs = pool.map(methodcaller("learner", planner, trips), sites[:count], 1)
        times = [charged_s(run, SETTLED) for run in runs]
        show(f"Gap closed by `{planner}`", (usual[:count] - times) / (usual - best)[:count])

    gap_closed(DEFAULT, len(sites), BETTER.stop)
    pairs = np.array(pool.map(methodcaller("changes", DEFAULT), sites, 1))
    names = ("No troubles: over the shortest route", "After they come", "After they go")
    for name, over in zip(names, (pairs[..., 0] / pairs[..., 1] - 1).T, strict=True):
        show(name, over)
    pairs = np.array(pool.map(methodcaller("mapless", DEFAULT), sites[:fewer], 1))
    show("No troubles, no map: over not learning", pairs[:, 0] / pairs[:, 1] - 1)
    for planner in planners:
        gap_closed(planner, fewer, BETTER.stop if planner == DEFAULT else SETTLED.stop)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--compare-on", type=int, default=10, help="sites for the last rows")
    parser.add_argument("--first-seed", type=int, help="search for new sites from this one")
    parser.add_argument("--planners", nargs="*", default=list(PLANNERS))
    parser.add_argument("--robot", default="turtlebot4")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--runs", type=Path, default=Path("out/learning"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    make = functools.partial(troubled, robot=arguments.robot, folder=arguments.runs)
    first = arguments.first_seed or FOUND[-1] + 1
    seeds = [*(() if arguments.first_seed else FOUND), *range(first, first + 10_000)]
    with multiprocessing.Pool(arguments.jobs) as pool:
        made = pool.imap(make, seeds)
        sites = list(itertools.islice(filter(None, made), arguments.sites))
    print(f"Sites: {[s.seed for s in sites]}\n")
    with multiprocessing.Pool(arguments.jobs) as pool:
        compare(pool, sites, arguments.planners, arguments.compare_on)
    outcomes = Counter()
    for s in sites:
        for path in arguments.runs.glob(f"{arguments.robot}-{s.seed}-*.json"):
            who = path.stem.split("-")[2]
            outcomes.update((who, word) for word in json.loads(path.read_text())["outcomes"])
    print("\nOutcomes:", dict(sorted(outcomes.items())))


if __name__ == "__main__":
    main()
