"""The topics of a base and its lidar, as the stack uses them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from toponav.geometry import Pose
from toponav.messages import Command, Hold, Message, Mount
from toponav.ros import convert
from toponav.ros.port import Frames, latched
from toponav.sensing import standard
from toponav.sensing.transforms import BadMount, TransformTree
from toponav.settings import RobotSettings

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

COMMAND_TYPES = {"geometry_msgs/msg/TwistStamped": TwistStamped, "geometry_msgs/msg/Twist": Twist}
_LISTEN_S, _LISTEN_EVERY_S = 3, 8  # to /tf, which is too busy to hear all the time


class Sensors:
    """Hears scans and odometry, and finds the lidar's mount among the transforms."""

    def __init__(
        self, node: Any, settings: RobotSettings, hear: Callable[[Message], None], scans: int = 5
    ) -> None:
        """At most so many `scans` wait for a node that is behind."""
        self._node, self._hear, self._log = node, hear, node.get_logger()
        self._mount: Mount | None = None
        self._moving_transforms: Any = None
        self._sought_s = 0
        self._tree = TransformTree()
        self._lidar_frame: str | None = None
        self.frames: Frames | None = None
        sensor = qos_profile_sensor_data
        latest = QoSProfile(depth=scans, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(LaserScan, settings.scan_topic, self._hear_scan, latest)
        node.create_subscription(Odometry, settings.odom_topic, self._hear_odometry, sensor)
        node.create_subscription(TFMessage, "/tf_static", self._hear_transforms, latched(100))
        node.create_timer(1.0, self._seek, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _hear_scan(self, scan: Any) -> None:
        if (frame := standard.frame_of(scan)) != self._lidar_frame:
            self._lidar_frame = frame
            self._find_mount()
        self._hear(standard.from_scan(scan))

    def _hear_odometry(self, odometry: Any) -> None:
        if self.frames is None:
            self.frames = Frames(0.0, standard.frame_of(odometry), standard.base_frame_of(odometry))
            self._find_mount()
        self._hear(standard.from_odometry(odometry))

    def _hear_transforms(self, message: Any) -> None:
        self._tree.add(message)
        self._find_mount()

    def _seek(self) -> None:
        """Listen to /tf in spells, and only while the static transforms give no mount."""
        listen = False
        if self._mount is None and self.frames and self._lidar_frame is not None:
            listen = self._sought_s % _LISTEN_EVERY_S < _LISTEN_S
            if self._sought_s == _LISTEN_S:
                self._log.error(f"no transform from {self.frames.base} to {self._lidar_frame}")
            self._sought_s += 1
        if listen and not self._moving_transforms:
            qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._moving_transforms = self._node.create_subscription(
                TFMessage, "/tf", self._hear_transforms, qos
            )
        elif self._moving_transforms and not listen:
            self._node.destroy_subscription(self._moving_transforms)
            self._moving_transforms = None

    def _find_mount(self) -> None:
        if (mount := self._look_up()) != self._mount:
            self._mount, self._sought_s = mount, 0
            self._hear(mount or Mount(0.0, Pose(math.nan, math.nan, math.nan), False))

    def _look_up(self) -> Mount | None:
        if self.frames is None or self._lidar_frame is None:
            return None
        try:
            return self._tree.mount(self.frames.base, self._lidar_frame)
        except BadMount as problem:
            self._log.error(str(problem), throttle_duration_sec=30.0)
            return None


class EmergencyStop:
    """Holds from a true until a false. With `respawn`, two nodes keep that for one another."""

    def __init__(self, node: Any, partner: str, hear: Callable[[Hold], None]) -> None:
        topic, self._hear = node.settings.stop_topic, hear
        self._reason, self._first_hand, self._kept = f"emergency stop on {topic}", False, None
        # Best effort matches every publisher, but may lose a message and gets none from before.
        for qos in (qos_profile_sensor_data, 10, latched(10)):
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            node.create_subscription(Bool, topic, self._hear_button, qos, event_callbacks=quiet)
        if node.settings.respawn:
            self._kept = node.create_publisher(Bool, f"toponav/held/{node.NAME}", latched(1))
            node.create_subscription(Bool, f"toponav/held/{partner}", self._inherit, latched(1))
        self._held = False

    def _hear_button(self, message: Any) -> None:
        self._first_hand = True
        self._note(message.data)

    def _inherit(self, message: Any) -> None:
        if not self._first_hand:
            self._note(message.data)

    def _note(self, held: bool) -> None:
        self._hear(Hold(0.0, "emergency stop", self._reason if held else ""))
        if self._kept and held != self._held:
            self._held = held
            self._kept.publish(Bool(data=held))


class Motors:
    """Sends commands as Twist or TwistStamped, whichever the base listens for."""

    def __init__(self, node: Any, topic: str) -> None:
        self._node, self._topic = node, topic
        self._publisher: Any = None

    def connect(self) -> str:
        """Return why no base is listening, if so. Until one is, no publisher fixes the type."""
        if self._publisher and self._publisher.get_subscription_count():
            return ""
        name = self._node.resolve_topic_name(self._topic)
        heard = {info.topic_type for info in self._node.get_subscriptions_info_by_topic(name)}
        kinds = [kind for type_name, kind in COMMAND_TYPES.items() if type_name in heard]
        if heard and not kinds:
            return f"{name} is read as {min(heard)}, and not as Twist or TwistStamped"
        if kinds and self._publisher and self._publisher.msg_type not in kinds:
            self._node.destroy_publisher(self._publisher)
            self._publisher = None
        if kinds and not self._publisher:
            # An event handler would keep the publisher, and so its type, alive after its end.
            plain = PublisherEventCallbacks(use_default_callbacks=False)
            try:
                self._publisher = self._node.create_publisher(
                    kinds[0], self._topic, 1, event_callbacks=plain
                )
            except RuntimeError:  # Fast DDS allows a process one type for a topic
                return f"{name} has changed its type; restart toponav"
        return f"no base listens on {name}"

    def send(self, command: Command, base_frame: str) -> None:
        if self._publisher is None:
            return
        twist = convert.to_twist(command)
        if self._publisher.msg_type is TwistStamped:
            twist = TwistStamped(header=convert.header(command.stamp_s, base_frame), twist=twist)
        self._publisher.publish(twist)

    def send_last_zero(self, now_s: float, base_frame: str) -> None:
        for _ in range(3):  # once the process has gone, nothing resends a lost one
            self.send(Command(now_s, 0.0, 0.0), base_frame)
            time.sleep(0.04)
        if self._publisher:  # a base may be seconds late in discovering it
            self._publisher.wait_for_all_acked(Duration(seconds=4))
