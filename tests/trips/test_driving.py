"""The whole stack driving the PyBullet robot."""

import math

import numpy as np
import pytest

from tests.support.worlds import SHARED_DATA, drive, outcomes, room, write_map
from toponav.control.controller import Controller
from toponav.geometry import wrap
from toponav.messages import Command, Location, Report, Route
from toponav.robot import load_robot
from toponav.sim.floor import Floor
from toponav.sim.lidar import SimLidar
from toponav.sim.world import World
from toponav.sim.world_file import load_world

ROBOTS = ("turtlebot3_burger", "turtlebot3_waffle", "turtlebot4", "jackal")
SMALL = ("aws_small_house", "nav2_depot", "tb4_maze")  # `make bench` drives the large ones
MAPS = sorted(p for p in SHARED_DATA.glob("maps/*/*.yaml") if p.parent.name in SMALL)
TWO_DOORS = [(5, 0, 5, 1), (5, 2, 5, 6), (5, 7, 5, 8)]
NEAR_DOOR, FAR_DOOR = (5, 1, 5, 2), (5, 6, 5, 7)


def show_lidar(evaluation, world, robot="turtlebot4"):
    evaluation.sim.lidar = SimLidar(load_robot(robot).lidar, world, np.random.default_rng(1))


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("world", ["office", "warehouse", "maze", "clutter"])
def test_every_robot_arrives_in_every_world(world, robot):
    trips, _ = drive(world, robot=robot, trips=2, seed=3)
    assert outcomes(trips) == ["arrived"] * 2
    # A TurtleBot3's short lidar leaves it on odometry alone in open halls.
    within_m = 0.3 if "turtlebot3" in robot else 0.1
    assert all(math.dist(trip.track[-1, 1:3], trip.goal) < within_m for trip in trips)


@pytest.mark.parametrize("path", MAPS, ids=[path.parent.name for path in MAPS])
def test_public_maps_with_and_without_a_prior(path):
    assert outcomes(drive(path, trips=2, seed=5)[0]) == ["arrived"] * 2
    trips, _ = drive(path, map=path, trips=2, seed=5)
    floor = Floor(load_world(str(path)), 0.171)
    assert outcomes(trips) == ["arrived"] * 2
    assert np.mean([t.length_m / floor.grid_optimum_m(t.start, t.goal) for t in trips]) < 1.05


def test_a_seed_repeats_exactly():
    first, second = (drive("clutter", trips=2, seed=8)[0] for _ in range(2))
    assert np.array_equal(first[1].track, second[1].track)


@pytest.mark.parametrize("robot", ROBOTS)
def test_it_ends_on_the_goals_heading(robot):
    goals = [(4, 2, -2.5), (4, 2, 1.0), (4.2, 2, 3.1)]
    trips, _ = drive(room(6, 4), robot=robot, start=(1, 1, 0), goal=goals)
    assert outcomes(trips) == ["arrived"] * 3
    assert all(abs(wrap(trip.track[-1, 3] - trip.goal[2])) < 0.1 for trip in trips)


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("seed", range(3))
def test_it_passes_a_door_9_cm_wider_on_each_side(robot, seed):
    half_m, y_m = load_robot(robot).half_width_m + 0.09 + 0.05, 2 + 0.017 * seed
    world = room(6, 4, [(3, 0, 3, y_m - half_m), (3, y_m + half_m, 3, 4)])
    trips, _ = drive(world, robot=robot, start=(2, 0.7, 0), goal=[(4, 0.7), (2, 3.3)], seed=seed)
    assert outcomes(trips) == ["arrived"] * 2


@pytest.mark.parametrize(("robot", "half_m"), [("jackal", 0.31), ("turtlebot3_waffle", 0.235)])
def test_it_reverses_out_of_a_slot_too_narrow_to_turn_in(robot, half_m):
    sides = [(3, 2 + side * (half_m + 0.05), 6, 2 + side * (half_m + 0.05)) for side in (1, -1)]
    speeds = []

    def note(_, said):
        speeds.extend(m.speed_mps for m in said if isinstance(m, Command))

    trips, _ = drive(room(6, 4, sides), note, robot=robot, start=(2, 2, 0), goal=[(5, 2), (1, 3)])
    assert outcomes(trips) == ["arrived"] * 2
    assert min(speeds) < -0.05


@pytest.mark.parametrize("robot", ROBOTS)
def test_it_leaves_a_start_with_its_nose_at_a_wall(robot):
    body = load_robot(robot).body
    nose_m = body.center_x_m + body.half_x_m + body.round_m
    trips, _ = drive(room(6, 4), robot=robot, start=(5.95 - nose_m - 0.04, 2, 0), goal=[(1, 1)])
    assert outcomes(trips) == ["arrived"]


def test_the_second_trip_skips_the_dead_end_that_the_first_tried():
    trap = [(4, 2, 16, 2), (4, 5, 16, 5), (16, 2, 16, 5), (10, 2, 10, 4), (12, 3, 12, 5)]
    goals = [(18, 3.5), (2, 3.5), (18, 3.5)]
    trips, _ = drive(room(20, 7, trap), start=(2, 3.5, 0), goal=goals)
    assert outcomes(trips) == ["arrived"] * 3
    assert trips[2].time_s < 0.75 * trips[0].time_s


def test_a_goal_beyond_everything_seen_is_reached():
    trips, _ = drive(room(60, 3), robot="jackal", start=(1, 1.5, 3), goal=[(59, 1.5)])
    assert outcomes(trips) == ["arrived"]
    assert trips[0].length_m < 59


def test_a_door_that_shuts_ahead_is_driven_around():
    shut = room(10, 8, [*TWO_DOORS, NEAR_DOOR])

    def slam(evaluation, _):
        if evaluation.sim.now_s == 7.0:
            show_lidar(evaluation, shut)

    (trip,), _ = drive(room(10, 8, TWO_DOORS), slam, start=(2, 1.5, 0), goal=[(8, 1.5)])
    assert trip.outcome == "arrived"
    assert min(shut.clearance_m(x, y) for x, y in trip.track[:, 1:3]) > 0.19


def test_it_waits_for_a_doorway_to_clear():
    world = room(10, 8, [*TWO_DOORS, FAR_DOOR])
    crowded, waited = room(10, 8, [*TWO_DOORS, FAR_DOOR], circles=[(5, 1.5, 0.25)]), []

    def come_and_go(evaluation, said):
        now_s = evaluation.sim.now_s
        if now_s == 1.05:
            show_lidar(evaluation, crowded)
        if any(isinstance(m, Route) and not len(m.points_map) for m in said):
            waited.append(now_s)
        if waited and now_s == round(waited[0] + 2, 6):
            show_lidar(evaluation, world)

    trips, _ = drive(world, come_and_go, start=(3, 1.5, 0), goal=[(8, 1.5)])
    assert outcomes(trips) == ["arrived"]
    assert len(waited) == 2  # once to wait, once on arriving


def test_a_door_remembered_as_shut_gets_another_look(tmp_path):
    screen = (2.5, 0, 2.5, 6)
    opened, shut = (room(10, 8, [*TWO_DOORS, FAR_DOOR, screen, *w]) for w in ([], [NEAR_DOOR]))
    trip = {"start": (1, 1, 0), "goal": [(8, 1.5)], "memory": tmp_path}
    results = [drive(world, **trip)[0][0].outcome for world in (opened, shut, shut, opened)]
    assert results == ["arrived", "unreachable", "unreachable", "arrived"]


def test_it_learns_a_slow_floor_and_goes_round(tmp_path):
    world = room(12, 6, boxes=[(6, 2.6, 3, 1.2, 0)])

    def carpet(evaluation, _):
        body = evaluation.sim.body
        if 3 < body.world_from_base.x < 9 and body.world_from_base.y < 1.4:
            body.command = (body.command[0] / 3, body.command[1])

    trip = {"start": (1, 1.5, 0), "goal": [(11, 1.5)], "memory": tmp_path}
    trips = [drive(world, carpet, **trip)[0][0] for _ in range(4)]
    assert trips[0].track[:, 2].max() < 2
    assert trips[-1].track[:, 2].max() > 3.8
    assert trips[-1].time_s < 0.7 * trips[0].time_s


def test_a_contact_is_scored_as_one():
    def hide(evaluation, _):
        show_lidar(evaluation, room(6, 4)) if evaluation.sim.now_s == 1.05 else None

    trips, _ = drive(room(6, 4, [(3, 0, 3, 3)]), hide, start=(1, 1, 0), goal=[(2, 1), (5, 1)])
    assert outcomes(trips) == ["arrived", "contact"]


def test_a_trip_that_runs_out_of_time_says_so():
    trips, _ = drive(room(9, 4), start=(1, 1, 0), goal=[(8, 1), (1, 1)], trip_timeout_s=9)
    assert trips[0].outcome == "timeout"
    assert trips[0].time_s == pytest.approx(9, abs=0.11)


def test_a_robot_parked_with_its_blind_back_to_a_wall_drives_clear_before_turning():
    trips, _ = drive(room(6, 4), robot="jackal", start=(0.33, 0.6, 0), goal=[(0.5, 3)])
    assert outcomes(trips) == ["arrived"]


def test_a_jackal_drives_on_when_its_last_landmark_is_behind_it():
    world = World.of_shapes("pillar", circles=[(3, 1, 0.2)])
    assert outcomes(drive(world, robot="jackal", start=(0, 0, 0), goal=[(8, 0)])[0]) == ["arrived"]


def test_a_doorway_where_it_once_stalled_is_tried_again(tmp_path):
    walls = "walls:\n- {points: [[0, 0], [8, 0], [8, 5], [0, 5]], closed: true}\n"
    walls += "- {points: [[4, 0], [4, 2]]}\n- {points: [[4, 3], [4, 5]]}\n"
    (tmp_path / "clear.yaml").write_text(walls)
    (tmp_path / "sill.yaml").write_text(walls + "- {points: [[4, 2], [4, 3]], low: true}\n")
    trip = {"start": (1, 1, 0), "goal": [(7, 1)], "memory": tmp_path}
    runs = [drive(tmp_path / f"{name}.yaml", **trip) for name in ("sill", "clear")]
    assert [trips[0].outcome for trips, _ in runs] == ["unreachable", "arrived"]


def test_a_keep_out_zone_that_has_been_lifted_leaves_no_trace(tmp_path):
    floor, zone = np.pad(np.full((60, 160), 254), 2), np.full((64, 164), 254)
    zone[:, 70:90] = 0
    (tmp_path / "zone").mkdir()
    path, mask = write_map(tmp_path, floor), write_map(tmp_path / "zone", zone)
    trip = {"map": path, "start": (1, 1, 0), "goal": [(7, 1)], "memory": tmp_path}
    assert outcomes(drive(path, keepout=mask, **trip)[0]) == ["unreachable"]
    assert outcomes(drive(path, **trip)[0]) == ["arrived"]


def test_a_new_controller_joins_a_half_driven_route_where_the_robot_is():
    """Round a wall's end, the start of the route is near again, but on the other side."""
    world, last, events = room(5, 3, [(0, 1.5, 3.6, 1.5)]), {}, []
    trip = {"start": (1, 0.75, 0), "goal": [(1, 2.25), (1, 0.75), (1, 2.25)]}

    def replace_controller(evaluation, said):
        last.update((type(message), message) for message in said)
        events.extend(message.event for message in said if isinstance(message, Report))
        x_m, y_m, _ = evaluation.sim.body.world_from_base
        if events == ["arrived"] * 2 and x_m < 2.5 and y_m > 1.5:
            events.append("replaced")
            stages = evaluation.navigator.stages
            stages["controller"] = Controller(load_robot("turtlebot4").body)
            evaluation.navigator.join(stages)
            stages["controller"].take(last[Location])
            stages["controller"].take(last[Route])

    trips, _ = drive(world, replace_controller, **trip)
    assert events == ["arrived", "arrived", "replaced", "arrived"]
    assert trips[2].time_s < 1.1 * trips[1].time_s
