"""Recording over DDS on the wall clock. test_sim.py repeats stepped and real-time simulations."""

import os
import signal

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav2_msgs.action import ComputePathToPose
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from tests.support.ros import Base, children, repeated
from tests.support.worlds import room
from toponav import messages as m
from toponav.bags.reader import Bag
from toponav.bags.recording import Recording
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.planning.trip import Tour
from toponav.ros import convert
from toponav.ros.port import latched
from toponav.settings import EvalSettings


def start(peer, tmp_path):
    base = Base(peer.node, prepare(EvalSettings(start=(1, 1, 0)), room(12, 4)))
    options = ("--memory", tmp_path / "memory", "--record", tmp_path / "run")
    return base, peer.start("robot", *options)


def test_a_robots_run_repeats_with_every_kind_of_input(peer, tmp_path):
    node = peer.node
    mask = OccupancyGrid(header=convert.header(0.0, "map"), data=[100] * 4)
    mask.info.width, mask.info.height, mask.info.resolution = 2, 2, 0.2
    mask.info.origin = convert.to_pose(Pose(3.0, 1.5, 0.0))
    node.create_publisher(OccupancyGrid, "keepout_filter_mask", latched(1)).publish(mask)
    stop = node.create_publisher(Bool, "emergency_stop", 10)
    poses = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)
    paths = ActionClient(node, ComputePathToPose, "compute_path_to_pose")
    values = peer.listen(PointCloud2, "toponav/values")
    base, process = start(peer, tmp_path)
    peer.send_goal(10, 2)
    peer.wait(lambda: base.sim.body.speed_mps > 0.2 and values and paths.server_is_ready())
    query = ComputePathToPose.Goal(goal=convert.to_map_pose(0.0, Pose(2.0, 2.0, 0.0)))
    handle = peer.result_of(paths.send_goal_async(query))
    assert peer.result_of(handle.get_result_async()).result.path.poses
    peer.wait(lambda: stop.publish(Bool(data=True)) or base.commands[-5:] == [(0, 0)] * 5)
    peer.wait(poses.get_subscription_count)
    here = PoseWithCovarianceStamped(header=convert.header(0.0, "map"))
    here.pose.pose = convert.to_pose(Pose(1, 1, 0).inverse() @ base.pose)
    poses.publish(here)
    peer.wait(lambda: stop.publish(Bool(data=False)) or base.sim.body.speed_mps > 0.2)
    assert peer.finish(process, interrupt=True)[0] == 0

    assert repeated(tmp_path / "run").commands > 10
    kinds = {m.KeepOut, m.InitialPose, m.Hold, Tour, m.PathQuery, m.ValueQuery, m.Abandon}
    with Bag(tmp_path / "run") as bag:
        found = list(Recording(bag).messages([*kinds, m.Command]))
    assert kinds < set(map(type, found))
    sent = {(c.speed_mps, c.yaw_rate_radps) for c in found if isinstance(c, m.Command)}
    assert set(base.commands) <= sent


def test_the_trip_outlives_a_frozen_and_then_a_dead_recorder(peer, tmp_path):
    base, process = start(peer, tmp_path)
    goal = peer.send_goal(1.5, 0).get_result_async()
    peer.wait(lambda: base.sim.body.speed_mps > 0.1)
    os.kill(recorder := children(process)[str(tmp_path / "run")], signal.SIGSTOP)
    try:
        peer.wait(lambda: base.pose.x > 2.1)
    finally:
        os.kill(recorder, signal.SIGKILL)
    assert peer.result_of(goal).status == GoalStatus.STATUS_SUCCEEDED
    status, _, err = peer.finish(process, interrupt=True)
    assert status == 0
    assert "the recorder has died" in err
