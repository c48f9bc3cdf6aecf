"""All that a tabular learner remembers. A pair is a state with one of its actions."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from toponav.files import Model
from toponav.geometry import Array
from toponav.jit import inner


class Tuning(Model):
    """A rule reads only its own. `temperature`, `confidence` and `bonus` count in `scale`s."""

    learning_rate: float = Field(0.5, gt=0, le=1)
    discount: float = Field(0.95, ge=0, le=1)
    scale: float = Field(1.0, gt=0)  # the size of a usual reward
    epsilon: float = Field(0.1, ge=0, le=1)
    temperature: float = Field(0.2, gt=0)
    confidence: float = Field(1.0, gt=0)  # the width of UCB1's bound and of a Bayesian prior
    trace: float = Field(0.8, ge=0, lt=1)  # lambda
    replays: int = Field(10, ge=0, le=10_000)  # backups or simulations for each real step
    bonus: float = Field(1e-3, ge=0)  # Dyna-Q+'s kappa
    known_after: int = Field(3, ge=1, le=10**9)  # tries, for R-max
    best_reward: float = 1.0  # for R-max


def record(integers: str, floats: str) -> np.dtype[Any]:
    """Return a row's type. Its fields are attributes in plain Python, as in compiled code."""
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype((np.record, fields))


# Row i of a table also holds item i of a list or tree, in `listed` and `leader`.
STATE = record(
    "first end visits"  # its pairs are first, ..., end - 1
    " listed choice links_in searched leader",
    "value priority",
)
PAIR = record(
    "state tries tried_at listed last_next links_out simulated",
    "q reward last_reward"  # `reward` is the mean
    " variance curiosity log_odds"  # for interval estimation, internal reward and the actor
    " weight alpha beta",  # with q, a normal-gamma belief
)
# A transition that was seen, in two linked lists. Row 0 ends both.
LINK = record("pair state count next_out next_in", "")
STEP = record("pair", "reward")
_WHOLE = [name for name, field in Tuning.model_fields.items() if field.annotation is int]
MEMO = record(
    " ".join(_WHOLE) + " rule explore steps trail states pairs links stale credit",
    " ".join(name for name in Tuning.model_fields if name not in _WHOLE) + " last_reward",
)


class Table(NamedTuple):
    states: Array  # the last has no actions, and follows every terminal step
    pairs: Array
    links: Array
    trail: Array  # steps of this episode, or of one simulation
    memo: Array  # one row: the tuning, and how much of each list is in use


@inner
def best_pair(t: Table, s: int) -> int:
    best: int = t.states[s].first
    for k in range(best + 1, t.states[s].end):
        best = k if t.pairs[k].q > t.pairs[best].q else best
    return best


@inner
def value(t: Table, s: int) -> float:
    state, highest = t.states[s], -math.inf
    for k in range(state.first, state.end):
        highest = max(highest, t.pairs[k].q)
    return highest if state.end > state.first else 0.0
