"""`toponav robot` beside other sources of its pose."""

import numpy as np
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from tests.support.ros import Base, read_cloud
from tests.support.worlds import room
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.messages import Location
from toponav.ros import convert
from toponav.ros.port import latched
from toponav.settings import EvalSettings
from toponav.sim.floor import Floor

START = Pose(1.0, 1.0, 0.5)
WORLD = room(5, 4, [(3.5, 2, 3.5, 4)], boxes=[(0.8, 3.3, 0.7, 0.6, 0)])


def start(peer, tmp_path):
    base = Base(peer.node, prepare(EvalSettings(start=START), WORLD))
    peer.start("robot", "--memory", tmp_path)
    return base, peer.listen(TFMessage, "/tf", 100)


def corrections_x_m(heard):
    links = (link for message in heard for link in message.transforms)
    return [link.transform.translation.x for link in links if link.header.frame_id == "map"]


def arrives(peer, base):
    result = peer.result_of(peer.send_goal(2, 1.5).get_result_async())
    return result.status == GoalStatus.STATUS_SUCCEEDED and base.pose.distance_m(Pose(2, 1.5)) < 0.1


def test_it_takes_an_initial_pose(peer, tmp_path):
    base, heard = start(peer, tmp_path)
    publisher = peer.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
    message = PoseWithCovarianceStamped(header=convert.header(0.0, "map"))
    message.pose.pose = convert.to_pose(START)
    timer = peer.node.create_timer(0.3, lambda: publisher.publish(message))
    peer.wait(lambda: max(corrections_x_m(heard), default=0) > 0.9)
    timer.cancel()
    assert arrives(peer, base)


def test_it_uses_anothers_map_to_odom_and_sends_none_of_its_own(peer, tmp_path):
    base, heard = start(peer, tmp_path)
    publisher = peer.node.create_publisher(TFMessage, "/tf", 10)

    def localise():
        link = convert.to_transform(
            peer.node.get_clock().now().nanoseconds / 1e9, "map", "odom", START
        )
        publisher.publish(TFMessage(transforms=[link]))

    peer.node.create_timer(0.1, localise)
    locations = peer.listen(PointCloud2, "toponav/location")
    peer.wait(lambda: locations and read_cloud(Location, locations[-1]).map_from_odom.x == START.x)
    assert arrives(peer, base)
    assert set(corrections_x_m(heard)[-30:]) == {START.x}


def test_a_map_latched_before_the_start_arrives_and_places_the_robot(peer, tmp_path):
    floor = Floor(WORLD, 0.171)
    grid = OccupancyGrid(header=convert.header(0.0, "map"))
    grid.info.height, grid.info.width = floor.clearances_m.shape
    grid.info.resolution, grid.info.origin = floor.cell_m, convert.to_pose(floor.world_from_raster)
    grid.data = np.where(floor.clearances_m > 0, 0, 100).ravel().tolist()
    peer.node.create_publisher(OccupancyGrid, "map", latched(1)).publish(grid)
    base, heard = start(peer, tmp_path)
    peer.wait(lambda: max(corrections_x_m(heard), default=0) > 0.9)
    assert arrives(peer, base)
