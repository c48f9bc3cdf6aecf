"""The route learners by name, ours and the user's, and one seed's run of any of them."""

from __future__ import annotations

import copy
import time
from collections.abc import Sequence
from importlib.metadata import entry_points

import numpy as np

from toponav.errors import InputError
from toponav.experiments.planner_learner import PlannerLearner
from toponav.files import suggest
from toponav.geometry import Array
from toponav.learning.episodes import Learner, play
from toponav.learning.tabular.learner import RULES, Tabular
from toponav.learning.tabular.loop import DYNA, VALUE_ITERATION
from toponav.planning.learner import PLANNERS
from toponav.report.comparison import Run
from toponav.settings import CompareSettings
from toponav.sim.route_environment import RouteEnv

GROUP = "toponav.learners"


def chosen(names: Sequence[str]) -> list[str]:
    """Check the names, and that a user's learners among them load. With none, return all."""
    ours, theirs = [*PLANNERS, *RULES], entry_points(group=GROUP)
    known = ours + sorted(theirs.names)
    for name in names or known:
        if name not in known:
            raise InputError(f"unknown learner {name!r}; {suggest(name, known)}")
        if name in theirs.names:
            where = f"the learner {name!r} ({theirs[name].value})"
            if name in ours:
                raise InputError(f"{where} has the name of one of toponav's own")
            try:
                theirs[name].load()
            except Exception as error:
                raise InputError(f"{where} does not load: {error!r}") from None
    return list(dict.fromkeys(names or known))


def compiled_apart(names: Sequence[str]) -> list[str]:
    """Return learners with kernels of their own, so that two workers do not compile the same."""
    tabular = [name for name in names if name in RULES][:1]
    return tabular + [name for name in ("hierarchical", "topological") if name in names]


def family(name: str) -> str:
    if name not in RULES:
        return "The robot's planners" if name in PLANNERS else "Your own"
    if RULES[name][0] < DYNA:
        return "Without a model" if "bayes" not in name else "Bayesian"
    return "Replaying a model" if RULES[name][0] < VALUE_ITERATION else "Solving a model"


def run(name: str, seed: int, env: RouteEnv, settings: CompareSettings) -> Run:
    """Drive the trips, and then one more without exploring."""
    brief = copy.copy(env)
    brief.most_steps = 2
    _drive(_learner(name, brief, settings, seed), brief, 1)  # so that compiling is not timed
    env = copy.copy(env)
    began_s = time.process_time()
    learner = _learner(name, env, settings, seed)
    trips = _drive(learner, env, settings.trips)
    compute_s = time.process_time() - began_s
    learner.exploit()
    last = _drive(learner, env, 1)[0]
    final_s = -float(last["reward"]) if last["terminated"] else np.inf
    return Run(-trips["reward"], int((trips["terminated"] == 0).sum()), compute_s, final_s)


def _learner(name: str, env: RouteEnv, settings: CompareSettings, seed: int) -> Learner:
    env.np_random = np.random.default_rng((settings.seed, seed, 0))
    rng = np.random.default_rng((settings.seed, seed, 1))
    if name in PLANNERS:
        return PlannerLearner(PLANNERS[name], env)
    if name in RULES:
        tuning = settings.model_dump(include={"learning_rate", "epsilon"})
        tuning |= {"discount": 1.0, "scale": env.edge_s, "best_reward": 0.0}
        return Tabular(name, env, rng, settings.explore, env.initial, **tuning)
    made: Learner = entry_points(group=GROUP)[name].load()(env, rng)
    return made


def _drive(learner: Learner, env: RouteEnv, trips: int) -> Array:
    if type(learner) is Tabular:
        return learner.run(env.mdp, trips, env.most_steps)
    return play(learner, env, trips)
