"""Judging a policy on courses that no training run sees, the same ones each time."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

import numpy as np

from toponav.control.arcs import STOP
from toponav.control.observation import allowed
from toponav.files import Model
from toponav.geometry import Array
from toponav.sim.environment import DriveEnv

SEED = 2**64  # beyond every seed of training
_LEAST_ARRIVED = 0.6


class Verdict(Model):
    """Means over the courses."""

    reward: float
    arrived: float
    contact: float
    pace: float  # share of top speed made good along the route
    guarded: float  # share of steps at which the guard stopped the robot

    def beats(self, other: Verdict | None) -> bool:
        """A policy that circles or freezes does not even beat having none."""
        return self.arrived >= _LEAST_ARRIVED and self.reward > (
            other.reward if other else -math.inf
        )


def judge(
    values: Callable[[Array], Array],
    robot: str | None,
    courses: int,
    seed: int = SEED,
    kind: str | None = None,
) -> Verdict:
    """Drive the best allowed arc by `values`, which takes an observation, with no follower."""
    rows = []
    with contextlib.closing(DriveEnv(robot, kind)) as env:
        for course in range(courses):
            observation, info = env.reset(seed=None if course else seed)
            total = 0.0
            while "arrived" not in info:
                worth = values(observation)
                arc = int(np.where(allowed(observation), worth, -math.inf).argmax())
                observation, reward, _, _, info = env.step(
                    arc if math.isfinite(worth.sum()) else STOP
                )
                total += reward
            rows.append({**info, "reward": total})
    return Verdict(
        **{name: float(np.mean([r[name] for r in rows])) for name in Verdict.model_fields}
    )
