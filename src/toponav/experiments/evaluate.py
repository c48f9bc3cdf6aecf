"""Trips through the stages without ROS, as fast as the processor allows."""

from __future__ import annotations

import contextlib
import signal
import time

from toponav.experiments.referee import Referee
from toponav.experiments.scenario import Scenario
from toponav.messages import Command, Message
from toponav.navigator import Navigator
from toponav.settings import CONTROL_PERIOD_S
from toponav.signals import only_noted


class Evaluation:
    """A simulated robot joined to a navigator. Close it to save the site memory."""

    def __init__(self, scenario: Scenario) -> None:
        settings, robot = scenario.settings, scenario.robot
        self._paced, self._recorded = settings.gui, bool(settings.record)
        self.navigator = Navigator(robot.body, settings, scenario.prior)
        self.sim = scenario.simulation()
        self._recording = contextlib.ExitStack()
        if settings.record:
            from toponav.bags.journaling import recording  # its libraries are slow to load

            self._recording.enter_context(recording(self.navigator, settings, settings.record))
        self.navigator.tell([self.sim.lidar.mount])

    def answer(self, inputs: list[Message]) -> list[Message]:
        """Step the stages, pass their command to the base, and return all that they said."""
        said = self.navigator.step(self.sim.now_s, inputs)
        for message in said:
            if type(message) is Command:
                self.sim.take(message)
        return said

    def run(self, referee: Referee) -> None:
        sim = self.sim
        # A step that is cut short could not be repeated.
        with only_noted((signal.SIGINT, signal.SIGTERM) if self._recorded else ()) as asked:
            while not (referee.done or asked):
                inputs = sim.tick()
                inputs += referee.watch(sim)
                referee.hear(self.answer(inputs))
                if self._paced:
                    time.sleep(-time.monotonic() % CONTROL_PERIOD_S)

    def close(self) -> None:
        self.navigator.close()
        self._recording.close()
        self.sim.body.close()
