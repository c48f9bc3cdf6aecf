"""The sensing node."""

from __future__ import annotations

from toponav import messages as m
from toponav.ros.hardware import Sensors
from toponav.ros.nodes.base import StageNode
from toponav.settings import CONTROL_PERIOD_S


class SensingNode(StageNode):
    NAME, TRIGGERS = "sensing", (m.Scan,)
    PERIOD_S = 1.1 * CONTROL_PERIOD_S  # a scan that is due gets in first

    def set_up(self) -> None:
        # Each scan costs a step of the controller, which must not steer by an old one.
        self._sensors = Sensors(self, self.settings, self.port.hear, scans=1)

    def send(self, message: m.Message) -> None:
        if self._sensors.frames and self._sensors.frames is not self.frames:
            self.frames = self._sensors.frames
            self.port.send(self.frames)
        self.port.send(message)
