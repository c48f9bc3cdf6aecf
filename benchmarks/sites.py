"""Generated sites, and their truth on the graph alone."""

import itertools

import numpy as np

from toponav.robot import load_robot
from toponav.settings import Settings
from toponav.sim.generators import GENERATORS
from toponav.sim.roads import Roads

BODY, DEFAULTS = load_robot("turtlebot4").body, Settings()


def site(seed):
    return GENERATORS["site"]().world("site", seed)


class Task(Roads):
    """A world's roads, with a start and a goal, and the edges that each obstacle lies across."""

    def __init__(self, world):
        super().__init__(world, BODY, DEFAULTS.node_spacing_m)
        self.stations = [self.node_at(place, "station") for place in world.stations]
        self.start, self.goal = self.stations[:2]
        gaps_m = [item.shape.distance_m(*self.along_xy).min(axis=1) for item in world.obstacles]
        self.across = np.reshape(gaps_m, (-1, len(self.length_m))) < BODY.passable_m

    def is_worth_learning(self):
        """Whether the shortest way is at least 15% slower than the best."""
        best_m = self.values_m(self.slowness, self.goal)[0][self.start]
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
