"""The launch files, under the real launch system."""

import os
from pathlib import Path

import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist, TwistStamped

from tests.support.ros import Base, repeated
from tests.support.worlds import drive, room
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.settings import EvalSettings

WHY = "ROS 2's launch packages are not installed; they come with a ROS distribution, not from PyPI"
launch_pytest = pytest.importorskip("launch_pytest", reason=WHY)

from launch import LaunchDescription, LaunchService  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402

FOLDER = Path(__file__).parents[2] / "launch"


def including(name, peer, monkeypatch, **arguments):
    monkeypatch.setitem(os.environ, "ROS_DOMAIN_ID", peer.environment["ROS_DOMAIN_ID"])
    given = {"rviz": "false", **arguments}.items()
    include = IncludeLaunchDescription(str(FOLDER / name), launch_arguments=given)
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@launch_pytest.fixture
def simulation(peer, monkeypatch):
    return including("sim.launch.py", peer, monkeypatch, robot="jackal", start="2,6,0")


@launch_pytest.fixture
def robot(peer, monkeypatch, tmp_path):
    given = {"memory": str(tmp_path / "memory"), "record": str(tmp_path / "run")}
    return including("robot.launch.py", peer, monkeypatch, **given)


@launch_pytest.fixture
def replay(peer, monkeypatch, tmp_path):
    drive(room(6, 4), record=tmp_path / "run", start=(1, 1, 0), goal=[(5, 3)])
    given = {"bag": str(tmp_path / "run"), "rate": "5", "loop": "true"}
    return including("replay.launch.py", peer, monkeypatch, **given)


@launch_pytest.fixture
def training(peer, monkeypatch, tmp_path):
    given = {"out": str(tmp_path / "a run"), "steps": "16", "courses": "3", "initial": "learned"}
    return including("train.launch.py", peer, monkeypatch, **given)


@pytest.mark.launch(fixture=training)
def test_train_launch_trains(tmp_path, peer):
    pytest.importorskip("torch")
    peer.wait((tmp_path / "a run" / "report.html").exists)
    assert (tmp_path / "a run" / "checkpoint.safetensors").exists()
    assert (tmp_path / "a run" / "policy.onnx").exists()


def test_a_launch_fails_when_its_process_does(peer, monkeypatch):
    arguments = {"goal": "16,6", "trip_timeout_s": "1"}
    service = LaunchService()
    service.include_launch_description(including("sim.launch.py", peer, monkeypatch, **arguments))
    assert service.run() == 1


@pytest.mark.launch(fixture=simulation)
def test_sim_launch_reaches_a_goal(peer):
    feedback = []
    result = peer.result_of(peer.send_goal(7, 6, feedback=feedback).get_result_async())
    assert result.status == GoalStatus.STATUS_SUCCEEDED
    assert feedback[-1].current_pose.pose.position.x == pytest.approx(7, abs=0.35)


@pytest.mark.launch(fixture=robot)
def test_robot_launch_drives_a_base_and_records(peer, tmp_path):
    base = Base(peer.node, prepare(EvalSettings(start=(1, 1, 0)), room(4, 3)))
    result = peer.result_of(peer.send_goal(1, 0.5).get_result_async())
    assert result.status == GoalStatus.STATUS_SUCCEEDED
    assert base.pose.distance_m(Pose(2, 1.5)) < 0.1
    yield  # the launch ends here
    assert repeated(tmp_path / "run").commands > 10


@pytest.mark.launch(fixture=replay)
def test_replay_launch_plays_a_bag_to_no_base(peer):
    to_base, to_player = peer.listen(Twist, "cmd_vel"), peer.listen(TwistStamped, "sim/cmd_vel")
    peer.wait(lambda: any(command.twist.linear.x > 0 for command in to_player))
    assert not to_base and not peer.node.count_publishers("cmd_vel")
