"""Deep Q-learning (Mnih et al., 2015), with each of Rainbow's parts (Hessel et al., 2018).

Departures: values are quantiles (Dabney et al., 2018), which need no bounds; the target network
follows smoothly; forbidden actions are neither taken nor bootstrapped from; and what is handed out
is a running average of the weights. Schedules count steps, so a short run begins a longer one.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from toponav.geometry import Array
from toponav.learning.network import Layout, QNetwork
from toponav.learning.replay import Batch, Replay


@dataclass(frozen=True)
class Config:
    parts: Collection[str]  # of double, duelling, prioritised, n-step, distributional and noisy
    gamma: float = 0.97
    steps: int = 6  # of a return, with n-step
    quantiles: int = 8  # with distributional
    batch: int = 64
    capacity: int = 200_000
    warm_up: int = 1_000  # steps stored before learning
    refill: int = 10_000  # the same for a trained network, which would overfit so few
    learning_rate: float = 5e-3
    halving: int = 5_000  # updates after which learning rate and exploration have halved
    epsilon: float = 0.2  # without noisy
    target_rate: float = 0.02


def td_target(reward: Tensor, discount: Tensor, later: Tensor) -> Tensor:
    """Return targets (B, Q) from rewards and discounts (B,), and later quantiles (B, Q)."""
    return reward[:, None] + discount[:, None] * later


def td_loss(quantiles: Tensor, target: Tensor) -> Tensor:
    """Return each sample's loss (B,): the quantile Huber loss, or for one value the squared error.

    Huber's loss alone would make light of a rare disaster, which the mean has to count in full.
    """
    error, count = target[:, None, :] - quantiles[:, :, None], quantiles.shape[1]
    if count == 1:
        return error[:, 0, 0] ** 2 / 2
    levels = (torch.arange(count, device=error.device)[:, None] + 0.5) / count
    slope = error.detach().clamp(-1.0, 1.0)
    return (torch.where(slope < 0, 1 - levels, levels) * slope * (error - slope / 2)).mean((1, 2))


class DQN:
    def __init__(self, layout: Layout, config: Config, envs: int, seed: int, device: str) -> None:
        self.config, self._device, parts = config, device, config.parts
        torch.manual_seed(seed)
        self._rng = np.random.default_rng(seed)
        quantiles = config.quantiles if "distributional" in parts else 1
        self.online = QNetwork(layout, quantiles, "duelling" in parts, "noisy" in parts).to(device)
        self._target, self.average = copy.deepcopy(self.online), copy.deepcopy(self.online)
        self._networks = {"online": self.online, "target": self._target, "average": self.average}
        # Each network's weights are views of one vector, so that a step is one operation.
        self._flat = {name: _flatten(network) for name, network in self._networks.items()}
        self._optimiser = torch.optim.Adam([self._flat["online"]], eps=1e-5, fused=True)
        steps = config.steps if "n-step" in parts else 1
        self.replay = Replay(config.capacity, envs, layout.size, steps, config.gamma)
        self.updates, self._warm_up = 0, config.warm_up

    @property
    def _decay(self) -> float:
        return float((1 + 3 * self.updates / self.config.halving) ** -0.5)

    @torch.no_grad()
    def act(self, observations: Tensor) -> Array:
        """Return an allowed action for each observation, exploring."""
        actions = self.online.best(observations.to(self._device)).cpu().numpy()
        if "noisy" in self.config.parts:
            return actions
        allowed = self.online.layout.allowed(observations).numpy()
        at_random = (self._rng.random(allowed.shape) + allowed).argmax(1)
        explores = self._rng.random(len(actions)) < self.config.epsilon * self._decay
        return np.where(explores, at_random, actions)

    def learn(self) -> float | None:
        """Make one update, once there is enough to replay, and return its loss."""
        config, weights = self.config, self._flat["online"]
        if self.replay.count < self._warm_up:
            return None
        slots, on_host = self.replay.sample(config.batch, self._rng)
        batch = Batch(*(part.to(self._device) for part in on_host))
        with torch.no_grad():
            chooser = self.online if "double" in config.parts else self._target
            later = self._target(batch.later, chooser.best(batch.later))
            target = td_target(batch.reward, batch.discount, later)
        quantiles = self.online(batch.observation, batch.action)
        losses = td_loss(quantiles, target)
        if "prioritised" in config.parts:
            errors = (target - quantiles.detach()).mean(1).abs()
            self.replay.prioritise(slots, (errors + 0.01).sqrt().cpu().numpy())
            importance = batch.chance ** (0.6 * self._decay - 1.0)
            losses = losses * importance / importance.mean()
        loss = losses.mean()
        gradients = torch.autograd.grad(loss, list(self.online.parameters()))
        weights.grad = torch.cat([gradient.reshape(-1) for gradient in gradients])
        weights.grad /= weights.grad.norm().clamp(min=1.0)
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * self._decay
        self._optimiser.step()
        self.updates += 1
        self._flat["target"].lerp_(weights, config.target_rate)
        self._flat["average"].lerp_(weights, max(10 / (self.updates + 10), 5e-4))
        return loss.item()

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        """Take over a trained network's weights, and go on gently."""
        for network in self._networks.values():
            network.load_state_dict({**network.state_dict(), **weights})
        self.updates, self._warm_up = 20 * self.config.halving, self.config.refill

    def state(self) -> dict[str, Tensor]:
        """Return all that `restore` needs. What was there to replay is left out."""
        adam = self._optimiser.state[self._flat["online"]]
        state = {**self._flat, **{f"adam.{name}": value for name, value in adam.items()}}
        state["updates"] = torch.tensor(self.updates)
        return {name: value.detach().cpu().clone() for name, value in state.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Raises KeyError or ValueError for what is not the state of such a network."""
        for name, value in state.items():
            shape = () if name in ("updates", "adam.step") else self._flat["online"].shape
            if value.shape != shape or not value.isfinite().all():
                raise ValueError(f"{name} does not fit")
        for name, weights in self._flat.items():
            weights.copy_(state[name])
        adam = {name[5:]: value for name, value in state.items() if name.startswith("adam.")}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": {0: adam}})
        self.updates = int(state["updates"])
        self._warm_up = min(max(self.updates, self.config.warm_up), self.config.refill)


def _flatten(network: QNetwork) -> Tensor:
    flat = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    torch.nn.utils.vector_to_parameters(flat, network.parameters())
    return flat
