"""Bags as other people's robots would record them, written by the libraries' own writers."""

import functools
import math

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from toponav.geometry import Pose, arc, wrap
from toponav.mapping.site import Site
from toponav.messages import Mount, Odometry, Scan
from toponav.robot import Lidar, load_robot
from toponav.route_planner import RoutePlanner
from toponav.sensing.standard import ODOMETRY, SCAN, TRANSFORMS
from toponav.settings import Settings
from toponav.sim.floor import Floor, building_plan
from toponav.sim.lidar import SimLidar

CENTRED = Mount(0.0, Pose(), False)
EPOCH_S = 1_700_000_000.0
FORMATS = ("mcap", "sqlite3", "ros1")


def steer(start, corners, period_s=0.05, speed_mps=0.5):
    """Yield the pose and velocity at each tick of a drive through some corners."""
    pose = start
    for x_m, y_m in corners:
        while math.hypot(x_m - pose.x, y_m - pose.y) > 0.15:
            off_rad = wrap(math.atan2(y_m - pose.y, x_m - pose.x) - pose.yaw)
            velocity = (speed_mps * (abs(off_rad) < 0.6), max(-1.0, min(2.0 * off_rad, 1.0)))
            yield pose, velocity
            pose @= arc(*velocity, period_s)


def wander(world, seed, period_s=0.05):
    """As `steer`, between random places for ever."""
    robot, rng, settings = load_robot("turtlebot4"), np.random.default_rng(seed), Settings()
    floor = Floor(world, robot.half_width_m)
    site = Site(robot.body, settings.node_spacing_m, building_plan(world))
    site.draw()
    planner, start = RoutePlanner(site, robot.body, settings), floor.default_start(rng)

    def corners(at):
        while True:
            (goal,) = floor.random_goals(Pose(*at), 1, rng)
            yield from planner.route(at, goal).points[::3].tolist()
            at = goal

    return steer(start, corners(start[:2]), period_s)


def sense(world, ticks, mount=CENTRED, seed=0, period_s=0.05, scan_every=2, **lidar):
    """Yield each reading with the true pose. Odometry is 3% long, and veers."""
    rng = np.random.default_rng(seed)
    sensor, odom_from_base = SimLidar(Lidar(**lidar), world, rng), None
    for tick, (pose, (speed_mps, rate_radps)) in enumerate(ticks):
        stamp_s, odom_from_base = EPOCH_S + tick * period_s, odom_from_base or pose
        claimed = (1.03 * speed_mps, rate_radps + 0.02 * speed_mps)
        yield Odometry(stamp_s, odom_from_base, *claimed), pose
        if tick % scan_every == 0:
            scan = sensor.scan(pose @ mount.base_from_lidar, stamp_s)
            if mount.upside_down:  # beam i of n now looks where beam n - i did
                scan.ranges_m = np.roll(
                    scan.ranges_m[::-1], lidar.get("field_of_view_deg", 360) // 360
                )
            yield scan, pose
        odom_from_base @= arc(*claimed, period_s)


@functools.cache
def _store(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS)
        )
    return store


class Coder:
    """Makes rosbags' messages."""

    def __init__(self, ros1, frames):
        self.store, self._seq = _store(ros1), (0,) * ros1
        self._odom, self._base, self._lidar = frames

    def _new(self, name, *fields):
        package = "" if "/" in name else "geometry_msgs/msg/"
        return self.store.types[package + name](*fields)

    def _header(self, stamp_s, frame):
        stamp = self._new("builtin_interfaces/msg/Time", *divmod(round(stamp_s * 1e9), 10**9))
        return self._new("std_msgs/msg/Header", *self._seq, stamp, frame)

    def _turn(self, yaw_rad, upside_down=False):
        cos, sin = math.cos(yaw_rad / 2), math.sin(yaw_rad / 2)
        return self._new("Quaternion", *((cos, sin, 0, 0) if upside_down else (0, 0, sin, cos)))

    def _link(self, stamp_s, parent, child, pose, upside_down=False):
        shift = self._new("Vector3", pose.x, pose.y, 0.0)
        transform = self._new("Transform", shift, self._turn(pose.yaw, upside_down))
        link = self._new("TransformStamped", self._header(stamp_s, parent), child, transform)
        return TRANSFORMS, self._new(TRANSFORMS, [link])

    def encode(self, topic, ours):
        if isinstance(ours, Scan):
            first_rad, step_rad, ranges_m = ours.angle_min_rad, ours.angle_step_rad, ours.ranges_m
            angles = (first_rad, first_rad + step_rad * (len(ranges_m) - 1), step_rad)
            limits, header = (
                (ours.range_min_m, ours.range_max_m),
                self._header(ours.stamp_s, self._lidar),
            )
            return SCAN, self._new(SCAN, header, *angles, 0.0, 0.0, *limits, ranges_m, ranges_m[:0])
        if isinstance(ours, Mount):
            pose = ours.base_from_lidar
            return self._link(ours.stamp_s, self._base, self._lidar, pose, ours.upside_down)
        if topic.endswith("/tf"):
            return self._link(ours.stamp_s, self._odom, self._base, ours.odom_from_base)
        (x_m, y_m, yaw_rad), unknown = ours.odom_from_base, np.zeros(36)
        pose = self._new("Pose", self._new("Point", x_m, y_m, 0.0), self._turn(yaw_rad))
        speeds = ((ours.speed_mps, 0.0, 0.0), (0.0, 0.0, ours.yaw_rate_radps))
        twist = self._new("Twist", *(self._new("Vector3", *speed) for speed in speeds))
        return ODOMETRY, self._new(
            ODOMETRY,
            self._header(ours.stamp_s, self._odom),
            self._base,
            self._new("PoseWithCovariance", pose, unknown),
            self._new("TwistWithCovariance", twist, unknown),
        )


def on_topics(readings, mount=CENTRED, scan="/scan", odom="/odom", static="/tf_static"):
    """Yield the topic, time of recording and message for each reading, after the mount if any."""
    for count, reading in enumerate(readings):
        if mount and not count:
            yield static, reading.stamp_s, mount
        yield scan if isinstance(reading, Scan) else odom, reading.stamp_s, reading


def write_bag(path, rows, form="mcap", compression=None, frames=("odom", "base_link", "laser")):
    """`compression` is bz2 or lz4 for ROS 1, and else rosbag2's mode: file, message or storage."""
    coder, connections = Coder(form == "ros1", frames), {}
    if form == "ros1":
        writer, serialise = rosbag1.Writer(path), coder.store.serialize_ros1
        writer.chunk_threshold = 100_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin[form.upper()]
        writer, serialise = (
            rosbag2.Writer(path, version=8, storage_plugin=plugin),
            coder.store.serialize_cdr,
        )
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, time_s, ours in rows:
            type_name, message = coder.encode(topic, ours)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=coder.store)
            writer.write(connections[topic], round(time_s * 1e9), serialise(message, type_name))
    return path


def data_file(bag):
    return next(p for p in bag.iterdir() if p.suffix != ".yaml") if bag.is_dir() else bag
