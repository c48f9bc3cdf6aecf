"""Update rules that keep no model. Pair `k` paid `reward` and led to state `s`."""

import math

from toponav.jit import inner
from toponav.learning.tabular.table import Table, value

_FAINTEST_TRACE = 0.01


@inner
def q_learning(t: Table, k: int, reward: float, s: int) -> None:
    """Watkins (1989)."""
    memo, pair = t.memo[0], t.pairs[k]
    pair.q += memo.learning_rate * (reward + memo.discount * value(t, s) - pair.q)


@inner
def relative_q(t: Table, k: int, reward: float, s: int) -> None:
    """After Pandey et al. (2010): learn from the better of this reward and the one before."""
    q_learning(t, k, max(reward, t.memo[0].last_reward), s)
    t.memo[0].last_reward = reward


@inner
def sarsa(t: Table, k: int, reward: float, following: int, trace: float) -> None:
    """Rummery and Niranjan (1994), with the replacing traces of Singh and Sutton (1996)."""
    memo = t.memo[0]
    ahead = t.pairs[following].q if following >= 0 else 0.0
    change = memo.learning_rate * (reward + memo.discount * ahead - t.pairs[k].q)
    t.trail[memo.trail % len(t.trail)].pair = k
    memo.trail += 1
    share = 1.0
    for age in range(min(memo.trail, len(t.trail))):
        pair = t.pairs[t.trail[(memo.trail - 1 - age) % len(t.trail)].pair]
        if pair.tried_at == memo.steps - age:
            pair.q += share * change
        share *= memo.discount * trace
        if share < _FAINTEST_TRACE:
            break


@inner
def monte_carlo(t: Table, k: int, reward: float, s: int, over: bool) -> None:
    """Sutton and Barto (2018), 5.4: first visits, at a constant rate. A cut episode ends in V."""
    memo = t.memo[0]
    t.trail[memo.trail].pair, t.trail[memo.trail].reward = k, reward
    memo.trail += 1
    if over or memo.trail == len(t.trail):
        total = value(t, s)
        for i in range(memo.trail - 1, -1, -1):
            total = t.trail[i].reward + memo.discount * total
            t.pairs[t.trail[i].pair].last_reward = total  # the earliest visit writes last
        for i in range(memo.trail):
            pair = t.pairs[t.trail[i].pair]
            if pair.tried_at == memo.steps - (memo.trail - 1 - i):  # once for each pair
                pair.q += memo.learning_rate * (pair.last_reward - pair.q)
        memo.trail = 0


@inner
def actor_critic_q(t: Table, k: int, reward: float, s: int) -> None:
    """After Crites and Barto (1995): a critic's V and an actor's odds hold Q between them.

    Unlike theirs, the critic also moves when another action becomes the likeliest.
    """
    memo, here = t.memo[0], t.pairs[k].state
    state, temperature = t.states[here], memo.temperature * memo.scale
    if state.visits > 1:  # before that, Q holds the initial values
        for j in range(state.first, state.end):
            t.pairs[j].q = state.value + temperature * t.pairs[j].log_odds
    q_learning(t, k, reward, s)
    state.value = value(t, here)
    for j in range(state.first, state.end):
        t.pairs[j].log_odds = (t.pairs[j].q - state.value) / temperature


@inner
def bayesian_q(t: Table, k: int, reward: float, following: int) -> None:
    """Dearden, Friedman and Russell (1998): moment updating, from the best pair that follows."""
    pair, discount = t.pairs[k], t.memo[0].discount
    mean, variance = reward, 0.0
    if following >= 0:
        best = t.pairs[following]
        mean += discount * best.q
        variance = discount**2 * (best.weight + 1) / best.weight * best.beta / (best.alpha - 1)
    pair.beta += (variance + pair.weight * (mean - pair.q) ** 2 / (pair.weight + 1)) / 2
    pair.q += (mean - pair.q) / (pair.weight + 1)
    pair.weight += 1
    pair.alpha += 0.5


@inner
def information_value(gap: float, weight: float, alpha: float, beta: float) -> float:
    """Return the gain from knowing a mean exactly, when it is `gap` from the best of the others.

    The mean follows Student's t. Beyond 60 degrees of freedom, that is taken to have 60.
    """
    freedom, sigma = min(int(2 * alpha), 60), math.sqrt(beta / (weight * alpha))
    z = abs(gap) / sigma
    cos2 = freedom / (freedom + z * z)
    series, term, odd = 0.0, 1.0, freedom % 2
    for n in range(odd + 2, freedom + 1, 2):  # Abramowitz and Stegun, 26.7.3 and 26.7.4
        series, term = series + term, term * cos2 * (n - 1) / n
    within = math.sqrt(1 - cos2) * series
    if odd:
        within = (math.atan(z / math.sqrt(freedom)) + within * math.sqrt(cos2)) * 2 / math.pi
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))
    density = peak / math.sqrt(freedom * math.pi) * cos2 ** ((freedom + 1) / 2)
    return float(sigma * ((freedom + z * z) / (freedom - 1) * density - z * (1 - within) / 2))
