"""A simulated run's inputs, loaded and checked before anything starts."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from toponav.bags.place import check_place
from toponav.control.policy_file import check_policy
from toponav.errors import InputError
from toponav.geometry import Pose
from toponav.mapping.map_file import GridMap
from toponav.mapping.prior import load_prior
from toponav.report.results import prepare_out
from toponav.robot import Robot, load_robot
from toponav.settings import EvalSettings
from toponav.sim.floor import Floor
from toponav.sim.simulation import Simulation
from toponav.sim.world import Point, World
from toponav.sim.world_file import load_world

_AT_STATION_M = 0.5


@dataclass
class Scenario:
    settings: EvalSettings  # with `start` and every goal filled in
    robot: Robot
    world: World
    floor: Floor
    prior: GridMap | None

    @property
    def start(self) -> Pose:
        assert self.settings.start
        return Pose(*self.settings.start)

    def simulation(self) -> Simulation:
        settings = self.settings
        error = (settings.odometry_scale_error, settings.odometry_drift_radpm)
        return Simulation(self.robot, self.world, self.start, settings.seed, settings.gui, error)


def prepare(settings: EvalSettings, world: World | None = None) -> Scenario:
    if settings.goal and settings.trips:
        raise InputError("give either --goal or --trips, not both")
    robot = load_robot(settings.robot)
    check_policy(settings.controller, robot.body)
    world = world or load_world(settings.world, settings.seed)
    floor = Floor(world, robot.half_width_m)
    # Apart, so that naming the start that a seed chose gives that seed's goals.
    start_rng, goal_rng = (np.random.default_rng((settings.seed, use)) for use in (1, 2))
    station = world.stations[0] if world.stations else None
    start = Pose(*(settings.start or world.start or station or floor.default_start(start_rng)))
    _check_start(world, robot, start)
    goals = settings.goal
    if settings.trips and world.stations:
        goals = _rounds(world.stations, start, settings.trips, goal_rng)
    elif settings.trips:
        goals = tuple(floor.random_goals(start, settings.trips, goal_rng))
    settings = settings.model_copy(update={"start": tuple(map(float, start)), "goal": goals})
    prior = load_prior(settings)
    if settings.record:
        check_place(settings.record)
    if settings.out:
        prepare_out(settings.out)
    return Scenario(settings, robot, world, floor, prior)


def _rounds(
    stations: tuple[Point, ...], start: Pose, count: int, rng: np.random.Generator
) -> tuple[Point, ...]:
    """Return stations in a random order, never the one where the robot already stands."""
    away = [place for place in stations if math.dist(place, start[:2]) >= _AT_STATION_M]
    at = stations.index(away[rng.integers(len(away))])
    hops = np.cumsum((at, *rng.integers(1, len(stations), count - 1)))
    return tuple(stations[hop % len(stations)] for hop in hops)


def _check_start(world: World, robot: Robot, start: Pose) -> None:
    body, where = robot.body, f"the start ({start.x:g}, {start.y:g})"
    if world.clearance_m(start.x, start.y) <= 0:
        raise InputError(f"{where} is inside a wall or obstacle")
    if world.clearance_m(start.x, start.y) > body.swept_m:
        return
    sides = (np.linspace(-half_m, half_m, int(half_m / 0.01) + 1) for half_m in body[1:3])
    inner = np.dstack(np.meshgrid(*sides)).reshape(-1, 2) + np.array((body.center_x_m, 0))
    if any(world.clearance_m(x, y) <= body.round_m for x, y in start.apply(inner)):
        raise InputError(f"{where} puts part of the robot inside a wall or obstacle")
