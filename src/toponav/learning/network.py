"""A Q-network that scores each action from its own features, with weights that all actions share.

An observation is a context followed by a row for each action. A row's first feature is 1 if the
action is allowed. What is learned of one action thus holds for all, which saves most of the data.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_CONTEXT_WIDTH, _WIDTH, _LAST_WIDTH = 64, 48, 32
_NOISE = 0.3


class Layout(NamedTuple):
    context: int
    actions: int
    features: int

    @property
    def size(self) -> int:
        return self.context + self.actions * self.features

    def allowed(self, observations: Tensor) -> Tensor:
        return observations[:, self.context :: self.features] > 0.5


class NoisyLinear(nn.Linear):
    """A layer with factorised Gaussian noise (Fortunato et al., 2018), drawn anew at each call."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.weight_sigma = nn.Parameter(torch.full_like(self.weight, _NOISE / math.sqrt(inputs)))
        self.bias_sigma = nn.Parameter(torch.full_like(self.bias, _NOISE / math.sqrt(inputs)))

    def forward(self, input: Tensor) -> Tensor:
        noise = torch.randn(self.in_features + self.out_features, device=input.device)
        noise = noise.sign() * noise.abs().sqrt()
        before, after = noise[: self.in_features], noise[self.in_features :]
        weight = self.weight + self.weight_sigma * torch.outer(after, before)
        return functional.linear(input, weight, self.bias + self.bias_sigma * after)


class QNetwork(nn.Module):
    def __init__(self, layout: Layout, quantiles: int, duelling: bool, noisy: bool) -> None:
        super().__init__()
        self.layout = layout
        self.context = nn.Linear(layout.context, _CONTEXT_WIDTH)
        self.shared = nn.Linear(_CONTEXT_WIDTH, _WIDTH)
        self.row = nn.Linear(layout.features, _WIDTH, bias=False)
        self.mix = (NoisyLinear if noisy else nn.Linear)(_WIDTH, _LAST_WIDTH)
        self.head = nn.Linear(_LAST_WIDTH, quantiles)
        self.value = nn.Linear(_CONTEXT_WIDTH, quantiles) if duelling else None

    def best(self, observations: Tensor) -> Tensor:
        """Return the allowed action (B,) with the highest expected value."""
        context, rows = self._split(observations)
        # The state's value and the biases are the same for all actions.
        scores = self._hidden(context, rows) @ self.head.weight.mean(0)
        return scores.masked_fill_(~self.layout.allowed(observations), -math.inf).argmax(1)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return the quantiles (B, quantiles) of the return that follows `actions` (B,)."""
        context, rows = self._split(observations)
        if self.value is None:
            chosen = rows[torch.arange(len(rows), device=rows.device), actions, None]
            return functional.linear(
                self._hidden(context, chosen)[:, 0], self.head.weight, self.head.bias
            )
        # The head is linear, so the advantage can be centred before it, on the allowed actions.
        allowed = rows[:, :, 0]
        shares = functional.one_hot(actions, rows.shape[1]) - allowed / allowed.sum(1, True)
        centred = (shares[:, None] @ self._hidden(context, rows))[:, 0]
        quantiles: Tensor = self.value(context) + self.head(centred)
        return quantiles

    def _split(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        context, actions, features = self.layout
        rows = observations[:, context:].reshape(-1, actions, features).contiguous()
        return self.context(observations[:, :context]).relu_(), rows

    def _hidden(self, context: Tensor, rows: Tensor) -> Tensor:
        hidden: Tensor = self.mix((self.row(rows) + self.shared(context)[:, None]).relu_())
        return hidden.relu()
