"""Independent jobs, on this machine's cores or on a Ray cluster."""

from __future__ import annotations

import contextlib
import gc
import math
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from toponav.errors import InputError

K = TypeVar("K")
R = TypeVar("R")
Submit = Callable[[K], Future[R]]

TRIES = 4  # of a job whose worker dies
_GRACE_S = 5.0  # for a stopped job to save its work
_job: list[Callable[[Any], Any]] = []  # in a worker


def run_jobs(
    job: Callable[[K], R], keys: Sequence[K], most: int | None = None, cluster: str | None = None
) -> Iterator[tuple[K, R]]:
    """Yield each key with its job's result as it finishes, running at `most` so many at once.

    A job's error is raised once the jobs before it have finished. Closing ends those that run.
    """
    left = dict(enumerate(keys))
    if cluster:
        from toponav.experiments.cluster import on_cluster

        with on_cluster(job, cluster, TRIES) as submit:
            yield from _drain(submit, left, most)
        return
    for _ in range(TRIES):
        workers = min(most or math.inf, len(os.sched_getaffinity(0)), len(left))
        with contextlib.suppress(BrokenProcessPool), _on_cores(job, int(workers)) as submit:
            yield from _drain(submit, left, None)
            return
    raise InputError(f"a worker was killed {TRIES} times. If memory ran out, give fewer --jobs")


def _drain(submit: Submit[K, R], left: dict[int, K], most: int | None) -> Iterator[tuple[K, R]]:
    """Take each job out of `left` when it is done."""
    waiting, error = deque(left), None
    running: dict[Future[R], int] = {}
    while waiting or running:
        while waiting and len(running) < (most or math.inf):
            index = waiting.popleft()
            running[submit(left[index])] = index
        future = min(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__)
        index = running.pop(future)
        if future.exception() is None:
            yield left.pop(index), future.result()
        else:
            error, waiting = future.exception(), deque()
            running = {other: i for other, i in running.items() if i < index or _succeeded(other)}
    if error:
        raise error


def _succeeded(future: Future[Any]) -> bool:
    return future.done() and future.exception() is None


@contextlib.contextmanager
def _on_cores(job: Callable[[K], R], workers: int) -> Iterator[Submit[K, R]]:
    others = set(multiprocessing.active_children())
    # Python 3.14 no longer forks by default. Only a forked worker has our imports and logging.
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, forking, initializer=_start_worker, initargs=(job,))
    try:
        yield lambda key: pool.submit(_work, key)
    finally:
        ours = set(multiprocessing.active_children()) - others
        for worker in ours:
            worker.terminate()
        for worker in ours:
            worker.join(_GRACE_S)
            worker.kill()
        pool.shutdown()


def _start_worker(job: Callable[[Any], Any]) -> None:
    gc.freeze()  # the parent's garbage may belong to threads that a fork leaves behind
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # compiled code heeds no handler of Python's
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _job.append(job)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _work(key: Any) -> Any:
    return _job[0](key)
