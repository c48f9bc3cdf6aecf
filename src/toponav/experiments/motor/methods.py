"""The methods by name."""

from __future__ import annotations

from collections.abc import Callable

from toponav.experiments.motor import rules, search
from toponav.experiments.motor.deep import Deep
from toponav.experiments.motor.method import Method
from toponav.experiments.motor.online import Online
from toponav.settings import BASELINES, TrainSettings

RULES: dict[str, Callable[[], rules.Rule]] = {
    "hexagon-q": rules.Hexagon,
    "continuous-q": rules.Continuous,
    "lazy-q": rules.Lazy,
    "modular-q": rules.Modular,
    "linear-q": rules.Linear,
    "fourier-q": rules.Fourier,
}
SEARCHES = {
    "evolution": (search.evolution_strategy, False),
    "genetic": (search.genetic_algorithm, False),
    "novelty": (search.genetic_algorithm, True),
}


def make(settings: TrainSettings) -> Method:
    name, robot = settings.method, settings.robot
    if name in RULES:
        return Online(RULES[name](), robot)
    if name in SEARCHES:
        return search.Search(*SEARCHES[name], robot, settings.seed)
    if name in BASELINES:
        from toponav.experiments.motor.baselines import Baseline

        return Baseline(name, robot, settings.seed)
    return Deep(settings)


def family(name: str) -> str:
    if name in RULES:
        return "Q-learning without a network"
    return "Searching the follower's weights" if name in SEARCHES else "Neural networks"
