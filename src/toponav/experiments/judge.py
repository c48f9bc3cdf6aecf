"""Judging a policy on courses that no training run sees, the same ones each time."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

import numpy as np

from toponav.control.arcs import STOP
from toponav.control.backends import Network
from toponav.control.follower import Weights
from toponav.control.observation import allowed
from toponav.control.policy_file import follower_weights
from toponav.files import Model
from toponav.geometry import Array
from toponav.sim.environment import DriveEnv

SEED = 2**64  # beyond every seed of training
_LEAST_ARRIVED = 0.6
_FIRST_CONTACT, _CHANCE_CONTACT = 0.1, 0.01  # shares of courses, with no follower to help

Driver = Callable[[Array], Array] | Weights  # arcs' values from an observation, or the follower


class Verdict(Model):
    """Means over the courses."""

    reward: float
    arrived: float
    contact: float
    pace: float  # share of top speed made good along the route
    guarded: float  # share of steps at which the guard stopped the robot

    def beats(self, other: Verdict | None) -> bool:
        """A policy that circles or freezes does not even beat having none."""
        reward, contact = (other.reward, other.contact) if other else (-math.inf, _FIRST_CONTACT)
        careful = self.contact <= max(contact, _CHANCE_CONTACT)
        return careful and self.arrived >= _LEAST_ARRIVED and self.reward > reward


def best_allowed(observations: Array, values: Array) -> Array:
    arcs: Array = np.where(allowed(observations), values, -math.inf).argmax(-1)
    return arcs


def driver_of(network: Network) -> Driver:
    return follower_weights(network) or network.values


def judge(
    driver: Driver,
    robot: str | None,
    courses: int,
    seed: int = SEED,
    before_course: Callable[[], None] = lambda: None,
) -> Verdict:
    return verdict_on(drive(driver, robot, courses, seed, before_course))


def verdict_on(driven: dict[str, Array]) -> Verdict:
    return Verdict(**{name: float(driven[name].mean()) for name in Verdict.model_fields})


def drive(
    driver: Driver,
    robot: str | None,
    courses: int,
    seed: int = SEED,
    before_course: Callable[[], None] = lambda: None,
) -> dict[str, Array]:
    """Return each course's figures. Nothing takes over from a driver that is stuck."""
    rows = []
    with contextlib.closing(DriveEnv(robot)) as env:
        for course in range(courses):
            before_course()
            observation, info = env.reset(seed=None if course else seed)
            total = 0.0
            while "arrived" not in info:
                if isinstance(driver, Weights):
                    arc = env.vector.follow(driver)[0]
                else:
                    worth = driver(observation)
                    sound = math.isfinite(worth.sum())
                    arc = int(best_allowed(observation, worth)) if sound else STOP
                observation, reward, _, _, info = env.step(arc)
                total += reward
            rows.append({**info, "reward": total})
    return {name: np.array([r[name] for r in rows]) for name in (*Verdict.model_fields, "time_s")}
