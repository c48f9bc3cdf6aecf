"""Between standard ROS messages and ours."""

from __future__ import annotations

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs import msg as geometry
from nav_msgs import msg as nav
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from toponav.errors import InputError
from toponav.geometry import Array, Pose
from toponav.mapping.map_file import RESOLUTIONS_M
from toponav.messages import MAP_FRAME, Command, Odometry, Scan
from toponav.sensing.standard import frame_of
from toponav.sensing.standard import from_pose as from_pose
from toponav.sensing.standard import seconds as seconds


def time(stamp_s: float) -> Any:
    sec, nanosec = divmod(round(stamp_s * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def duration(duration_s: float) -> Any:
    stamp = time(max(duration_s, 0.0))
    return Duration(sec=stamp.sec, nanosec=stamp.nanosec)


def header(stamp_s: float, frame: str) -> Any:
    return Header(stamp=time(stamp_s), frame_id=frame)


def quaternion(yaw_rad: float) -> Any:
    if math.isnan(yaw_rad):
        return geometry.Quaternion(w=0.0)
    return geometry.Quaternion(z=math.sin(yaw_rad / 2), w=math.cos(yaw_rad / 2))


def to_pose(pose: Pose) -> Any:
    position = geometry.Point(x=pose.x, y=pose.y)
    return geometry.Pose(position=position, orientation=quaternion(pose.yaw))


def to_map_pose(stamp_s: float, pose: Pose) -> Any:
    return geometry.PoseStamped(header=header(stamp_s, MAP_FRAME), pose=to_pose(pose))


def to_transform(stamp_s: float, parent: str, child: str, pose: Pose, z_m: float = 0.0) -> Any:
    translation = geometry.Vector3(x=pose.x, y=pose.y, z=z_m)
    return geometry.TransformStamped(
        header=header(stamp_s, parent),
        child_frame_id=child,
        transform=geometry.Transform(translation=translation, rotation=quaternion(pose.yaw)),
    )


def to_scan(scan: Scan, frame: str, period_s: float) -> Any:
    return LaserScan(
        header=header(scan.stamp_s, frame),
        angle_min=scan.angle_min_rad,
        angle_max=scan.angle_min_rad + scan.angle_step_rad * (len(scan.ranges_m) - 1),
        angle_increment=scan.angle_step_rad,
        scan_time=period_s,
        range_min=scan.range_min_m,
        range_max=scan.range_max_m,
        ranges=array.array("f", scan.ranges_m.tobytes()),
    )


def to_odometry(odometry: Odometry, frame: str, base_frame: str) -> Any:
    message = nav.Odometry(header=header(odometry.stamp_s, frame), child_frame_id=base_frame)
    message.pose.pose, message.twist.twist = to_pose(odometry.odom_from_base), to_twist(odometry)
    return message


def to_twist(velocity: Command | Odometry) -> Any:
    return geometry.Twist(
        linear=geometry.Vector3(x=float(velocity.speed_mps)),
        angular=geometry.Vector3(z=float(velocity.yaw_rate_radps)),
    )


def from_grid(grid: Any) -> tuple[float, Pose, float, Array]:
    """Return an OccupancyGrid's stamp, origin, resolution and cells [row, column]."""
    info, frame = grid.info, frame_of(grid)
    origin = from_pose(info.origin)
    origin = origin._replace(yaw=0.0) if math.isnan(origin.yaw) else origin
    if frame not in ("", MAP_FRAME):
        raise InputError(f"its frame is {frame!r}, not {MAP_FRAME}")
    if len(grid.data) != info.width * info.height:
        raise InputError(f"it has {len(grid.data)} cells, not {info.width} x {info.height}")
    if not (RESOLUTIONS_M[0] <= info.resolution <= RESOLUTIONS_M[1] and math.isfinite(sum(origin))):
        raise InputError("its resolution or origin is impossible")
    cells = np.array(grid.data, np.int8).reshape(info.height, info.width)
    return seconds(grid.header.stamp), origin, info.resolution, cells
