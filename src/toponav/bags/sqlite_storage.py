"""Messages from a rosbag2 sqlite3 file, whole or damaged."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from toponav.bags.storage import CUT, Record, Topic, topic

MAGIC = b"SQLite format 3\0"
_MOST_ROWS = 2**40


class SqliteStorage:
    def __init__(self, path: Path, is_copy: bool) -> None:
        """Only a copy is opened as usual, since SQLite folds any journal into the file."""
        self._uri = path.resolve().as_uri() + ("" if is_copy else "?mode=ro&immutable=1")

    def records(
        self, wanted: Collection[Topic] | None, lose: Callable[[str], None]
    ) -> Iterator[Record]:
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                # Without this, SQLite refuses a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
                topics = {int(key): topic(*map(str, names)) for key, *names in rows}
                yield from _messages(database, topics, wanted, lose)
        except (sqlite3.Error, TypeError, ValueError) as error:
            lose(f"cannot be read as a bag: {error}")


def _messages(
    database: sqlite3.Connection,
    topics: dict[int, Topic],
    wanted: Collection[Topic] | None,
    lose: Callable[[str], None],
) -> Iterator[Record]:
    keys = ",".join(str(key) for key, found in topics.items() if wanted is None or found in wanted)
    data_column = "x''" if wanted is None else "data"
    query = (
        f"SELECT id, topic_id, timestamp, {data_column} FROM messages NOT INDEXED "
        f"WHERE id > ? AND topic_id IN ({keys}) ORDER BY id"
    )
    last, skipped = -1, 0
    while skipped < _MOST_ROWS:
        try:
            for row, key, time_ns, data in database.execute(query, (last + skipped,)):
                if skipped:
                    lose("has damaged pages, which are left out")
                last, skipped = row, 0
                if type(time_ns) is int and type(data) is bytes:
                    yield topics[key], time_ns, data
            break
        except sqlite3.DatabaseError:
            skipped = 2 * skipped + 1  # look for a sound page further on
    if skipped:
        lose(CUT)
