"""Trips among walking people, under each controller. Times are set against the first one's.

python -m benchmarks.people [--controller follower learned] [--seeds 3] [--robot jackal]
"""

import argparse
import dataclasses
import itertools
import logging
from unittest import mock

import numpy as np
from rich.progress import track

from benchmarks.driving import COLUMNS, Tally, steps
from tests.support.worlds import room
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.robot import load_robot
from toponav.settings import EvalSettings
from toponav.sim.changes import Changes
from toponav.sim.floor import Floor
from toponav.sim.world import PERSON_RADIUS_M, People, Shape
from toponav.sim.world_file import load_world

ROBOTS = ("turtlebot3_burger", "turtlebot3_waffle", "turtlebot4", "jackal")
PLACES = ("office", "warehouse", "clutter", "crowd")
TRIPS = 4
FLOOR_EACH_M2 = 10.0
CROWD = 16  # in 5 x 5 m
FIRST_SEED = 7000


def scenario_in(place, robot, controller, seed):
    """Return random trips among wanderers, or to and fro through a crowd that fills a hall."""
    given = {"robot": robot, "controller": controller, "seed": seed}
    if place == "crowd":
        crowd = People(CROWD, Shape(6.0, 2.5, 2.5, 2.5))
        world = dataclasses.replace(room(12, 5), people=(crowd,))
        goals = [(11.0, 2.5), (1.0, 2.5)] * (TRIPS // 2)
        return prepare(EvalSettings(**given, start=(1.0, 2.5, 0.0), goal=goals), world)
    world = load_world(place, seed)
    wanderers = People(round(Floor(world, PERSON_RADIUS_M).area_m2 / FLOOR_EACH_M2))
    world = dataclasses.replace(world, people=(wanderers,))
    return prepare(EvalSettings(**given, trips=TRIPS), world)


def trips_in(place, robot, controller, seed, tally):
    scenario = scenario_in(place, robot, controller, seed)
    referee = Referee(scenario)
    for _ in steps(scenario, tally, referee):
        pass
    for k, trip in enumerate(referee.trips):
        if trip.outcome != "arrived":
            which = f"{controller}, {robot}, {place}, seed {seed}, trip {k}"
            print(f"{which}: {trip.outcome} after {trip.time_s:.0f} s: {trip.reason[:60]}")
    return referee.trips


def column(runs, field):
    """Return a field with a seed on each row, and NaN for a trip that did not arrive."""
    return np.array(
        [[getattr(t, field) if t.outcome == "arrived" else np.nan for t in run] for run in runs]
    )


def row(robot, controller, runs, first_runs, tally):
    """Times are compared on the trips where both controllers arrived."""
    outcomes = [trip.outcome for run in runs for trip in run]
    times_s, first_s = column(runs, "time_s"), column(first_runs, "time_s")
    both = ~np.isnan(times_s + first_s)
    ours_s, theirs_s = (np.where(both, each_s, 0.0).sum(axis=1) for each_s in (times_s, first_s))
    ratios = ours_s / theirs_s
    speed_mps = np.nansum(column(runs, "length_m")) / np.nansum(times_s)
    return (
        f"| {robot} | {controller} | {outcomes.count('arrived')} of {len(outcomes)} "
        f"| {outcomes.count('contact')} | {speed_mps / load_robot(robot).speed_mps:.0%} "
        f"| {ours_s.sum() / theirs_s.sum():.2f} ({ratios.min():.2f}-{ratios.max():.2f}) "
        f"| {tally.cells()} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller", nargs="+", default=["follower", "learned"])
    parser.add_argument("--robot", nargs="+", default=ROBOTS)
    parser.add_argument("--place", nargs="+", default=PLACES, choices=PLACES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--heedless", action="store_true", help="people step into the robot's way")
    arguments = parser.parse_args()
    if arguments.heedless:
        mock.patch.object(Changes, "_stopping_m", lambda *_: 0.0).start()
    logging.disable(logging.WARNING)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    rows, first = [], {}
    for robot, controller in track(list(itertools.product(arguments.robot, arguments.controller))):
        tally = Tally()
        runs = [
            [
                t
                for place in arguments.place
                for t in trips_in(place, robot, controller, seed, tally)
            ]
            for seed in seeds
        ]
        rows.append(row(robot, controller, runs, first.setdefault(robot, runs), tally))
    print(f"| Robot | Controller | Arrived | Contacts | Of top speed | Time ratio | {COLUMNS} |")
    print("|---" * 8 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
