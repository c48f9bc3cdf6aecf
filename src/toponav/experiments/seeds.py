"""One run for each of several seeds, each with a folder of its own."""

from __future__ import annotations

import contextlib
import io
import tempfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from toponav.errors import InputError
from toponav.experiments.jobs import R, run_jobs
from toponav.experiments.parcel import Files, Parcel, read_files, write_files
from toponav.report.seeds import folder_name
from toponav.settings import EvalSettings, Seeds, TrainSettings

S = TypeVar("S", EvalSettings, TrainSettings)


def each_seed(
    work: Callable[[S, S], R], settings: S, spread: Seeds, resumed: Collection[str] = ()
) -> Iterator[tuple[int, R]]:
    """Yield each seed with its result as it finishes, once its folder is whole.

    `work` takes a seed's settings twice: with the worker's paths, and with the user's for showing.
    On a cluster it finds those files of its folder that `resumed` names.
    """
    seeds, travels = range(settings.seed, settings.seed + spread.seeds), bool(spread.cluster)
    folders = {seed: settings.out and settings.out / folder_name(seed) for seed in seeds}
    keys = [
        (seed, out, read_files(out, resumed) if out and travels else None)
        for seed, out in folders.items()
    ]
    job = partial(_run_seed, work, Parcel(settings, travels))
    for (seed, out, _), (result, files) in run_jobs(job, keys, spread.jobs, spread.cluster):
        if out:
            write_files(out, files)
        yield seed, result


def _run_seed(
    work: Callable[[S, S], R], parcel: Parcel[S], key: tuple[int, Path | None, Files | None]
) -> tuple[R, Files]:
    seed, out, files = key
    shown = parcel.settings.model_copy(update={"seed": seed, "out": out})
    with (
        parcel.opened() as opened,
        tempfile.TemporaryDirectory(prefix="toponav-") as scratch,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        if files is not None:
            write_files(out := Path(scratch), files)
        try:
            result = work(opened.model_copy(update={"seed": seed, "out": out}), shown)
        except InputError as error:
            cause = str(error).replace(scratch, str(shown.out))
            raise InputError(f"seed {seed}: {cause}") from None
        return result, read_files(Path(scratch))
