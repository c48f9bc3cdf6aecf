"""What every stage's node does: convert, call and publish. Nodes decide nothing."""

from __future__ import annotations

import functools
import inspect
from typing import Any, ClassVar

from rclpy.clock import Clock, ClockType
from rclpy.parameter import Parameter

from toponav import messages as m
from toponav.bags.journal import Journal
from toponav.ros import parameters
from toponav.ros.diagnostics import Diagnostics
from toponav.ros.layout import Mode
from toponav.ros.nodes.managed import ManagedNode
from toponav.ros.port import Frames, Port
from toponav.settings import RobotSettings


class StageNode(ManagedNode):
    """Steps on its turn in a stepped simulation; otherwise on a trigger, or when none has come."""

    NAME: ClassVar[str]
    TRIGGERS: ClassVar[tuple[type[m.Message], ...]]
    PERIOD_S: ClassVar[float | None] = None

    def __init__(
        self, stage: m.Stage, settings: RobotSettings, mode: Mode, journal: Journal | None = None
    ) -> None:
        sim_time = [Parameter("use_sim_time", value=True)] if mode == "sim" else []
        super().__init__(f"toponav_{self.NAME}", parameter_overrides=sim_time)
        self.stage, self.settings, self._stepped = stage, settings, mode == "stepped"
        self.journal, self.respawned = journal, mode == "respawned"
        self.frames = Frames(0.0, "odom", "base_link")
        self.now_s, self._closed = 0.0, False
        inputs = stage.INPUTS if m.Scan in stage.INPUTS else (*stage.INPUTS, Frames)
        self.port = Port(self, self.NAME, inputs, self.take, self.step if self._stepped else None)
        self._timer = None
        if self.PERIOD_S and not self._stepped:
            self._timer = self.every(self.PERIOD_S, self._step_now)
        parameters.declare(self, settings)
        self._diagnostics = Diagnostics(self, settings.robot)
        self.every(1.0, self._diagnostics.publish)
        self.set_up()
        self.set_active(True)

    @property
    def stepping(self) -> bool:
        return self.active and not self._closed

    def set_up(self) -> None:
        """Create what this node has beyond the topics between stages."""

    def halt(self) -> None:
        if m.Wanted in self.stage.INPUTS:  # a base may keep to the guard's last command for ever
            self.send(m.Command(self.now_s, 0.0, 0.0))

    def close(self) -> None:
        """Finish, while messages can still be sent."""
        self._closed = True

    def every(self, period_s: float, callback: Any) -> Any:
        timed: Any = functools.partial(callback)
        timed.__signature__ = inspect.Signature()  # or rclpy works it out at every tick
        return self.create_timer(period_s, timed, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def note(self, message: m.Message) -> None:
        """Record an input. Whatever reaches the stage must pass here, or the run cannot repeat."""
        if self.journal:
            self.journal.took(message)

    def take(self, message: m.Message) -> None:
        if isinstance(message, Frames):
            self.frames = message
            return
        self.note(message)
        self.stage.take(message)
        self._diagnostics.note_input(message)
        if type(message) in self.TRIGGERS and not self._stepped:
            if self._timer:
                self._timer.reset()
            self._step_now()

    def step(self, now_s: float) -> None:
        if not self.stepping:
            return
        self.now_s = now_s
        said: list[m.Message] = []
        try:
            said = self.stage.step(now_s)
            self._diagnostics.note_step(said)
            for message in said:
                self.send(message)
            self.port.end_step(now_s)
        finally:  # last, so that no command waits for it; and a step that fails is worth having
            if self.journal:
                self.journal.end("step", now_s, said)

    def send(self, message: m.Message) -> None:
        self.port.send(message)

    def _step_now(self) -> None:
        if now_ns := self.get_clock().now().nanoseconds:  # zero until a simulator's clock starts
            self.step(now_ns / 1e9)
