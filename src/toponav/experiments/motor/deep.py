"""The deep Q-learner as a `Method`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from toponav.experiments.export import export
from toponav.experiments.motor.method import Method
from toponav.experiments.trainer import LAYOUT, ROBOTS, Trainer
from toponav.learning.device import choose_device
from toponav.learning.dqn import DQN, Config
from toponav.settings import TrainSettings
from toponav.sim.variety import Limits


class Deep(Method):
    def __init__(self, settings: TrainSettings) -> None:
        self._robot, self.device = settings.robot, choose_device(settings.device)
        self.learner = DQN(LAYOUT, Config(settings.parts), ROBOTS, settings.seed, self.device)

    def start(self, level: float, seed: int) -> None:
        self._trainer = Trainer(self.learner, self._robot, level, seed)

    def step(self) -> int:
        self._trainer.step()
        return ROBOTS

    def policy(self, limits: Limits, training: Mapping[str, Any]) -> bytes:
        return export(self.learner.average, limits, training)

    def close(self) -> None:
        self._trainer.env.close()

    @property
    def level(self) -> float:
        return self._trainer.env.level

    def means(self) -> dict[str, float]:
        return self._trainer.means()

    def state(self) -> dict[str, Tensor]:
        return self.learner.state()

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.learner.restore(state)
