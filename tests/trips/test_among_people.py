"""The whole stack among people, and on slow floors."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.worlds import drive, outcomes, room
from toponav.control import movers
from toponav.messages import Report, Scan, Wanted
from toponav.robot import load_robot
from toponav.sim.world import People, Shape, SlowFloor, box_distance_m

ROBOTS = ("turtlebot3_burger", "turtlebot3_waffle", "turtlebot4", "jackal")


def showing(place_at):
    """Let the lidar alone see someone, or several, who then heed nothing."""

    def tamper(evaluation, inputs):
        sim = evaluation.sim
        discs = np.array([(*xy, 0.22) for xy in np.reshape(place_at(sim.now_s), (-1, 2))])
        for k, message in enumerate(inputs):
            if isinstance(message, Scan):
                inputs[k] = sim.lidar.scan(sim.body.world_from_base, sim.now_s, discs)

    return tamper


@pytest.mark.parametrize("robot", ROBOTS)
def test_it_gets_through_a_crowd(robot):
    world = replace(room(7, 3), people=(People(5, Shape(3.5, 1.5, 1.5, 1.5)),))
    assert outcomes(drive(world, robot=robot, start=(1, 1.5, 0), goal=[(6, 1.5)])[0]) == ["arrived"]


def least_gap_m(place_at):
    """Return how near a Jackal comes to anyone while it moves, on a straight along y = 3."""
    gaps_m, body = [], load_robot("jackal").body

    def note(evaluation, _):
        sim = evaluation.sim
        outline = (*sim.body.world_from_base[:2], *body[1:3], sim.body.world_from_base.yaw)
        if sim.body.speed_mps > 0.01:
            places = np.reshape(place_at(sim.now_s), (-1, 2))
            gaps_m.append(box_distance_m(outline, *places.T).min() - 0.22)

    trip = {"robot": "jackal", "start": (1, 3, 0), "goal": [(10, 3)]}
    assert outcomes(drive(room(11, 6), note, showing(place_at), **trip)[0]) == ["arrived"]
    return min(gaps_m)


@pytest.mark.parametrize("crosses_s", [3.9, 4.1, 4.3, 4.5])
def test_it_gives_way_to_someone_who_crosses_without_looking(crosses_s):
    assert least_gap_m(lambda now_s: (7.0, 3.0 + 1.2 * (now_s - crosses_s))) > 0.0


@pytest.mark.parametrize("sets_off_s", [3.4, 3.5, 3.6, 3.7])
def test_among_people_it_can_stop_for_one_who_sets_off_beside_its_way(sets_off_s):
    def place_at(now_s):
        walking_s = max(now_s - sets_off_s, 0.0)
        walked_m = min(0.75 * walking_s**2, 0.9 * walking_s)
        return (7.0, 2.25 + walked_m), (3.0, 2.7 + now_s)  # the second is soon out of sight

    assert least_gap_m(place_at) > 0.0


def test_a_glimpse_of_one_walker_is_warning_enough_of_the_next():
    def place_at(now_s):
        walking_s = max(now_s - 3.5, 0.0)
        walked_m = min(0.75 * walking_s**2, 0.9 * walking_s)
        return (7.0, 2.25 + walked_m), (4.0, 3.2 + 0.8 * now_s if now_s < 2.0 else 99.0)

    assert least_gap_m(place_at) > 0.0


def test_what_stands_still_is_never_taken_for_a_person():
    def check(evaluation, _):
        tracks = evaluation.navigator.stages["controller"]._tracks
        assert not len(movers.may_move(tracks, evaluation.sim.now_s))

    assert outcomes(drive("clutter", check, robot="jackal", trips=3)[0]) == ["arrived"] * 3


@pytest.mark.parametrize("robot", ROBOTS)
def test_someone_who_stood_in_the_only_doorway_leaves_no_ghost(robot):
    world, stands_s = room(6, 3, [(2.5, 0, 2.5, 1), (2.5, 2, 2.5, 3)]), 4.0
    trip = {"robot": robot, "start": (1.5, 1.5, 0), "goal": [(4, 1.5), (1, 1.5)]}
    vanishing = showing(lambda now_s: (2.5 if 1.1 < now_s < 1 + stands_s else 99.0, 1.5))
    trips, usual = drive(world, tamper=vanishing, **trip)[0], drive(world, **trip)[0]
    assert outcomes(trips) == ["arrived"] * 2
    assert sum(t.time_s for t in trips) < sum(t.time_s for t in usual) + stands_s + 3


def test_a_robot_that_is_blind_behind_waits_facing_a_doorway_never_seen_clear():
    world = room(5, 3, [(2.5, 0, 2.5, 1), (2.5, 2, 2.5, 3)])
    leaving = showing(lambda now_s: (2.5 if now_s < 5 else 99.0, 1.5))
    trips, _ = drive(world, tamper=leaving, robot="jackal", start=(1.7, 1.5, 0), goal=[(4, 1.5)])
    assert outcomes(trips) == ["arrived"]


@pytest.mark.parametrize("robot", ROBOTS)
def test_a_slow_floor_is_no_stall_dead_band_or_blockage(robot):
    world, heard = replace(room(3, 3), floors=(SlowFloor(Shape(1.5, 1.5, 2, 2), 0.25),)), []
    trip = {"robot": robot, "start": (1, 1.5, 3.0), "goal": [(1.8, 1.5, 3.0)]}
    trips, _ = drive(world, lambda _, said: heard.extend(said), **trip)
    assert outcomes(trips) == ["arrived"]
    assert [m.event for m in heard if isinstance(m, Report)] == ["arrived"]
    assert not any(m.dead_band_mps for m in heard if isinstance(m, Wanted))
