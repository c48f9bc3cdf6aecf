"""The loop that the rules share: drive many robots, and learn from each step as it comes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from toponav.experiments.export import from_text
from toponav.experiments.motor.method import DISCOUNT, Method
from toponav.experiments.motor.rules import Rule
from toponav.experiments.trainer import ROBOTS
from toponav.geometry import Array
from toponav.sim.environment import DriveVectorEnv
from toponav.sim.variety import Limits

_EPSILON = 0.2


class Online(Method):
    def __init__(self, rule: Rule, robot: str | None) -> None:
        self.rule, self._env = rule, DriveVectorEnv(ROBOTS, robot)

    @property
    def arrays(self) -> dict[str, Array]:
        return self.rule.arrays

    def start(self, level: float, seed: int) -> None:
        self._rng, self._resets = np.random.default_rng((seed, 1)), np.zeros(ROBOTS, bool)
        self._arcs, self._taken, _ = self.rule.act(
            self._env.reset(seed=seed)[0], np.ones(ROBOTS, bool), self._rng
        )

    def step(self) -> int:
        rule, taken, driven = self.rule, self._taken, ~self._resets
        observations, rewards, terminated, truncated, _ = self._env.step(self._arcs)
        explores = self._rng.random(ROBOTS) < _EPSILON
        self._arcs, self._taken, ahead = rule.act(observations, explores, self._rng)
        targets = rule.rewards(rewards, self._env.harms()) + DISCOUNT * ahead * ~terminated[:, None]
        if driven.any():  # the step after an episode's end only begins the next
            rule.update(taken[driven], targets[driven])
        self._resets = terminated | truncated
        return ROBOTS

    def policy(self, limits: Limits, training: Mapping[str, Any]) -> bytes:
        rule = self.rule
        constants = {**rule.view.constants, **rule.constants()}
        return from_text(rule.view.GRAPH + rule.GRAPH, constants, limits, training)

    def close(self) -> None:
        self._env.close()
