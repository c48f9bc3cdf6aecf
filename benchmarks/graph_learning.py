"""On the graph alone: the driving that the planners and plain Q-learning need to find a good way.

python -m benchmarks.graph_learning [--seeds 20]
"""

import argparse
import dataclasses
import itertools
import math

import numpy as np
from numba import njit

from benchmarks.sites import DEFAULTS, Task, site
from toponav.experiments.planner_learner import PlannerLearner
from toponav.learning.episodes import play
from toponav.learning.tabular.learner import Tabular
from toponav.learning.tabular.table import best_pair
from toponav.planning.costs import Costs
from toponav.planning.learner import PLANNERS
from toponav.planning.search import Way
from toponav.sim.route_environment import RouteEnv
from toponav.sim.world import Shape, SlowFloor, World, wall

GOOD, HELD = 1.05, 3  # a way within 5% of the best, for this many trips running
MOST_TRIPS, MOST_Q_TRIPS = 200, 20_000
ALPHAS, EPSILONS = (0.25, 0.5, 0.75, 1.0), (0.0, 0.02, 0.1)


def building(seed):
    return dataclasses.replace(site(seed), obstacles=(), people=())


def wide_floor(seed):
    """A hall with a slow floor 8 to 14 m wide across the straight way."""
    rng = np.random.default_rng(seed)
    corners = [(0, 0), (30, 0), (30, 24), (0, 24), (0, 0)]
    hall = World.of_shapes("hall", [wall(*a, *b, 0.2) for a, b in itertools.pairwise(corners)])
    shape = Shape(*rng.uniform((13, 11, 3, 4, -0.4), (17, 13, 5, 7, 0.4)))
    stations = ((2.0, rng.uniform(10, 14)), (28.0, rng.uniform(10, 14)))
    floors = (SlowFloor(shape, rng.uniform(0.25, 0.45)),)
    return dataclasses.replace(hall, floors=floors, stations=stations)


class OneStep:
    """Propagation switched off: only the node that the robot stands on is backed up."""

    def __init__(self, graph, task):
        self._task, self._a = task, graph.edges["a"]
        self._cost_m = np.zeros((len(graph.edges), 2))
        self._value_m = np.hypot(*(task.xy - task.xy[task.goal]).T)
        self._out = [np.flatnonzero(task.tail == n) for n in range(len(task.xy))]

    def set_costs(self, ids, cost_m):
        self._cost_m[ids] = cost_m

    def way(self, starts, goals):
        node = starts[0][0]
        edges, heads = self._task.edge[self._out[node]], self._task.head[self._out[node]]
        q_m = self._cost_m[edges, (self._a[edges] != node).astype(int)] + self._value_m[heads]
        self._value_m[node], k = q_m.min(), q_m.argmin()
        return Way(q_m[k], np.array((node, heads[k])), edges[k : k + 1])


def env_of(task, prior, seed):
    env = RouteEnv(task, task.start, task.goal, prior)
    env.most_steps = 10**9
    env.reset(seed=seed)
    return env


class Driver:
    """A planner that knows the map, and not the floors."""

    def __init__(self, task, planner, exploration, seed):
        self._task, self._env = task, env_of(task, "map", seed)
        self._learner = PlannerLearner(planner, self._env, exploration)

    def trips_m(self, count):
        return -play(self._learner, self._env, count)["reward"] * self._task.speed_mps

    def learn(self, slowness, most_trips=MOST_TRIPS):
        """Return the trips and the driving up to and with the first of a run of good trips."""
        task, self._env.mdp = self._task, self._env.process(slowness)
        best_m, spent_m = task.values_m(slowness, task.goal)[0][task.start], []
        while len(spent_m) < most_trips:
            spent_m.extend(self.trips_m(1))
            if len(spent_m) >= HELD and max(spent_m[-HELD:]) <= GOOD * best_m:
                return len(spent_m) - HELD + 1, sum(spent_m[: 1 - HELD]) / best_m
        return math.inf, math.inf


@njit
def greedy_s(table, mdp, most_s):
    node, ends, time_s = mdp.start, 0, 0.0
    while not ends and time_s <= most_s:
        outcome = mdp.outcomes[mdp.first[best_pair(table, node)]]
        node, ends, time_s = outcome.next, outcome.ends, time_s - outcome.reward
    return time_s


def q_learning(env, alpha, epsilon, seed):
    """As `Driver.learn`, but judged on its greedy way, so that its random steps do not count."""
    tuning = {"learning_rate": alpha, "epsilon": epsilon, "discount": 1.0}
    learner = Tabular("q", env, seed, initial=env.initial, **tuning)
    learner.run(env.mdp, 0, 0)  # which tells it each node's edges
    spent_s, good, good_s = 0.0, 0, GOOD * env.optimum_s
    for trip in range(1, MOST_Q_TRIPS):
        way_s = greedy_s(learner.table, env.mdp, good_s)
        good = good + 1 if way_s <= good_s else 0
        if good == 1:
            found = (trip, (spent_s + way_s) / env.optimum_s)
        if good == HELD:
            return found
        spent_s -= learner.run(env.mdp, 1, env.most_steps)["reward"][0]
    return math.inf, math.inf


def plain_q(tasks, prior):
    """Return the results of the step size and share of random moves that do best overall."""
    envs = [env_of(task, prior, seed) for seed, task in enumerate(tasks)]
    results = {
        pair: np.array([q_learning(env, *pair, seed) for seed, env in enumerate(envs)])
        for pair in itertools.product(ALPHAS, EPSILONS)
    }
    pair = min(results, key=lambda pair: np.median(results[pair][:, 1]))
    return f"step {pair[0]}, random {pair[1]}", results[pair]


def spread(values):
    low, middle, high = np.percentile(values, (25, 50, 75), method="nearest")
    return f"{middle:.3g} ({low:.3g}-{high:.3g})"


def compare(tasks):
    print(
        "| Learner | Trips | Driving, in best trips | Times less than plain Q |\n"
        + "|---" * 4
        + "|"
    )
    priors = {
        "": "none",
        " from straight-line distances": "line",
        " from shortest distances": "map",
    }
    rows = {}
    for name, prior in priors.items():
        chosen, found = plain_q(tasks, prior)
        rows[f"plain Q{name} ({chosen})"] = found
    drivers = {f"`{name}`": (lambda _, kind=kind: kind) for name, kind in PLANNERS.items()}
    drivers["`topological` without the internal reward"] = drivers["`topological`"]
    drivers["and without propagation"] = lambda t: lambda g: Costs(g, OneStep(g, t))
    for name, planner in drivers.items():
        bound = 0.0 if "without" in name else DEFAULTS.exploration
        made = (Driver(task, planner(task), bound, seed) for seed, task in enumerate(tasks))
        rows[name] = np.array([d.learn(t.slowness) for d, t in zip(made, tasks, strict=True)])
    plain = next(iter(rows.values()))
    for name, found in rows.items():
        columns = (found[:, 0], found[:, 1], plain[:, 1] / found[:, 1])
        print(f"| {name} | " + " | ".join(map(spread, columns)) + " |", flush=True)


def recover(tasks):
    print("| Planner | Trips, with the internal reward | Without |\n|---|---|---|")
    for name, planner in PLANNERS.items():
        cells = []
        for bound in (DEFAULTS.exploration, 0.0):
            trips = []
            for seed, task in enumerate(tasks):
                driver = Driver(task, planner, bound, seed)
                driver.trips_m(20)
                trips.append(driver.learn(np.ones(len(task.slowness)), 40)[0])
            cells.append(spread(trips))
        print(f"| `{name}` | {cells[0]} | {cells[1]} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=2000)
    kinds = {make.__name__: make for make in (wide_floor, building)}
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=list(kinds))
    arguments = parser.parse_args()
    for make in map(kinds.get, arguments.kinds):
        worlds = (make(seed) for seed in itertools.count(arguments.first_seed))
        worthwhile = filter(Task.is_worth_learning, (Task(w) for w in worlds if w.floors))
        tasks = list(itertools.islice(worthwhile, arguments.seeds))
        print(f"\n{make.__name__}: median (quartiles) of {len(tasks)}\n")
        compare(tasks)
        print("\nOnce the slow floors have gone (inf: not within 40 trips)\n")
        recover(tasks)


if __name__ == "__main__":
    main()
