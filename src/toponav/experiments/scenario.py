"""A simulated run's inputs, loaded and checked before anything starts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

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
from toponav.sim.world import World
from toponav.sim.world_file import load_world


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
    start = Pose(*(settings.start or world.start or floor.default_start(start_rng)))
    _check_start(world, robot, start)
    goals = settings.goal
    if settings.trips:
        goals = tuple(floor.random_goals(start, settings.trips, goal_rng))
    settings = settings.model_copy(update={"start": tuple(map(float, start)), "goal": goals})
    prior = load_prior(settings)
    if settings.out:
        prepare_out(settings.out)
    return Scenario(settings, robot, world, floor, prior)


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
