"""`toponav compare`: every learner on every seed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from toponav.errors import InputError
from toponav.experiments import route_learners
from toponav.experiments.jobs import R, run_jobs
from toponav.report.comparison import Comparison, heading, line, write
from toponav.report.side_by_side import prepare_out
from toponav.settings import CompareSettings
from toponav.sim.route_environment import route_env

Job = Callable[[str, int], R]  # takes a learner's name and a seed's number
_MOST_TRIPS = 100_000


def compare(settings: CompareSettings) -> int:
    """Print a line for each learner, and keep those that finished however the run ends."""
    if settings.trips * settings.seeds > _MOST_TRIPS:
        raise InputError(f"trips times seeds should be at most {_MOST_TRIPS:,}")
    names = route_learners.chosen(settings.learners)
    env = route_env(settings)
    if settings.out:
        prepare_out(settings.out)
    start, goal = env.roads.xy[[env.start, env.goal]].round(3).tolist()
    families = {name: route_learners.family(name) for name in names}
    given = settings.model_dump(mode="json", exclude={"minutes", "courses"})
    result = Comparison(given, start, goal, len(env.roads.xy), env.optimum_s, families, {})
    print(heading(result), flush=True)
    job = partial(route_learners.run, env=env, settings=settings)
    first = route_learners.compiled_apart(names)
    try:
        for name, runs in in_parallel(job, names, settings, first):
            result.learners[name] = runs
            print(line(result, name), flush=True)
    except KeyboardInterrupt:
        pass
    finally:
        if settings.out and result.learners:
            print(f"Report: {write(result, settings.out).resolve()}")
    return int(len(result.learners) < len(names))


def in_parallel(
    job: Job[R], names: Sequence[str], settings: CompareSettings, first: Sequence[str] = ()
) -> Iterator[tuple[str, list[R]]]:
    """Yield each learner's runs, in order. One seed of each of `first` goes ahead of the rest."""
    waiting, seeds = deque(names), range(settings.seeds)
    keys = list(dict.fromkeys((*product(first, [0]), *product(names, seeds))))
    runs: dict[tuple[str, int], R] = {}
    for key, run in run_jobs(partial(_call, job), keys, settings.jobs, settings.cluster):
        runs[key] = run
        while waiting and all((waiting[0], seed) in runs for seed in seeds):
            name = waiting.popleft()
            yield name, [runs[name, seed] for seed in seeds]


def _call(job: Job[R], key: tuple[str, int]) -> R:
    return job(*key)
