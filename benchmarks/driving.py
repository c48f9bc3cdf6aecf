"""Trips under one controller, with a count of who drove and when the guard stepped in."""

import contextlib
from collections import Counter

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.messages import Command, GuardState


class Tally(Counter):
    """Steps: `driven` with a command, and `guarded` in which the guard cut it down."""

    _guarding = False

    def hear(self, said):
        for message in said:
            if type(message) is GuardState:
                self._guarding = message.reason not in ("", "idle")
                self["interventions"] += self._guarding
        if any(type(message) is Command for message in said):
            self["driven"] += 1
            self["guarded"] += self._guarding

    def share(self, name, of="driven"):
        return f"{100 * self[name] / max(self[of], 1):.1f}%"


def steps(scenario, tally, referee=None):
    """Drive a scenario's trips, and yield the evaluation before the stack's every step."""
    referee = referee or Referee(scenario)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        sim = evaluation.sim
        while not referee.done:
            inputs = sim.tick()
            yield evaluation
            inputs += referee.watch(sim.now_s, sim.body.world_from_base, sim.body.touching)
            said = evaluation.answer(inputs)
            referee.hear(said)
            tally.hear(said)
