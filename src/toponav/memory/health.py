"""The state of a site memory's folder, found without changing it."""

from __future__ import annotations

import fcntl
import os
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from toponav.files import nearest_existing
from toponav.memory import database
from toponav.memory.store import FILE_NAME, LOCK_NAME, SNAPSHOT_NAME


@dataclass
class Health:
    folder: Path
    unusable: str = ""  # why a stack would refuse to start
    damage: str = ""  # what a stack would recover from
    in_use: bool = False
    has_snapshot: bool = False
    size_bytes: int = 0
    free_bytes: int = 0


def inspect(folder: Path, version: int) -> Health:
    health, path = Health(folder), folder / FILE_NAME
    try:
        nearest = nearest_existing(folder)
        files = database.with_logs(path)
        if not nearest.is_dir():
            health.unusable = f"{nearest} is not a folder"
        elif denied := [p for p in (nearest, *files) if not os.access(p, os.W_OK)]:
            health.unusable = f"this user cannot write to {denied[0]}"
        else:
            health.unusable = database.refusal(path, version)
            health.in_use = _is_locked(folder / LOCK_NAME)
            health.has_snapshot = (folder / SNAPSHOT_NAME).exists()
            health.size_bytes = sum(file.stat().st_size for file in files)
            health.free_bytes = shutil.disk_usage(nearest).free
            if (health.size_bytes or health.has_snapshot) and not health.in_use:
                health.damage = _damage(path)
    except (OSError, sqlite3.Error) as error:
        health.unusable = str(error)
    return health


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _damage(path: Path) -> str:
    try:
        with database.open_copy(path) as db:
            database.check_whole(db)
    except (sqlite3.Error, ValueError) as error:
        if not database.is_damage(error):
            raise
        return str(error)
    return ""
