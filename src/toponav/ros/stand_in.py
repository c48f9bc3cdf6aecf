"""A node that takes a robot's place, and so must keep away from a real one."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from toponav.errors import InputError, NodeSilent
from toponav.ros import convert
from toponav.ros.goals import ACTION
from toponav.ros.port import step_topic
from toponav.settings import STAGES

DISCOVERY_S = 3.6  # Fast DDS announces itself every 3 s, and the first announcement may be missed
_START_TIMEOUT_S = 600.0  # a first start compiles, which is slow on a small computer
_LOOK_ROUND_S = 1.0


class StandIn(Node):  # type: ignore[misc]
    """It must publish `scan` and `odom`."""

    def __init__(self, name: str, spin_once: Callable[[float], None]) -> None:
        super().__init__(name)
        self._spin_once = spin_once
        self._born_s = self._looked_s = time.monotonic()
        self._clock_topic = self.create_publisher(Clock, "/clock", 10)
        self._client: Any = None  # of the goal action, if it gives goals

    def tell_time(self, now_s: float) -> None:
        if time.monotonic() > self._looked_s + _LOOK_ROUND_S:
            self._refuse_company()
        self._clock_topic.publish(Clock(clock=convert.time(now_s)))

    def spin_until(self, due_s: float) -> None:
        while (left_s := due_s - time.monotonic()) > 0:
            self._spin_once(min(left_s, 0.1))

    def wait(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not done():
            if time.monotonic() > deadline_s:
                return False
            self._spin_once(0.05)
        return True

    def await_stack(self) -> None:
        def missing() -> list[str]:
            self._refuse_company()
            absent = [name for name in STAGES if not self.count_publishers(step_topic(name))]
            serving = self._client is None or self._client.server_is_ready()
            return absent or ([] if serving else ["planner"])

        if not self.wait(lambda: not missing(), _START_TIMEOUT_S):
            raise NodeSilent(f"the {missing()[0]} node did not start")
        self.spin_until(self._born_s + DISCOVERY_S)
        self._refuse_company()

    def _refuse_company(self) -> None:
        """Our scans and goals would reach a real robot's navigator, and its scans our map."""
        self._looked_s = time.monotonic()
        for topic in ("scan", "odom", f"{ACTION}/_action/status"):
            if self.count_publishers(topic) > 1:
                raise InputError(
                    f"a robot, navigator or simulation is already on {topic.split('/')[0]}; "
                    "stop it, or use another ROS_DOMAIN_ID"
                )
