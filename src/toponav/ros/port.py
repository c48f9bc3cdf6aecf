"""A node's side of the topics between stages, and its record of what it has heard."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2

from toponav import messages as m
from toponav.clouds import from_cloud, to_cloud
from toponav.geometry import Array
from toponav.settings import STAGES


@dataclass(slots=True)
class Frames(m.Message):
    """What the base calls its frames."""

    odom: str
    base: str


@dataclass(slots=True)
class Step(m.Message):
    """A heartbeat. In a stepped simulation it passes the turn on, and says what to wait for."""

    sent_s: Array  # for each of KINDS, the stamp of the last one known to have been sent


# Each kind's topic under toponav/, the node that sends it, and how many wait for a slow reader.
TOPICS: dict[type[m.Message], tuple[str, str, int]] = {
    m.Sweep: ("sweep", "sensing", 1),
    m.Motion: ("motion", "sensing", 1),
    Frames: ("frames", "sensing", 1),
    m.Location: ("location", "mapper", 1),
    m.MapUpdate: ("map_updates", "mapper", 50),
    m.Hazards: ("hazards", "mapper", 1),
    m.MapRequest: ("map_requests", "planner", 1),
    m.Experience: ("experience", "planner", 10),
    m.Goal: ("goals", "planner", 10),
    m.Outcome: ("outcomes", "planner", 10),
    m.Route: ("route", "planner", 1),
    m.Report: ("reports", "controller", 10),
    m.Wanted: ("wanted", "controller", 1),
    m.GuardState: ("guard", "guard", 10),
}
_HARDWARE: tuple[type[m.Message], ...] = (m.Scan, m.Mount, m.Odometry, m.Command)
KINDS = (*_HARDWARE, *TOPICS, m.Hold, m.InitialPose, m.Correction, m.KeepOut)
_SLOT = {kind: slot for slot, kind in enumerate(KINDS)}
TURNS = ("simulator", *STAGES)


def latched(depth: int) -> Any:
    """Reliable, and kept for a reader that is discovered late."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def step_topic(name: str) -> str:
    return f"toponav/steps/{name}"


class Port:
    def __init__(
        self,
        node: Any,
        name: str,
        inputs: tuple[type[m.Message], ...],
        take: Callable[[m.Message], None],
        on_turn: Callable[[float], None] | None,
    ) -> None:
        """`on_turn`, in a stepped simulation, is called once a tick when all inputs have come."""
        self._take, self._on_turn = take, on_turn
        self._heard_s = np.full(len(KINDS), -math.inf)
        self._sent_s = np.full(len(KINDS), -math.inf)
        self._turn_s: float | None = None
        self._node, self._publishers, self._subscriptions = node, {}, {}
        self._beside: dict[type[m.Message], Port] = {}
        awaited = [kind for kind in inputs if kind in _HARDWARE]
        for kind, (topic, sender, depth) in TOPICS.items():
            if sender == name:
                publisher = node.create_publisher(PointCloud2, f"toponav/{topic}", latched(depth))
                self._publishers[kind] = publisher
            elif kind in inputs:
                awaited.append(kind)
                hear = functools.partial(self._hear_cloud, kind)
                self._subscriptions[kind] = node.create_subscription(
                    PointCloud2, f"toponav/{topic}", hear, latched(depth), raw=True
                )
        self._awaited = [_SLOT[kind] for kind in awaited]
        self._steps = node.create_publisher(PointCloud2, step_topic(name), latched(1))
        if on_turn:
            before = step_topic(TURNS[TURNS.index(name) - 1])
            node.create_subscription(PointCloud2, before, self._hear_step, latched(1), raw=True)

    def hand_to(self, other: Port) -> None:
        """Give a node of this process its inputs by a call. It must send nothing back."""
        for kind in self._publishers.keys() & other._subscriptions.keys():
            other._node.destroy_subscription(other._subscriptions.pop(kind))
            self._beside[kind] = other

    def hear(self, message: m.Message) -> None:
        slot = _SLOT[type(message)]
        # A driver that repeats its last reading has said nothing new.
        if message.stamp_s != self._heard_s[slot] or not isinstance(message, m.Scan | m.Odometry):
            self._heard_s[slot] = message.stamp_s
            self._take(message)
            self.try_turn()

    def send(self, message: m.Message) -> None:
        """Publish a message between stages; of any other, only note that it was sent."""
        self._sent_s[_SLOT[type(message)]] = message.stamp_s
        if other := self._beside.get(type(message)):
            other.hear(message)
        if publisher := self._publishers.get(type(message)):
            publisher.publish(to_cloud(message))

    def end_step(self, now_s: float) -> None:
        if self._on_turn or self._steps.get_subscription_count():
            self._steps.publish(to_cloud(Step(now_s, self._sent_s)))

    def try_turn(self) -> None:
        if self._turn_s is None or self._on_turn is None:
            return
        if all(self._heard_s[slot] >= self._sent_s[slot] for slot in self._awaited):
            now_s, self._turn_s = self._turn_s, None
            self._on_turn(now_s)

    def _hear_cloud(self, kind: type[m.Message], cloud: bytes) -> None:
        self.hear(from_cloud(kind, cloud))

    def _hear_step(self, cloud: bytes) -> None:
        step = from_cloud(Step, cloud)
        np.maximum(self._sent_s, step.sent_s, out=self._sent_s)
        self._turn_s = step.stamp_s
        self.try_turn()
