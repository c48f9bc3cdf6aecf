import math

import numpy as np
import pytest

from tests.support.worlds import room
from toponav.geometry import Pose
from toponav.messages import Odometry
from toponav.robot import load_robot
from toponav.sensing.passers import Passers
from toponav.sensing.sensing import Sensing
from toponav.sim.lidar import SimLidar

POST = (5.0, 4.0)
ROOM = room(8, 6, circles=[(*POST, 0.22)])


def watch(robot, looks):
    """Take (true pose, odometry, people) every 0.5 s. Yield the hits to map and to localise by."""
    profile = load_robot(robot)
    lidar = SimLidar(profile.lidar, ROOM, np.random.default_rng(0))
    sensing, passers = Sensing(profile.body), Passers()
    sensing.take(lidar.mount)
    for k, (pose, odometry, people) in enumerate(looks):
        discs = np.array([(*xy, 0.22) for xy in people]).reshape(-1, 3)
        sensing.take(Odometry(k / 2, odometry, 0.0, 0.0))
        sensing.take(lidar.scan(pose, k / 2, discs))
        sweeps = passers.remove(sensing.new_sweep())
        yield passers.about, *(hits(sweep, pose) for sweep in sweeps)


def hits(sweep, pose):
    rays = sweep.free_m * np.exp(1j * sweep.step_rad * np.arange(len(sweep.hit)))
    return (pose @ sweep.base_from_fan).apply(
        np.column_stack((rays.real, rays.imag))[sweep.hit > 0]
    )


def shows(points, xy):
    return bool((np.hypot(*(points - xy).T) < 0.3).any())


@pytest.mark.parametrize("robot", ["turtlebot3_burger", "turtlebot4", "jackal"])
def test_someone_who_walks_is_left_out_until_they_have_long_stood(robot):
    pose, places = Pose(3.0, 3.0, 0.0), [(4.0, 0.8 + 0.3 * min(k, 5)) for k in range(20)]
    seen = list(watch(robot, [(pose, pose, [xy]) for xy in places]))
    for (about, mapped, landmarks), xy in list(zip(seen, places, strict=True))[1:12]:
        assert about
        assert not shows(mapped, xy)
        assert not shows(landmarks, xy)
        assert shows(mapped, POST)
        assert shows(landmarks, (5.0, 5.95)) or robot == "turtlebot3_burger"
    assert all(shows(points, xy) for points in seen[-1][1:] for xy in (POST, places[-1]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("slip_m", [0.0, 1.0])
def test_drift_and_slips_in_an_empty_room_make_no_passers_by(seed, slip_m):
    rng, pose, odometry, looks = np.random.default_rng(seed), Pose(2.0, 2.0, 0.0), Pose(), []
    for k in range(12):
        step = Pose(rng.uniform(0.0, 0.12), 0.0, rng.uniform(-0.5, 0.5))
        pose, odometry = pose @ step, odometry @ Pose(1.03 * step.x, 0.0, 1.03 * step.yaw)
        odometry @= Pose(slip_m * math.cos(seed), slip_m * math.sin(seed)) if k == 6 else Pose()
        looks.append((pose, odometry, []))
    assert not any(about for about, _, _ in watch("turtlebot4", looks))
