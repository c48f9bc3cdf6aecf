import contextlib
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tests.support.worlds import room
from toponav.geometry import Pose
from toponav.messages import Command, Scan
from toponav.robot import Lidar, load_robot
from toponav.sim.generators import GENERATORS
from toponav.sim.lidar import SimLidar
from toponav.sim.outlines import Outlines
from toponav.sim.people import Population
from toponav.sim.presence import Presence
from toponav.sim.simulation import Simulation
from toponav.sim.world import PERSON_RADIUS_M, Obstacle, People, Shape, SlowFloor, World

GATE = Shape(4.0, 2.0, 0.05, 2.0)
DRUM = Shape(4.25, 2.0, radius_m=0.3)


@pytest.fixture
def simulate():
    with contextlib.ExitStack() as stack:

        def start(robot="turtlebot4", x_m=2.0, seed=0, width_m=4, **changes):
            world, pose = replace(room(12, width_m), **changes), Pose(x_m, width_m / 2, 0.0)
            sim = Simulation(load_robot(robot), world, pose, seed)
            stack.callback(sim.body.close)
            return sim

        yield start


def ticks(sim, seconds, speed_mps=0.0, rate_radps=0.0):
    sim.take(Command(0.0, speed_mps, rate_radps))
    return (sim.tick() for _ in range(round(seconds / 0.05)))


def ahead_m(sim):
    scan = next(m for said in list(ticks(sim, 0.1)) for m in said if isinstance(m, Scan))
    mount = sim.lidar.mount.base_from_lidar
    beam = round((-mount.yaw - scan.angle_min_rad) / scan.angle_step_rad)
    return scan.ranges_m[beam] + mount.x


def test_odds_and_trips_combine():
    rule = Presence(odds=0.8, trips=[[0, 399], [500, None]])
    draws = [rule.holds((1, 0), trip, 0.0) for trip in range(900)]
    assert not any(draws[400:500])
    assert np.mean(draws[:400] + draws[500:]) == pytest.approx(0.8, abs=0.04)
    assert [rule.odds_in(trip) for trip in (399, 400, 500)] == [0.8, 0.0, 0.8]
    assert draws == [rule.holds((1, 0), trip, 77.0) for trip in range(900)]
    assert draws != [rule.holds((1, 1), trip, 0.0) for trip in range(900)]


def test_cycles_and_periods_follow_the_clock_and_not_the_trip():
    cycle, periods = Presence(cycle_s=(6, 10)), Presence(odds=0.5, every_s=5)
    assert [cycle.holds((0,), 3, t) for t in (0, 5.9, 6, 15.9, 16)] == [1, 1, 0, 0, 1]
    assert cycle.odds_in(3) == 6 / 16
    draws = np.array([periods.holds((0,), t % 7, t) for t in range(500)]).reshape(-1, 5)
    assert (draws == draws[:, :1]).all() and 0.35 < draws.mean() < 0.65


@pytest.mark.parametrize("shape", [GATE, DRUM])
def test_an_obstacle_is_seen_and_solid_only_while_it_is_there(simulate, shape):
    sim = simulate(obstacles=(Obstacle(shape, Presence(trips=(1, 1))),))
    assert ahead_m(sim) == pytest.approx(9.95, abs=0.04)
    sim.trip = 1
    assert ahead_m(sim) == pytest.approx(1.95, abs=0.04)
    assert any(sim.body.touching for _ in ticks(sim, 8, 0.3))
    assert sim.body.world_from_base.x == pytest.approx(3.95 - 0.171, abs=0.015)
    sim.trip = 2
    assert not any(sim.body.touching for _ in ticks(sim, 4, 0.3))
    assert sim.body.world_from_base.x > 4.8


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
@pytest.mark.parametrize("shut_at_m", [1.5, 2.4, 3.0, 3.3, 3.6, 4.0])
def test_a_door_never_shuts_where_the_robot_cannot_stop(simulate, robot, shut_at_m):
    sim = simulate(robot, 0.5, obstacles=(Obstacle(GATE, Presence(trips=(1, None)), True),))
    for _ in ticks(sim, 20, 9.0):
        sim.trip = int(sim.body.world_from_base.x > shut_at_m)
        if sim.changes.obstacles_there[0]:
            break
    assert sim.changes.obstacles_there[0]
    for seconds, speed_mps in ((0.15, 9.0), (2.0, 0.0)):
        assert not any(sim.body.touching for _ in ticks(sim, seconds, speed_mps))


def test_a_slow_floor_keeps_the_arc_and_shows_only_in_odometry(simulate):
    sim = simulate(floors=(SlowFloor(Shape(2, 2, radius_m=1.5), 0.25, Presence(trips=(0, 0))),))
    assert ahead_m(sim) == pytest.approx(9.95, abs=0.04)
    for sim.trip, share in enumerate((0.25, 1.0)):
        odometry = list(ticks(sim, 1, 9.0, 0.4))[-1][0]
        assert odometry.speed_mps == pytest.approx(0.306 * share, rel=0.03)
        assert odometry.yaw_rate_radps == pytest.approx(0.4 * share, rel=0.05)


@pytest.mark.parametrize("view_deg", [360, 270])
def test_moving_discs_scan_like_fixed_ones(view_deg):
    rng, lidar = np.random.default_rng(0), Lidar(field_of_view_deg=view_deg, range_max_m=4)
    for _ in range(20):
        discs = np.column_stack((rng.uniform(0, 8, (25, 2)), rng.uniform(0.1, 0.4, 25)))
        pose = Pose(*rng.uniform(1, 7, 2), rng.uniform(-3, 3))
        fixed = SimLidar(lidar, room(8, 8, circles=discs), np.random.default_rng(1)).scan(pose, 0)
        discs = np.vstack((discs, (math.nan, 0.0, 0.3)))
        moving = SimLidar(lidar, room(8, 8), np.random.default_rng(1)).scan(pose, 0, discs)
        assert moving.ranges_m == pytest.approx(fixed.ranges_m, abs=1e-4)


def walk(world, seconds, shut=False):
    outlines, robot = Outlines(world), (-9.0, -9.0, -9.0, -9.0, 0.2)
    for index in range(len(world.obstacles)):
        outlines.show(index, shut)
    people, track = Population(world, world.start, outlines), []
    for index in range(len(world.people)):
        assert people.arrive(index, robot, np.random.default_rng(index))
    for _ in range(seconds * 10):
        people.step(robot, 0.1)
        track.append(people.table[:, :2].copy())
    return np.array(track)


@pytest.mark.parametrize("name", ["office", "maze", "clutter"])
def test_people_keep_moving_and_pass_through_neither_walls_nor_each_other(name):
    world = GENERATORS[name](people=12, crowds=1, obstacles=2).world(name, 3)
    track, shut = walk(world, 100, shut=True), world.all_shut()
    assert min(shut.clearance_m(*xy) for xy in track[::4].reshape(-1, 2)) >= PERSON_RADIUS_M
    assert min(pdist(people).min() for people in track) >= 2 * PERSON_RADIUS_M
    speeds_mps = np.hypot(*np.diff(track, axis=0).T) / 0.1
    assert speeds_mps.max() < 1.0 and speeds_mps[:, 500:].mean(axis=1).min() > 0.05


@pytest.mark.parametrize("shut", [False, True])
def test_walkers_share_a_doorway_and_turn_back_from_a_shut_door(shut):
    world = replace(
        room(10, 4, walls=[(5, 0, 5, 1.5), (5, 2.5, 5, 4)]),
        obstacles=(Obstacle(Shape(5, 2, 0.03, 0.5)),),
        people=(People(3, route=((1.0, 2.0), (9.0, 2.0))),),
    )
    track = walk(world, 150, shut)[300:, :, 0]
    crossings = np.diff(track > 5, axis=0).sum(axis=0)
    assert not crossings.any() if shut else crossings.min() >= 4
    assert np.ptp(track, axis=0).min() > 3


def test_walkers_go_round_a_route_that_ends_where_it_begins():
    loop = ((1.0, 1.0), (5.0, 1.0), (5.0, 5.0), (1.0, 5.0), (1.0, 1.0))
    x, y = (walk(replace(room(6, 6), people=(People(1, route=loop),)), 70)[:, 0] - 3).T
    assert np.ptp(np.unwrap(np.arctan2(y, x))) > 2 * math.tau


def test_people_keep_off_a_standing_robot_and_do_not_stay_by_it(simulate):
    crowd = People(8, Shape(2.0, 2.0, radius_m=1.6), speed_mps=0.5)
    sim = simulate(people=(crowd, People(2, route=((0.5, 2.0), (8.0, 2.0)))))
    track = np.array([sim.changes.people[:, :2].copy() for _ in ticks(sim, 90)])
    gaps_m = np.hypot(*(track - (2, 2)).T) - PERSON_RADIUS_M - 0.171
    assert 0.14 < gaps_m.min() < 0.3
    assert np.lib.stride_tricks.sliding_window_view(gaps_m, 300, axis=1).max(axis=2).min() > 0.4
    assert np.mean(crowd.shape.distance_m(*track[:, :8].T) < 0.1) > 0.9
    assert np.ptp(track[:, 8:, 0], axis=0).min() > 4


@pytest.mark.parametrize(("robot", "speed_mps"), [("turtlebot4", 0.3), ("jackal", 1.0)])
def test_a_careless_robot_often_hits_someone(simulate, robot, speed_mps):
    hits = 0
    for seed in range(5):
        sim = simulate(robot, 1.0, seed, people=(People(8, Shape(5, 2, 2, 1.5), speed_mps=0.5),))
        hits += any(sim.body.touching for _ in ticks(sim, 7 / speed_mps, speed_mps))
    assert hits >= 3


@pytest.mark.parametrize(("speed_mps", "scored"), [(0.1, True), (0.0, False), (-0.1, False)])
def test_touching_someone_counts_only_when_driving_into_them(simulate, speed_mps, scored):
    sim = simulate()
    list(ticks(sim, 1, speed_mps))
    person = sim.body.add_loose(Shape(0, 0, radius_m=0.2))
    sim.body.place(person, sim.body.world_from_base @ Pose(0.368), walks=True)
    assert any(sim.body.touching for _ in ticks(sim, 0.2, speed_mps)) == scored


def test_a_crowd_comes_and_goes_with_the_trip_but_never_onto_the_robot(simulate):
    sim = simulate(people=(People(9, Shape(2, 2, 1.5, 1.5), present=Presence(trips=(1, 1))),))
    for sim.trip, count in enumerate((0, 9, 0)):
        sim.tick()
        apart_m = np.hypot(*(sim.changes.people[:, :2] - (2, 2)).T)
        assert np.isfinite(apart_m).sum() == (apart_m > 0.65).sum() == count


def test_a_world_without_changes_has_nothing_to_step():
    sim = Simulation(load_robot("jackal"), World.of_shapes("empty"), Pose(), 0)
    sim.body.close()
    assert sim.changes is None
