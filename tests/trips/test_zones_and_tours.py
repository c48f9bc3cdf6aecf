"""Whole trips round keep-out zones, and through several poses."""

import math

import numpy as np
import pytest

from tests.support.worlds import drive, room, write_map
from toponav.geometry import Pose
from toponav.planning import failures
from toponav.planning.trip import Tour, Trip
from toponav.settings import CONTROL_PERIOD_S


def zone(folder, x0_m, y0_m, x1_m, y1_m):
    shape = round((y1_m - y0_m) / 0.05), round((x1_m - x0_m) / 0.05)
    return write_map(folder, np.zeros(shape), origin=(x0_m, y0_m, 0))


def test_the_whole_body_goes_round_a_zone_and_a_goal_in_it_is_refused(tmp_path):
    keepout = zone(tmp_path, 3, 0, 5, 4)
    (past, into), _ = drive(room(8, 6), keepout=keepout, start=(1, 1, 0), goal=[(7, 1), (4, 2)])
    x_m, y_m = past.track[:, 1:3].T
    assert past.outcome == "arrived"
    assert np.hypot((abs(x_m - 4) - 1).clip(0), (y_m - 4).clip(0)).min() > 0.17
    assert (into.outcome, into.reason) == ("unreachable", failures.GOAL_FORBIDDEN)


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_a_robot_just_inside_a_zone_leaves_by_the_shortest_way(tmp_path, robot):
    keepout = zone(tmp_path, 3, 0, 5, 4)
    (trip,), _ = drive(room(8, 6), robot=robot, keepout=keepout, start=(3.1, 2, 0), goal=[(7, 1)])
    way_out = trip.track[: np.argmax(trip.track[:, 1] < 3), 1:3]
    assert trip.outcome == "arrived"
    assert np.hypot(*(way_out - (3.1, 2)).T).max() < 0.2
    assert np.hypot(*np.diff(way_out, axis=0).T).max() / CONTROL_PERIOD_S < 0.7


def test_a_robot_deep_in_a_zone_stays_and_says_why(tmp_path):
    keepout = zone(tmp_path, 3, 0, 5, 4)
    (trip,), _ = drive(room(8, 6), keepout=keepout, start=(4, 2, 0), goal=[(7, 1)])
    assert (trip.outcome, trip.reason) == ("unreachable", failures.START_FORBIDDEN)
    assert trip.length_m < 0.01


def test_a_goal_cut_off_by_a_new_zone_is_given_up_soon(tmp_path):
    site = {"start": (1, 1, 0), "memory": tmp_path / "memory"}
    drive(room(8, 6), goal=[(7, 5), (1, 1)], **site)
    (trip,), _ = drive(room(8, 6), keepout=zone(tmp_path, 3, -1, 5, 7), goal=[(7, 1)], **site)
    assert (trip.outcome, trip.reason) == ("unreachable", failures.NO_WAY)
    assert trip.time_s < 30


def through(vias, goal, robot):
    def add_vias(evaluation, _):
        if poses:
            tour = Tour(0.0, 0, Pose(*map(float, goal), math.nan), vias=tuple(poses))
            evaluation.navigator.stages["planner"].trip = Trip.to(tour)
            poses.clear()

    poses = [Pose(*map(float, via)) for via in vias]
    (trip,), _ = drive(
        room(12, 8, [(6, 0, 6, 4)]), add_vias, robot=robot, start=(1, 1, 0), goal=[goal]
    )
    return trip


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
@pytest.mark.parametrize(
    ("vias", "goal", "flows"),
    [
        ([(3, 2), (4, 5), (7, 6.5), (10, 5)], (10, 1), True),
        ([(1 + 0.1 * k, 1 + 0.15 * k) for k in range(8, 36)], (9, 7), True),
        ([(4, 1), (1, 1), (1, 1), (9, 1)], (1, 1.2), False),
    ],
    ids=["a curve", "dense", "there and back"],
)
def test_poses_are_passed_in_order_without_stopping(robot, vias, goal, flows):
    trip, passed = through(vias, goal, robot), 0
    xy = trip.track[:, 1:3]
    assert trip.outcome == "arrived"
    for via in vias:
        near = np.flatnonzero(np.hypot(*(xy[passed:] - via).T) < 0.5)
        assert len(near), via
        passed += near[0]
    under_way = (np.hypot(*(xy - xy[0]).T) > 0.5) & (np.hypot(*(xy - goal).T) > 0.5)
    speeds_mps = np.hypot(*np.gradient(xy, axis=0).T) / CONTROL_PERIOD_S
    assert not flows or speeds_mps[under_way].min() > 0.1
