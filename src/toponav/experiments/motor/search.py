"""Policy search on the follower's weights.

Every candidate drives the same courses with the same noise, as in PEGASUS (Ng and Jordan, 2000), so
its reward is a plain function of its genes. A gene is from -1 to 1, and 0 is the hand-set weight.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from toponav.control.follower import HAND_SET, LATITUDE, Weights
from toponav.control.observation import DECISION_PERIOD_S
from toponav.experiments.export import of_follower
from toponav.experiments.judge import drive
from toponav.experiments.motor.method import Method
from toponav.geometry import Array
from toponav.sim.variety import Limits

POPULATION, COURSES = 10, 24
_SIGMA = 0.3
_ARCHIVE, _NEIGHBOURS = 500, 3

# Takes genes (N, G), their scores (N,) and a generator, and returns the next generation.
Breed = Callable[[Array, Array, np.random.Generator], Array]


def evolution_strategy(genes: Array, scores: Array, rng: np.random.Generator) -> Array:
    """After Rechenberg (1973): mirrored samples about the better half's mean, weighted by rank."""
    parents = genes[np.argsort(-scores)[: len(genes) // 2]]
    shares = np.log(len(parents) + 0.5) - np.log(np.arange(len(parents)) + 1)
    noise = rng.normal(0, _SIGMA, parents.shape)
    children: Array = shares @ parents / shares.sum() + np.vstack((noise, -noise))
    return children


def genetic_algorithm(genes: Array, scores: Array, rng: np.random.Generator) -> Array:
    """After Holland (1975): tournaments of two, uniform crossover, mutation, and one elite."""
    one, other = rng.integers(len(genes), size=(2, 2, len(genes)))
    mothers, fathers = genes[np.where(scores[one] > scores[other], one, other)]
    children = np.where(rng.random(genes.shape) < 0.5, mothers, fathers)
    children += rng.normal(0, _SIGMA, genes.shape) * (rng.random(genes.shape) < 0.3)
    return np.vstack((genes[scores.argmax()], children[1:]))


def novelty(behaviours: Array, archive: Array) -> Array:
    """Lehman and Stanley (2011): the mean distance to the nearest others. Each is in `archive`."""
    distances = np.sort(np.linalg.norm(behaviours[:, None] - archive, axis=2), axis=1)
    scores: Array = distances[:, 1 : _NEIGHBOURS + 1].mean(1)
    return scores


def weights_of(genes: Array) -> Weights:
    return Weights(*(np.array(HAND_SET) * LATITUDE ** np.clip(genes, -1.0, 1.0)).tolist())


class Search(Method):
    """It hands out the candidate with the highest reward so far, whatever it breeds for."""

    def __init__(self, breed: Breed, for_novelty: bool, robot: str | None, seed: int) -> None:
        self._breed, self._for_novelty, self._robot, self._seed = breed, for_novelty, robot, seed
        genes = np.random.default_rng(seed).normal(0, _SIGMA, (POPULATION, len(HAND_SET)))
        genes[0] = 0.0
        self._arrays: dict[str, Array] = {
            "genes": genes,
            "rewards": np.zeros(POPULATION),
            "paces": np.zeros((_ARCHIVE, COURSES)),  # the latest behaviours, in a ring
            "tried": np.zeros(1, np.int64),
            "best": np.zeros(1 + len(HAND_SET)),  # its reward, and its genes
        }

    @property
    def arrays(self) -> dict[str, Array]:
        return self._arrays

    def start(self, level: float, seed: int) -> None:
        """A resumed run keeps its courses."""

    def step(self) -> int:
        genes, rewards, paces, counter, best = self.arrays.values()
        tried = int(counter[0])
        i = tried % POPULATION
        courses = drive(weights_of(genes[i]), self._robot, COURSES, self._seed)
        rewards[i], paces[tried % _ARCHIVE] = courses["reward"].mean(), courses["pace"]
        if not tried or rewards[i] > best[0]:
            best[:] = rewards[i], *genes[i]
        counter[0] = tried = tried + 1
        if i == POPULATION - 1:
            latest = paces[np.arange(tried - POPULATION, tried) % _ARCHIVE]
            scores = novelty(latest, paces[:tried]) if self._for_novelty else rewards
            rng = np.random.default_rng((self._seed, tried))
            genes[:] = np.clip(self._breed(genes, scores, rng), -1.0, 1.0)
        return round(float(courses["time_s"].sum()) / DECISION_PERIOD_S)

    def policy(self, limits: Limits, training: Mapping[str, Any]) -> bytes:
        return of_follower(weights_of(self.arrays["best"][1:]), limits, training)

    def close(self) -> None:
        """Each candidate has closed its own environment."""
