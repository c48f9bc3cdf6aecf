"""One SQLite file of a site memory: making, recognising, checking and copying it.

SQLite's own check covers the structure only, so each row ends with a checksum of ours.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

APPLICATION_ID = int.from_bytes(b"TPNV", "big")
_HEADER = struct.Struct(">16s44xi4xi")  # magic, user_version, application_id
_LOG_HEADER_BYTES = 32  # they change whenever the write-ahead log starts afresh
_COPY_TRIES = 20
_pack_number = struct.Struct("<d").pack
_CONTENT_FAULTS = ("no such", "Could not decode", "unsupported file format", "malformed")


def checksum(row: Iterable[Any]) -> int:
    """The same before and after storing, which may turn 1.0 into 1, -0.0 into 0, NaN into NULL."""
    total = 0
    for value in row:
        if isinstance(value, str):
            total = zlib.crc32(value.encode(), total)
        elif isinstance(value, (bytes, bytearray, memoryview)):
            total = zlib.crc32(value, total)
        elif value is not None and value == value:
            total = zlib.crc32(_pack_number(value + 0.0), total)
    return total


def is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, rather than a full disk or a permission."""
    if isinstance(error, sqlite3.OperationalError):
        return str(error).startswith(_CONTENT_FAULTS)
    return isinstance(error, (sqlite3.DatabaseError, ValueError, TypeError, LookupError))


def refusal(path: Path, version: int) -> str:
    """Why this file is not ours to touch, or "". Opening it with SQLite could change it."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        magic, found, application = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic != b"SQLite format 3\0" or path.stat().st_size < _HEADER.size:
        return ""
    if application != APPLICATION_ID:
        return "it is some other program's database"
    return "" if found == version else f"its format is {found}, and this toponav reads {version}"


def tables(db: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    return [name for (name,) in db.execute(query)]


def rows(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    for stored in db.execute(f"SELECT * FROM {table} ORDER BY 1"):
        if checksum(row := stored[:-1]) != stored[-1]:
            raise ValueError(f"a row of {table} is not as it was written")
        yield row


def check_structure(db: sqlite3.Connection) -> None:
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise ValueError(" ".join(verdict.split()))


def check_whole(db: sqlite3.Connection) -> None:
    check_structure(db)
    if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise ValueError("it is empty")
    for table in tables(db):
        for _ in rows(db, table):
            pass


def create(path: Path, schema: str, version: int) -> None:
    with _replacing(path) as db:
        db.executescript(schema)
        for table in tables(db):
            db.execute(f"ALTER TABLE {table} ADD COLUMN row_checksum")
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {version}")


def copy(source: Path, path: Path) -> None:
    """Replace `path` by what is committed in `source`, unless that is damaged.

    In write-ahead mode this does not hold up whoever is writing to `source`.
    """
    with _replacing(path) as db:
        with closing(sqlite3.connect(source)) as original:
            original.backup(db)
        db.execute("PRAGMA journal_mode = OFF")  # the copy inherits write-ahead mode
        check_whole(db)


@contextmanager
def open_copy(path: Path) -> Iterator[sqlite3.Connection]:
    """A private copy of what is committed in `path`. Even reading it would write beside it.

    A writer may be at work. Each page that it changes in the file comes from the log, so the file
    and then the log make a whole copy, unless the log started afresh in between.
    """
    log = path.with_name(f"{path.name}-wal")
    with tempfile.TemporaryDirectory() as scratch:
        copied = Path(scratch, path.name)
        for _ in range(_COPY_TRIES):
            _remove(copied)
            before = _generation(path, log)
            for file in (path, log):
                with suppress(FileNotFoundError):
                    shutil.copyfile(file, copied.with_name(file.name))
            if _generation(path, log) == before:
                break
        else:
            raise OSError("it changes faster than it can be copied; try again")
        with closing(sqlite3.connect(copied)) as db:
            yield db


def _generation(path: Path, log: Path) -> bytes | int:
    with suppress(FileNotFoundError), log.open("rb") as file:
        return file.read(_LOG_HEADER_BYTES)
    return path.stat().st_mtime_ns if path.exists() else 0


def with_logs(path: Path) -> list[Path]:
    """Those of a database's files that exist, itself first."""
    names = (path.name + ending for ending in ("", "-wal", "-shm", "-journal"))
    return [file for file in map(path.with_name, names) if file.exists()]


@contextmanager
def _replacing(path: Path) -> Iterator[sqlite3.Connection]:
    """A new database that takes the place of `path` whole or not at all."""
    draft = path.with_suffix(".draft")
    try:
        _remove(draft)  # left by a kill
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            yield db
        sync_path(draft)
        draft.replace(path)
        sync_path(path.parent)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    for file in with_logs(path):
        file.unlink()


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
