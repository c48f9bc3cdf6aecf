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
from toponav.mapping.experience import add_stretch
from toponav.mapping.graph import Graph
from toponav.planning.costs import Costs
from toponav.planning.exploration import Explorer
from toponav.planning.learner import PLANNERS, Quest, decide
from toponav.planning.risks import Outlook, at
from toponav.planning.search import Way
from toponav.sim.world import Shape, SlowFloor, World, wall

GOOD, HELD = 1.05, 3  # a way within 5% of the best, for this many trips running
NOISE = 0.1  # of each crossing's time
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


class Driver:
    """The planner's own code, with the mapper's rule for crediting time."""

    def __init__(self, task, planner, exploration, seed):
        self._task, self._graph, self._rng = task, Graph(), np.random.default_rng(seed)
        self._graph.put(*task.rows)
        self._costs, self._explorer = planner(self._graph), Explorer(exploration)
        self._costs.note(np.arange(len(task.length_m)), task.length_m, 0.0)
        self._driven_m = 10.0

    def trip_m(self, slowness):
        task, costs, edges = self._task, self._costs, self._graph.edges
        costs.begin_trip(self._driven_m)
        quest, node, spent_m = Quest(self._driven_m + 0.01, self._explorer), task.start, 0.0
        goals = at(task.goal)
        while node != task.goal:
            outlook = Outlook(
                costs, lambda s: costs.search.way(s, goals), lambda _, k: k, 1.0, quest.since_m
            )
            way = decide(outlook, at(node), quest).way
            e, node = way.edges[0], way.nodes[1]
            spent_m += task.length_m[e] * slowness[e]
            self._driven_m += task.length_m[e]
            felt = max(slowness[e] * (1 + NOISE * self._rng.standard_normal()), 1.0)
            ends = task.xy[way.nodes[:2]]
            add_stretch(self._graph.net, ends, felt, self._driven_m, DEFAULTS.learning_rate)
            changed = np.flatnonzero(edges["changed"])
            edges["changed"] = False
            costs.reconsider(changed, self._driven_m)
        return spent_m

    def learn(self, slowness, most_trips=MOST_TRIPS):
        """Return the trips and the driving up to and with the first of a run of good trips."""
        best_m, spent_m = self._task.values_m(slowness)[0][self._task.start], []
        while len(spent_m) < most_trips:
            spent_m.append(self.trip_m(slowness))
            if len(spent_m) >= HELD and max(spent_m[-HELD:]) <= GOOD * best_m:
                return len(spent_m) - HELD + 1, sum(spent_m[: 1 - HELD]) / best_m
        return math.inf, math.inf


@njit
def q_learning(first, head, true_m, q_m, start, goal, best_m, alpha, epsilon, seed):
    """As `Driver.learn`, but judged on its greedy way, so that its random steps do not count."""
    np.random.seed(seed)
    spent_m, good, found = 0.0, 0, (math.inf, math.inf)
    for trip in range(1, MOST_Q_TRIPS):
        node, greedy_m = start, 0.0
        while node != goal and greedy_m <= GOOD * best_m:
            k = first[node] + q_m[first[node] : first[node + 1]].argmin()
            node, greedy_m = head[k], greedy_m + true_m[k]
        good = good + 1 if greedy_m <= GOOD * best_m else 0
        if good == 1:
            found = (float(trip), (spent_m + greedy_m) / best_m)
        if good == HELD:
            return found
        node = start
        while node != goal:
            k = first[node] + q_m[first[node] : first[node + 1]].argmin()
            if np.random.random() < epsilon:
                k = np.random.randint(first[node], first[node + 1])
            node, spent_m = head[k], spent_m + true_m[k]
            value_m = 0.0 if node == goal else q_m[first[node] : first[node + 1]].min()
            felt_m = true_m[k] * (1 + NOISE * np.random.standard_normal())
            q_m[k] += alpha * (felt_m + value_m - q_m[k])
    return math.inf, math.inf


def plain_q(tasks, prior):
    """Return the results of the step size and share of random moves that do best overall."""
    results = {pair: [] for pair in itertools.product(ALPHAS, EPSILONS)}
    for seed, task in enumerate(tasks):
        order = np.argsort(task.tail, kind="stable")
        first = np.searchsorted(task.tail[order], np.arange(len(task.xy) + 1))
        head, edge = task.head[order].astype(np.int64), task.edge[order]
        q_m = task.length_m[edge] + prior(task)[head] if prior else np.zeros(len(edge))
        true_m, ends = (task.length_m * task.slowness)[edge], (task.start, task.goal)
        best_m = task.values_m(task.slowness)[0][task.start]
        for pair, found in results.items():
            found.append(q_learning(first, head, true_m, q_m.copy(), *ends, best_m, *pair, seed))
    pair = min(results, key=lambda pair: np.median(np.array(results[pair])[:, 1]))
    return f"step {pair[0]}, random {pair[1]}", np.array(results[pair])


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
        "": None,
        " from straight-line distances": lambda t: np.hypot(*(t.xy - t.xy[t.goal]).T),
        " from shortest distances": lambda t: t.values_m(1.0)[0],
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
                for _ in range(20):
                    driver.trip_m(task.slowness)
                trips.append(driver.learn(np.ones(len(task.slowness)), 40)[0])
            cells.append(spread(trips))
        print(f"| `{name}` | {cells[0]} | {cells[1]} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    for make in (wide_floor, building):
        worlds = (make(seed) for seed in itertools.count(arguments.first_seed))
        worthwhile = filter(Task.is_worth_learning, (Task(w) for w in worlds if w.floors))
        tasks = list(itertools.islice(worthwhile, arguments.seeds))
        print(f"\n{make.__name__}: median (quartiles) of {len(tasks)}\n")
        compare(tasks)
        print("\nOnce the slow floors have gone (inf: not within 40 trips)\n")
        recover(tasks)


if __name__ == "__main__":
    main()
