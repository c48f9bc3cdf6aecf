"""`toponav replay` on bags such as other people bring."""

import contextlib
import dataclasses
import functools
import itertools
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support.bags import CENTRED, EPOCH_S, data_file, on_topics, sense, steer, write_bag
from tests.support.worlds import SHARED_DATA, room, write_map
from toponav.bags.reader import Bag
from toponav.bags.readings import Readings
from toponav.errors import InputError
from toponav.experiments.replay import replay
from toponav.experiments.replay_run import Run
from toponav.geometry import Pose, wrap
from toponav.mapping.remembered import read_memory
from toponav.messages import Location, Mount, Odometry, Report, Scan
from toponav.settings import ReplaySettings, Settings

WORLD = room(7, 5, walls=[(3.5, 0, 3.5, 1.2), (7, 3.8, 6, 3.8)], circles=[(3, 3, 0.3)])
START, CORNERS = Pose(1, 2, 0), [(5, 2), (5, 4), (2, 4.2)]
HUNG = Mount(0.0, Pose(0.1, -0.05, 2.0), True)


@functools.cache
def drive(hung=False):
    """Return the readings of 22 s, and the true pose at each scan."""
    pairs = list(sense(WORLD, steer(START, CORNERS), HUNG if hung else CENTRED, scan_every=4))
    return [one for one, _ in pairs], np.array([pose for one, pose in pairs if type(one) is Scan])


def restamped(rows, kind, change):
    return [
        (
            topic,
            at_s,
            dataclasses.replace(one, stamp_s=change(one.stamp_s)) if isinstance(one, kind) else one,
        )
        for topic, at_s, one in rows
    ]


@pytest.fixture
def run(tmp_path):
    """Replay a bag, or rows for one. Returns the track (t, x, y, yaw), notes and summary."""
    count = itertools.count()

    def run(bag, form="mcap", **given):
        out = tmp_path / str(next(count))
        bag = bag if hasattr(bag, "exists") else write_bag(out.with_suffix(".bag"), bag, form)
        assert replay(ReplaySettings(bag=bag, out=out, **given)) == 0
        summary = json.loads((out / "summary.json").read_text())
        track = np.loadtxt(out / "trajectory.csv", delimiter=",", skiprows=1)[:, 1:]
        return track, " ".join(summary.get("notes", ())), summary

    return run


def error_m(track, truth=None):
    return np.hypot(*(track[:, 1:3] - (drive()[1] if truth is None else truth)[:, :2]).T).max()


def test_the_command_needs_neither_ros_nor_pybullet(tmp_path):
    names = {"scan": "/r1/front/ranges", "odom": "/r1/wheels", "static": "/r1/tf_static"}
    rows, frames = on_topics(drive(True)[0], HUNG, **names), ("/r1/o", "/r1/b", "r1/<b>")
    bag = write_bag(tmp_path / "run.bag", rows, "ros1", "lz4", frames)
    block = "import sys; sys.modules.update(rclpy=None, pybullet=None, torch=None)"
    code = f"{block}; from toponav.cli.main import main; main()"
    arguments = ["replay", bag, "--out", tmp_path, "--memory", tmp_path / "site"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    rows = np.loadtxt(tmp_path / "trajectory.csv", delimiter=",", skiprows=1)
    assert rows[:, 1] - EPOCH_S == pytest.approx(0.2 * np.arange(len(drive()[1])), abs=1e-5)
    assert error_m(rows[:, 1:]) < 0.05
    assert (tmp_path / "report.html").exists()
    assert len(read_memory(tmp_path / "site", None).sites[0].graph.nodes) > 15


def test_a_later_bag_is_placed_in_the_memory_or_map(run, tmp_path):
    def elsewhere(one):
        if type(one) is Odometry:
            return dataclasses.replace(one, odom_from_base=Pose(9, -4, 2) @ one.odom_from_base)
        return one

    readings, truth = drive()
    run(on_topics(readings), memory=tmp_path / "site")
    later = list(on_topics(map(elsewhere, readings[250:])))
    assert error_m(run(later, memory=tmp_path / "site")[0], truth[50:]) < 0.05
    cells = np.mgrid[-0.475:5.5:0.05, -0.475:7.5:0.05]
    free = np.vectorize(WORLD.clearance_m)(cells[1], cells[0]) > 0
    plan = write_map(tmp_path, 254 * free, origin=(-0.5, -0.5, 0))
    assert error_m(run(later, map=plan)[0], truth[50:]) < 0.08


def test_a_missing_mount_is_worked_out_and_a_wrong_one_caught(run, tmp_path):
    readings = drive(True)[0]
    track, notes, summary = run(on_topics(readings, None), "sqlite3")
    assert error_m(track) < 0.06
    assert "no transform from base_link" in notes
    assert "degrees, upside down" in summary["source"]["mount"]
    wrong = write_bag(tmp_path / "wrong", on_topics(readings, CENTRED))
    with pytest.raises(InputError, match=r"try --mount=0\.\d+,-0\.\d+,[12]\.\d+ --upside-down"):
        run(wrong, memory=tmp_path / "site")
    assert not (tmp_path / "site").exists()
    assert error_m(run(wrong, mount=HUNG.base_from_lidar, upside_down=True)[0]) < 0.05


def test_scans_in_the_bases_frame_are_placed_by_the_motion(run, tmp_path):
    rows, frames = on_topics(drive(True)[0], None), ("odom", "base_link", "base_link")
    track, notes, _ = run(write_bag(tmp_path / "bag", rows, frames=frames))
    assert error_m(track) < 0.06
    assert "own frame base_link, which does not fit" in notes and "upside down" in notes


def test_a_mount_in_millimetres_is_refused(run):
    with pytest.raises(InputError, match="120 m from base_link, too far; give --mount"):
        run(on_topics(drive()[0][:20], Mount(0.0, Pose(120.0), False)))
    with pytest.raises(InputError, match="--mount is in metres"):
        run(on_topics(drive()[0][:20]), mount=(120, 0, 0))


def test_a_straight_drive_cannot_show_which_way_up_the_lidar_is(run):
    _, notes, _ = run(on_topics(drive()[0][:150], None))
    assert "does not show which way up the lidar is; assuming" in notes
    assert "--mount" in notes


def test_a_looped_bag_gives_a_pose_on_each_pass(run):
    """Field fault 7."""
    track, notes, summary = run(list(on_topics(drive()[0])) * 3)
    assert error_m(track, np.tile(drive()[1], (3, 1))) < 0.05
    assert "go back in time at 2" in notes
    assert summary["source"]["duration_s"] == pytest.approx(3 * np.ptp(track[:, 0]), abs=0.2)


@pytest.mark.parametrize(
    ("kind", "change", "first_s", "words"),
    [
        ((Scan, Odometry), lambda s: 2 * (s - EPOCH_S), 0.0, ""),  # simulated time
        (Odometry, lambda s: s - 139 * 86400, EPOCH_S, "12009600.00 s behind"),
        (Scan, lambda s: 0.0, EPOCH_S, "/scan stand still"),
    ],
)
def test_stamps_on_other_clocks(run, kind, change, first_s, words):
    track, notes, _ = run(restamped(on_topics(drive()[0]), kind, change))
    assert (track[0, 0], error_m(track) < 0.05) == (first_s, True)
    assert words in notes and bool(words) == bool(notes)


def test_a_clock_that_is_set_in_mid_run_adds_no_time(run):
    rows = restamped(
        on_topics(drive()[0]), (Scan, Odometry), lambda s: s - EPOCH_S * (s < EPOCH_S + 8)
    )
    track, notes, summary = run(rows)
    assert error_m(track) < 0.05
    assert summary["source"]["duration_s"] == pytest.approx(0.2 * (len(track) - 2))
    assert "leap by over 300 s at 1" in notes


def test_a_recorded_stall_keeps_its_place_in_a_map_with_another_frame():
    readings, truth = drive()
    recorded_from_world, here = Pose(20, -5, 1), Pose(*truth[20])
    stall = recorded_from_world @ here @ Pose(0.6)
    said = [
        Location(0.0, recorded_from_world, recorded_from_world @ here, 0, ""),
        Report(0.0, 1, "stalled", stall.x, stall.y),
    ]
    with contextlib.closing(Run(Settings(), CENTRED, keeps_story=False)) as run:
        run.play([*readings[:20], *said, *readings[20:30]])
    (hazard,) = run.mapper.site.hazards
    assert (hazard["x"], hazard["y"]) == pytest.approx((here @ Pose(0.6))[:2], abs=0.1)
    assert run.is_elsewhere


def test_odometry_may_be_on_tf_alone(run):
    track, notes, _ = run(on_topics(drive()[0], odom="/tf"))
    assert error_m(track) < 0.05
    assert "transform from odom to base_link" in notes


def test_a_gap_in_odometry_and_broken_scans_are_counted(run):
    def broken(one):
        if type(one) is Scan and 2.9 < one.stamp_s - EPOCH_S < 3.3:
            return dataclasses.replace(one, angle_step_rad=math.nan)
        if type(one) is Odometry and 4.01 < one.stamp_s - EPOCH_S < 6.99:
            return dataclasses.replace(one, odom_from_base=Pose(math.nan))
        return one

    track, notes, _ = run(on_topics(map(broken, drive()[0])))
    assert f"12 of {len(drive()[1])} scans are left out" in notes
    assert "angles that make no sense (2 scans)" in notes
    assert error_m(track[-20:], drive()[1][-20:]) < 0.05


@pytest.mark.parametrize(
    ("scans", "odometry", "given", "expected"),
    [
        ("/scan /stable_scan", "/odom /odometry/filtered", {}, ("/scan", "/odom")),
        ("/a/scan /a/scan_raw", "/a/odom /b/odom", {}, ("/a/scan", "/a/odom")),
        ("/scan /b/scan", "/odom /b/odom", {"scan_topic": "b/scan"}, ("/b/scan", "/b/odom")),
        ("/a/scan /b/scan", "/a/odom /b/odom", {"odom_topic": "/b/odom"}, ("/b/scan", "/b/odom")),
        ("/a/scan /b/scan", "/a/odom /b/odom", {}, "--scan-topic /a/scan or --scan-topic /b/scan"),
        ("/scan", "/wheels /visual", {}, "--odom-topic /visual or --odom-topic /wheels"),
        ("/scan", "/odom", {"scan_topic": "laser"}, "on laser; give --scan-topic /scan"),
        ("/scan", "", {}, "needs a topic of nav_msgs/msg/Odometry"),
        ("", "/odom", {}, r"needs a topic of sensor_msgs/msg/LaserScan.*only /odom"),
    ],
)
def test_topics_are_found_by_type(tmp_path, scans, odometry, given, expected):
    names = {Scan: scans.split(), Odometry: odometry.split()}
    rows = [(name, one.stamp_s, one) for one in drive()[0][:9] for name in names[type(one)]]
    settings = ReplaySettings(bag=write_bag(tmp_path / "bag", rows), **given)
    with Bag(settings.bag) as bag:
        if isinstance(expected, str):
            with pytest.raises(InputError, match=expected):
                Readings(bag, settings)
        else:
            assert tuple(topic.name for topic in Readings(bag, settings).inputs[:2]) == expected


def test_our_own_bag_brings_its_settings_and_goals(run, tmp_path):
    pixels = np.pad(np.full((60, 100), 254), 2)
    pixels[:20, 50:54] = 0
    plan, live = write_map(tmp_path, pixels), tmp_path / "live"
    arguments = ["--robot=turtlebot3_waffle", "--start=1,2,0", "--goal=2,2.4", "--goal=1,2"]
    arguments += ["--world", plan, "--map", plan, "--record", tmp_path / "bag", "--out", live]
    subprocess.run([sys.executable, "-m", "toponav", "eval", *arguments], check=True)
    plan.unlink()
    track, notes, summary = run(tmp_path / "bag")
    driven = json.loads((live / "summary.json").read_text())["trips"]
    assert [(trip["goal"], trip["outcome"]) for trip in summary["trips"]] == [
        (trip["goal"], "arrived") for trip in driven
    ]
    for replayed, trip in zip(summary["trips"], driven, strict=True):
        assert replayed["time_s"] == pytest.approx(trip["time_s"], abs=0.45)
    assert (summary["settings"]["map"], notes) == ("as recorded", "")
    assert math.dist(track[-1, 1:3], (1, 2)) < 0.15
    # Field fault 30.
    (tmp_path / "bag" / "metadata.yaml").unlink()
    file = data_file(tmp_path / "bag")
    os.truncate(file, file.stat().st_size // 2)  # much of so short a bag is its index
    intact, notes, summary = run(tmp_path / "bag")
    assert 0.3 * len(track) < len(intact) < len(track)
    assert error_m(intact, track[: len(intact), 1:]) < 0.01
    assert "metadata.yaml is missing" in notes and "is cut short" in notes
    assert summary["trips"][0]["goal"] == driven[0]["goal"]


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is not beside the repository")
@pytest.mark.parametrize(
    ("name", "scans", "yaw_deg", "upside_down"),
    [
        ("mcl_hw2_no_tf", 554, 180, True),
        ("neato_ros1_square", 404, 180, False),
        ("neato_ros2_wall_zeros", 111, 180, False),
        ("tb3_gazebo_walker", 92, 0, False),
    ],
)
def test_public_bags(run, name, scans, yaw_deg, upside_down):
    track, notes, summary = run(SHARED_DATA / "bags" / name)
    mount = summary["source"]["mount"]
    assert abs(wrap(math.radians(int(mount.split("yaw ")[1].split()[0]) - yaw_deg))) < 0.05
    assert (len(track), "upside down" in mount) == (scans, upside_down)
    assert not any(word in notes for word in ("lost", "parts", "wrong"))
