"""The loop that joins the environment and the learner, with its curriculum."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import torch

from toponav.control.arcs import ARCS
from toponav.control.observation import CONTEXT, FEATURES
from toponav.learning.dqn import DQN
from toponav.learning.network import Layout
from toponav.sim.environment import DriveVectorEnv

LAYOUT = Layout(CONTEXT, ARCS, FEATURES)
ROBOTS = 16  # and so the steps to an update
_LEVEL_UP, _LEVEL_DOWN = 0.01, 0.03  # it climbs while three episodes in four arrive


class Trainer:
    def __init__(self, learner: DQN, robot: str | None, level: float, seed: int) -> None:
        self._learner, self.env = learner, DriveVectorEnv(ROBOTS, robot, level=level)
        self._observations = torch.from_numpy(self.env.reset(seed=seed)[0])
        self._samples: dict[str, list[float]] = defaultdict(list)

    def step(self) -> None:
        """Drive each robot one step, and learn once."""
        env, learner = self.env, self._learner
        actions = learner.act(self._observations)
        observations, rewards, terminated, truncated, info = env.step(actions)
        learner.replay.add(self._observations, actions, rewards, terminated, truncated)
        self._observations = torch.from_numpy(observations)
        if (loss := learner.learn()) is not None:
            self._samples["loss"].append(loss)
        for i in np.flatnonzero(terminated | truncated):
            change = _LEVEL_UP if info["arrived"][i] else -_LEVEL_DOWN
            env.level = min(max(env.level + change, 0.0), 1.0)
            for name in ("arrived", "contact", "pace"):
                self._samples[name].append(info[name][i])

    def means(self) -> dict[str, float]:
        """Return how exploring has gone since the last call."""
        means = {name: float(np.mean(values)) for name, values in self._samples.items()}
        self._samples.clear()
        return {**means, "level": self.env.level}
