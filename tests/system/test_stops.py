"""Every way of stopping a base that would otherwise drive on. `benchmarks/stops.py` times them."""

import signal

import pytest

from tests.support.ros import read_cloud
from tests.support.stops import SENSOR_FAULTS, ZERO, Drive

# isort: split
from action_msgs.msg import GoalStatus
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from toponav.messages import Location
from toponav.ros.layout import RESPAWN_AFTER_S
from toponav.ros.port import latched


def test_each_sensor_fault_stops_it_by_name_until_it_is_over(peer, tmp_path):
    drive = Drive(peer, tmp_path).set_off()
    for fault, words in SENSOR_FAULTS.values():
        with fault(drive):
            peer.wait(lambda: words in drive.reason)  # noqa: B023
            drive.await_zeros(5)
        drive.await_motion()
    assert "stopped: no new scan on scan" in peer.finish(drive.process, interrupt=True)[2]


def test_an_emergency_stop_of_any_qos_holds_until_false_and_idleness_is_silent(peer, tmp_path):
    early = peer.node.create_publisher(Bool, "emergency_stop", latched(1))
    early.publish(Bool(data=True))
    drive = Drive(peer, tmp_path)
    peer.wait(lambda: "emergency stop" in drive.reason)
    early.publish(Bool(data=False))
    peer.wait(lambda: drive.reason == "idle")
    drive.pass_ticks(10)
    assert drive.base.commands == []
    drive.set_off()
    with drive.pressed(qos_profile_sensor_data):
        peer.wait(lambda: "emergency stop" in drive.reason)
        drive.await_zeros(30)
    drive.await_motion()
    peer.result_of(drive.goal.cancel_goal_async())
    counts = [-1]
    while counts[-1] != len(drive.base.commands):
        counts.append(len(drive.base.commands))
        drive.pass_ticks(20)
        assert len(counts) < 30
    assert drive.base.commands[-1] == ZERO


def test_any_one_frozen_node_stops_it_until_it_wakes(peer, tmp_path):
    drive = Drive(peer, tmp_path, "--process-per-node").set_off()
    reasons = {
        "sensing": "no new command",
        "controller": "no new command",
        "mapper": "the mapper is not answering",
        "planner": "the planner is not answering",
        "guard": "",
    }
    for node, words in reasons.items():
        with drive.frozen(node):
            peer.wait(lambda: words in drive.reason and drive.base.commands[-1] == ZERO)  # noqa: B023
            drive.pass_ticks(10)
            peer.wait(lambda: drive.base.commands[-1] == ZERO)
            since = len(drive.base.commands)
            drive.pass_ticks(15)
            assert set(drive.base.commands[since:]) <= {ZERO}
        drive.await_motion()


@pytest.mark.parametrize(
    ("nodes", "number"),
    [
        ("guard", signal.SIGKILL),
        ("sensing,controller", signal.SIGKILL),
        ("mapper,planner", signal.SIGKILL),
        ("supervisor", signal.SIGKILL),
        ("supervisor", signal.SIGTERM),
    ],
)
def test_the_last_command_is_zero_however_it_ends(peer, tmp_path, nodes, number):
    drive = Drive(peer, tmp_path).set_off()
    drive.signal(nodes, number)
    status = peer.finish(drive.process)[0]  # its pipes close once every process has gone
    drive.pass_ticks(10)
    assert drive.base.commands[-1] == ZERO
    assert (status == 0) == (number == signal.SIGTERM)


@pytest.mark.parametrize(
    ("nodes", "number"),
    [
        ("guard", signal.SIGKILL),
        ("sensing,controller", signal.SIGKILL),
        ("supervisor", signal.SIGKILL),
        ("supervisor", signal.SIGINT),
    ],
)
def test_under_ros2_launch_too(peer, tmp_path, nodes, number):
    pytest.importorskip("ros2launch", reason="it comes with a ROS distribution, not from PyPI")
    drive = Drive(peer, tmp_path, launched=True).set_off()
    with drive.frozen("guard"):
        drive.await_zeros(5)
    drive.await_motion()
    drive.signal(nodes, number)
    peer.finish(drive.process)
    drive.pass_ticks(10)
    assert drive.base.commands[-1] == ZERO


def test_respawned_processes_keep_the_emergency_stop_and_drive_to_no_dead_goal(peer, tmp_path):
    drive = Drive(peer, tmp_path, "--respawn", "--start=0,1,0").set_off()
    drive.pass_ticks(round(20 * RESPAWN_AFTER_S))
    button = drive.stop_button(10)
    button.publish(Bool(data=True))
    drive.await_zeros(10)
    since = len(drive.base.commands)
    drive.restart("guard")
    peer.wait(lambda: "emergency stop" in drive.reason)
    drive.restart("sensing,controller")
    drive.await_zeros(20)
    assert set(drive.base.commands[since:]) == {ZERO}
    peer.wait(lambda: button.publish(Bool(data=False)) or any(drive.base.commands[-1]))
    drive.await_motion()
    places = peer.listen(PointCloud2, "toponav/location", latched(1))
    drive.restart("mapper,planner")
    peer.wait(lambda: drive.reason == "idle")
    places.clear()
    location = read_cloud(Location, peer.wait(lambda: places)[-1])
    assert location.frame == "map"
    assert location.map_from_base.x == pytest.approx(drive.base.pose.x - 1, abs=0.2)
    assert drive.base.commands[-1] == ZERO
    status, _, said = peer.finish(drive.process, interrupt=True)
    assert (status, said.count("starting it again")) == (0, 3)


def test_a_flood_of_odometry_and_clock_starves_neither_commands_nor_a_cancel(peer, tmp_path):
    drive = Drive(peer, tmp_path, "--ros-args", "-p", "use_sim_time:=true")
    drive.flood()
    drive.set_off()
    drive.await_motion()
    result = drive.goal.get_result_async()
    peer.result_of(drive.goal.cancel_goal_async())
    assert peer.result_of(result).status == GoalStatus.STATUS_CANCELED
    peer.wait(lambda: drive.base.commands[-1] == ZERO)
