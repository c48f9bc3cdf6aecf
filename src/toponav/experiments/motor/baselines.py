"""A2C, TRPO and DDPG, as Stable-Baselines3 and sb3-contrib have them.

None of them takes a mask, and DDPG no discrete action. So each chooses a speed and a lane, and the
nearest allowed arc is driven. Only their networks are kept, since their own files are pickles.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from sb3_contrib import TRPO
from stable_baselines3 import A2C, DDPG
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from toponav.control.observation import FEATURES
from toponav.experiments.export import from_text
from toponav.experiments.judge import best_allowed
from toponav.experiments.motor import views
from toponav.experiments.motor.method import DISCOUNT, Method
from toponav.geometry import Array
from toponav.sim.environment import DriveEnv, Info
from toponav.sim.variety import Limits

_ROBOTS = 8
VIEW = views.of_the_lanes(
    (views.FREE, views.SOLID_SOON, views.PERSON_LATER), np.arange(FEATURES, views.INPUTS)
)


class Steered(gymnasium.Wrapper[Array, Any, Array, Any]):
    def __init__(self, robot: str | None) -> None:
        super().__init__(DriveEnv(robot))
        self.observation_space = Box(0.0, 1.0, VIEW.constants["places"].shape, np.float32)
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        self._seen, _ = self.env.reset(seed=seed)
        return VIEW(self._seen), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        arc = int(best_allowed(self._seen, views.closeness(action)))
        self._seen, reward, terminated, truncated, _ = self.env.step(arc)
        return VIEW(self._seen), float(reward), terminated, truncated, {}


class Baseline(Method):
    def __init__(self, name: str, robot: str | None, seed: int) -> None:
        self._env = DummyVecEnv([lambda: Steered(robot)] * _ROBOTS)
        shared: dict[str, Any] = {"gamma": DISCOUNT, "seed": seed, "device": "cpu"}
        self.model: A2C | TRPO | DDPG
        if name == "ddpg":
            noise, small = NormalActionNoise(np.zeros(2), np.full(2, 0.3)), {"net_arch": [64, 64]}
            shared |= {"action_noise": noise, "buffer_size": 200_000, "policy_kwargs": small}
            self.model = DDPG("MlpPolicy", self._env, batch_size=128, **shared)
            self._layers = list(self.model.actor.mu)
        else:
            kind, n_steps = (A2C, 8) if name == "a2c" else (TRPO, 256)
            shared |= {"n_steps": n_steps, "policy_kwargs": {"log_std_init": -1.0}}
            self.model = kind("MlpPolicy", self._env, **shared)
            policy = self.model.policy
            self._layers = [*policy.mlp_extractor.policy_net, policy.action_net]
        self.model.set_logger(Logger(None, []))  # or each `learn` makes a temporary folder

    @property
    def arrays(self) -> dict[str, Array]:
        """These share the networks' memory, but only until TRPO's next step replaces it."""
        return {key: value.numpy() for key, value in self.model.policy.state_dict().items()}

    def start(self, level: float, seed: int) -> None:
        # Its robots count up from this, and would otherwise share courses with the next seed's.
        self._env.seed(int(np.random.default_rng(seed).integers(2**62)))

    def step(self) -> int:
        before = self.model.num_timesteps
        self.model.learn(8 * _ROBOTS, reset_num_timesteps=False)
        return self.model.num_timesteps - before

    def policy(self, limits: Limits, training: Mapping[str, Any]) -> bytes:
        constants = {**VIEW.constants, "least": np.array(-1.0)}
        constants |= dict(zip(("points", "offsets"), views.CLOSENESS, strict=True))
        lines, source = [VIEW.GRAPH], "inputs"
        for i, layer in enumerate(self._layers):
            if isinstance(layer, nn.Linear):
                constants[f"weight{i}"] = layer.weight.detach().numpy()
                constants[f"bias{i}"] = layer.bias.detach().numpy()
                lines.append(f"layer{i} = Gemm <transB = 1> ({source}, weight{i}, bias{i})")
            else:
                lines.append(f"layer{i} = {type(layer).__name__.capitalize()} ({source})")
            source = f"layer{i}"
        lines.append(f"action = Clip ({source}, least, one)")
        lines.append("values = Gemm <transB = 1> (action, points, offsets)")
        return from_text("\n".join(lines), constants, limits, training)

    def close(self) -> None:
        self._env.close()
