"""Messages from a rosbag2 sqlite3 file, whole or damaged."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from toponav.bags.sqlite_pages import message_rows
from toponav.bags.storage import Record, Topic, topic

MAGIC = b"SQLite format 3\0"


class SqliteStorage:
    def __init__(self, path: Path, is_copy: bool) -> None:
        """Only a copy is opened as usual, since SQLite folds any journal into the file."""
        self._path = path
        self._uri = path.resolve().as_uri() + ("" if is_copy else "?mode=ro&immutable=1")

    def records(
        self, wanted: Collection[Topic] | None, lose: Callable[[str], None]
    ) -> Iterator[Record]:
        topics: dict[int, Topic] | None = None
        last = -1
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                # Without this, SQLite refuses a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
                topics = {int(key): topic(*map(str, names)) for key, *names in rows}
                topics = {k: one for k, one in topics.items() if wanted is None or one in wanted}
                if self._path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                    raise ValueError("SQLite would fill the last page with zeros")
                data_column = "x''" if wanted is None else "data"
                for row, key, time_ns, data in database.execute(
                    f"SELECT id, topic_id, timestamp, {data_column} FROM messages NOT INDEXED "
                    f"WHERE topic_id IN ({','.join(map(str, topics))}) ORDER BY id"
                ):
                    if type(row) is type(time_ns) is int and type(data) is bytes and key in topics:
                        last = row
                        yield topics[key], time_ns, data
            return
        except (sqlite3.Error, TypeError, ValueError) as error:
            if topics is None:
                lose(f"cannot be read as a bag: {error}")
                return
        with self._path.open("rb") as file:
            for row, key, time_ns, data in message_rows(file):
                if row > last and key in topics:
                    yield topics[key], time_ns, data
        lose("is cut short or has damaged pages; every whole message is read")
