"""Notices when AMCL, slam_toolbox or another node publishes `map` to `odom`, and passes it on."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from toponav.messages import MAP_FRAME, Correction
from toponav.sensing.standard import frame_of, from_transform, seconds

_LISTEN_S, _REST_S = 1.0, 5.0  # /tf is busy, and hearing all of it costs more than mapping does
_QOS = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)


class OtherLocaliser:
    def __init__(
        self, node: Any, odom_frame: Callable[[], str], take: Callable[[Correction], None]
    ) -> None:
        self._node, self._odom_frame, self._take = node, odom_frame, take
        self._own: deque[Any] = deque(maxlen=64)
        self._subscription: Any = None
        self._publishers = 0
        self._switch_s = 0.0

    def note_own(self, transform: Any) -> None:
        self._own.append(transform)

    def poll(self) -> None:
        """Listen for a moment now and then, and at once when a new publisher appears."""
        before, self._publishers = self._publishers, self._node.count_publishers("/tf")
        now_s = time.monotonic()
        if self._subscription is None and (now_s > self._switch_s or self._publishers > before):
            self._subscription = self._node.create_subscription(TFMessage, "/tf", self._hear, _QOS)
            self._switch_s = now_s + _LISTEN_S
        elif self._subscription is not None and now_s > self._switch_s:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._switch_s = None, now_s + _REST_S

    def _hear(self, message: Any) -> None:
        for link in message.transforms:
            frames = (frame_of(link), link.child_frame_id.lstrip("/"))
            if frames == (MAP_FRAME, self._odom_frame()) and link not in self._own:
                self._take(Correction(seconds(link.header.stamp), from_transform(link.transform)))
                self._switch_s = time.monotonic() + _REST_S
