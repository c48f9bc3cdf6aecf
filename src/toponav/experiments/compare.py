"""`toponav compare`: every learner on every seed, a process for each core."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import Any, TypeVar

from toponav.errors import InputError
from toponav.experiments import route_learners
from toponav.report.comparison import Comparison, heading, line, write
from toponav.report.side_by_side import prepare_out
from toponav.settings import CompareSettings
from toponav.sim.route_environment import route_env

R = TypeVar("R")
Job = Callable[[str, int], R]  # takes a learner's name and a seed's number
_MOST_TRIPS = 100_000
_job: list[Job[Any]] = []  # in a worker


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
        for name, runs in in_parallel(job, names, settings.seeds, settings.jobs, first):
            result.learners[name] = runs
            print(line(result, name), flush=True)
    except KeyboardInterrupt:
        pass
    finally:
        if settings.out and result.learners:
            print(f"Report: {write(result, settings.out).resolve()}")
    return int(len(result.learners) < len(names))


def in_parallel(
    job: Job[R], names: Sequence[str], seeds: int, jobs: int | None, first: Sequence[str] = ()
) -> Iterator[tuple[str, list[R]]]:
    """Yield each learner's runs, in order. One seed of each of `first` goes ahead of the rest."""
    workers = min(jobs or math.inf, len(os.sched_getaffinity(0)), len(names) * seeds)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(int(workers), initializer=_start_worker, initargs=(job,))
    try:
        order = dict.fromkeys((*product(first, [0]), *product(names, range(seeds))))
        futures = {key: pool.submit(_work, *key) for key in order}
        for name in names:
            yield name, [futures[name, seed].result() for seed in range(seeds)]
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # compiled code heeds no signal that Python handles
        pool.shutdown()


def _start_worker(job: Job[Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _job.append(job)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _work(name: str, seed: int) -> Any:
    return _job[0](name, seed)
