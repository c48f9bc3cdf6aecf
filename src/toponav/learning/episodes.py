"""What a learner is, and the loop that runs one on any Gymnasium environment."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np

from toponav.geometry import Array

EPISODE = np.dtype([("reward", "f8"), ("steps", "i8"), ("terminated", "i8")])


class Step(NamedTuple):
    state: Any
    action: Any
    next_state: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]  # of the next state


class Learner(Protocol):
    def act(self, state: Any, info: dict[str, Any]) -> Any: ...

    def learn(self, step: Step) -> None: ...

    def exploit(self) -> None:
        """Stop exploring."""


def play(learner: Learner, env: gymnasium.Env[Any, Any], episodes: int) -> Array:
    """Return an `EPISODE` for each. Its reward sums `info["mean_reward"]` where there is one."""
    results = np.zeros(episodes, EPISODE)
    for episode in range(episodes):
        (state, info), total, steps = env.reset(), 0.0, 0
        while True:
            action = learner.act(state, info)
            next_state, reward, terminated, truncated, info = env.step(action)
            learner.learn(
                Step(state, action, next_state, float(reward), terminated, truncated, info)
            )
            state, total, steps = next_state, total + info.get("mean_reward", reward), steps + 1
            if terminated or truncated:
                break
        results[episode] = total, steps, terminated
    return results
