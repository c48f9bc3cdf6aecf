"""Messages survive real serialisation, and mounts are read from real transforms."""

import dataclasses
import math

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from tests.support.ros import read_cloud
from tests.support.sweeps import readings
from tests.support.worlds import drive, room
from toponav.clouds import from_cloud, to_cloud
from toponav.geometry import Pose
from toponav.messages import Mount
from toponav.ros import convert
from toponav.ros.hardware import Sensors
from toponav.ros.port import TOPICS, latched
from toponav.settings import RobotSettings


def test_every_message_of_a_trip_crosses_the_wire_unchanged():
    said = []
    drive(room(9, 4), lambda _, out: said.extend(out), start=(1, 1, 0), goal=[(8, 3)])
    said = [message for message in said if type(message) in TOPICS]
    assert len({type(message) for message in said}) == 10
    for message in said:
        kind, cloud = type(message), deserialize_message(to_cloud(message), PointCloud2)
        assert convert.seconds(cloud.header.stamp) == pytest.approx(message.stamp_s, abs=1e-9)
        assert (cloud.height, cloud.width, cloud.is_bigendian) == (1, 1, False)
        assert cloud.point_step == cloud.row_step == len(cloud.data)
        for back in (read_cloud(kind, cloud), from_cloud(kind, serialize_message(cloud))):
            np.testing.assert_equal(dataclasses.asdict(back), dataclasses.asdict(message))


@pytest.mark.parametrize(("roll", "yaw"), [(0, math.pi / 2), (math.pi, 0.3)])
def test_the_mount_is_found_through_a_chain_of_static_transforms(peer, roll, yaw):
    heard = []
    Sensors(peer.node, RobotSettings(), heard.append)
    _, odometry, scan = readings(room(4, 4), Pose(2.0, 2.0, 0.0))
    links = [
        convert.to_transform(0.0, "footprint", "plate", Pose(0.1, 0.0, math.pi / 2)),
        convert.to_transform(0.0, "plate", "laser", Pose(0.05, 0.0, 0.0)),
    ]
    q = links[1].transform.rotation
    q.x, q.y, q.z, q.w = Rotation.from_euler("xyz", (roll, 0, yaw - math.pi / 2)).as_quat()
    for link in links:
        publisher = peer.node.create_publisher(TFMessage, "/tf_static", latched(1))
        publisher.publish(TFMessage(transforms=[link]))
    streams = {
        "odom": convert.to_odometry(odometry, "odom", "footprint"),
        "scan": convert.to_scan(scan, "/laser", 0.1),
    }
    publishers = {peer.node.create_publisher(type(m), topic, 1): m for topic, m in streams.items()}
    peer.node.create_timer(0.05, lambda: [p.publish(m) for p, m in publishers.items()])
    mount = peer.wait(lambda: next((m for m in heard if isinstance(m, Mount)), None))
    assert mount.base_from_lidar == pytest.approx((0.1, 0.05, yaw))
    assert mount.upside_down == bool(roll)
