"""What Nav2's clients see of `toponav sim`. One simulation serves all but the first test."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
from lifecycle_msgs.msg import Transition
from nav2_msgs import action
from nav2_msgs.msg import CostmapFilterInfo
from nav2_msgs.srv import ClearEntireCostmap, ManageLifecycleNodes
from nav_msgs.msg import MapMetaData, OccupancyGrid
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from tests.support.nav2 import Client, at, several
from tests.support.ros import DEADLINE_S
from toponav.ros import convert
from toponav.ros.port import latched
from toponav.settings import STAGES, RobotSettings

SIM = ("sim", "--robot", "jackal", "--start=2,6,0")
SUCCEEDED, ABORTED = GoalStatus.STATUS_SUCCEEDED, GoalStatus.STATUS_ABORTED


@pytest.fixture(scope="module")
def client():
    with Client() as client:
        process = client.start(*SIM, "--ros-args", "-p", "patience_s:=1")
        client.wait(lambda: client.state_of("bt_navigator") == "active")
        yield client
        status, _, err = client.finish(process, interrupt=True)
        assert (status, "Traceback" in err) == (0, False), err


def test_nav2s_own_basic_navigator(peer):
    """NAV2_PYTHON may name another interpreter that has nav2_simple_commander."""
    python, environment = os.environ.get("NAV2_PYTHON"), dict(peer.environment)
    if python:
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE"):
            environment.pop(name, None)
    else:
        pytest.importorskip("nav2_simple_commander", reason="it comes with Nav2, not from PyPI")
    peer.start(*SIM)
    command = [python or sys.executable, Path(__file__).with_name("basic_navigator_script.py")]
    done = subprocess.run(command, env=environment, capture_output=True, timeout=DEADLINE_S)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "path_starts_at": pytest.approx([2, 6], abs=0.1),
        "drive": "SUCCEEDED",
        "drove_to": pytest.approx([4, 6], abs=0.2),
        "cancel": "CANCELED",
        "through": "SUCCEEDED",
        "went_through_to": pytest.approx([10, 6], abs=0.2),
        "waypoints": "SUCCEEDED",
        "last_waypoint": 1,
    }


def test_all_that_a_script_waits_for_is_there_and_its_default_pose_resets_nothing(client):
    assert client.state_of("amcl") == "active"
    assert client.call(Trigger, "lifecycle_manager_navigation/is_active").success
    for name in ("local_costmap", "global_costmap"):
        assert client.call(ClearEntireCostmap, f"{name}/clear_entirely_{name}")
    poses = client.listen(PoseWithCovarianceStamped, "amcl_pose", latched(1))
    initial = client.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)
    client.wait(lambda: poses)
    origin = PoseWithCovarianceStamped(header=convert.header(0.0, "map"))
    client.wait(lambda: initial.publish(origin) or len(poses) >= 3)
    assert (
        convert.from_pose(poses[-1].pose.pose).distance_m(convert.from_pose(poses[0].pose.pose))
        < 0.1
    )


def test_the_map_is_latched(client):
    maps = client.listen(OccupancyGrid, "map", latched(1))
    grid = client.wait(lambda: maps)[-1]
    cells = np.reshape(grid.data, (grid.info.height, grid.info.width))
    column, row = (
        np.subtract((3, 6), convert.from_pose(grid.info.origin)[:2]) / grid.info.resolution
    )
    assert (grid.header.frame_id, cells[int(row), int(column)]) == ("map", 0)
    assert set(np.unique(cells)) == {-1, 0, 100}


def test_a_path_is_computed_or_refused_with_nav2s_codes(client):
    def path(**fields):
        return client.end_of(client.ask(action.ComputePathToPose, "compute_path_to_pose", **fields))

    status, result = path(start=at(3, 6), use_start=True, goal=at(6, 6, 1.0))
    first, *_, last = (convert.from_pose(stamped.pose) for stamped in result.path.poses)
    assert status == SUCCEEDED
    assert (*first[:2], *last) == pytest.approx((3, 6, 6, 6, 1))
    elsewhere = at(1, 1)
    elsewhere.header.frame_id = "nowhere"
    for goal, code in ((at(5000, 0), 208), (elsewhere, 202)):
        status, result = path(goal=goal)
        assert (status, result.error_code, bool(result.error_msg)) == (ABORTED, code, True)
    goals = several(at(6, 6), at(4, 6))
    asked = client.ask(action.ComputePathThroughPoses, "compute_path_through_poses", goals=goals)
    xs = [stamped.pose.position.x for stamped in client.end_of(asked)[1].path.poses]
    assert (max(xs), xs[-1]) == pytest.approx((6, 4))


def test_a_mask_named_by_a_filter_info_server_is_obeyed_until_replaced(client):
    def code():
        asked = client.ask(action.ComputePathToPose, "compute_path_to_pose", goal=at(5, 6))
        return client.end_of(asked)[1].error_code

    def mask(cells):
        info = MapMetaData(resolution=1.0, width=1, height=1, origin=at(4.5, 5.5).pose)
        return OccupancyGrid(header=convert.header(0.0, "map"), info=info, data=cells)

    infos = client.node.create_publisher(CostmapFilterInfo, "costmap_filter_info", latched(1))
    masks = client.node.create_publisher(OccupancyGrid, "zones", latched(5))
    masks.publish(mask([100, 100]))  # malformed
    for topic in ("not a topic", "zones"):
        client.wait(infos.get_subscription_count)
        infos.publish(CostmapFilterInfo(filter_mask_topic=topic))
    client.wait(masks.get_subscription_count)
    masks.publish(mask([100]))
    client.wait(lambda: code() == 206)
    masks.publish(mask([99]))
    client.wait(lambda: code() == 0)


def test_it_goes_through_poses(client):
    kind, feedback = (action.NavigateThroughPoses, "navigate_through_poses"), []
    assert not client.ask(*kind).accepted
    status, result = client.end_of(client.ask(*kind, feedback, poses=several(at(4, 6), at(6, 6))))
    assert status == SUCCEEDED
    assert [pose.waypoint_status for pose in result.waypoint_statuses] == [1, 1]
    assert [feedback[k].number_of_poses_remaining for k in (0, -1)] == [2, 1]


def test_waypoints_are_followed_past_a_missed_one_and_can_be_canceled(client):
    kind, feedback = (action.FollowWaypoints, "follow_waypoints"), []
    poses = [at(6.5, 6), at(5000, 0), at(7.5, 6)]
    status, result = client.end_of(client.ask(*kind, feedback, poses=poses))
    assert (status, result.error_code, feedback[-1].current_waypoint) == (SUCCEEDED, 0, 2)
    assert [(miss.waypoint_index, miss.error_code) for miss in result.missed_waypoints] == [
        (1, 208)
    ]
    feedback.clear()
    handle = client.ask(*kind, feedback, poses=[at(8, 6), at(16, 6), at(2, 6)])
    client.wait(lambda: feedback and feedback[-1].current_waypoint == 1)
    handle.cancel_goal_async()
    assert client.end_of(handle)[0] == GoalStatus.STATUS_CANCELED


def test_settings_are_described_parameters_that_cannot_change(client):
    names = list(RobotSettings.model_fields)
    described = client.call(DescribeParameters, "toponav_guard/describe_parameters", names=names)
    assert [d.name for d in described.descriptors if d.description and d.read_only] == names
    given = client.call(GetParameters, "toponav_planner/get_parameters", names=["patience_s"])
    assert given.values[0].double_value == 1
    change = [Parameter("patience_s", value=9.0).to_parameter_msg()]
    answer = client.call(SetParameters, "toponav_planner/set_parameters", parameters=change)
    assert not answer.results[0].successful


def test_diagnostics_give_rates_and_the_reason_for_a_stop(client):
    heard = client.listen(DiagnosticArray, "/diagnostics")

    def latest():
        return {status.name: status for array in heard for status in array.status}

    client.wait(lambda: len(latest()) == len(STAGES))
    client.wait(
        lambda: any(
            v.key == "scan_hz" and float(v.value) for v in latest()["toponav_sensing"].values
        )
    )
    client.wait(lambda: latest()["toponav_mapper"].message == "localised")
    client.send_goal(16, 6)
    assert client.change("sensing", Transition.TRANSITION_DEACTIVATE)
    client.wait(lambda: latest()["toponav_sensing"].message == "not active")
    client.wait(lambda: latest()["toponav_mapper"].level == DiagnosticStatus.WARN)
    client.wait(lambda: latest()["toponav_guard"].level == DiagnosticStatus.ERROR)
    assert "mapper is not answering" in latest()["toponav_guard"].message
    assert client.change("sensing", Transition.TRANSITION_ACTIVATE)


@pytest.mark.parametrize("stage", STAGES)
def test_deactivating_any_node_stops_the_robot(client, stage):
    commands = client.listen(TwistStamped, "sim/cmd_vel")
    handle = client.send_goal(16 if STAGES.index(stage) < 3 else 2, 6)
    client.wait(lambda: commands and commands[-1].twist != TwistStamped().twist)
    assert client.state_of(f"toponav_{stage}") == "active"
    assert not client.change(stage, Transition.TRANSITION_CLEANUP)
    assert client.change(stage, Transition.TRANSITION_DEACTIVATE)
    client.wait(lambda: commands[-1].twist == TwistStamped().twist)
    assert client.change(stage, Transition.TRANSITION_ACTIVATE)
    handle.cancel_goal_async()
    assert client.end_of(handle)[0] != SUCCEEDED


def test_rvizs_pause_and_resume(client):
    name, request = "lifecycle_manager_navigation/manage_nodes", ManageLifecycleNodes.Request
    assert client.call(ManageLifecycleNodes, name, command=request.PAUSE).success
    assert client.state_of("bt_navigator") == "inactive"
    assert not client.send_goal(3, 6).accepted
    assert client.call(ManageLifecycleNodes, name, command=request.RESUME).success
    assert client.state_of("bt_navigator") == "active"


@pytest.mark.parametrize(
    ("kind", "topic"), [(OccupancyGrid, "map"), (PoseWithCovarianceStamped, "amcl_pose")]
)
def test_it_gives_way_to_a_real_map_server_or_amcl(client, kind, topic):
    def publishers():
        return [info.node_name for info in client.node.get_publishers_info_by_topic(topic)]

    client.wait(lambda: publishers() == ["toponav_planner"])
    theirs = client.node.create_publisher(kind, topic, latched(1))
    client.wait(lambda: publishers() == ["peer"])
    services = dict(client.node.get_service_names_and_types_by_node("toponav_planner", "/"))
    assert ("/amcl/get_state" in services) == (topic == "map")
    client.node.destroy_publisher(theirs)
    client.wait(lambda: publishers() == ["toponav_planner"])
