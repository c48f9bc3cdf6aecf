import math

import numpy as np
import pytest

from toponav.control import guard, movers
from toponav.control.arcs import ARCS, FORWARD, LANE_M, SHARE, STOP
from toponav.control.braking import can_stop
from toponav.control.giving_way import give_way
from toponav.control.local_path import local_path
from toponav.control.observation import CONTEXT, FEATURES, SIZE, allowed, observe
from toponav.footprint import gap_m
from toponav.geometry import Pose
from toponav.robot import Lidar, load_robot
from toponav.sim.lidar import SimLidar
from toponav.sim.world import World

ROUTE = np.linspace((0.0, 0.0), (3.0, 0.0), 31)
RIM = np.column_stack((np.cos(np.arange(40) / 6.3), np.sin(np.arange(40) / 6.3)))


def look(body, route, points, state, ends=False):
    path, tracks = local_path(body, route, points, ends), movers.no_tracks()
    return observe(body, path, points, tracks, state, state[3:], ends, body.speed_mps, 0.0, 0.0)


def scene(body, rng):
    """Return posts around a robot that is under way, and its state."""
    centres = rng.uniform(-1, 1, (8, 2)) * (body.swept_m + 0.3 + 0.5 * body.speed_mps)
    centres = centres[[gap_m(body, x, y) > 0.125 for x, y in centres]]
    speed_mps = rng.random() * body.speed_mps
    rate_radps = rng.uniform(-1, 1) * min(body.yaw_rate_radps, body.accel_mps2 / speed_mps)
    state = (0.0, 0.0, rng.normal(0, 0.7), speed_mps, rate_radps)
    return Pose(*state[:3]).apply((centres[:, None] + 0.08 * RIM).reshape(-1, 2)), state


@pytest.mark.parametrize("robot", ["jackal", "turtlebot3_waffle", "turtlebot4"])
def test_the_mask_agrees_with_the_exact_braking_check(robot):
    body, rng, masked = load_robot(robot).body, np.random.default_rng(0), 0
    for _ in range(150):
        points, state = scene(body, rng)
        observation, commands = look(body, ROUTE, points, state)
        assert allowed(observation)[STOP]
        assert (commands[:, 0] >= 0).all()
        assert (np.abs(commands.prod(axis=1)) <= body.accel_mps2 * 1.001).all()
        for free, command in zip(allowed(observation)[:STOP], commands.tolist(), strict=False):
            margin_m = guard.MARGIN_M if free else 0.045
            assert can_stop(body, points, state, tuple(command), 0.2, margin_m) == free
            masked += not free
    assert masked


def test_neither_the_frame_nor_which_side_is_left_changes_what_is_seen():
    body, rng = load_robot("jackal").body, np.random.default_rng(1)
    twins = [
        np.flatnonzero((s == SHARE) & (-m == LANE_M))[0] for s, m in zip(SHARE, LANE_M, strict=True)
    ]
    twins[FORWARD:] = range(FORWARD, ARCS)
    far = Pose(5000.0, -3000.0, 2.0)
    for _ in range(20):
        points, state = scene(body, rng)
        seen, _ = look(body, ROUTE, points, state)
        mirrored = (*far @ Pose(0.0, 0.0, -state[2]), state[3], -state[4])
        other, _ = look(body, far.apply(ROUTE), far.apply(points * (1, -1)), mirrored)
        other[CONTEXT:] = other[CONTEXT:].reshape(ARCS, FEATURES)[twins].ravel()
        assert other == pytest.approx(seen, abs=0.01)


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("route", [np.zeros((2, 2)), ROUTE[:2], ROUTE * 30, ROUTE + 50])
def test_odd_paths_give_numbers(route, ends):
    body = load_robot("turtlebot3_burger").body
    observation, commands = look(body, route, np.empty((0, 2)), (0.0,) * 5, ends)
    assert observation.shape == (SIZE,)
    assert np.abs(observation).max() <= 2
    assert (np.abs(commands) <= (body.speed_mps + 1e-6, body.yaw_rate_radps + 1e-6)).all()


@pytest.mark.parametrize("yaw_rad", [0.0, math.pi])  # the second has the walker on the first beam
@pytest.mark.parametrize(("beams", "period_s"), [(360, 0.2), (720, 0.05)])
def test_a_walker_is_told_from_a_crate_while_the_robot_drives(beams, period_s, yaw_rad):
    world = World.of_shapes("crate", [(1.5, 0.9, 0.3, 0.05, 0.3)])
    lidar = SimLidar(Lidar(beams=beams), world, np.random.default_rng(0))
    tracks = movers.no_tracks()
    for now_s in np.arange(0.0, 1.21, period_s):
        pose, walker = Pose(now_s, 0.0, yaw_rad), np.array([(3.5, now_s - 1.0, 0.2)])
        scan = lidar.scan(pose, now_s, walker)
        hit = np.isfinite(scan.ranges_m).astype(np.uint8)
        fan = (now_s, 0.0, yaw_rad + scan.angle_min_rad)
        free_m = np.minimum(scan.ranges_m, np.float32(8))
        tracks = movers.track(tracks, now_s, free_m, hit, fan, scan.angle_step_rad)
    assert movers.moving(tracks, 1.4) == pytest.approx(np.array([(3.5, 0.4, 0, 1, 0.2)]), abs=0.15)
    assert len(movers.moving(tracks, 5.0)) == 0


def seen_after(seconds, people_at):
    """Return the tracks of a lidar at the origin, in a round room."""
    lidar = SimLidar(Lidar(beams=720), World.of_shapes("empty"), np.random.default_rng(0))
    tracks, hit = movers.no_tracks(), np.ones(720, np.uint8)
    for now_s in np.arange(0.0, seconds + 0.01, 0.1):
        scan = lidar.scan(Pose(), now_s, np.array([(*xy, 0.22) for xy in people_at(now_s)]))
        free_m, fan = np.minimum(scan.ranges_m, np.float32(8)), (0.0, 0.0, scan.angle_min_rad)
        tracks = movers.track(tracks, now_s, free_m, hit, fan, scan.angle_step_rad)
    return tracks


@pytest.mark.parametrize(("seconds", "slows"), [(0.5, False), (3.0, True), (13.0, False)])
def test_a_post_slows_the_robot_only_while_people_are_about_and_never_bars_it(seconds, slows):
    tracks = seen_after(seconds, lambda t: [(0.9, 0.6), (-2.0 - t if t < 2 else 99.0, 0.0)])
    body, state = load_robot("jackal").body, (0.0, 0.0, 0.0, 2.0, 0.0)
    assert (give_way(body, tracks, state, (2.0, 0.0), seconds)[0] < 2.0) == slows
    assert give_way(body, tracks, (0.0,) * 5, (0.4, 0.0), seconds) == (0.4, 0.0)
