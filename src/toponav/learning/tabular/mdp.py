"""A Markov decision process as tables, which the compiled loop can run without Python."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from toponav.geometry import Array
from toponav.jit import inner
from toponav.learning.tabular.table import record

# The reward is normal about `reward`, with a deviation of `noise`. `ends` is 1 if it is terminal.
OUTCOME = record("state action next ends", "odds reward noise")


class Mdp(NamedTuple):
    """A state's actions count from 0. Pair number `state * width + action` has `first` outcome."""

    outcomes: Array
    first: Array
    actions: Array  # how many each state has
    width: int
    start: int


def mdp_of(rows: ArrayLike, states: int, start: int) -> Mdp:
    """Return the process with these outcomes, each a tuple in the order of `OUTCOME`."""
    outcomes = np.array(rows, OUTCOME)
    width, actions = int(outcomes["action"].max()) + 1, np.zeros(states, np.int64)
    np.maximum.at(actions, outcomes["state"], outcomes["action"] + 1)
    pairs = outcomes["state"] * width + outcomes["action"]
    order = np.argsort(pairs, kind="stable")
    first = np.searchsorted(pairs[order], np.arange(states * width + 1))
    return Mdp(outcomes[order], first, actions, width, int(start))


@inner
def move(mdp: Mdp, k: int, rng: Generator) -> tuple[int, float]:
    """Return the outcome of taking a pair, and the reward with its noise."""
    i, last = mdp.first[k], mdp.first[k + 1] - 1
    if i < last:
        draw = rng.random()
        while i < last and draw >= mdp.outcomes[i].odds:
            i, draw = i + 1, draw - mdp.outcomes[i].odds
    outcome = mdp.outcomes[i]
    return i, outcome.reward - (outcome.noise * rng.standard_normal() if outcome.noise else 0.0)
