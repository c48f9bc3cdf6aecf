"""Standard ROS messages as ours. They are read by field name, so rclpy's and a bag's both serve."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from toponav.geometry import Pose
from toponav.messages import Odometry, Scan

SCAN, ODOMETRY = "sensor_msgs/msg/LaserScan", "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
# Each setting's type, and the names that win a tie: the usual one, Clearpath's, and the fused one.
SENSORS = {
    "scan_topic": (SCAN, ("scan", "sensors/lidar2d_0/scan")),
    "odom_topic": (ODOMETRY, ("odom", "platform/odom/filtered", "odometry/filtered")),
}


def seconds(stamp: Any) -> float:
    return float((stamp.sec * 10**9 + stamp.nanosec) / 10**9)


def yaw_rad(q: Any) -> float:
    """Return a quaternion's heading, whatever its length; NaN for the zero quaternion."""
    sin, cos = 2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z
    return math.atan2(sin, cos) if sin or cos else math.nan


def from_pose(pose: Any) -> Pose:
    return Pose(pose.position.x, pose.position.y, yaw_rad(pose.orientation))


def from_transform(transform: Any) -> Pose:
    return Pose(transform.translation.x, transform.translation.y, yaw_rad(transform.rotation))


def from_scan(scan: Any) -> Scan:
    return Scan(
        seconds(scan.header.stamp),
        scan.angle_min,
        scan.angle_increment,
        scan.range_min,
        scan.range_max,
        np.array(scan.ranges, np.float32),
    )


def from_odometry(odometry: Any) -> Odometry:
    twist, pose = odometry.twist.twist, from_pose(odometry.pose.pose)
    return Odometry(seconds(odometry.header.stamp), pose, twist.linear.x, twist.angular.z)


def frame_of(message: Any) -> str:
    """Return a stamped message's frame, without the slash that ROS 1 allowed in front."""
    return str(message.header.frame_id.lstrip("/"))


def base_frame_of(odometry: Any) -> str:
    return str(odometry.child_frame_id.lstrip("/") or "base_link")
