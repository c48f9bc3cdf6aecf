"""One method on one seed against the processor's clock, and the drivers to measure it by."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from toponav.control.arcs import ARCS
from toponav.control.backends import Network
from toponav.control.follower import HAND_SET
from toponav.control.observation import DECISION_PERIOD_S
from toponav.experiments.judge import Driver, drive, driver_of
from toponav.experiments.motor.methods import make
from toponav.report.control_comparison import RANDOM, Run
from toponav.robot import load_robot
from toponav.settings import TrainSettings
from toponav.sim.variety import limits_for

_SHARES = (0.0, 1 / 16, 1 / 4, 1.0)  # of the time, at which the policy is judged
_WARM_UP = 1_100  # steps, after which every kernel has run


def references(robot: str | None, courses: int) -> Iterator[tuple[str, Run]]:
    rng = np.random.default_rng(0)
    drivers: dict[str, Driver] = {
        RANDOM: lambda _: rng.random(ARCS),
        "fastest arc": lambda _: -np.arange(ARCS),
        "follower": HAND_SET,
    }
    for name, driver in drivers.items():
        yield name, Run(drive(driver, robot, courses), [])


def curve_courses(courses: int) -> int:
    """Judging costs as much as learning, so a curve gets only the first few."""
    return math.ceil(courses / 4)


def policies(
    settings: TrainSettings, times_s: Sequence[float]
) -> Iterator[tuple[float, int, bytes]]:
    """Learn from scratch, and yield the seconds spent on that, steps and policy at each time."""
    torch.set_num_threads(1)
    limits = limits_for(load_robot(settings.robot) if settings.robot else None)
    robot = settings.robot and Path(settings.robot).name
    made = {"method": settings.method, "seed": settings.seed, "robot": robot}
    with contextlib.closing(make(settings)) as method:
        method.start(0.0, settings.seed)
        spent_s, steps = 0.0, 0
        for time_s in times_s:
            while spent_s < time_s:
                began_s = time.process_time()
                steps += method.step()
                spent_s += time.process_time() - began_s
            yield spent_s, steps, method.policy(limits, {**made, "steps": steps})


def run(name: str, seed: int, shared: TrainSettings) -> Run:
    settings = shared.model_copy(update={"method": name, "seed": (shared.seed + seed) % 2**32})
    if name == "dqn":  # its replay has kernels of its own, and compiling is not timed
        with contextlib.closing(make(settings)) as method:
            method.start(0.0, 0)
            steps = 0
            while steps < _WARM_UP:
                steps += method.step()
    curve, few = [], curve_courses(settings.courses)
    learning = policies(settings, [60 * settings.minutes * share for share in _SHARES])
    for share, (spent_s, steps, policy) in zip(_SHARES, learning, strict=True):
        count = settings.courses if share == 1.0 else few
        courses = drive(driver_of(Network(policy)), settings.robot, count)
        curve.append((spent_s, float(courses["reward"][:few].mean())))
        result = Run(courses, curve, steps * DECISION_PERIOD_S, spent_s, policy)
    return result
