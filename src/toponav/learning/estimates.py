"""Estimates of things that hold for a while and then change: a mean, odds and a waiting time."""

import math

from toponav.jit import kernel
from toponav.learning.td import q_update

NO_HISTORY = 1  # a history is a marker bit followed by one bit a trial, the latest last
_LONGEST_HISTORY = 30
# The odds are one of these, and now and then are drawn afresh.
_ODDS, _PRIOR = (0.03, 0.25, 0.5, 0.8, 0.97), (0.3, 0.15, 0.15, 0.2, 0.2)
_REDRAWN = 0.04  # between two trials
_SURPRISE_SIGMAS, _NOISE_SHARE, _SURPRISED_RATE = 2.5, 0.1, 0.8
_FIRST_WAIT_S, _BENEFIT_OF_DOUBT_S = 2.0, 6.0

_q_update = kernel(q_update)


@kernel
def track_mean(
    mean: float, spread: float, weight: float, sample: float, least_rate: float
) -> tuple[float, float, float]:
    """Return mean, spread and weight after a sample. One far outside the spread is a change."""
    if weight == 0.0:
        return sample, 0.0, 1.0
    surprise = abs(sample - mean) > _SURPRISE_SIGMAS * (spread + _NOISE_SHARE * min(mean, sample))
    rate = max(1.0 / (weight + 1.0), least_rate, _SURPRISED_RATE * surprise)
    # One surprise is a change, which the next sample can undo. Two in a row are the spread.
    if not surprise or weight < 1.0 / _SURPRISED_RATE + 1e-3:
        spread = math.sqrt((1.0 - rate) * (spread**2 + rate * (sample - mean) ** 2))
    # Q and its target share the next state's value, so that drops out of what is stored.
    return _q_update(mean, sample, 0.0, rate), spread, 1.0 / rate


@kernel
def add_trial(history: int) -> int:
    """Return a history with one more trial, as a success. The lowest bit makes it a failure."""
    history = max(history, NO_HISTORY) << 1
    full = 1 << _LONGEST_HISTORY
    return history if history < 2 * full else full | (history & (full - 1))


@kernel
def trials(history: int) -> int:
    count = 0
    while history >> count > 1:
        count += 1
    return count


def has_recovered(history: int) -> bool:
    """Return whether a success has ever followed a failure."""
    return "10" in f"{history:b}"[1:]


@kernel
def failure_odds(history: int) -> tuple[float, float]:
    """Return the odds that the next trial fails, and the belief that failures are rare.

    This is the forward filter of a hidden Markov model, so a run of one outcome soon outweighs a
    long past, and no run makes the odds 0 or 1. What has never failed is not expected to.
    """
    count = trials(history)
    if history <= 1 << count:
        return 0.0, 1.0
    belief = list(_PRIOR)
    for k in range(count - 1, -1, -1):
        total = 0.0
        for i in range(len(belief)):
            belief[i] += _REDRAWN * (_PRIOR[i] - belief[i])
            belief[i] *= _ODDS[i] if history >> k & 1 else 1.0 - _ODDS[i]
            total += belief[i]
        for i in range(len(belief)):
            belief[i] /= total
    odds = 0.0
    for i in range(len(belief)):
        odds += belief[i] * _ODDS[i]
    return odds, belief[0] + belief[1]


@kernel
def expected_wait_s(watched_s: float, ended: float) -> float:
    """Return how long a wait lasts, given all the time spent waiting and how many waits ended.

    A wait that has never been seen to end has the benefit of the doubt for a few seconds.
    """
    return (_FIRST_WAIT_S + watched_s) / (ended + math.exp(-watched_s / _BENEFIT_OF_DOUBT_S))
