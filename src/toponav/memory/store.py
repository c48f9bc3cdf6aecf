"""The site memory's folder: one SQLite database, its last good snapshot, and a lock."""

from __future__ import annotations

import fcntl
import logging
import math
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from toponav.errors import InputError
from toponav.memory import database

FILE_NAME = "site.sqlite3"
SNAPSHOT_NAME = "snapshot.sqlite3"
LOCK_NAME = "lock"  # its time of change is that of the last write, which damage cannot alter
FIRST_SNAPSHOT_S = 60.0
SNAPSHOT_PERIOD_S = 600.0  # each is a whole copy, and robots have SD cards
# A robot writes less often than this, so each of its writes waits for the disk. A simulation
# writes far more often, and most of its writes do not.
SYNC_PERIOD_S = 0.5

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Store:
    """Holds the folder locked from opening to `close`, so that two stacks cannot share it.

    Values are numbers, text, bytes or None, and rows are given whole, ids included. `schema`
    should not declare a column type that turns text into numbers or numbers into text.
    """

    def __init__(self, folder: Path, schema: str, version: int) -> None:
        self.path = folder / FILE_NAME
        self._snapshot = folder / SNAPSHOT_NAME
        self._schema, self._version = schema, version
        self._db: sqlite3.Connection | None = None
        self._copier: threading.Thread | None = None
        self._snapshot_due_s = time.monotonic() + FIRST_SNAPSHOT_S
        self._synced_s = -math.inf
        with self._explaining():
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = (folder / LOCK_NAME).open("ab")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._refuse_foreign(self.path)
            except (OSError, InputError):
                self._lock.close()
                raise

    def load(self, build: Callable[[], T]) -> T:
        """What `build` makes of the file, or else of the snapshot, or else of an empty memory.

        `build` calls `read`, and raises ValueError, TypeError or LookupError on nonsense. Being
        called again then, it must start afresh each time.
        """
        faults: list[str] = []
        aside: Path | None = None
        with self._explaining():
            for source in (self.path, self._snapshot):
                self._disconnect()
                self._refuse_foreign(source)
                if not database.with_logs(source) and not self._snapshot.exists():
                    continue
                try:
                    if not source.exists() or not source.stat().st_size:
                        raise ValueError("missing or empty")
                    if source != self.path:
                        database.copy(source, self.path)
                    built = self._build(build)
                except Exception as error:
                    if isinstance(error, InputError) or not database.is_damage(error):
                        raise
                    faults.append(f"{source.name}: {error}")
                    aside = self._set_aside(source, aside)
                else:
                    self._state_loss(faults, aside)
                    return built
            self._state_loss(faults, aside)
            database.create(self.path, self._schema, self._version)
            return self._build(build)

    def read(self, table: str) -> list[tuple[Any, ...]]:
        """All rows, in the order of the first column."""
        return list(database.rows(self._connection(), table))

    def write(
        self, tables: Mapping[str, Iterable[Sequence[Any]]], clear: Collection[str] = ()
    ) -> None:
        """Empty the tables in `clear`, then add or replace rows: all of it or none."""
        db, now_s = self._connection(), time.monotonic()
        sync = now_s - self._synced_s >= SYNC_PERIOD_S
        with self._explaining():
            db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with db:
                for table in clear:
                    db.execute(f"DELETE FROM {table}")
                for table, given in tables.items():
                    if rows := [(*row, database.checksum(row)) for row in given]:
                        slots = ",".join("?" * len(rows[0]))
                        db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({slots})", rows)
            os.utime(self._lock.fileno())
        if sync:
            self._synced_s = now_s
        if now_s >= self._snapshot_due_s and not (self._copier and self._copier.is_alive()):
            self._snapshot_due_s = now_s + SNAPSHOT_PERIOD_S
            self._copier = threading.Thread(target=self._take_snapshot, daemon=True)
            self._copier.start()

    def close(self) -> None:
        if self._copier:
            self._copier.join()
        if self._db:
            self._disconnect()
            self._take_snapshot()
        self._lock.close()

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self.load(lambda: None)
        assert self._db is not None
        return self._db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _build(self, build: Callable[[], T]) -> T:
        if self._lock.closed:
            raise self._unusable(self.path, "it has been closed")
        self._db = sqlite3.connect(self.path, timeout=1.0)
        try:
            database.check_structure(self._db)
            self._db.execute("PRAGMA journal_mode = WAL")
            return build()
        except BaseException:
            self._disconnect()  # so that `close` takes no snapshot of it
            raise

    def _take_snapshot(self) -> None:
        try:
            database.copy(self.path, self._snapshot)
        except (OSError, sqlite3.Error, ValueError) as error:
            _log.error("%s: no new snapshot was taken: %s", self.path, error)

    def _set_aside(self, source: Path, aside: Path | None) -> Path | None:
        files = database.with_logs(source)
        if source != self.path:
            for copied in database.with_logs(self.path):
                copied.unlink()
        for file in files:
            prefix = time.strftime("damaged-%Y%m%d-%H%M%S-")
            aside = aside or Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))
            file.rename(aside / file.name)
        return aside

    def _state_loss(self, faults: list[str], aside: Path | None) -> None:
        if not faults:
            return
        written_s = os.fstat(self._lock.fileno()).st_mtime
        if self._snapshot.exists():
            taken_s = self._snapshot.stat().st_mtime
            span = timedelta(seconds=math.ceil(max(written_s - taken_s, 0.0)))
            loss = f"Loaded the snapshot of {date(taken_s)}; the {span} (h:m:s) after it is lost"
        else:
            loss = f"There is no good snapshot, so all learned up to {date(written_s)} is lost"
        kept = f" The damaged files are kept in {aside}." if aside else ""
        _log.warning("The site memory is damaged (%s). %s.%s", "; ".join(faults), loss, kept)

    def _refuse_foreign(self, path: Path) -> None:
        if cause := database.refusal(path, self._version):
            raise self._unusable(path, f"{cause}; give another --memory folder")

    @staticmethod
    def _unusable(path: Path, cause: object) -> InputError:
        return InputError(f"{path}: cannot use this site memory: {cause}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn whatever an unusable folder or disk causes into one message."""
        try:
            yield
        except BlockingIOError:
            raise self._unusable(self.path, "another toponav is using it") from None
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(self.path, error) from None


def date(time_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time_s))
