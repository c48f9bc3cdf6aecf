"""Reading a site memory's folder without changing it, also while a stack writes to it."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from toponav.errors import InputError
from toponav.files import exists, refusal
from toponav.memory import database
from toponav.memory.store import FILE_NAME, SNAPSHOT_NAME, date

T = TypeVar("T")
ReadTable = Callable[[str], list[tuple[Any, ...]]]


def read_folder(folder: Path, version: int, build: Callable[[ReadTable], T]) -> tuple[T, str]:
    """What `build` makes of the file or else of the snapshot, and in that case a warning.

    `build` raises ValueError, TypeError or LookupError on nonsense, as for `Store.load`.
    """
    faults = []
    try:
        _check_folder(folder)
        for path in (folder / FILE_NAME, folder / SNAPSHOT_NAME):
            try:
                built = _read_file(path, version, build)
            except Exception as error:
                if isinstance(error, InputError) or not database.is_damage(error):
                    raise
                faults.append(f"{path.name}: {error}")
            else:
                if not faults:
                    return built, ""
                taken = date(path.stat().st_mtime)
                return (
                    built,
                    f"The site memory is damaged ({faults[0]}); read its snapshot of {taken}.",
                )
    except (OSError, sqlite3.Error) as error:
        raise refusal(folder, f"cannot read this site memory: {error}") from None
    raise refusal(folder, f"the site memory is damaged ({'; '.join(faults)})")


def _check_folder(folder: Path) -> None:
    if not exists(folder):
        raise refusal(folder, "there is no such site memory")
    if not folder.is_dir():
        raise refusal(folder, "a site memory is a folder, and this is a file")
    if not any(exists(folder / name) for name in (FILE_NAME, SNAPSHOT_NAME)):
        raise refusal(folder, f"this folder holds no site memory: it has no {FILE_NAME}")


def _read_file(path: Path, version: int, build: Callable[[ReadTable], T]) -> T:
    if not path.is_file() or not path.stat().st_size:
        raise ValueError("missing or empty")
    if cause := database.refusal(path, version):
        raise refusal(path, f"cannot read this site memory: {cause}")
    with database.open_copy(path) as db:
        database.check_structure(db)
        return build(lambda table: list(database.rows(db, table)))
