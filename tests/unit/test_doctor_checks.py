import os
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from toponav.geometry import Pose
from toponav.memory.health import Health, inspect
from toponav.memory.store import FILE_NAME, Store
from toponav.messages import GuardState, Location, Sweep
from toponav.ros import doctor_checks as check
from toponav.ros.discovery import GOAL_STATUS, Endpoint, Graph
from toponav.sensing.standard import SCAN
from toponav.settings import RobotSettings

LIDAR = Endpoint("lidar", SCAN)
ONE_LIDAR = Graph({"/scan": [LIDAR]})
TWIST = "geometry_msgs/msg/Twist"


def problems(findings):
    return " ".join(f"{f.fact} {f.change}" for f in findings if f.level == "PROBLEM")


def says(findings, words):
    """Whether a problem has these words, or with none given, whether there is no problem."""
    found = problems(findings)
    return words in found if words else not found


def scans(period_s=0.2, age_s=0.01, count=6):
    arrivals_s = [100.0 - period_s * k for k in reversed(range(count))]
    return check.Stream("scan_topic", "/scan", 0.45, [s - age_s for s in arrivals_s], arrivals_s)


@pytest.mark.parametrize(
    ("stream", "publishers", "now_s", "words"),
    [
        (scans(0.44), {"/scan": [LIDAR]}, 100, ""),
        (scans(0.46), {"/scan": [LIDAR]}, 100, "2.2 Hz"),
        (scans(count=1), {"/scan": [LIDAR]}, 100, "0.0 Hz"),
        (scans(), {"/scan": [LIDAR]}, 103, "silent 3.0 s"),
        (scans(), {"/scan": [LIDAR, LIDAR]}, 100, "several publishers"),
        (scans(count=0), {"/scan": [LIDAR]}, 100, "no message came"),
        (scans(count=0), {}, 100, "Start a driver"),
        (scans(count=0), {"/a": [LIDAR], "/b": [LIDAR]}, 100, "--scan-topic /a or --scan-topic /b"),
        (scans(count=0), {"/scan": [Endpoint("lidar", "PointCloud2")]}, 100, "is a PointCloud2"),
    ],
)
def test_a_sensor(stream, publishers, now_s, words):
    assert says(check.sensor(stream, Graph(publishers), "", now_s), words)


@pytest.mark.parametrize(
    ("age_s", "words"),
    [(0.24, ""), (-0.09, ""), (0.26, "--scan-timeout-s"), (2, "2.00 s behind"), (-2, "s ahead")],
)
def test_clock_skew(age_s, words):
    assert says(check.clock(scans(age_s=age_s), ONE_LIDAR, False), words)


def test_a_late_delivery_is_not_clock_skew():
    stream = scans()
    stream.arrivals_s[:-1] = [100.0] * 5
    assert says(check.clock(stream, ONE_LIDAR, False), "")


def test_simulated_time_is_told_from_a_wrong_clock():
    assert says(check.clock(scans(age_s=1e9), Graph({"/clock": [LIDAR]}), False), "time:=true")
    assert says(check.clock(scans(age_s=-1e9), ONE_LIDAR, True), "time:=false")


@pytest.mark.parametrize(
    ("lidar", "frames", "words"),
    [
        ("", {"base"}, "frame_id"),
        ("laser", set(), "-r /tf_static:=/tf_static"),
        ("laser", {"base", "lidar"}, "lacks laser; it has base, lidar"),
        ("laser", {"base", "laser"}, "not level"),
    ],
)
def test_a_missing_mount(lidar, frames, words):
    graph = Graph({"/tf_static": [LIDAR]})
    assert says(check.mount(None, "base", lidar, frames, "/a/tf_static", graph), words)


@pytest.mark.parametrize(("valid", "words"), [(10, ""), (9, "9% of the beams")])
def test_a_covered_lidar(valid, words):
    free_m = (np.arange(100) < valid).astype(np.float32)
    assert says(check.beams(Sweep(0.0, Pose(), Pose(), 0.05, free_m, free_m > 0)), words)
    assert says(check.beams(None), "0% of the beams")


@pytest.mark.parametrize(
    ("listener", "words"),
    [
        (Endpoint("base", TWIST), ""),
        (Endpoint("toponav_sensing", TWIST), "nothing takes /cmd_vel"),
        (Endpoint("base", "AckermannDrive"), "takes a AckermannDrive"),
    ],
)
def test_the_base(listener, words):
    assert says(check.base(Graph({}, {"/cmd_vel": [listener]}), "/cmd_vel", "", [TWIST]), words)


def test_another_robots_base_is_never_suggested():
    bases = {topic: [Endpoint("base", TWIST)] for topic in ("/other/cmd_vel", "/wheels")}
    graph = Graph({"/other/tf_static": [LIDAR]}, bases)
    assert says(check.base(graph, "/cmd_vel", "", [TWIST]), "Give --cmd-vel-topic /wheels.")


def test_an_empty_network_and_a_stop_topic_of_another_type():
    assert says(check.network(Graph(), "", "domain 7"), "domain 7")
    assert says(check.emergency_stop(ONE_LIDAR, "/scan"), "cannot stop the robot")


@pytest.mark.parametrize(
    ("server", "guard", "lost", "words"),
    [
        ("toponav_planner", GuardState(0.0, "idle", False), "", ""),
        ("toponav_planner", GuardState(0.0, "no scan", True), "", "no scan"),
        ("toponav_planner", GuardState(0.0, "idle", False), "no fit", "is lost: no fit"),
        ("toponav_planner", None, "", "without its guard"),
        ("bt_navigator", None, "", "another navigator is running: bt_navigator"),
    ],
)
def test_a_running_stack(server, guard, lost, words):
    guards = [Endpoint("toponav_guard", "")] if guard else []
    graph = Graph({f"/{GOAL_STATUS}": [Endpoint(server, "")], "/toponav/guard": guards})
    if server == "toponav_planner":
        graph.publishers["/toponav/route"] = [Endpoint(server, "")]
    location = Location(0.0, Pose(), Pose(), 0, lost)
    assert says(check.stack(graph, RobotSettings(), guard, location), words)


def test_the_memory_folder_is_judged_and_left_alone(tmp_path):
    def verdict(folder=tmp_path, version=1, running=False):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        findings = list(check.memory(inspect(folder, version), running))
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return findings

    assert says(verdict(), "")
    with closing(Store(tmp_path, "CREATE TABLE things (id);", 1)) as store:
        store.write({"things": [(1,)]})
        assert says(verdict(), "in use")
        assert says(verdict(running=True), "")
    assert says(verdict(), "")
    assert says(verdict(version=2), "format is 1")
    assert says(verdict(tmp_path / FILE_NAME / "below"), "not a folder")
    os.truncate(tmp_path / FILE_NAME, 5000)
    assert says(verdict(), "load the snapshot")
    assert says(check.memory(Health(Path("site"), free_bytes=10**6), False), "1 MB free")
