"""How much of the gap between the shortest route and an oracle the planners close, in PyBullet.

python -m benchmarks.learning [--sites 20] [--first-seed 1000] [--planners multiscale ...]

Each run is kept in `--runs`, so the benchmark resumes where it stopped. Delete that to start anew.
"""

import argparse
import itertools
import json
import logging
from pathlib import Path

import numpy as np

from benchmarks.references import crowd_slowness, drive, during, oracle, shortest
from benchmarks.sites import rough_gap, site
from toponav.planning.learner import PLANNERS
from toponav.robot import load_robot
from toponav.settings import Settings

LEAST_GAP = 1.25
SETTLED = range(10, 30)
# Troubles leave after trip 30 of one run, and arrive after trip 20 of another.
CALM, WORSE, BETTER = range(10, 20), range(30, 40), range(40, 50)
NEVER = 10**6


class Site:
    def __init__(self, seed, robot, folder):
        self.seed, self._robot, self._folder = seed, robot, folder
        self._world = site(seed)
        self.shortest = self._kept("shortest", self._shortest)
        self.oracle = self._oracle("oracle", SETTLED)

    def _kept(self, name, run):
        path = self._folder / f"{self._robot}-{self.seed}-{name}.json"
        if not path.exists():
            path.with_suffix(".draft").write_text(json.dumps(run()))
            path.with_suffix(".draft").replace(path)
        return json.loads(path.read_text())

    def _drive(self, world, trips, **how):
        return drive(world, self.seed, trips, robot=self._robot, **how)

    def _run(self, name, world, trips, **how):
        return self._kept(name, lambda: record(self._drive(world, trips, **how)))

    def _shortest(self):
        trips = self._drive(self._world, SETTLED, **shortest(self._world))
        speed_mps = load_robot(self._robot).speed_mps
        return {**record(trips), "crowds": crowd_slowness(self._world, trips, speed_mps)}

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
            (total_s(worse, CALM), total_s(self._calm("calm", CALM))),
            (total_s(worse, WORSE), total_s(self._oracle("oracle-worse", WORSE))),
            (total_s(better, BETTER), total_s(self._calm("calm-better", BETTER))),
        ]


def record(trips):
    return {"time_s": [t.time_s for t in trips], "outcomes": [t.outcome for t in trips]}


def total_s(run, trips=None):
    return sum(run["time_s"][trips.start : trips.stop] if trips else run["time_s"])


def spread(values):
    return " | ".join(f"{value:.1%}" for value in np.percentile(values, (0, 25, 50, 75, 100)))


def main():
    default = Settings.model_fields["planner"].default
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--planners", nargs="+", default=list(PLANNERS))
    parser.add_argument("--robot", default="turtlebot4")
    parser.add_argument("--no-changes", action="store_true")
    parser.add_argument("--runs", type=Path, default=Path("out/learning"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    # Driving is dear, so sites that clearly have no such gap are passed over without it.
    seeds = (s for s in itertools.count(arguments.first_seed) if rough_gap(site(s)) >= LEAST_GAP)
    made = (Site(seed, arguments.robot, arguments.runs) for seed in seeds)
    troubled = (s for s in made if total_s(s.shortest) >= LEAST_GAP * total_s(s.oracle))
    sites = list(itertools.islice(troubled, arguments.sites))
    usual, best = np.array([(total_s(s.shortest), total_s(s.oracle)) for s in sites]).T
    print(f"Sites: {[s.seed for s in sites]}\n")
    print("| What | All sites | Least | Quartile | Median | Quartile | Most |\n" + "|---" * 7 + "|")
    over = usual / best - 1
    print(f"| Shortest route over the oracle | {over.mean():.1%} | {spread(over)} |")
    for planner in arguments.planners:
        whole = planner == default and not arguments.no_changes
        runs = [s.learner(planner, BETTER.stop if whole else SETTLED.stop) for s in sites]
        closed = (usual - [total_s(run, SETTLED) for run in runs]) / (usual - best)
        print(f"| Gap closed by `{planner}` | {closed.mean():.1%} | {spread(closed)} |", flush=True)
    if not arguments.no_changes:
        pairs = np.array([s.changes(default) for s in sites])
        names = ("No troubles: over the shortest route", "After they come", "After they go")
        for name, over in zip(names, (pairs[..., 0] / pairs[..., 1] - 1).T, strict=True):
            print(f"| {name} | {over.mean():.1%} | {spread(over)} |")
    paths = [path for s in sites for path in arguments.runs.glob(f"{arguments.robot}-{s.seed}-*n")]
    outcomes = [word for path in paths for word in json.loads(path.read_text())["outcomes"]]
    print("\nOutcomes of all runs:", {word: outcomes.count(word) for word in set(outcomes)})


if __name__ == "__main__":
    main()
