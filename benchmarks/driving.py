"""Trips under one controller, with a count of who drove and when the guard stepped in."""

import contextlib
from collections import Counter

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.messages import Command, GuardState

COLUMNS = "Guard stepped in | Steps not by the policy"


class Tally(Counter):
    """Steps `driven` with a command, `guarded` by the guard, and steered by a `policy`."""

    _guarding = False

    def hear(self, said):
        for message in said:
            if type(message) is GuardState:
                self._guarding = message.reason not in ("", "idle")
                self["interventions"] += self._guarding
        if any(type(message) is Command for message in said):
            self["driven"] += 1
            self["guarded"] += self._guarding

    def cells(self):
        """Return the table cells for `COLUMNS`."""
        driven = max(self["driven"], 1)
        guarded = f"{self['interventions']} times, {self['guarded'] / driven:.2%} of steps"
        return f"{guarded} | {1 - self['policy'] / driven:.1%}"


def policy_steps(evaluation):
    return getattr(evaluation.navigator.stages["controller"].pilot, "steps", 0)


def steps(scenario, tally, referee=None):
    """Drive a scenario's trips, and yield the evaluation before the stack's every step."""
    referee = referee or Referee(scenario)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        sim = evaluation.sim
        while not referee.done:
            inputs = sim.tick()
            yield evaluation
            inputs += referee.watch(sim)
            before = policy_steps(evaluation)
            said = evaluation.answer(inputs)
            tally["policy"] += policy_steps(evaluation) - before
            referee.hear(said)
            tally.hear(said)
