"""The whole stack, with lidars, bases and clocks as they come."""

import copy
import dataclasses
import math

import numpy as np
import pytest

from tests.support.worlds import drive, outcomes, room
from toponav.control.controller import Controller
from toponav.geometry import Pose
from toponav.messages import (
    Command,
    Experience,
    Goal,
    GuardState,
    Hazards,
    Location,
    Motion,
    Odometry,
    Report,
    Route,
    Scan,
    Wanted,
)
from toponav.navigator import Navigator
from toponav.robot import load_robot
from toponav.settings import Settings
from toponav.sim.world import World, wall

ROBOTS = ("turtlebot3_burger", "turtlebot4", "jackal")
TWO_DOORS = [(5, 0, 5, 1), (5, 2, 5, 4), (5, 5, 5, 6)]


def on_scans(change):
    def tamper(evaluation, inputs):
        for scan in (m for m in inputs if isinstance(m, Scan)):
            change(evaluation, scan)

    return tamper


def noting(kinds):
    heard = []
    return heard, lambda _, said: heard.extend(m for m in said if isinstance(m, kinds))


def with_sill(world, *ends):
    return dataclasses.replace(world, low=World.of_shapes("sill", [wall(*ends, 0.05)]))


@pytest.mark.parametrize("code", [0.0, math.nan, math.inf])
def test_it_drives_with_a_third_of_the_beams_lost_and_stops_with_all(code):
    rng, (heard, note) = np.random.default_rng(0), noting(Command | GuardState)

    def lose(evaluation, scan):
        share = 1.0 if 8 <= evaluation.sim.now_s < 11 else 0.3
        scan.ranges_m[rng.random(len(scan.ranges_m)) < share] = code

    world = room(8, 4, circles=[(4, 2, 0.3)])
    (trip,), _ = drive(world, note, on_scans(lose), start=(1, 2, 0), goal=[(7, 2)])
    assert trip.outcome == "arrived"
    assert trip.time_s < 27
    blind = [m for m in heard if isinstance(m, Command) and 8.4 <= m.stamp_s < 11]
    assert {(m.speed_mps, m.yaw_rate_radps) for m in blind} == {(0, 0)}
    assert any("scan has no valid beam" in getattr(m, "reason", "") for m in heard)


def test_a_turtlebot3_whose_no_return_is_zero_crosses_a_wide_hall_slowly():
    empty_s, (commands, note) = set(), noting(Command)

    def as_lds(_, scan):
        scan.ranges_m[~np.isfinite(scan.ranges_m)] = 0.0
        if not scan.ranges_m.any():
            empty_s.add(scan.stamp_s)

    exact = {"odometry_scale_error": 0, "odometry_drift_radpm": 0}  # there is nothing to match
    trip = {"robot": "turtlebot3_burger", "start": (1, 6, 0), "goal": [(13, 6)], **exact}
    trips, _ = drive(room(14, 12), note, on_scans(as_lds), **trip)
    assert outcomes(trips) == ["arrived"]
    speeds = [m.speed_mps for m in commands if m.stamp_s in empty_s]
    assert len(speeds) > 100
    assert max(speeds) == pytest.approx(0.15)


def test_it_ignores_its_own_posts_and_avoids_a_pole_as_near():
    def add_posts(_, scan):
        degrees = np.arange(len(scan.ranges_m)) * math.degrees(scan.angle_step_rad)
        scan.ranges_m[(degrees - 40) % 90 < 3], scan.range_min_m = 0.12, 0.05

    world = room(6, 4, circles=[(1.27, 2.0, 0.02)])
    (trip,), _ = drive(world, tamper=on_scans(add_posts), start=(1, 2, 0), goal=[(5, 2)])
    assert trip.outcome == "arrived"
    assert trip.time_s < 22


@pytest.mark.parametrize("robot", ROBOTS)
def test_a_delay_and_a_dead_band_from_half_way_cause_no_weaving(robot):
    heard, note = noting(Wanted)

    def lag(evaluation, _):
        body = evaluation.sim.body
        if body.world_from_base.x > 6:
            body.delay_s, body.dead_band_mps = 0.35, 0.03

    goals = [(11, 1, 1.5), (11, 5, 3.0), (1, 5, -1.0)]
    world = room(12, 6, circles=[(8, 1.1, 0.2)])
    trips, _ = drive(world, note, lag, robot=robot, start=(1, 1, 0), goal=goals)
    assert outcomes(trips) == ["arrived"] * 3
    assert heard[20].delay_s == 0.05
    assert heard[-2].delay_s == pytest.approx(0.35, abs=0.051)
    straight = trips[2].track[(trips[2].track[:, 1] > 2.5) & (trips[2].track[:, 1] < 9)]
    turns_rad = np.diff(np.unwrap(straight[:, 3]))
    assert min(turns_rad[turns_rad > 0].sum(), -turns_rad[turns_rad < 0].sum()) < 0.3


@pytest.mark.parametrize("robot", ROBOTS)
def test_a_prompt_base_is_not_taken_for_a_late_or_stalled_one(robot):
    heard, note = noting(Wanted | Report)
    drive("clutter", note, robot=robot, trips=2, seed=1)
    assert max(m.delay_s for m in heard if isinstance(m, Wanted)) <= 0.1
    assert not any(m.event == "stalled" for m in heard if isinstance(m, Report))


@pytest.mark.parametrize("slipping", [False, True])
@pytest.mark.parametrize("robot", ROBOTS)
def test_a_stall_is_backed_off_and_reported_where_it_happened(robot, slipping):
    (heard, note), spun = noting(Report | Command), [Pose()]

    def slip(evaluation, inputs):
        """Odometry follows the wheels, and they follow the command."""
        body = evaluation.sim.body
        for odometry in (m for m in inputs if isinstance(m, Odometry)):
            if body.command[0] > 0.05 and body.speed_mps < 0.02 and body.world_from_base.x > 2.5:
                turned = spun[0] @ odometry.odom_from_base @ Pose(body.command[0] * 0.05)
                spun[0] = turned @ odometry.odom_from_base.inverse()
                odometry.speed_mps = body.command[0]
            odometry.odom_from_base = spun[0] @ odometry.odom_from_base

    world = with_sill(room(6, 4), 3, 0, 3, 4)
    trip = {"robot": robot, "start": (1, 2, 0), "goal": [(5, 2)], "trip_timeout_s": 16}
    drive(world, note, slip if slipping else None, **trip)
    report = next(m for m in heard if isinstance(m, Report))
    assert report.event == "stalled"
    assert math.dist((report.x_map_m, report.y_map_m), (3, 2)) < 0.15
    assert heard[heard.index(report) - 1].speed_mps < 0


def test_a_base_that_is_switched_off_has_hit_nothing():
    heard, note = noting(Report)

    def switch_off(evaluation, said):
        note(evaluation, said)
        evaluation.sim.body.command = (0.0, 0.0)

    drive(room(6, 4), switch_off, start=(1, 2, 0), goal=[(5, 2)], trip_timeout_s=12)
    assert {report.event for report in heard} == {"blocked"}


def test_the_controller_stands_while_lost_whatever_route_it_holds():
    controller = Controller(load_robot("turtlebot4").body)
    controller.take(Route(1.0, 0, np.linspace((0.0, 0.0), (2.0, 0.0), 21), True, math.nan))
    speeds = []
    for now_s, lost in ((1.0, ""), (1.05, "no match"), (1.1, "")):
        controller.take(Location(now_s, Pose(), Pose(), 0, lost))
        controller.take(Motion(now_s, Pose(), 0.0, 0.0))
        speeds.append(controller.step(now_s)[-1].speed_mps)
    assert speeds == [0.306, 0, 0.306]


def test_the_controller_keeps_clear_of_a_hazard_on_its_route():
    def warn(evaluation, _):
        evaluation.navigator.stages["controller"].take(Hazards(0.0, np.array([[3.0, 2.05]])))

    (trip,), _ = drive(room(6, 4), warn, start=(1, 2, 0), goal=[(5, 2)])
    assert trip.outcome == "arrived"
    assert np.hypot(*(trip.track[:, 1:3] - (3.0, 2.05)).T).min() > 0.2


def test_a_sill_is_hit_on_the_first_of_five_trips_and_then_avoided(tmp_path):
    world, stalls = with_sill(room(10, 6, TWO_DOORS), 5, 1, 5, 2), []
    for _ in range(5):
        reports, note = noting(Report)
        trips, _ = drive(world, note, start=(2, 1.5, 0), goal=[(8, 1.5)], memory=tmp_path)
        assert outcomes(trips) == ["arrived"]
        stalls.append(sum(report.event == "stalled" for report in reports))
    assert stalls[0] > 0
    assert stalls[1:] == [0] * 4


@pytest.mark.parametrize("shift_s", [0.0, 1e6], ids=["looping", "leaping"])
def test_a_recording_played_three_times_gives_a_pose_and_commands_on_each_pass(shift_s):
    ticks = []

    def record(evaluation, inputs):
        readings = [m for m in inputs if isinstance(m, Scan | Odometry)]
        ticks.append((evaluation.sim.now_s, [evaluation.sim.lidar.mount, *readings]))

    world = room(11, 4, circles=[(3, 3.2, 0.2), (6, 0.8, 0.3)])
    drive(world, tamper=record, start=(1, 2, 0), goal=[(10, 2)])
    navigator = Navigator(load_robot("turtlebot4").body, Settings(start=(1, 2, 0)), None)
    for turn in range(3):
        said = []
        for k, (now_s, inputs) in enumerate(copy.deepcopy(ticks)):
            for message in inputs:
                message.stamp_s += turn * shift_s
            if k == 60:  # the goal of the pass before is still running until then
                inputs.append(Goal(now_s + turn * shift_s, turn, Pose(10.5, 2.0, math.nan)))
            said += navigator.step(now_s + turn * shift_s, inputs)
        places = [m for m in said if isinstance(m, Location)]
        assert len(places) == len(ticks[::2])
        assert not places[-1].lost
        assert places[-1].map_from_base.distance_m(Pose(10, 2)) < 0.3
        assert sum(m.speed_mps > 0.2 for m in said if isinstance(m, Command)) > len(ticks) / 2
        learned = np.array([m.slowness for m in said if isinstance(m, Experience)])
        assert 1 <= learned.min() <= learned.max() < 2
        assert not any(m.event == "stalled" for m in said if isinstance(m, Report))
