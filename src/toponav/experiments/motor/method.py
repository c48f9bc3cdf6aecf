"""What `train` and `compare` ask of a way to learn."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from toponav.geometry import Array
from toponav.sim.variety import Limits

DISCOUNT = 0.9  # about a second; an observation tells little of what lies further on


class Method(ABC):
    """It is made, perhaps restored, and then started."""

    @property
    def arrays(self) -> dict[str, Array]:
        """All that it has learned, in shapes that never change. `restore` writes into them."""
        raise NotImplementedError

    @abstractmethod
    def start(self, level: float, seed: int) -> None:
        """Open the environment. Only a method with a curriculum heeds `level`."""

    @abstractmethod
    def step(self) -> int:
        """Drive and learn for a moment. Returns the steps driven."""

    @abstractmethod
    def policy(self, limits: Limits, training: Mapping[str, Any]) -> bytes:
        """Return the file for `--controller`."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def level(self) -> float:
        return 1.0

    def means(self) -> dict[str, float]:
        """Return how exploring has gone since the last call."""
        return {}

    def state(self) -> dict[str, Tensor]:
        return {name: torch.tensor(array) for name, array in self.arrays.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Raises KeyError or ValueError for what is not the state of such a method."""
        for name, array in self.arrays.items():
            if state[name].shape != array.shape or not state[name].isfinite().all():
                raise ValueError(f"{name} does not fit")
            array[...] = state[name].numpy()
