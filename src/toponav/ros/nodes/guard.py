"""The guard node."""

from __future__ import annotations

import time

from toponav import messages as m
from toponav.control.guard import FREEZE_S, Guard
from toponav.ros.hardware import EmergencyStop, Motors, Sensors
from toponav.ros.nodes.base import StageNode
from toponav.ros.watch import Pulse
from toponav.settings import CONTROL_PERIOD_S

_WATCH_PERIOD_S = 0.025
_DISCOVERY_S = 1.0  # a pause at rest that is shorter than this is not worth a warning


class GuardNode(StageNode):
    NAME, TRIGGERS = "guard", (m.Wanted, m.Hold)
    PERIOD_S = 1.4 * CONTROL_PERIOD_S  # a command that is due gets in first
    stage: Guard

    def set_up(self) -> None:
        self._sensors = Sensors(self, self.settings, self.port.hear)
        self._motors = Motors(self, self.settings.cmd_vel_topic)
        EmergencyStop(self, "controller", self._hear_hold)
        timeout_s = self.settings.scan_timeout_s - 2 * _WATCH_PERIOD_S
        watched = () if self._stepped else ("mapper", "planner")
        self._pulses = {name: Pulse(self, name, timeout_s) for name in watched}
        self._connected = False
        self._held_turn_s: float | None = None
        self._warning: tuple[str, float] | None = None  # and when it is due
        self._was_moving = False
        self.every(_WATCH_PERIOD_S, self._watch)
        self.every(0.1, self._look_after)

    def take(self, message: m.Message) -> None:
        if isinstance(message, m.Scan):
            for pulse in self._pulses.values():
                pulse.expect()
        super().take(message)
        # A fast replay's clock outruns the timer, which the guard would take for a freeze.
        clock = self.get_clock()
        if clock.ros_time_is_active and clock.now().nanoseconds / 1e9 > self.now_s + FREEZE_S / 3:
            self._step_now()

    def step(self, now_s: float) -> None:
        if self._stepped and not self._connected:  # the simulator would wait for a lost command
            self._held_turn_s = now_s
        else:
            self._was_moving = self.stage.moving
            super().step(now_s)

    def send(self, message: m.Message) -> None:
        if isinstance(message, m.Command):
            self._motors.send(message, self._base_frame)
        elif isinstance(message, m.GuardState):
            self._warning = None
            if message.paused and self._was_moving:
                self.get_logger().warning(f"stopped: {message.reason}")
            elif message.paused:
                self._warning = (message.reason, time.monotonic() + _DISCOVERY_S)
        self.port.send(message)

    def close(self) -> None:
        super().close()
        if self.stage.active:  # an idle guard leaves the base to others
            self._motors.send_last_zero(self.now_s, self._base_frame)

    @property
    def _base_frame(self) -> str:
        return (self._sensors.frames or self.frames).base

    def _hear_hold(self, hold: m.Hold) -> None:
        if hold.reason != self.stage.holds.get(hold.source, ""):
            hold.stamp_s = self.now_s
            self.port.hear(hold)

    def _watch(self) -> None:
        for name, pulse in self._pulses.items():
            self._hear_hold(m.Hold(0.0, name, pulse.problem()))
        if not self._stepped and self.stage.overdue(self.get_clock().now().nanoseconds / 1e9):
            self._step_now()

    def _look_after(self) -> None:
        problem = self._motors.connect()
        self._connected = not problem
        if not self._stepped:
            self._hear_hold(m.Hold(0.0, "base", problem))
        elif self._connected and self._held_turn_s is not None:
            now_s, self._held_turn_s = self._held_turn_s, None
            self.step(now_s)
        if self._warning and time.monotonic() > self._warning[1]:
            self.get_logger().warning(f"stopped: {self._warning[0]}")
            self._warning = None
