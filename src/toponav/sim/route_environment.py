"""Learning one route on a world's topological map, as a Gymnasium environment."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from toponav.errors import InputError
from toponav.files import validate
from toponav.geometry import Array
from toponav.learning.tabular.environment import MdpEnv
from toponav.learning.tabular.mdp import Mdp, mdp_of
from toponav.robot import load_robot
from toponav.settings import Prior, RouteSettings, Settings
from toponav.sim.floor import Floor
from toponav.sim.roads import Roads, as_usual, reaching
from toponav.sim.world_file import load_world

NOISE = 0.1  # of each crossing's time
_STEPS_A_LINK, _FEWEST_STEPS = 10, 1000  # allowed for a trip


class RouteEnv(MdpEnv):
    """An observation is a node, and an action one of its edges. The reward is minus the seconds.

    `guess_s` is each node's time to the goal as far as the prior tells, and `initial` is the Q
    that follows from it.
    """

    def __init__(self, roads: Roads, start: int, goal: int, prior: Prior = "none") -> None:
        self.roads, self.start, self.goal, self.prior = roads, start, goal, prior
        self._actions = np.arange(len(roads.tail)) - roads.first[roads.tail]
        most_steps = max(_STEPS_A_LINK * len(roads.tail), _FEWEST_STEPS)
        super().__init__(self.process(roads.slowness), most_steps)
        self.optimum_s = float(roads.values_m(roads.slowness, goal)[0][start]) / roads.speed_mps
        self.edge_s = float(roads.length_m[roads.edge].mean()) / roads.speed_mps
        guess_m = np.hypot(*(roads.xy - roads.xy[goal]).T) * (prior != "none")
        if prior == "map":  # a node that cannot reach the goal is never met
            guess_m = np.nan_to_num(roads.values_m(1.0, goal)[0], posinf=0.0)
        self.guess_s: Array = guess_m / roads.speed_mps
        self.initial: Array = np.zeros((len(roads.xy), self.mdp.width))
        if prior != "none":
            by_link_m = roads.length_m[roads.edge] + guess_m[roads.head]
            self.initial[roads.tail, self._actions] = -by_link_m / roads.speed_mps

    def process(self, slowness: Array) -> Mdp:
        """Return the process in which the edges have this slowness."""
        roads = self.roads
        time_s = (roads.length_m * slowness)[roads.edge] / roads.speed_mps
        moves = roads.tail, self._actions, roads.head, roads.head == self.goal
        rows = zip(*moves, np.ones(len(time_s)), -time_s, NOISE * time_s, strict=True)
        return mdp_of(list(rows), len(roads.xy), self.start)


def make(**given: Any) -> RouteEnv:
    """What `gymnasium.make` calls, with any of the `RouteSettings`."""
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    return route_env(validate(RouteSettings, given, "the route environment"))


def route_env(settings: RouteSettings) -> RouteEnv:
    robot, world = load_robot(settings.robot), as_usual(load_world(settings.world, settings.seed))
    place = settings.start or world.start or (world.stations and world.stations[0])
    if not place:
        rng = np.random.default_rng((settings.seed, 1))
        place = Floor(world, robot.half_width_m).default_start(rng)
    world = reaching(reaching(world, place), settings.goal or place)
    roads = Roads(world, robot.body, Settings.model_fields["node_spacing_m"].default)
    start = roads.node_at(place, "start")
    away_m = np.nan_to_num(roads.values_m(1.0, start)[0], posinf=-1.0)
    if settings.goal:
        goal = roads.node_at(settings.goal, "goal")
    else:
        stations = [roads.node_at(station, "station") for station in world.stations]
        others = [node for node in stations if away_m[node] > 0]
        goal = max(others, key=lambda node: away_m[node], default=int(away_m.argmax()))
    if away_m[goal] <= 0:
        cause = "is at the start" if goal == start else "cannot be reached from the start"
        raise InputError(f"the goal {cause} ({place[0]:g}, {place[1]:g}), so there is no route")
    return RouteEnv(roads, start, goal, settings.prior)
