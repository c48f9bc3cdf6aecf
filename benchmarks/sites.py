"""Generated sites, and their truth on the graph alone."""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from toponav.mapping.graph import OPEN
from toponav.mapping.site import Site
from toponav.robot import load_robot
from toponav.settings import Settings
from toponav.sim.floor import building_plan
from toponav.sim.generators import GENERATORS

BODY, DEFAULTS = load_robot("turtlebot4").body, Settings()


def site(seed):
    return GENERATORS["site"]().world("site", seed)


class Task:
    """A world's graph, what each edge truly costs, and a start and a goal."""

    def __init__(self, world):
        site = Site(BODY, DEFAULTS.node_spacing_m, building_plan(world))
        site.draw()
        self.rows = site.graph.node_rows(), site.graph.edge_rows()
        self.xy, edges = site.graph.node_xy, self.rows[1]
        a, b = self.xy[edges["a"], :, None], self.xy[edges["b"], :, None]
        self.length_m = np.hypot(*(b - a)[..., 0].T)
        x, y = (a + (b - a) * np.linspace(0.05, 0.95, 10)).swapaxes(0, 1)
        slowness = np.ones(x.shape)
        for floor in world.floors:
            slowness[floor.shape.distance_m(x, y) < 0] = 1 / floor.speed_share
        self.slowness = slowness.mean(axis=1)
        live = edges[edges["state"] == OPEN]
        self.edge = np.concatenate((live["id"], live["id"]))
        self.tail = np.concatenate((live["a"], live["b"]))
        self.head = np.concatenate((live["b"], live["a"]))
        self.stations = [
            int(self.tail[np.hypot(*(self.xy[self.tail] - place).T).argmin()])
            for place in world.stations
        ]
        self.start, self.goal = self.stations[:2]
        across = [(o.shape.distance_m(x, y) < BODY.passable_m).any(axis=1) for o in world.obstacles]
        self.across = np.array(across, bool).reshape(-1, len(edges))

    def values_m(self, slowness, goal=None):
        cost_m = (self.length_m * slowness)[self.edge]
        links = sparse.csr_matrix((cost_m, (self.head, self.tail)), (len(self.xy),) * 2)
        return dijkstra(
            links, indices=self.goal if goal is None else goal, return_predecessors=True
        )

    def is_worth_learning(self):
        """Whether the shortest way is at least 15% slower than the best."""
        best_m = self.values_m(self.slowness)[0][self.start]
        return self.walk_m(self.start, self.goal, np.ones(len(self.slowness))) > 1.15 * best_m

    def walk_m(self, node, goal, believed, shut=()):
        """Return the true cost of following beliefs. Each of `shut` is found on reaching it."""
        cost_m, successor = 0.0, self.values_m(believed, goal)[1]
        while node != goal:
            if successor[node] < 0:
                return np.inf
            e = self.edge[(self.tail == node) & (self.head == successor[node])][0]
            if met := [edges for edges in shut if edges[e]]:
                return cost_m + self.walk_m(node, goal, np.where(met[0], np.inf, believed), shut)
            node, cost_m = successor[node], cost_m + self.length_m[e] * self.slowness[e]
        return cost_m


def rough_gap(world):
    """Estimate on the graph how much slower the shortest route is than the best policy."""
    task = Task(world)
    even, totals_m = np.ones(len(task.slowness)), np.zeros(2)
    odds = np.array([item.present.odds * (not item.present.timed) for item in world.obstacles])
    states = [np.array(bits, bool) for bits in itertools.product((0, 1), repeat=len(odds))]

    def expected_m(start, goal, believed):
        chances = ((np.where(s, odds, 1 - odds).prod(), task.across[s]) for s in states)
        return sum(p * task.walk_m(start, goal, believed, shut) for p, shut in chances if p)

    for ends in itertools.permutations(task.stations, 2):
        policies = (np.where(task.across[s].any(axis=0), np.inf, task.slowness) for s in states)
        totals_m += expected_m(*ends, even), min(expected_m(*ends, p) for p in policies)
    return totals_m[0] / totals_m[1]
