"""The player's node: a bag's scans and odometry on their usual topics, with the bag's clock."""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from toponav import messages as m
from toponav.bags import standard
from toponav.bags.reader import Bag
from toponav.bags.readings import Readings
from toponav.bags.recording import Recording
from toponav.planning.trip import Tour
from toponav.ros import convert, parameters
from toponav.ros.goals import ACTION
from toponav.ros.jobs import ThroughPoses
from toponav.ros.layout import SIM_CMD_VEL
from toponav.ros.port import latched
from toponav.ros.poses import to_stamped
from toponav.ros.stand_in import DISCOVERY_S, StandIn
from toponav.settings import CONTROL_PERIOD_S, ReplaySettings

_LONGEST_PAUSE_S = 5.0  # of the bag's time; a longer one is taken for a jump of its clock
_MOST_LATE_S = 0.1  # beyond this the player does not hurry to catch up, which would lose scans
_LAST_WORDS_S = 0.5  # for the nodes to take in the end of the bag


class PlayerNode(StandIn):
    def __init__(
        self,
        bag: Bag,
        readings: Readings,
        settings: ReplaySettings,
        spin_once: Callable[[float], None],
    ) -> None:
        super().__init__("toponav_player", spin_once)
        self._readings, self._recording, self._settings = readings, Recording(bag), settings
        parameters.declare(self, settings)
        self._publishers_by_topic = {
            standard.SCAN: self.create_publisher(LaserScan, "scan", 10),
            standard.ODOM: self.create_publisher(Odometry, "odom", 10),
            standard.TF: self.create_publisher(TFMessage, "/tf", 100),
            standard.TF_STATIC: self.create_publisher(TFMessage, "/tf_static", latched(1)),
        }
        self._poses = self.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)
        # The guard holds still until a base listens. This one goes where the bag went.
        self.create_subscription(TwistStamped, SIM_CMD_VEL, lambda _: None, 1, raw=True)
        self._client = ActionClient(self, NavigateToPose, ACTION)
        self._tours = ActionClient(self, NavigateThroughPoses, ThroughPoses.ACTION)
        self._goal: Any = None  # the latest one's future handle
        self._now_s, self._due_s = math.nan, 0.0

    def run(self) -> None:
        self.await_stack()
        self.wait(self._tours.server_is_ready, DISCOVERY_S)
        self._give(self._readings.mount)
        passes = 0
        while not passes or self._settings.loop:
            passes += 1
            print(f"Playing pass {passes} at {self._settings.rate:g} times real time.", flush=True)
            orders = self._recording.messages((m.Goal, Tour, m.Cancel, m.InitialPose))
            readings: Iterable[m.Message] = self._readings
            for message in heapq.merge(readings, orders, key=lambda message: message.stamp_s):
                if isinstance(message, m.Scan | m.Odometry):  # others may be stamped anyhow
                    self._advance(message.stamp_s)
                self._give(message)
            self._cancel()
        self.spin_until(time.monotonic() + _LAST_WORDS_S)

    def _advance(self, stamp_s: float) -> None:
        """Run the clock up to a stamp, in steps that the guard does not take for a freeze."""
        if not 0 <= stamp_s - self._now_s <= _LONGEST_PAUSE_S:
            self._now_s = stamp_s
            self.tell_time(stamp_s)
        while self._now_s < stamp_s:
            next_s = min(self._now_s + 2 * CONTROL_PERIOD_S, stamp_s)
            self._due_s = max(self._due_s, time.monotonic() - _MOST_LATE_S)
            self._due_s += (next_s - self._now_s) / self._settings.rate
            self._spin_once(0.0)  # even when late, so that a signal is noticed
            self.spin_until(self._due_s)
            self._now_s = next_s
            self.tell_time(next_s)

    def _give(self, message: m.Message) -> None:
        if isinstance(message, Tour) and message.vias:
            tour, poses = NavigateThroughPoses.Goal(), (*message.vias, message.map_from_goal)
            places = getattr(tour.poses, "goals", tour.poses)  # a plain list before Kilted
            places.extend(to_stamped(message.stamp_s, message.frame, pose) for pose in poses)
            self._goal = self._tours.send_goal_async(tour)
        elif isinstance(message, m.Goal):
            pose = to_stamped(message.stamp_s, message.frame, message.map_from_goal)
            self._goal = self._client.send_goal_async(NavigateToPose.Goal(pose=pose))
        elif isinstance(message, m.Cancel):
            self._cancel()
        elif isinstance(message, m.InitialPose):
            told = PoseWithCovarianceStamped(header=convert.header(message.stamp_s, m.MAP_FRAME))
            told.pose.pose = convert.to_pose(message.map_from_base)
            self._poses.publish(told)
        else:
            for topic, data in standard.render(message):
                self._publishers_by_topic[topic].publish(data)

    def _cancel(self) -> None:
        goal, self._goal = self._goal, None
        if goal is not None:
            goal.add_done_callback(lambda reply: reply.result().cancel_goal_async())
