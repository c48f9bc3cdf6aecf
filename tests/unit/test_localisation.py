"""The mapper alone, carried through worlds by hand."""

import math

import numpy as np
import pytest

from tests.support.worlds import SHARED_DATA, room
from toponav.geometry import Pose, resample, wrap
from toponav.localisation.pose_graph import PoseGraph
from toponav.mapping.map_file import GridMap
from toponav.mapping.mapper import Mapper
from toponav.messages import Correction, Hazards, InitialPose, Odometry, Report, ServedMap
from toponav.robot import load_robot
from toponav.sensing.sensing import Sensing
from toponav.settings import Settings
from toponav.sim.floor import Floor
from toponav.sim.lidar import SimLidar
from toponav.sim.world import World
from toponav.sim.world_file import load_world

OFFICE = load_world("office")
CORRIDOR = [(1, 6), (17, 6)]
FLAT = room(
    14,
    6,
    [(6, 0, 6, 4.4), (6, 5.4, 6, 6), (8, 0, 8, 0.6), (8, 1.6, 8, 6)],
    boxes=[(1, 1, 0.6, 0.3, 0.4), (12, 5, 1, 0.4, 0)],
    circles=[(4, 2, 0.4), (10.5, 3.3, 0.2), (13, 1.5, 0.5)],
)
LEFT_ROOM, THROUGH_FLAT = [(1, 3), (5, 4.9)], [(11, 1.1), (7, 1.1), (7, 4.9), (2, 4.9), (2, 3)]


class Carrier:
    """Feeds a mapper what a robot would sense at given true poses, with drifting odometry."""

    def __init__(self, world, pose, robot="turtlebot4", prior=None, **settings):
        self.robot, self.pose, self.odom, self.now_s = load_robot(robot), pose, Pose(), 1.0
        self.mapper = Mapper(self.robot.body, Settings(**settings), prior)
        self._sensing = Sensing(self.robot.body)
        self.show(world)
        self.said = []

    def show(self, world, **changes):
        lidar = self.robot.lidar.model_copy(update=changes)
        self._lidar = SimLidar(lidar, world, np.random.default_rng(0))

    def look(self, times=1):
        for _ in range(times):
            self.now_s += 0.7
            scan = self._lidar.scan(self.pose, self.now_s)
            for message in (self._lidar.mount, Odometry(self.now_s, self.odom, 0.0, 0.0), scan):
                self._sensing.take(message)
            self.mapper.take(self._sensing.new_sweep())
            self.said += self.mapper.step(self.now_s)
        return self.said[-1]

    def go(self, corners):
        points = resample(np.array([self.pose[:2], *corners], float), 0.25)
        for (x, y), (dx, dy) in zip(points[1:].tolist(), np.diff(points, axis=0), strict=True):
            pose = Pose(x, y, math.atan2(dy, dx))
            step, self.pose = self.pose.inverse() @ pose, pose
            self.odom @= Pose(1.03 * step.x, 1.03 * step.y, 1.03 * step.yaw + 0.03 * step.x)
            self.look()
        return self.said[-1]

    def is_located(self, within_m=0.06):
        location = self.said[-1]
        found = location.map_from_base
        near = (
            found.distance_m(self.pose) < within_m and abs(wrap(found.yaw - self.pose.yaw)) < 0.03
        )
        return near and not location.lost and location.frame == "map"


def learn(world, corners, **settings):
    start = Pose(*map(float, corners[0]), 0.0)
    carrier = Carrier(world, start, start=start, **settings)
    carrier.look()
    carrier.go(corners[1:])
    return carrier


def prior_of(world):
    floor = Floor(world, 0.171)
    return GridMap(floor.clearances_m > 0, floor.cell_m, floor.world_from_raster)


@pytest.mark.parametrize("robot", ["turtlebot3_burger", "turtlebot4", "jackal"])
def test_drift_is_corrected(robot):
    carrier = learn(OFFICE, CORRIDOR, robot=robot)
    assert carrier.is_located(0.1)
    assert (Pose(1, 6) @ carrier.odom).distance_m(carrier.pose) > 3


@pytest.mark.parametrize("seed", range(6))
def test_odometry_may_slip_by_one_and_a_half_metres_and_half_a_radian(seed):
    carrier, angle = learn(FLAT, LEFT_ROOM), seed * math.tau / 6
    carrier.odom @= Pose(1.5 * math.cos(angle), 1.5 * math.sin(angle), 0.5 * (-1) ** seed)
    carrier.look()
    assert carrier.is_located()


@pytest.mark.parametrize("noise_m", [0.01, 0.03])
@pytest.mark.parametrize("robot", ["turtlebot3_burger", "turtlebot4"])
def test_a_corridor_longer_than_the_lidars_range(robot, noise_m):
    world = room(
        70, 2, circles=[(x, 0.2 + 1.6 * (k % 2), 0.15) for k, x in enumerate((2, 3.3, 5, 7, 8))]
    )
    carrier = Carrier(world, Pose(1.0, 1.0, 0.0), robot, start=(1, 1, 0))
    carrier.show(world, noise_m=noise_m)
    carrier.look()
    carrier.go([(68, 1)])
    assert carrier.is_located(0.67)  # 1% of the way, where odometry is 3% long


def test_thin_poles_alone_correct_drift():
    places = np.random.default_rng(0).uniform((-3, 1, 0.03), (23, 5, 0.03), (50, 3))
    places[::2, 1] *= -1
    assert learn(World.of_shapes("poles", circles=places), [(0, 0), (20, 0)]).is_located(0.3)


def test_a_loop_closes_and_the_graph_moves_with_it():
    world = room(
        24, 16, boxes=[(12, 8, 10, 6, 0)], circles=[(0.3, 3, 0.2), (3, 0.3, 0.15), (5, 1.7, 0.2)]
    )
    carrier = learn(world, [(1, 1), (23, 1), (23, 15), (12, 15)], robot="turtlebot3_burger")
    carrier.odom @= Pose(0.5, 0.0, 0.0)  # a slip that the bare corridor cannot show
    carrier.go([(8, 15)])
    assert not carrier.is_located(0.3)
    carrier.go([(1, 15), (1, 1), (8, 1)])
    graph, site = carrier.mapper.atlas.part.tracker.graph, carrier.mapper.site
    assert carrier.is_located(0.1)
    assert len(graph.links) >= len(graph.poses)
    assert np.abs(site.poses - graph.poses).max() < 0.06
    assert sum(getattr(message, "whole", False) for message in carrier.said) >= 2


def test_the_pose_graph_spreads_a_loops_error_evenly():
    graph = PoseGraph()
    for k in range(4):
        graph.add(Pose(1.1 * k, 0.0, 0.0))
        if k:
            graph.link(k - 1, k, graph.pose(k), np.eye(3) * 100)
    graph.link(0, 3, Pose(2.9, 0.0, 0.0), np.eye(3) * 100)
    graph.solve()
    assert graph.poses[:, 0] == pytest.approx([0, 1, 2, 3], abs=1e-3)


@pytest.mark.parametrize("to", [Pose(3.0, 4.5, 0.44), Pose(11.0, 2.0, -2.0)], ids=["2 m", "far"])
def test_a_robot_moved_with_no_odometry_is_lost_learns_nothing_and_finds_itself(to):
    carrier = learn(FLAT, [*THROUGH_FLAT, (5, 4.9)])
    known = carrier.mapper.site.grid.state.copy()
    carrier.pose = to
    assert carrier.look().lost
    assert np.array_equal(carrier.mapper.site.grid.state, known)
    carrier.look(3)
    assert carrier.is_located()


def test_people_who_hide_two_fifths_of_the_walls_do_not_make_it_lost():
    carrier = learn(FLAT, [*LEFT_ROOM, (2.5, 3.5)])
    angles = np.arange(8) * math.tau / 8
    people = np.column_stack((2.5 + 1.2 * np.cos(angles), 3.5 + 1.2 * np.sin(angles), [0.19] * 8))
    carrier.show(World("crowd", FLAT.boxes, np.vstack((FLAT.circles, people)), FLAT.segments))
    for _ in range(12):
        carrier.look()
        assert carrier.is_located()


def test_a_wide_door_that_opens_on_a_hall_does_not_make_it_lost():
    cell = [(3, 0, 3, 3), (0, 3, 0.5, 3), (2.5, 3, 3, 3)]
    carrier = learn(room(16, 14, [*cell, (0, 3, 3, 3)]), [(1, 1), (1.5, 2.4)])
    carrier.show(room(16, 14, cell))
    carrier.look(3)
    assert carrier.is_located()
    carrier.go([(1.5, 6)])
    assert carrier.is_located()


@pytest.mark.parametrize("width_m", [1.2, 2.4])
@pytest.mark.parametrize("on_a_hall", [False, True])
def test_a_lidar_that_looks_ahead_keeps_its_place_through_a_door_last_seen_shut(on_a_hall, width_m):
    far_m, y_m = 3 + width_m, 3 + width_m / 2
    walls = [(0, 3, 6, 3), (0, far_m, 6, far_m)]
    beyond = [(6, 0, 6, 3), (6, far_m, 6, 9)] if on_a_hall else [(6, y, 12, y) for y in (3, far_m)]
    shut = room(12, 9, [*walls, *beyond, (6, 3, 6, far_m)])
    carrier = learn(shut, [(1, y_m), (5.3, y_m)], robot="jackal")
    carrier.show(room(12, 9, walls + beyond))
    carrier.look(3)
    carrier.go([(9, y_m)])
    assert carrier.is_located(0.3)
    assert not any(getattr(message, "lost", "") for message in carrier.said)


@pytest.mark.parametrize("with_map", [False, True])
def test_a_door_that_opens_does_not_move_it_to_the_rooms_twin(with_map):
    wall = (4, 1.6, 4, 4.5)
    opened, shut = room(9, 6, [wall]), room(9, 6, [wall, (4, 0, 4, 1.6)])
    way = [(1, 1), (2, 5.2), (5, 5.2), (7, 1)]
    carrier = learn(shut, way, robot="jackal", prior=prior_of(opened) if with_map else None)
    carrier.show(opened)
    for _ in range(40):
        carrier.look()
        assert carrier.is_located(0.1)


@pytest.mark.parametrize("shut_first", [False, True])
def test_a_door_across_a_corridor_is_not_taken_for_its_end(shut_first):
    worlds = [room(30, 2), room(30, 2, [(1, 0, 1, 2)])][:: -1 if shut_first else 1]
    carrier = learn(worlds[0], [(2, 1), (2.5, 1)], prior=prior_of(room(30, 2)))
    carrier.show(worlds[1])
    carrier.look(3)
    carrier.go([(5, 1), (2, 1)])
    assert carrier.is_located(0.1)


@pytest.mark.parametrize("with_map", [False, True])
def test_a_crowd_that_stood_still_may_walk_off(with_map):
    hall, rng = room(10, 5), np.random.default_rng(0)

    def crowd():
        places = (5 + 2.5j) + rng.uniform(0.6, 1.6, 12) * np.exp(1j * rng.uniform(0, math.tau, 12))
        people = np.column_stack((places.real, places.imag, [0.25] * 12))
        return World("crowd", hall.boxes, people, hall.segments)

    carrier = learn(crowd(), [(4.9, 2.5), (5, 2.5)], prior=prior_of(hall) if with_map else None)
    for _ in range(5):
        carrier.show(crowd())
        for _ in range(9):
            carrier.look()
            assert carrier.is_located()


@pytest.mark.parametrize("step", [(2, 0), (-2, 0), (0, 2), (0, -2)])
def test_being_moved_along_a_wall_is_no_change_in_the_building(step):
    carrier = learn(FLAT, [(1, 3), (2.8, 3)])
    carrier.pose = Pose(2.8 + step[0], 3.0 + step[1], 0.0)
    assert carrier.look().lost
    carrier.look(3)
    assert carrier.is_located()


def test_odometry_that_restarts_at_zero_is_survived():
    carrier = learn(OFFICE, CORRIDOR)
    carrier.odom = Pose()
    carrier.look(4)
    assert carrier.is_located(0.1)


@pytest.mark.parametrize("pose", [Pose(2.0, 3.0, -1.57), Pose(12.0, 3.0, 2.5), Pose(3.0, 1.0, 1.0)])
def test_after_a_restart_it_finds_itself_wherever_it_was_put(tmp_path, pose):
    learn(FLAT, THROUGH_FLAT, memory=tmp_path).mapper.close()
    carrier = Carrier(FLAT, pose, memory=tmp_path)
    carrier.look()
    assert carrier.is_located()


def test_where_it_stopped_settles_a_symmetric_room(tmp_path):
    before = learn(room(8, 5), [(2, 2), (6, 3)], memory=tmp_path)
    before.mapper.close()
    carrier = Carrier(room(8, 5), before.pose, memory=tmp_path)
    carrier.look()
    assert carrier.is_located()
    carrier.mapper.close()
    assert Carrier(room(8, 5), Pose(3.0, 1.0, 2.0), memory=tmp_path).look().frame != "map"


def test_an_unknown_place_is_a_new_part_until_it_is_joined_even_over_a_restart(tmp_path):
    first = learn(FLAT, [(1, 3), (3, 4), (5, 1), (2, 2)], memory=tmp_path)
    first.mapper.site.graph.edges[0]["slowness_ab"] = 4.0
    first.mapper.site.graph.edges[0]["changed"] = True
    first.mapper.close()
    second = Carrier(FLAT, Pose(12.0, 3.0, 1.0), memory=tmp_path)
    second.look()
    assert second.go([(11, 1.1), (9, 1.1)]).frame == "map_part_1"
    second.mapper.close()
    third = Carrier(FLAT, second.pose, memory=tmp_path)
    assert third.look().frame == "map_part_1"
    third.go(THROUGH_FLAT[1:])
    assert third.is_located(0.1)
    third.mapper.close()
    last = Carrier(FLAT, Pose(12.0, 3.0, 0.0), memory=tmp_path)
    last.look()
    assert last.is_located(0.15)
    assert len(last.mapper.atlas.parts) == 1
    assert last.mapper.site.graph.edges[0]["slowness_ab"] == 4.0


def test_a_memory_of_only_standing_on_a_desk_does_not_hold_the_map_frame(tmp_path):
    desk = Carrier(room(3, 2), Pose(1.0, 1.0, 0.0), memory=tmp_path)
    desk.look(3)
    desk.mapper.close()
    assert Carrier(FLAT, Pose(2.0, 3.0, 0.0), memory=tmp_path).look().frame == "map"


@pytest.mark.parametrize("pose", [Pose(2.0, 3.0, 1.0), Pose(11.0, 2.0, -3.0)])
def test_it_finds_itself_in_a_prior_map(pose):
    carrier = Carrier(FLAT, pose, prior=prior_of(FLAT))
    carrier.look()
    assert carrier.is_located()


def test_a_served_map_becomes_the_map_frame_and_what_was_learned_joins_it(tmp_path):
    carrier, prior = Carrier(FLAT, Pose(11.0, 1.1, 3.0), memory=tmp_path), prior_of(FLAT)
    carrier.look()
    carrier.go(THROUGH_FLAT[1:])
    cells = np.where(prior.free, 0, 100).astype(np.int8)
    carrier.mapper.take(ServedMap(0.0, prior.map_from_grid, prior.resolution_m, cells))
    carrier.go([(3, 3.5), (5, 4.9)])
    carrier.mapper.close()
    assert carrier.is_located()
    (part,) = Mapper(carrier.robot.body, Settings(memory=tmp_path), prior).atlas.parts
    assert part.site.poses[:, 0].max() == pytest.approx(11, abs=0.1)


def test_an_initial_pose_settles_what_the_scan_cannot():
    carrier = Carrier(room(8, 5), Pose(6.0, 3.0, 0.5), prior=prior_of(room(8, 5)))
    assert carrier.look().frame != "map"
    carrier.mapper.take(InitialPose(0.0, Pose(5.5, 3.4, 0.2)))
    carrier.look()
    assert carrier.is_located()
    assert len(carrier.mapper.atlas.parts) == 1


@pytest.mark.parametrize("symmetric", [False, True])
def test_an_initial_pose_at_the_origin_does_not_reset_a_good_one(symmetric):
    world = World.of_shapes("bare", [(3, 2, 4, 0.05, 0), (3, -2, 4, 0.05, 0)])
    carrier = learn(world, [(0, 0), (6, 0), (5.9, 0)]) if symmetric else learn(FLAT, LEFT_ROOM)
    carrier.mapper.take(InitialPose(0.0, Pose()))
    carrier.look()
    assert carrier.is_located(0.2)


def test_with_nothing_known_an_initial_pose_places_the_map_frame():
    carrier = Carrier(FLAT, Pose(2.0, 3.0, 1.0))
    assert carrier.look().map_from_base == pytest.approx((0, 0, 0))
    carrier.mapper.take(InitialPose(0.0, carrier.pose))
    carrier.look()
    carrier.go([(5, 4.9)])
    assert carrier.is_located()


def test_another_localiser_takes_over_and_ours_carries_on_when_it_goes():
    carrier = Carrier(FLAT, Pose(2.0, 3.0, 1.0))
    carrier.look()
    carrier.mapper.take(Correction(0.0, carrier.pose))
    assert carrier.look().map_from_odom == carrier.pose
    carrier.look(10)
    carrier.go([(5, 4.9), (7, 4.9), (7, 1.1)])
    assert carrier.is_located()


@pytest.mark.parametrize("world", [FLAT, OFFICE], ids=["same site", "another site"])
def test_a_memory_moves_or_steps_aside_for_a_localiser_with_a_new_origin(tmp_path, world):
    learn(FLAT, THROUGH_FLAT, memory=tmp_path).mapper.close()
    carrier = Carrier(world, Pose(3.0, 5.6, 1.0), memory=tmp_path)
    carrier.mapper.take(Correction(0.0, Pose()))
    assert carrier.look(2).map_from_base == Pose()
    carrier.mapper.close()
    atlas = Mapper(carrier.robot.body, Settings(memory=tmp_path), None).atlas
    if world is FLAT:
        first = carrier.pose @ atlas.parts[0].tracker.graph.pose(0)
        assert first == pytest.approx((*THROUGH_FLAT[0], 0), abs=0.05)
    else:
        assert [len(part.site.views) > 5 for part in atlas.parts] == [False, True]


def test_a_stall_is_remembered_until_the_robot_drives_over_the_place(tmp_path):
    carrier = learn(FLAT, LEFT_ROOM, memory=tmp_path)
    carrier.mapper.take(Report(0.0, 0, "stalled", 3.0, 4.9))
    carrier.mapper.close()
    carrier = Carrier(FLAT, carrier.pose, memory=tmp_path)
    carrier.look()
    carrier.go([(3, 4.9)])
    heard = [m.points_map.tolist() for m in carrier.said if isinstance(m, Hazards)]
    assert heard == [[[3.0, 4.9]], []]


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is not beside the repository")
def test_the_intel_lab_log():
    from benchmarks.intel_lab import localise, rms_after_alignment_m

    track, odometry = localise(SHARED_DATA / "bags" / "intel_lab")
    path = SHARED_DATA / "bags" / "intel_lab_reference.csv"
    reference = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:3]
    assert rms_after_alignment_m(odometry, reference) > 20
    assert rms_after_alignment_m(track, reference) < 0.3
