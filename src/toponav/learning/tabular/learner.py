"""The tabular learners by name, for any Gymnasium environment with discrete spaces."""

from __future__ import annotations

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from toponav.errors import InputError
from toponav.files import suggest, validate
from toponav.geometry import Array
from toponav.learning.episodes import EPISODE, Step
from toponav.learning.tabular import exploration, loop
from toponav.learning.tabular.exploration import EXPLORATIONS
from toponav.learning.tabular.mdp import Mdp
from toponav.learning.tabular.table import LINK, MEMO, PAIR, STATE, STEP, Table, Tuning

# The update rule, and how it explores unless told otherwise.
RULES = {
    "q": (loop.Q, exploration.EPSILON),
    "sarsa": (loop.SARSA, exploration.EPSILON),
    "td-lambda": (loop.TD_LAMBDA, exploration.EPSILON),
    "monte-carlo": (loop.MONTE_CARLO, exploration.EPSILON),
    "relative-q": (loop.RELATIVE, exploration.EPSILON),
    "actor-critic-q": (loop.ACTOR_CRITIC, exploration.SOFTMAX),
    "bayesian-q": (loop.BAYESIAN, exploration.INFORMATION),
    "bayesian-q-sampling": (loop.BAYESIAN, exploration.SAMPLING),
    "dyna-q": (loop.DYNA, exploration.EPSILON),
    "dyna-q-plus": (loop.DYNA_PLUS, exploration.EPSILON),
    "prioritized-sweeping": (loop.SWEEPING, exploration.EPSILON),
    "epoch-incremental": (loop.EPOCH, exploration.EPSILON),
    "value-iteration": (loop.VALUE_ITERATION, exploration.EPSILON),
    "policy-iteration": (loop.POLICY_ITERATION, exploration.EPSILON),
    "r-max": (loop.R_MAX, exploration.GREEDY),
    "mcts": (loop.MCTS, exploration.EPSILON),
}
MOST_PAIRS = 5_000_000
_TRAIL = 2**16  # steps; Monte Carlo cuts a longer episode into pieces
_LONGEST_HORIZON = 1000  # steps of the best reward that R-max hopes for


class Tabular:
    """A `Learner`. `initial` is Q before any step: one number, or one for each state and action.

    It takes only the actions in `info["action_mask"]`, if a state has one when it is first met.
    """

    def __init__(
        self,
        name: str,
        env: gymnasium.Env[Any, Any],
        rng: np.random.Generator | int = 0,
        explore: str | None = None,
        initial: ArrayLike = 0.0,
        **tuning: float,
    ) -> None:
        for word, known in ((name, list(RULES)), (explore or "greedy", list(EXPLORATIONS))):
            if word not in known:
                raise InputError(f"unknown rule {word!r}; {suggest(word, known)}")
        seen, taken = env.observation_space, env.action_space
        if not (isinstance(seen, Discrete) and isinstance(taken, Discrete)):
            raise InputError(f"{name} needs Discrete observations and actions: got {seen}, {taken}")
        shape = int(seen.n), int(taken.n)
        if math.prod(shape) > MOST_PAIRS:
            raise InputError(
                f"{name} takes at most {MOST_PAIRS:,} states times actions, not {shape}"
            )
        self._first_state, self._first_action = int(seen.start), int(taken.start)
        self._rng, self._pair = np.random.default_rng(rng), -1
        rule, usual = RULES[name]
        how = EXPLORATIONS.index(explore) if explore else usual
        self.table = _table(rule, how, shape, initial, validate(Tuning, tuning, name))
        self._actions = np.tile(np.arange(shape[1]), shape[0])  # of each pair
        self._met = np.zeros(shape[0], bool)

    @property
    def q(self) -> Array:
        """Return Q [state, action], which is -inf where a mask forbids the action."""
        states, pairs = self.table.states, self.table.pairs
        q = np.full((len(self._met), len(pairs) // len(self._met)), -np.inf)
        used = np.arange(len(pairs)) < states["end"][pairs["state"]]
        q[pairs["state"][used], self._actions[used]] = pairs["q"][used]
        return q

    def act(self, state: int, info: dict[str, Any]) -> int:
        s = self._meet(state, info)
        if self._pair < 0 or self.table.pairs[self._pair].state != s:
            self._pair = loop.advance(self.table, -1, 0.0, s, False, self._rng)
        return int(self._actions[self._pair]) + self._first_action

    def learn(self, step: Step) -> None:
        """Learn from the action that `act` last gave, and choose the next."""
        if self._pair < 0 or self._actions[self._pair] + self._first_action != step.action:
            raise ValueError("a tabular learner learns only from the action that it last chose")
        if not math.isfinite(step.reward):  # it would spoil every value, and no search would end
            raise InputError(f"a reward should be a finite number, not {step.reward}")
        s = len(self._met) if step.terminated else self._meet(step.next_state, step.info)
        over = bool(step.terminated or step.truncated)
        self._reserve_links(1)
        following = loop.advance(self.table, self._pair, float(step.reward), s, over, self._rng)
        self._pair = -1 if over else following

    def exploit(self) -> None:
        self.table.memo["explore"] = exploration.GREEDY

    def run(self, mdp: Mdp, episodes: int, most_steps: int) -> Array:
        """As `play` on an environment that is this process, in compiled code throughout."""
        states = self.table.states[:-1]
        if (len(mdp.actions), len(mdp.first) - 1) != (len(states), len(self.table.pairs)):
            raise InputError("this process has other states or actions than the learner's")
        if not self._met.all():
            states["end"], self._met[:] = states["first"] + mdp.actions, True
            states["value"] = np.where(states["visits"], states["value"], self.q.max(axis=1))
        self._reserve_links(len(mdp.outcomes))
        results = np.zeros(episodes, EPISODE)
        loop.run(self.table, mdp, most_steps, results, self._rng)
        return results

    def _meet(self, state: int, info: dict[str, Any]) -> int:
        s = int(state) - self._first_state
        if not 0 <= s < len(self._met):
            raise InputError(f"the observation {state} is outside the environment's own space")
        if not self._met[s]:
            self._met[s], row, q = True, self.table.states[s], self.table.pairs["q"]
            allowed = np.flatnonzero(info.get("action_mask", ()))
            if len(allowed):
                row.end = row.first + len(allowed)
                self._actions[row.first : row.end] = allowed
                q[row.first : row.end] = q[row.first + allowed]
            row.value = q[row.first : row.end].max()
        return s

    def _reserve_links(self, more: int) -> None:
        links = self.table.links
        if self.table.memo[0].links + more >= len(links):
            grown = np.zeros(2 * len(links) + more, LINK)
            grown[: len(links)] = links
            self.table = self.table._replace(links=grown)


def _table(
    rule: int, how: int, shape: tuple[int, int], initial: ArrayLike, tuning: Tuning
) -> Table:
    count, width = shape
    states, pairs, memo = (
        np.zeros(count + 1, STATE),
        np.zeros(count * width, PAIR),
        np.zeros(1, MEMO),
    )
    for name, number in (*tuning, ("rule", rule), ("explore", how)):
        memo[name] = number
    states["first"] = np.arange(count + 1) * width
    states["end"] = np.minimum(states["first"] + width, len(pairs))
    leaf = np.maximum(np.arange(count + 1), 1)
    while (above := leaf <= count).any():  # each node of the tree needs a leader from below it
        leaf[above] *= 2
    states["priority"], states["leader"] = -np.inf, leaf - (count + 1)
    pairs["state"] = np.arange(len(pairs)) // width
    try:
        pairs["q"] = np.broadcast_to(np.asarray_chkfinite(initial, float), shape).ravel()
    except ValueError:
        raise InputError(f"initial should be a finite number, or a {shape} array of them") from None
    pairs["weight"], pairs["alpha"], pairs["beta"] = 1, 2, (tuning.confidence * tuning.scale) ** 2
    if rule == loop.R_MAX:
        horizon = 1 / max(1 - tuning.discount, 1 / _LONGEST_HORIZON)
        pairs["q"] += max(tuning.best_reward, 0.0) * horizon
    else:
        memo["known_after"] = 1
    return Table(states, pairs, np.zeros(1, LINK), np.zeros(_TRAIL, STEP), memo)
