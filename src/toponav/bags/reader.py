"""A bag as a stream of messages. Reading changes nothing, and memory does not grow with the bag."""

from __future__ import annotations

import functools
import heapq
import itertools
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from toponav.bags.folder import METADATA_NAME, contents, no_bag, open_storage
from toponav.bags.storage import DAMAGED_CHUNK, ZSTD_MAGIC, Record, Storage, Topic, unpack
from toponav.files import refusal
from toponav.sensing.standard import TRANSFORMS

__all__ = ["Bag", "Entry", "Topic"]

_MOST_LOSSES = 20  # that are listed
_DISORDER_NS = 10**9  # more than threads and queues cause


class Entry(NamedTuple):
    topic: Topic
    time_ns: int  # of recording, which need not be on the clock of the header's stamp
    message: Any  # with the fields of the ROS 2 message, and numpy arrays for numbers


class Bag:
    """A folder or a bare file. Opening reads it through once, to learn what is really there.

    Raises `InputError` if nothing can be read. Any lesser damage is listed in `losses`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()
        self.start_ns = self.end_ns = 0
        self.losses: list[str] = []
        self._cleanup = ExitStack()
        self._files: list[tuple[str, Storage]] = []
        self._damaged_files: set[str] = set()
        self._by_topic = False
        try:
            self._open()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise refusal(
                    error.filename or path, f"cannot read the bag: {error.strerror}"
                ) from None
            raise

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def topic(self, name: str) -> Topic | None:
        return next((topic for topic in self.counts if topic.name == name), None)

    def of_type(self, type_name: str) -> list[Topic]:
        """Return the topics that hold messages of a type, in an encoding that can be decoded."""
        return sorted(
            t for t in self.counts if t.type == type_name and t.encoding in ("cdr", "ros1")
        )

    def raw(self, topics: Iterable[Topic]) -> Iterator[Record]:
        """Yield topic, time and serialised message, in the order of recording.

        That is the order in the file, which holds even if the recorder's clock was set back. Only
        a file that was written one topic after another is merged by time.
        """
        wanted = dict.fromkeys(topics)
        if self._by_topic:
            return heapq.merge(*(self._written({t}) for t in wanted), key=lambda record: record[1])
        return self._written(wanted)

    def messages(self, topics: Iterable[Topic]) -> Iterator[Entry]:
        """As `raw`, decoded. The topics' types must be among ROS's standard ones."""
        return self.decoded(self.raw(topics))

    def decoded(self, records: Iterable[Record]) -> Iterator[Entry]:
        for topic, time_ns, data in records:
            try:
                message = _decoder(topic.encoding)(data, topic.type)
            except (SerdeError, ValueError, IndexError, AssertionError):
                self._lose(f"{topic.name} has messages that cannot be decoded, which are left out")
            else:
                yield Entry(topic, time_ns, message)

    def _written(self, wanted: Collection[Topic]) -> Iterator[Record]:
        files = (
            storage.records(wanted, functools.partial(self._damaged_data, name))
            for name, storage in self._files
        )
        # A topic that is over, as /tf_static soon is, need not be sought to the end of the bag.
        count = None if self._damaged_files else sum(self.counts[topic] for topic in wanted)
        for topic, time_ns, data in itertools.islice(itertools.chain.from_iterable(files), count):
            if data.startswith(ZSTD_MAGIC) and topic.encoding == "cdr":  # CDR starts with 0
                data = unpack("zstd", data)
            yield topic, time_ns, data

    def _open(self) -> None:
        files, promised, self.losses = contents(self.path)
        for file in files:
            if storage := open_storage(file, self._scratch):
                self._files.append((file.name, storage))
            else:
                self._lose(f"{file.name} is empty, or is no bag")
        if not self._files:
            raise no_bag(files[0])
        listed = list(self.losses)
        self._survey()
        # Such a chunk may have declared topics, which the index at the end has now declared again.
        if any(DAMAGED_CHUNK in loss for loss in self.losses):
            self.losses = listed
            self.counts.clear()
            self.start_ns = self.end_ns = 0
            self._survey()
        if not (total := sum(self.counts.values())):
            raise refusal(self.path, "; ".join(["the bag holds no message", *self.losses]))
        if promised and promised > total:
            self._lose(f"{promised - total} of the {promised} messages in {METADATA_NAME} are lost")

    def _survey(self) -> None:
        """Count the messages, and find the damage and the order in which they were written."""
        counts, latest = self.counts, dict[Topic, int]()
        behind = set_back = False
        for name, storage in self._files:
            for topic, time_ns, _ in storage.records(None, functools.partial(self._damaged, name)):
                if not counts:
                    self.start_ns = self.end_ns = time_ns
                elif time_ns >= self.end_ns:
                    self.end_ns = time_ns
                elif time_ns < self.end_ns - _DISORDER_NS:
                    self.start_ns, behind = min(self.start_ns, time_ns), True
                    set_back = set_back or time_ns < latest.get(topic, time_ns) - _DISORDER_NS
                else:
                    self.start_ns = min(self.start_ns, time_ns)
                counts[topic] += 1
                latest[topic] = time_ns
        self._by_topic = behind and not set_back

    def _damaged(self, name: str, what: str) -> None:
        self._damaged_files.add(name)
        count, elapsed_s = sum(self.counts.values()), (self.end_ns - self.start_ns) / 1e9
        self._lose(f"{name} {what} (after {count} messages and {elapsed_s:.1f} s of the bag)")

    def _damaged_data(self, name: str, what: str) -> None:
        """The survey does not read the contents of a database's messages."""
        if name not in self._damaged_files:
            self._lose(f"{name} {what}")

    def _lose(self, what: str) -> None:
        if len(self.losses) < _MOST_LOSSES and what not in self.losses:
            self.losses.append(what)

    def _scratch(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="toponav-")))


@functools.cache
def _decoder(encoding: str) -> Callable[[bytes, str], Any]:
    """The definitions come from rosbags, since Humble's bags hold none."""
    if encoding == "cdr":
        return get_typestore(Stores.ROS2_JAZZY).deserialize_cdr
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store.deserialize_ros1
