"""`toponav sim`: nodes in separate processes, over DDS."""

import json
import math
import os
import signal

import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from tests.support.ros import children, repeated
from tests.support.worlds import CHANGING
from toponav.geometry import Pose
from toponav.ros import convert


def trips_in(folder):
    return json.loads((folder / "summary.json").read_text())["trips"]


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ("--world office --start=2,6,0 --goal=6,6 --goal=3,2", ["arrived"] * 2),
        (
            "--robot jackal --goal=9,6,1 --goal=5000,0 --goal=2,6 --process-per-node",
            ["arrived", "unreachable", "arrived"],
        ),
        ("--goal=16,6 --goal=1,6 --trip-timeout-s 3", ["timeout", "timeout"]),
        (f"--world {CHANGING} --robot jackal --trips 2 --controller learned", ["arrived"] * 2),
    ],
)
def test_sim_and_eval_agree(peer, tmp_path, options, outcomes):
    for command in ("sim", "eval"):
        record = ("--record", tmp_path / "bag") if command == "sim" and "learned" in options else ()
        process = peer.start(command, *options.split(), "--out", tmp_path / command, *record)
        status, out, err = peer.finish(process)
        assert status == (set(outcomes) != {"arrived"}), err
        assert str(tmp_path / command / "report.html") in out
        assert ": a new goal" in (tmp_path / command / "report.html").read_text(encoding="utf-8")
        assert [trip["outcome"] for trip in trips_in(tmp_path / command)] == outcomes
        assert not record or repeated(tmp_path / "bag").commands > 100
    for by_ros, direct in zip(trips_in(tmp_path / "sim"), trips_in(tmp_path / "eval"), strict=True):
        assert by_ros["time_s"] == pytest.approx(direct["time_s"], rel=0.1)


@pytest.mark.parametrize("kind", [Twist, TwistStamped])
def test_sim_sends_nothing_to_a_base_on_cmd_vel(peer, kind):
    to_base, to_simulator = peer.listen(kind, "cmd_vel"), peer.listen(TwistStamped, "sim/cmd_vel")
    process, publishers = peer.start("sim", "--start=2,6,0", "--goal=4,6"), []
    peer.wait(
        lambda: (
            publishers.append(peer.node.count_publishers("cmd_vel")) or process.poll() is not None
        )
    )
    assert peer.finish(process)[0] == 0
    assert any(command.twist.linear.x > 0 for command in to_simulator)
    assert to_base == []
    assert not any(publishers)


def test_sim_refuses_to_start_beside_a_real_base(peer):
    peer.node.create_publisher(Odometry, "odom", 10)
    sent = peer.listen(Twist, "cmd_vel")
    status, _, err = peer.finish(peer.start("sim", "--trips", 1))
    assert status == 2
    assert err.count("\n") == 1
    assert "already on odom" in err
    assert sent == []


def test_a_dead_process_ends_the_run_and_is_named(peer):
    commands, process = peer.listen(TwistStamped, "sim/cmd_vel"), peer.start("sim", "--trips", 50)
    peer.wait(lambda: commands)
    os.kill(children(process)["mapper,planner"], signal.SIGKILL)
    status, _, err = peer.finish(process)
    assert status == 1
    assert "navigate process died" in err


def test_goals_from_a_client_in_real_time(peer, tmp_path):
    shown = [
        peer.listen(Path, "plan"),
        peer.listen(MarkerArray, "toponav/graph"),
        peer.listen(PointCloud2, "toponav/values"),
    ]
    odometry = peer.listen(Odometry, "odom", qos_profile_sensor_data)
    transforms = peer.listen(TFMessage, "/tf")
    keep = ("--out", tmp_path, "--record", tmp_path / "bag")
    process = peer.start("sim", "--robot", "jackal", "--start=2,6,0", *keep)

    feedback = []
    first = peer.send_goal(16, 6, feedback=feedback)
    peer.wait(lambda: feedback and feedback[-1].current_pose.pose.position.x > 2.5)
    assert 8 < feedback[-1].distance_remaining < 14
    assert 4 <= feedback[-1].estimated_time_remaining.sec < 15
    second = peer.send_goal(6, 6, 1.0)
    replaced = peer.result_of(first.get_result_async())
    assert replaced.status == GoalStatus.STATUS_ABORTED
    assert (replaced.result.error_code, "replaced" in replaced.result.error_msg) == (0, True)
    assert peer.result_of(second.get_result_async()).status == GoalStatus.STATUS_SUCCEEDED

    assert not peer.send_goal(1, 1, frame="nowhere").accepted
    assert not peer.send_goal(math.nan, 1).accepted
    failed = peer.result_of(peer.send_goal(5000, 0).get_result_async())
    assert (failed.status, failed.result.error_code) == (GoalStatus.STATUS_ABORTED, 208)

    third = peer.send_goal(16, 6)
    peer.wait(lambda: odometry[-1].twist.twist.linear.x > 0.5)
    third.cancel_goal_async()
    assert peer.result_of(third.get_result_async()).status == GoalStatus.STATUS_CANCELED
    peer.wait(lambda: abs(odometry[-1].twist.twist.linear.x) < 0.01)

    goals = peer.node.create_publisher(PoseStamped, "goal_pose", 10)
    peer.wait(goals.get_subscription_count)
    goal = convert.to_map_pose(0.0, Pose(3.0, 0.0, 0.0))
    goal.header.frame_id = "odom"
    goals.publish(goal)
    # The goal is fixed to the map when it arrives, and the odometry drifts on the way there.
    peer.wait(lambda: Pose(3, 0).distance_m(convert.from_pose(odometry[-1].pose.pose)) < 0.4)

    assert len(shown[0][0].poses) > 100
    assert len(shown[1][-1].markers[0].points) > 50
    assert max(cloud.width for cloud in shown[2]) > 20
    links = {(t.header.frame_id, t.child_frame_id) for m in transforms for t in m.transforms}
    assert links == {("map", "odom"), ("odom", "base_link")}
    assert peer.finish(process, interrupt=True)[0] == 0
    outcomes = [trip["outcome"] for trip in trips_in(tmp_path)]
    assert outcomes[:4] == ["replaced", "arrived", "unreachable", "canceled"]
    assert repeated(tmp_path / "bag").commands > 100
