"""The loop that every rule shares: over an `Mdp` at once, or a step at a time from Python."""

import math

from numpy.random import Generator

from toponav.geometry import Array
from toponav.jit import inner, kernel
from toponav.learning.tabular import model_based, model_free
from toponav.learning.tabular.exploration import INTERNAL, INTERVAL, choose, notice
from toponav.learning.tabular.mdp import Mdp, move
from toponav.learning.tabular.table import Table, best_pair

Q, RELATIVE, ACTOR_CRITIC, BAYESIAN, MONTE_CARLO, SARSA, TD_LAMBDA, DYNA, DYNA_PLUS = range(9)
SWEEPING, EPOCH, MCTS, VALUE_ITERATION, POLICY_ITERATION, R_MAX = range(9, 15)


@inner
def begin(t: Table, s: int, rng: Generator) -> int:
    """Return an episode's first pair."""
    t.memo[0].trail, t.memo[0].last_reward = 0, -math.inf
    return choose(t, s, rng)


@inner
def step(t: Table, k: int, reward: float, s: int, over: bool, rng: Generator) -> int:
    """Learn from one step, and return the next pair. An episode cut short is not terminal."""
    memo, pair, terminal = t.memo[0], t.pairs[k], s == len(t.states) - 1
    memo.steps += 1
    pair.tries, pair.tried_at = pair.tries + 1, memo.steps
    t.states[pair.state].visits += 1
    if INTERVAL <= memo.explore <= INTERNAL:
        notice(t, k, reward, s)
    if memo.rule == Q:
        model_free.q_learning(t, k, reward, s)
    elif SARSA <= memo.rule <= TD_LAMBDA:
        following = -1 if terminal else choose(t, s, rng)
        model_free.sarsa(t, k, reward, following, memo.trace * (memo.rule == TD_LAMBDA))
        return following
    else:
        _update(t, k, reward, s, over, rng)
    return -1 if over else choose(t, s, rng)


@inner
def _update(t: Table, k: int, reward: float, s: int, over: bool, rng: Generator) -> None:
    rule = t.memo[0].rule
    if rule >= SWEEPING:
        model_based.remember(t, k, reward, s)
    if rule == RELATIVE:
        model_free.relative_q(t, k, reward, s)
    elif rule == ACTOR_CRITIC:
        model_free.actor_critic_q(t, k, reward, s)
    elif rule == BAYESIAN:
        model_free.bayesian_q(t, k, reward, best_pair(t, s) if s < len(t.states) - 1 else -1)
    elif rule == MONTE_CARLO:
        model_free.monte_carlo(t, k, reward, s, over)
    elif rule <= DYNA_PLUS:
        model_based.dyna_q(t, k, reward, s, t.memo[0].bonus * (rule == DYNA_PLUS), rng)
    elif rule == SWEEPING:
        model_based.prioritized_sweeping(t, k)
    elif rule == EPOCH:
        model_based.epoch_incremental(t, k, reward, s)
    elif rule == MCTS:
        model_based.tree_search(t, k, s, rng)
    else:
        model_based.solve(t, k, over, rule == POLICY_ITERATION)


@inner
def _episode(t: Table, mdp: Mdp, most_steps: int, rng: Generator) -> tuple[float, int, int]:
    k, total, steps = begin(t, mdp.start, rng), 0.0, 0
    while True:
        i, reward = move(mdp, k, rng)
        outcome = mdp.outcomes[i]
        total, steps = total + outcome.reward, steps + 1
        over = outcome.ends == 1 or steps >= most_steps
        k = step(t, k, reward, len(t.states) - 1 if outcome.ends else outcome.next, over, rng)
        if over:
            return total, steps, outcome.ends


@kernel
def run(t: Table, mdp: Mdp, most_steps: int, episodes: Array, rng: Generator) -> None:
    for row in episodes:
        row["reward"], row["steps"], row["terminated"] = _episode(t, mdp, most_steps, rng)


@kernel
def advance(t: Table, k: int, reward: float, s: int, over: bool, rng: Generator) -> int:
    """Take one step, or with no pair, begin."""
    return begin(t, s, rng) if k < 0 else step(t, k, reward, s, over, rng)
