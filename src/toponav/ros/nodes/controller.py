"""The controller node, which also stands behind the guard."""

from __future__ import annotations

from toponav import messages as m
from toponav.ros.hardware import EmergencyStop
from toponav.ros.nodes.base import StageNode
from toponav.ros.watch import Backstop
from toponav.settings import CONTROL_PERIOD_S


class ControllerNode(StageNode):
    NAME, TRIGGERS = "controller", (m.Motion,)

    def set_up(self) -> None:
        self._backstop, self._problem, self._emergency = None, "", ""
        if self.settings.respawn:  # a new guard would not know of a stop that was sent once
            EmergencyStop(self, "guard", self._hear_emergency)
        if not self._stepped:
            self._backstop = Backstop(self, self.settings.cmd_vel_topic)
            self.every(CONTROL_PERIOD_S, self._watch_guard)

    def send(self, message: m.Message) -> None:
        if self._backstop and isinstance(message, m.Wanted):
            # Until it is ready, nothing could stop the base if the guard died.
            if self._emergency or not self._backstop.ready:
                message = m.Wanted(message.stamp_s, 0.0, 0.0)
            self._backstop.note(message)
        self.port.send(message)

    def close(self) -> None:
        super().close()
        if self._backstop:
            self._backstop.close(self.now_s, self.frames.base)

    def _hear_emergency(self, hold: m.Hold) -> None:
        self._emergency = hold.reason

    def _watch_guard(self) -> None:
        assert self._backstop
        problem = self._backstop.check(self.now_s, self.frames.base) or self._emergency
        if problem != self._problem:
            self._problem = problem
            self.port.hear(m.Hold(self.now_s, "guard", problem))
            if problem and self.now_s:
                self.get_logger().warning(f"stopped: {problem}")
