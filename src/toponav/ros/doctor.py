"""`toponav doctor`: listens as the stack would, and prints what the checks make of it."""

from __future__ import annotations

import dataclasses
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSCompatibility, QoSProfile, qos_check_compatible, qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from toponav import messages as m
from toponav.bags.ordering import Reading, in_order
from toponav.clouds import from_cloud
from toponav.control.policy_file import check_policy
from toponav.geometry import Pose, wrap
from toponav.localisation.mounting import CENTRED, Estimate, MountStudy
from toponav.mapping.records import FORMAT_VERSION
from toponav.memory.health import inspect
from toponav.robot import load_robot
from toponav.ros import discovery
from toponav.ros import doctor_checks as check
from toponav.ros.discovery import Endpoint, Graph
from toponav.ros.doctor_checks import Finding, Findings, Stream
from toponav.ros.hardware import COMMAND_TYPES, Sensors
from toponav.ros.layout import checked
from toponav.ros.port import TOPICS, latched
from toponav.sensing.sensing import ODOMETRY_TIMEOUT_S, Sensing
from toponav.sensing.standard import frame_of
from toponav.settings import RobotSettings

_LEAST_LISTEN_S, _MOST_LISTEN_S = 2.0, 5.0
_ENOUGH_READINGS = 5
# A robot that is being driven is heard for longer, since its motion shows the lidar's mount.
_MOST_DRIVE_S, _PAUSE_S, _ENOUGH_M, _ENOUGH_RAD = 30.0, 3.0, 2.0, 1.5
_MOVED = 0.05  # metres or radians
_FOR_EVER = Duration(nanoseconds=2**63 - 1)
_ASK_RUNTIME = (
    "from toponav.control.backends import runtime; o = runtime(); "
    "print('onnxruntime', o.__version__, 'offers', ', '.join(o.get_available_providers()))"
)


class _Drive:
    """How far the robot has been driven while the doctor listens."""

    def __init__(self) -> None:
        self._pose: Pose | None = None
        self._moved_s = -math.inf
        self._length_m = self._turn_rad = 0.0

    @property
    def has_begun(self) -> bool:
        return math.isfinite(self._moved_s)

    def follow(self, pose: Pose) -> None:
        if math.isfinite(sum(pose)):
            before = self._pose = self._pose or pose
            step_m, turn_rad = pose.distance_m(before), abs(wrap(pose.yaw - before.yaw))
            if max(step_m, turn_rad) > _MOVED:
                self._pose, self._moved_s = pose, time.monotonic()
                self._length_m, self._turn_rad = self._length_m + step_m, self._turn_rad + turn_rad

    def goes_on(self) -> bool:
        enough = self._length_m > _ENOUGH_M and self._turn_rad > _ENOUGH_RAD
        return not enough and time.monotonic() - self._moved_s < _PAUSE_S


class Listener:
    """Subscribes only. It has no publisher on any of the robot's topics."""

    def __init__(self, node: Any, settings: RobotSettings) -> None:
        self._node, self._settings = node, settings
        name = node.resolve_topic_name
        self._scans = Stream("scan_topic", name(settings.scan_topic), settings.scan_timeout_s)
        self._odometry = Stream("odom_topic", name(settings.odom_topic), ODOMETRY_TIMEOUT_S)
        self._latest: dict[type[m.Message], Any] = {}
        self._readings: list[Reading] = []
        self._drive = _Drive()
        self._lidar_frame = ""
        self._static_frames: set[str] = set()
        self._sensors = Sensors(node, settings, self._hear)
        self._static_topic = name("/tf_static")
        self._guard_topic = name(f"toponav/{TOPICS[m.GuardState][0]}")
        node.create_subscription(TFMessage, "/tf_static", self._hear_static, latched(100))
        sensor = qos_profile_sensor_data
        node.create_subscription(LaserScan, settings.scan_topic, self._hear_frame, sensor)
        for kind in (m.GuardState, m.Location):
            topic = f"toponav/{TOPICS[kind][0]}"
            node.create_subscription(PointCloud2, topic, self._reader(kind), latched(1), raw=True)

    def listen(self) -> None:
        executor, began_s = SingleThreadedExecutor(), time.monotonic()
        executor.add_node(self._node)
        while time.monotonic() - began_s < (_MOST_LISTEN_S if self._awaits() else _LEAST_LISTEN_S):
            executor.spin_once(0.05)
        while time.monotonic() - began_s < _MOST_DRIVE_S and self._drive.goes_on():
            executor.spin_once(0.05)
        executor.shutdown()

    def findings(self) -> Iterator[tuple[str, Findings]]:
        node, settings, latest = self._node, self._settings, self._latest
        now_s, graph = self._now_s(), discovery.survey(node)
        domain = os.environ.get("ROS_DOMAIN_ID") or "0"
        environment = f"domain {domain} and {get_rmw_implementation_identifier()}"
        yield "network", check.network(graph, settings.namespace, environment)
        for subject, stream in (("lidar", self._scans), ("odometry", self._odometry)):
            yield subject, check.sensor(stream, graph, settings.namespace, now_s)
            yield "clock", check.clock(stream, graph, node.get_parameter("use_sim_time").value)
        if self._sensors.frames and m.Scan in latest:
            frames = (self._sensors.frames.base, self._lidar_frame, self._static_frames)
            yield "mount", check.mount(latest.get(m.Mount), *frames, self._static_topic, graph)
            yield "mount", check.mount_by_motion(latest.get(m.Mount), self._estimate())
        if m.Mount in latest and m.Scan in latest:
            yield "beams", check.beams(self._sweep())
        command_topic = node.resolve_topic_name(settings.cmd_vel_topic)
        yield "base", check.base(graph, command_topic, settings.namespace, list(COMMAND_TYPES))
        yield "QoS", check.qos(list(_mismatches(graph, command_topic, self._static_topic)))
        yield "stop", check.emergency_stop(graph, node.resolve_topic_name(settings.stop_topic))
        guard = latest.get(m.GuardState)
        yield "stack", check.stack(graph, settings, guard, latest.get(m.Location))
        assert settings.memory
        health = inspect(settings.memory, FORMAT_VERSION)
        yield "memory", check.memory(health, self._guard_topic in graph.publishers)
        yield "inference", check.inference(_runtime())

    def _awaits(self) -> bool:
        """Whether something that is on offer has not been heard enough."""
        offered, latest = self._node.count_publishers, self._latest
        streams = (self._scans, self._odometry)
        return bool(
            any(offered(s.topic) and len(s.stamps_s) < _ENOUGH_READINGS for s in streams)
            or (m.Scan in latest and m.Odometry in latest and m.Mount not in latest)
            or (offered(self._guard_topic) and m.GuardState not in latest)
        )

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def _hear(self, message: m.Message) -> None:
        self._latest[type(message)] = message
        if isinstance(message, m.Mount) and math.isnan(message.base_from_lidar.x):  # withdrawn
            del self._latest[m.Mount]
        if isinstance(message, m.Scan | m.Odometry):
            self._readings.append(message)
        if isinstance(message, m.Odometry):
            self._drive.follow(message.odom_from_base)
        if stream := {m.Scan: self._scans, m.Odometry: self._odometry}.get(type(message)):
            stream.stamps_s.append(message.stamp_s)
            stream.arrivals_s.append(self._now_s())

    def _reader(self, kind: type[m.Message]) -> Callable[[bytes], None]:
        return lambda cloud: self._hear(from_cloud(kind, cloud))

    def _hear_frame(self, scan: Any) -> None:
        self._lidar_frame = frame_of(scan)

    def _hear_static(self, message: Any) -> None:
        for link in message.transforms:
            names = (link.header.frame_id, link.child_frame_id)
            self._static_frames.update(name.lstrip("/") for name in names)

    def _estimate(self) -> Estimate:
        study = MountStudy(load_robot(self._settings.robot).body)
        for reading in in_order(self._readings if self._drive.has_begun else ()):
            study.take(reading)
        return study.estimate(self._latest.get(m.Mount, CENTRED))

    def _sweep(self) -> m.Sweep | None:
        """The last scan as the stack would clean it, were the clocks and odometry in order."""
        sensing, now_s = Sensing(load_robot(self._settings.robot).body), 1.0
        sensing.take(self._latest[m.Mount])
        sensing.take(m.Odometry(now_s, Pose(), 0.0, 0.0))
        sensing.take(dataclasses.replace(self._latest[m.Scan], stamp_s=now_s))
        return next((said for said in sensing.step(now_s) if isinstance(said, m.Sweep)), None)


def _mismatches(graph: Graph, command: str, static: str) -> Iterator[tuple[str, Endpoint, str]]:
    """Scans and odometry are taken best-effort and volatile, which matches any publisher."""
    # The default has these unspecified, which the check would not take for what they mean.
    offered = QoSProfile(depth=1, deadline=_FOR_EVER, liveliness_lease_duration=_FOR_EVER)
    pairs = [(command, end, offered, end.qos) for end in graph.listeners(command)]
    pairs += [(static, end, end.qos, latched(1)) for end in graph.publishers.get(static, ())]
    for topic, end, *profiles in pairs:
        verdict, reason = qos_check_compatible(*profiles)
        if verdict == QoSCompatibility.ERROR:
            yield topic, end, reason.replace("ERROR: ", "").strip("; ")


def _runtime() -> str:
    """Asked in a process of its own, since a build for another GPU can crash on import."""
    command = [sys.executable, "-c", _ASK_RUNTIME]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return done.stdout.strip().splitlines()[-1]
    if "No module named 'onnxruntime'" in done.stderr:
        return "onnxruntime is not installed"
    cause = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
    return f"onnxruntime does not load ({cause[-1]})"


def examine(given: RobotSettings, ros_args: Sequence[str]) -> int:
    """Print a line for each finding, and return 1 if any is a problem."""
    checked(given)  # bad input should not wait for the search
    check_policy(given.controller, load_robot(given.robot).body)
    with discovery.ros(ros_args), discovery.listening_node("toponav_doctor", given) as searcher:
        settings = checked(discovery.search(searcher, given)[0])
        with discovery.listening_node("toponav_doctor_listener", settings) as node:
            listener = Listener(node, settings)
            listener.listen()
            found = [(subject, f) for subject, findings in listener.findings() for f in findings]
    if options := discovery.changes(given, settings):
        found.insert(0, ("topics", Finding("ok", f"toponav robot will use {options}")))
    for subject, (level, fact, change) in found:
        print(f"{level:8}{subject:10}{fact}" + (f"\n{'':18}{change}" if change else ""))
    count = sum(finding.level == "PROBLEM" for _, finding in found)
    print(f"{count} problem{'s' * (count > 1)}." if count else "All is well.")
    return int(count > 0)
