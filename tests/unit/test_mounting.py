"""The lidar's mount from its motion, and the order of readings that this and replay rely on."""

import math

import numpy as np
import pytest

from tests.support.bags import CENTRED, sense, steer
from tests.support.worlds import room
from toponav.bags.ordering import in_order
from toponav.geometry import Pose, arc, wrap
from toponav.localisation.mounting import MountStudy
from toponav.messages import Mount, Odometry, Scan
from toponav.robot import load_robot
from toponav.ros.doctor_checks import mount_by_motion

ROOM = room(7, 5, circles=[(3, 3.2, 0.3)])


def study(world, ticks, mount, **lidar):
    found = MountStudy(load_robot("turtlebot4").body)
    for reading, _ in sense(world, ticks, mount, **lidar):
        found.take(reading)
    return found


def steadily(start, speed_mps, rate_radps):
    return (
        (start @ arc(speed_mps, rate_radps, k / 20), (speed_mps, rate_radps)) for k in range(120)
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_random_mount_is_found(seed):
    rng = np.random.default_rng(seed)
    pose = Pose(*rng.uniform(-0.3, 0.3, 2), rng.uniform(-math.pi, math.pi))
    mount, view_deg = Mount(0.0, pose, seed % 2 == 1), (180, 270, 360)[seed % 3]
    ticks = steer(Pose(2, 2, 0), [(4.5, 2), (4.5, 3)])
    found = study(ROOM, ticks, mount, field_of_view_deg=view_deg, noise_m=0.02).estimate()
    assert (found.unknown, found.mount.upside_down) == ("", mount.upside_down)
    assert abs(wrap(found.mount.base_from_lidar.yaw - pose.yaw)) < 0.04
    assert found.mount.base_from_lidar.distance_m(pose) < 0.05


@pytest.mark.parametrize(
    ("world", "velocity", "knows"),
    [
        (ROOM, (0.0, 0.0), (False, False)),
        (ROOM, (0.4, 0.0), (False, True)),
        (ROOM, (0.0, 0.8), (True, False)),
        (room(60, 3), (0.4, 0.0), (False, False)),  # no end is in sight
    ],
)
@pytest.mark.parametrize("upside_down", [False, True])
def test_what_the_motion_cannot_show_is_not_claimed(world, velocity, knows, upside_down):
    mount, start = Mount(0.0, Pose(0.1, 0, 1.0), upside_down), Pose(2 if world is ROOM else 30, 1.5)
    found = study(world, steadily(start, *velocity), mount).estimate(mount)
    assert (found.knows_side, found.knows_yaw) == knows
    assert not found.contradicts(mount)


def test_the_doctor_catches_a_wrong_transform():
    true = Mount(0.0, Pose(0, 0, math.pi / 2), False)
    found = study(ROOM, steer(Pose(2, 2, 0), [(4, 2), (4, 3)]), true)
    declared = (true, CENTRED, Mount(0.0, true.base_from_lidar, True), None)
    findings = [next(mount_by_motion(m, found.estimate(m or CENTRED))) for m in declared]
    assert [finding.level for finding in findings] == ["ok", "PROBLEM", "PROBLEM", "note"]
    assert all("yaw 90 degrees" in finding.fact for finding in findings)


@pytest.mark.parametrize("seed", range(20))
def test_readings_come_in_order_however_late_each_topic_is(seed):
    rng = np.random.default_rng(seed)
    delays_s, period_s = rng.uniform(0, 3, 2), rng.choice((0.02, 0.3, 1.5))
    odometry = [Odometry(t, Pose(t), 1.0, 0.0) for t in np.arange(0, 32, period_s).tolist()]
    scans = [Scan(t, 0, 0.1, 0, 9, np.ones(1)) for t in np.arange(0.03, 30, 0.1).tolist()]
    arrived = sorted(
        odometry + scans, key=lambda one: one.stamp_s + delays_s[int(type(one) is Scan)]
    )
    ordered = list(in_order(arrived * 2))
    placed = [(a, b) for a, b in zip(ordered, ordered[1:], strict=False) if type(b) is Scan]  # noqa: RUF007
    assert [scan.stamp_s for _, scan in placed] == 2 * [scan.stamp_s for scan in scans]
    assert all(before.odom_from_base.x == pytest.approx(scan.stamp_s) for before, scan in placed)
    assert (np.diff([one.stamp_s for one in ordered]) < 0).sum() == 1
