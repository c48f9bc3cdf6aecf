"""An `Mdp` as a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from toponav.learning.tabular.mdp import Mdp, move


class MdpEnv(gymnasium.Env[int, int]):
    """Actions beyond a state's own wrap round to them.

    `info` holds `action_mask`, and after a step `mean_reward`, which is without the noise.
    """

    def __init__(self, mdp: Mdp, most_steps: int) -> None:
        self.mdp, self.most_steps = mdp, most_steps
        self.observation_space: Any = Discrete(len(mdp.actions))
        self.action_space: Any = Discrete(mdp.width)
        self._state, self._steps = mdp.start, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self.mdp.start, 0
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        if action not in range(mdp.width):
            raise ValueError(f"expected an action from 0 to {mdp.width - 1}, not {action!r}")
        pair = self._state * mdp.width + int(action) % mdp.actions[self._state]
        i, reward = move(mdp, pair, self.np_random)
        outcome = mdp.outcomes[i]
        self._state, self._steps, ends = int(outcome.next), self._steps + 1, bool(outcome.ends)
        info = {**self._info(), "mean_reward": float(outcome.reward)}
        return self._state, float(reward), ends, not ends and self._steps >= self.most_steps, info

    def _info(self) -> dict[str, Any]:
        allowed = np.arange(self.mdp.width) < self.mdp.actions[self._state]
        return {"action_mask": allowed.astype(np.int8)}
