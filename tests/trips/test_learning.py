"""Whole trips in worlds that change."""

import dataclasses
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from tests.support.worlds import drive, outcomes, room, write_map
from toponav.geometry import Pose
from toponav.learning.estimates import trials
from toponav.messages import Goal
from toponav.planning.learner import PLANNERS
from toponav.planning.trip import Tour, Trip
from toponav.sim.presence import Presence
from toponav.sim.world import Obstacle, Shape, SlowFloor

A, B = (1.0, 2.2), (9.0, 2.2)
# The short corridor runs along y = 0.7, round a corner from both ends. The long one is at y = 6.3.
TWO_WAYS = room(10, 7, boxes=[(5, 3.5, 3, 2.1, 0)], circles=[(0.4, 5, 0.2), (9.6, 3.6, 0.25)])
BLOCK = Shape(5, 0.7, 0.2, 0.7)


def shuttle(world, trips, **given):
    given = {"robot": "jackal", "start": (*A, -1.57), **given}
    done, stages = drive(world, goal=[B, A] * (trips // 2) + [B] * (trips % 2), **given)
    assert outcomes(done) == ["arrived"] * trips
    return done, stages


def ways(trips):
    """Return a letter for each trip: by the short way, by the long way, or turned back."""
    long = [trip.track[:, 2].max() > 5 for trip in trips]
    tried = [trip.track[:, 2].min() < 1.9 for trip in trips]
    return "".join("s" if not a else "t" if b else "l" for a, b in zip(long, tried, strict=True))


def blocked(present):
    return dataclasses.replace(TWO_WAYS, obstacles=(Obstacle(BLOCK, present),))


def plan_of(world, folder):
    y, x = (np.mgrid[:140, :200] + 0.5) * 0.05
    free = np.vectorize(world.clearance_m)(x[::2, ::2], y[::2, ::2]) > 0.01
    return write_map(folder, 254 * ndimage.zoom(free, 2, order=0))


@pytest.mark.parametrize("known", [True, False], ids=["map", "no map"])
def test_a_blocked_corridor_is_avoided_remembered_over_a_kill_and_returned_to(tmp_path, known):
    site = {"memory": tmp_path / "memory", "map": plan_of(TWO_WAYS, tmp_path) if known else None}
    script = f"""
import os
from pathlib import PosixPath
from tests.trips.test_learning import *
idle = []
def die(evaluation, said):
    idle.extend(m for m in said if type(m).__name__ == "Outcome")
    if len(idle) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
shuttle(blocked(Presence()), 6, on_tick=die, **{site!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    done, _ = shuttle(blocked(Presence(trips=(0, 4))), 24, **site)
    assert ways(done)[0] == "l"
    assert ways(done[:5]).count("t") <= 1
    assert set(ways(done[15 if known else 22 :])) == {"s"}


def test_a_hundred_goals_into_one_blockage_count_once_and_the_way_is_tried_again(tmp_path):
    retries = []

    def retry(evaluation, inputs):
        """Give the goal again and again while the robot faces the blockage."""
        goal, pose = (
            evaluation.navigator.stages["planner"].trip,
            evaluation.sim.body.world_from_base,
        )
        if evaluation.sim.trip == 3 and goal and pose.y < 1.4 and len(retries) < 100:
            retries.append(goal.goal)
            evaluation.navigator.stages["planner"].trip = None
            inputs.append(Goal(evaluation.sim.now_s, goal.goal.goal_id, goal.goal.map_from_goal))

    world = blocked(Presence(trips=(3, 3)))
    given = {"robot": "turtlebot4", "map": plan_of(TWO_WAYS, tmp_path), "tamper": retry}
    done, stages = shuttle(world, 6, **given)
    assert len(retries) == 100
    assert ways(done)[:4] == "ssst"
    assert "s" in ways(done)[4:]
    histories = stages["mapper"].site.graph.edges["sightings"].tolist()
    assert max(bin(history).count("1") - 1 for history in histories) == 1
    assert max(map(trials, histories)) < 12


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_slow_floor_is_learned_and_counts_in_the_time_remaining(planner):
    floor, expected_s = SlowFloor(Shape(5, 0.7, 3, 0.7), 0.25), {}

    def note(evaluation, _):
        if (trip := evaluation.navigator.stages["planner"].trip) and trip.progress:
            expected_s.setdefault(evaluation.sim.trip, trip.remaining()[1])

    world = dataclasses.replace(TWO_WAYS, floors=(floor,))
    done, _ = shuttle(world, 6, robot="turtlebot4", planner=planner, on_tick=note)
    assert ways(done[4:]) == "ll"
    assert done[-1].time_s < 0.6 * done[0].time_s
    assert expected_s[5] == pytest.approx(done[5].time_s, rel=0.1)


def test_the_time_remaining_knows_a_slow_floor_with_no_way_round():
    world = dataclasses.replace(
        room(10, 3.4, circles=[(4, 0.4, 0.2)]), floors=(SlowFloor(Shape(5, 2, 2, 3), 0.3),)
    )
    expected_s = {}

    def note(evaluation, _):
        if (trip := evaluation.navigator.stages["planner"].trip) and trip.progress:
            expected_s.setdefault(evaluation.sim.trip, trip.remaining()[1])

    done, _ = shuttle(world, 5, robot="turtlebot4", on_tick=note)
    assert expected_s[0] < 0.6 * done[0].time_s
    assert expected_s[4] == pytest.approx(done[4].time_s, rel=0.15)


def test_a_door_that_soon_opens_is_waited_for(tmp_path):
    world = blocked(Presence(cycle_s=(7, 5)))
    done, _ = shuttle(world, 6, robot="turtlebot4", map=plan_of(TWO_WAYS, tmp_path))
    assert set(ways(done[2:])) == {"s"}


def test_a_goal_last_seen_covered_is_driven_to():
    crate = Obstacle(Shape(9.0, 5.0, 0.3, 0.3), Presence(trips=(1, 1)))
    world = dataclasses.replace(TWO_WAYS, obstacles=(crate,))
    done, _ = drive(world, robot="jackal", start=(*A, 0), goal=[B, A, (9.0, 5.0)])
    assert outcomes(done) == ["arrived"] * 3


def test_a_goal_covered_where_no_edge_passes_is_gone_to_be_seen():
    def crate(x_m, y_m, trips):
        return Obstacle(Shape(x_m, y_m, 0.25, 0.25), Presence(trips=trips))

    # The second comes and goes, which shows that things here do.
    world = dataclasses.replace(TWO_WAYS, obstacles=(crate(9.5, 1, (0, 1)), crate(1, 4, (1, 1))))
    goals = [B, A, (1.0, 3.0), (9.5, 1.25)]
    done, _ = drive(world, robot="jackal", start=(*A, 1.57), goal=goals)
    assert outcomes(done) == ["arrived"] * 4


def test_a_tour_tries_again_a_way_that_was_shut_earlier_in_it(tmp_path):
    """Each corridor is shut in turn, so a tour that went on shunning the first would have none."""
    poses = [Pose(*B), Pose(9.0, 6.0), Pose(*B)]

    def tour(evaluation, _):
        planner = evaluation.navigator.stages["planner"]
        if not isinstance(planner.trip and planner.trip.goal, Tour | None):
            planner.trip = Trip.to(Tour(0.0, 0, Pose(*A, np.nan), vias=tuple(poses)))
        if planner.trip and len(planner.trip.targets) == 4 and planner.trip.quest:
            planner.trip.quest.banned = planner.router.costs.closed  # as after waiting in vain
        evaluation.sim.trip = int(bool(planner.trip) and len(planner.trip.targets) <= 2)

    doors = (
        Obstacle(BLOCK, Presence(trips=(0, 0))),
        Obstacle(Shape(5, 6.3, 0.2, 0.7), Presence(trips=(1, 1))),
    )
    world = dataclasses.replace(TWO_WAYS, obstacles=doors)
    given = {"robot": "jackal", "start": (*A, -1.57), "map": plan_of(TWO_WAYS, tmp_path)}
    (trip,), _ = drive(world, tour, goal=[(1.0, 2.3)], **given)
    assert trip.outcome == "arrived"
    assert trip.length_m > 30
