"""Experience replay, with n-step returns and priorities (Schaul et al., 2016).

It takes steps of a vector environment that resets on the step after an episode's end. The last
observation of an episode is therefore stored, and a time limit can bootstrap from it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from toponav.geometry import Array
from toponav.jit import kernel


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor  # discounted, over up to n steps
    discount: Tensor  # of the value at `later`; 0 past the task's end
    later: Tensor
    chance: Tensor  # of being drawn, up to a common factor


class Replay:
    """A ring in which step t of environment e has the slot t * envs + e."""

    def __init__(self, capacity: int, envs: int, size: int, steps: int, gamma: float) -> None:
        self._envs, self._steps, self._gamma = envs, steps, gamma
        self._slots = max(capacity // envs, 2 * steps + 2) * envs
        self._observations = torch.empty((self._slots, size), dtype=torch.float16)
        self._actions = np.zeros(self._slots, np.int64)
        self._outcomes = np.zeros((self._slots, 3))  # reward, terminated, ended
        self._tree = np.zeros(2 << (self._slots - 1).bit_length())  # sums of priorities
        self._highest = 1.0
        self.count = 0

    def add(
        self, observation: Tensor, action: Array, reward: Array, terminated: Array, truncated: Array
    ) -> None:
        """Store one step of each environment: what it saw and did, and what came of that."""
        first = self.count % self._slots
        row = slice(first, first + self._envs)
        self._observations[row], self._actions[row] = observation, action
        outcomes = self._outcomes[row].T
        outcomes[0], outcomes[1], outcomes[2] = reward, terminated, terminated | truncated
        slots = np.arange(row.start, row.stop)
        _set(self._tree, slots, np.zeros(self._envs))
        if self.count >= self._steps * self._envs:
            ripe = (slots - self._steps * self._envs) % self._slots
            was_reset = self._outcomes[ripe - self._envs, 2]
            _set(self._tree, ripe, self._highest * (1.0 - was_reset))
        self.count += self._envs

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Array, Batch]:
        """Return slots drawn by priority, and what they hold."""
        slots = _draw(self._tree, (np.arange(size) + rng.random(size)) / size)
        later, sums = _look_ahead(self._outcomes, slots, self._envs, self._steps, self._gamma)
        reward, discount = torch.from_numpy(sums)
        return slots, Batch(
            self._observations.index_select(0, torch.from_numpy(slots)).float(),
            torch.from_numpy(self._actions[slots]),
            reward,
            discount,
            self._observations.index_select(0, torch.from_numpy(later)).float(),
            torch.from_numpy(self._tree[len(self._tree) // 2 + slots].astype(np.float32)),
        )

    def prioritise(self, slots: Array, priorities: Array) -> None:
        self._highest = max(0.99 * self._highest, float(priorities.max()))
        _set(self._tree, slots, priorities.astype(np.float64))


@kernel
def _set(tree: Array, slots: Array, priorities: Array) -> None:
    for k in range(len(slots)):
        node = len(tree) // 2 + slots[k]
        tree[node] = priorities[k]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def _draw(tree: Array, shares: Array) -> Array:
    slots = np.empty(len(shares), np.int64)
    for k in range(len(shares)):
        node, rest = 1, shares[k] * tree[1]
        while node < len(tree) // 2:
            node *= 2
            if rest >= tree[node] and tree[node + 1] > 0.0:  # rounding must not find an empty slot
                node, rest = node + 1, rest - tree[node]
        slots[k] = node - len(tree) // 2
    return slots


@kernel
def _look_ahead(
    outcomes: Array, slots: Array, envs: int, steps: int, gamma: float
) -> tuple[Array, Array]:
    """Return the slots to bootstrap from, and rows of rewards until then and of discounts."""
    later, sums = slots.copy(), np.empty((2, len(slots)), np.float32)
    for k in range(len(slots)):
        total, discount = 0.0, 1.0
        for _ in range(steps):
            reward, terminated, ended = outcomes[later[k]]
            total, discount = total + discount * reward, discount * gamma * (1.0 - terminated)
            later[k] = (later[k] + envs) % len(outcomes)
            if ended:
                break
        sums[0, k], sums[1, k] = total, discount
    return later, sums
