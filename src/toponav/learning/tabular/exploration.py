"""Ways to explore. Each scores a state's actions, and the highest score is taken."""

import math
from typing import get_args

from numpy.random import Generator

from toponav.jit import inner
from toponav.learning.tabular.model_free import information_value
from toponav.learning.tabular.table import Table, value
from toponav.settings import Explore

EXPLORATIONS = get_args(Explore)
GREEDY, EPSILON, GLIE, SOFTMAX, UCB1, INTERVAL, INTERNAL, SAMPLING, INFORMATION = range(9)
_Z = 1.96  # of a 95% interval
_BOREDOM = 0.5  # in `scale`s: what the internal reward charges for a step


@inner
def choose(t: Table, s: int, rng: Generator) -> int:
    """Return one of a state's pairs. Ties fall at random."""
    memo, state = t.memo[0], t.states[s]
    if memo.explore == EPSILON or memo.explore == GLIE:  # the latter: Singh et al. (2000)
        epsilon = memo.epsilon if memo.explore == EPSILON else 1 / (state.visits + 1)
        if rng.random() < epsilon:
            return int(state.first + int(rng.random() * (state.end - state.first)))
    best, highest, ties = state.first, -math.inf, 0
    for k in range(state.first, state.end):
        score = t.pairs[k].q if memo.explore <= GLIE else _score(t, k, rng)
        if score >= highest:
            ties, highest = 1 if score > highest else ties + 1, score
            best = k if ties == 1 or rng.random() * ties < 1 else best
    return int(best)


@inner
def _score(t: Table, k: int, rng: Generator) -> float:
    memo, pair = t.memo[0], t.pairs[k]
    state, extra = t.states[pair.state], math.inf
    if memo.explore == SOFTMAX:  # Gumbel noise makes the highest score a draw from the softmax
        extra = -memo.temperature * memo.scale * math.log(-math.log(rng.random() + 1e-300))
    elif memo.explore == UCB1 and pair.tries:  # Auer, Cesa-Bianchi and Fischer (2002)
        extra = memo.confidence * memo.scale * math.sqrt(2 * math.log(state.visits) / pair.tries)
    elif memo.explore == INTERVAL and pair.tries > 1:  # Kaelbling (1993)
        extra = _Z * math.sqrt(pair.variance / pair.tries)
    elif memo.explore == INTERNAL and pair.tries:
        extra = max(pair.curiosity, 0.0)
    elif memo.explore == SAMPLING:  # Dearden, Friedman and Russell (1998), as is the next
        freedom, u, v = 2 * pair.alpha, 1 - rng.random(), rng.random()
        student = math.sqrt(freedom * (u ** (-2 / freedom) - 1)) * math.cos(math.tau * v)  # Bailey
        extra = student * math.sqrt(pair.beta / (pair.weight * pair.alpha))
    elif memo.explore == INFORMATION and state.end - state.first > 1:
        rival = -math.inf
        for j in range(state.first, state.end):
            rival = rival if j == k else max(rival, t.pairs[j].q)
        extra = information_value(pair.q - rival, pair.weight, pair.alpha, pair.beta)
    return float(pair.q + extra)


@inner
def notice(t: Table, k: int, reward: float, s: int) -> None:
    """Learn what interval estimation and the internal reward need, before the values change.

    After Hafez and Loo (2015), a second table learns from an internal reward, which is negative
    where a step taught little. It adds to Q while it is positive.
    """
    memo, pair = t.memo[0], t.pairs[k]
    error = reward + memo.discount * value(t, s) - pair.q
    pair.variance += max(memo.learning_rate, 1 / pair.tries) * (error * error - pair.variance)
    ahead = 0.0
    for j in range(t.states[s].first, t.states[s].end):
        ahead = max(ahead, t.pairs[j].curiosity)
    internal = memo.learning_rate * abs(error) - _BOREDOM * memo.scale
    pair.curiosity += memo.learning_rate * (internal + ahead / 2 - pair.curiosity)
