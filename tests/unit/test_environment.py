import contextlib
import os
import warnings
from pathlib import Path

import numpy as np
import pytest

from toponav.control.arcs import STOP
from toponav.footprint import gap_m
from toponav.geometry import Pose
from toponav.robot import load_robot
from toponav.sim import ENVIRONMENT
from toponav.sim.course_lidar import CourseLidar
from toponav.sim.courses import draw_course
from toponav.sim.lidar import SimLidar
from toponav.sim.touch import FAR_M, person_gap_m, solid_gap_m
from toponav.sim.variety import draw_chassis, draw_robot, limits_for

gymnasium = pytest.importorskip("gymnasium")


@pytest.fixture(scope="module")
def env():
    pytest.importorskip("pybullet")
    with contextlib.closing(gymnasium.make(ENVIRONMENT)) as made:
        yield made


def test_it_passes_gymnasiums_checker(env):
    from gymnasium.utils.env_checker import check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)


def test_standing_still_is_truncated_and_costs_a_tenth_a_step(env):
    env.reset(seed=1)
    rewards, truncated = [], False
    while not truncated:
        _, reward, terminated, truncated, info = env.step(STOP)
        rewards.append(reward)
        assert not terminated
    assert np.median(rewards) == pytest.approx(-0.1, abs=0.005)
    assert (info["arrived"], info["contact"]) == (0, 0)


def test_the_vector_form_resets_on_the_step_after_an_end():
    envs = gymnasium.make_vec(ENVIRONMENT, 3, robot="jackal", kind="doorways", level=0.0)
    with contextlib.closing(envs):
        (_, info), ended, arrivals = envs.reset(seed=0), np.zeros(3, bool), 0
        for _ in range(250):
            seen, rewards, terminated, truncated, info = envs.step(info["action_mask"].argmax(1))
            assert envs.observation_space.contains(seen)
            assert not rewards[ended].any()
            assert not seen[ended, 0].any()  # at rest
            ended = terminated | truncated
            arrivals += np.sum(info.get("arrived", 0))
    assert arrivals >= 3


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_fault_33_memory_is_flat_over_a_thousand_resets(env):
    env.reset(seed=0)
    for k in range(1100):
        if k == 100:
            before_mb = resident_mb()
        env.reset(seed=None if k % 100 else k)
        env.step(0)
    assert resident_mb() - before_mb < 3


@pytest.mark.parametrize("name", [None, "jackal", "turtlebot4"])
def test_robots_stay_within_the_limits_and_fit_their_courses(name):
    like, rng = name and load_robot(name), np.random.default_rng(0)
    for _ in range(30):
        body = draw_robot(rng, like).body
        for field, (low, high) in limits_for(like).items():
            assert low - 1e-9 <= getattr(body, field) <= high + 1e-9
        course = draw_course(rng, body, 1.0, None)
        assert course.world.clearance_m(*course.start[:2]) > body.swept_m + 0.06
        assert min(course.world.clearance_m(*xy) for xy in course.route[::3]) > body.passable_m
        for x_m, y_m, radius_m in course.people[:, :3]:
            assert course.world.clearance_m(x_m, y_m) >= radius_m - 1e-9


@pytest.mark.parametrize("name", ["jackal", "turtlebot3_waffle", "turtlebot4"])
def test_true_gaps_match_points_sampled_along_a_segment(name):
    body, rng = load_robot(name).body, np.random.default_rng(0)
    for _ in range(100):
        pose, ends = Pose(*rng.uniform(-3, 3, 3)), rng.uniform(-0.8, 0.8, (2, 2))
        sampled_m = min(FAR_M, *(gap_m(body, x, y) for x, y in np.linspace(*ends, 200)))
        found_m = solid_gap_m(body, np.append(pose.apply(ends), 0.0)[None], (*pose, 0.0, 0.0))
        assert max(found_m, 0) == pytest.approx(max(sampled_m, 0), abs=0.006)


def test_only_the_robots_own_motion_counts_as_closing_on_a_person():
    body, ahead = load_robot("turtlebot4").body, np.array([(0.0, 0.5, 0.2)])
    towards = person_gap_m(body, ahead, (0.0, 0.0, np.pi / 2, 0.3, 0.0))
    assert towards == pytest.approx((0.3 - body.round_m, 0.3))
    assert person_gap_m(body, ahead, (0.0, 0.0, 0.0, 0.3, 1.0))[1] == pytest.approx(0, abs=0.01)


def test_a_courses_lidar_sees_what_the_simulators_does():
    rng = np.random.default_rng(0)
    for _ in range(40):
        robot = draw_robot(rng, None)
        course = draw_course(rng, robot.body, 1.0, None)
        lidar = robot.lidar.model_copy(update={"noise_m": 0.0, "x_m": 0.03, "yaw_rad": 2.0})
        pose = Pose(*rng.choice(course.route), rng.uniform(-4, 4))
        ours, usual = (kind(lidar, course.world, rng) for kind in (CourseLidar, SimLidar))
        expected_m = usual.ranges_m(pose, course.people)
        assert ours.ranges_m(pose, course.people) == pytest.approx(expected_m, abs=1e-4)


def test_a_bare_chassis_drives_as_a_whole_one_does():
    pytest.importorskip("pybullet")
    from toponav.sim.chassis import Chassis
    from toponav.sim.fleet import Base, Fleet

    rng, robot = np.random.default_rng(0), load_robot("jackal")
    for chassis in (robot, draw_chassis(rng, None), draw_chassis(rng, None)):
        with contextlib.closing(Fleet([chassis])) as fleet:
            both = (fleet.bases[0].chassis, Chassis(fleet.client, chassis, Pose()))
            fleet.bases = [Base(each, robot) for each in both]
            for command in ((2.0, 0.0), (1.5, 1.0), (0.0, -3.0), (0.0, 0.0)):
                for base in fleet.bases:
                    base.command = command
                fleet.advance(1.0)
                assert both[0].state() == pytest.approx(both[1].state(), abs=0.1)
