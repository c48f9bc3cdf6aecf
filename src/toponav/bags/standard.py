"""Our messages as the bytes of standard ROS ones, made without ROS, for other tools to show."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_typestore

from toponav import messages as m
from toponav.geometry import Pose, headings_rad

STORE = get_typestore(Stores.ROS2_JAZZY)  # the types used here are the same from Humble on
ODOM_FRAME, BASE_FRAME, LIDAR_FRAME = "odom", "base_link", "lidar"
_NO_COVARIANCE, _NO_INTENSITIES = np.zeros(36), np.empty(0, np.float32)


class Topic(NamedTuple):
    name: str
    type: str
    depth: int = 10
    latched: bool = False


SCAN = Topic("/scan", "sensor_msgs/msg/LaserScan")
ODOM = Topic("/odom", "nav_msgs/msg/Odometry")
TF = Topic("/tf", "tf2_msgs/msg/TFMessage", 100)
TF_STATIC = Topic("/tf_static", "tf2_msgs/msg/TFMessage", 1, latched=True)
PLAN = Topic("/plan", "nav_msgs/msg/Path", 1)
VELOCITY = Topic("/recorded/velocity", "geometry_msgs/msg/TwistStamped")
REASON = Topic("/recorded/reason", "std_msgs/msg/String", 1, latched=True)
CLOUD, STRING = "sensor_msgs/msg/PointCloud2", "std_msgs/msg/String"


def render(message: m.Message, frame: str = m.MAP_FRAME) -> list[tuple[Topic, bytes]]:
    """Return what shows a message, if anything does. A route is taken to be in `frame`."""
    stamp_s = message.stamp_s
    match message:
        case m.Scan():
            return [(SCAN, _serialise(_scan(message)))]
        case m.Odometry() if type(message) is m.Odometry:
            link = _link(stamp_s, ODOM_FRAME, BASE_FRAME, message.odom_from_base)
            return [(ODOM, _serialise(_odometry(message))), (TF, link)]
        case m.Mount(base_from_lidar=pose) if math.isfinite(sum(pose)):
            return [(TF_STATIC, _link(stamp_s, BASE_FRAME, LIDAR_FRAME, pose, message.upside_down))]
        case m.Location(lost=""):
            return [(TF, _link(stamp_s, message.frame, ODOM_FRAME, message.map_from_odom))]
        case m.Route():
            return [(PLAN, _serialise(_path(message, frame)))]
        case m.Command():
            twist = _geometry("TwistStamped", _header(stamp_s, BASE_FRAME), _twist(message))
            return [(VELOCITY, _serialise(twist))]
        case m.GuardState():
            return [(REASON, text(message.reason))]
    return []


def text(words: str) -> bytes:
    return _serialise(_make(STRING, words))


def _make(type_name: str, *values: Any) -> Any:
    return STORE.types[type_name](*values)


def _geometry(name: str, *values: Any) -> Any:
    return _make(f"geometry_msgs/msg/{name}", *values)


def _serialise(message: Any) -> bytes:
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def _header(stamp_s: float, frame: str) -> Any:
    stamp = _make("builtin_interfaces/msg/Time", *divmod(round(stamp_s * 1e9), 10**9))
    return _make("std_msgs/msg/Header", stamp, frame)


def _quaternion(yaw_rad: float, upside_down: bool = False) -> Any:
    sin, cos = math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)
    return _geometry("Quaternion", *((cos, sin, 0.0, 0.0) if upside_down else (0.0, 0.0, sin, cos)))


def _pose(x_m: float, y_m: float, yaw_rad: float) -> Any:
    return _geometry("Pose", _geometry("Point", x_m, y_m, 0.0), _quaternion(yaw_rad))


def _twist(velocity: m.Command | m.Odometry) -> Any:
    linear = _geometry("Vector3", velocity.speed_mps, 0.0, 0.0)
    return _geometry("Twist", linear, _geometry("Vector3", 0.0, 0.0, velocity.yaw_rate_radps))


def _link(stamp_s: float, parent: str, child: str, pose: Pose, upside_down: bool = False) -> bytes:
    shift = _geometry("Vector3", pose.x, pose.y, 0.0)
    transform = _geometry("Transform", shift, _quaternion(pose.yaw, upside_down))
    link = _geometry("TransformStamped", _header(stamp_s, parent), child, transform)
    return _serialise(_make(TF.type, [link]))


def _scan(scan: m.Scan) -> Any:
    first_rad, step_rad = scan.angle_min_rad, scan.angle_step_rad
    last_rad = first_rad + step_rad * max(len(scan.ranges_m) - 1, 0)
    angles_rad = (first_rad, last_rad if abs(last_rad) < 1e9 else math.nan, step_rad)
    ranges_m = (scan.range_min_m, scan.range_max_m, scan.ranges_m.astype(np.float32))
    header = _header(scan.stamp_s, LIDAR_FRAME)
    return _make(SCAN.type, header, *angles_rad, 0.0, 0.0, *ranges_m, _NO_INTENSITIES)


def _odometry(odometry: m.Odometry) -> Any:
    pose = _geometry("PoseWithCovariance", _pose(*odometry.odom_from_base), _NO_COVARIANCE)
    twist = _geometry("TwistWithCovariance", _twist(odometry), _NO_COVARIANCE)
    return _make(ODOM.type, _header(odometry.stamp_s, ODOM_FRAME), BASE_FRAME, pose, twist)


def _path(route: m.Route, frame: str) -> Any:
    header, points = _header(route.stamp_s, frame), route.points_map
    rows = np.column_stack((points, headings_rad(points))).tolist()
    return _make(PLAN.type, header, [_geometry("PoseStamped", header, _pose(*row)) for row in rows])
