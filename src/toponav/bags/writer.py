"""Writing a rosbag2 folder of MCAP files, which never replaces anything.

The `mcap` library writes the files, because that of `rosbags` cannot flush one on demand.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import Writer

from toponav.bags.place import check_room
from toponav.bags.standard import STORE, Topic
from toponav.memory.database import sync_path

# Humble's parser fails on version 9's list of QoS profiles. Later ones read both.
METADATA_VERSION = 8
# A file's index stays in memory until it is closed, and FAT32 takes no file over 4 GB.
SPLIT_BYTES, SPLIT_FLUSHES = 1_000_000_000, 3600
_FOR_EVER = {"sec": 9223372036, "nsec": 854775807}  # RMW_DURATION_INFINITE


def _qos_profiles(topic: Topic) -> str:
    """Return them as rosbag2 spells them up to version 8, with rmw's numbers."""
    profile = {
        "history": 1,  # keep last
        "depth": topic.depth,
        "reliability": 1,  # reliable, which a best-effort reader hears too
        "durability": 1 if topic.latched else 2,
        "deadline": dict(_FOR_EVER),
        "lifespan": dict(_FOR_EVER),
        "liveliness": 1,  # automatic
        "liveliness_lease_duration": dict(_FOR_EVER),
        "avoid_ros_namespace_conventions": False,
    }
    return yaml.safe_dump([profile], sort_keys=False)


@dataclass
class _Span:
    """Of one file."""

    name: str
    first_ns: int
    last_ns: int = 0
    count: int = 0


class _File:
    def __init__(self, path: Path) -> None:
        self.stream, self.flushes = path.open("xb"), 0
        self.mcap = Writer(self.stream)
        self.mcap.start("ros2")
        self._schemas: dict[str, int] = {}
        self._channels: dict[Topic, int] = {}

    def channel(self, topic: Topic) -> int:
        if topic not in self._channels:
            if topic.type not in self._schemas:
                text = STORE.generate_msgdef(topic.type, ros_version=2)[0].encode()
                self._schemas[topic.type] = self.mcap.register_schema(topic.type, "ros2msg", text)
            facts = {
                "offered_qos_profiles": _qos_profiles(topic),
                "topic_type_hash": STORE.hash_rihs01(topic.type),
            }
            schema = self._schemas[topic.type]
            self._channels[topic] = self.mcap.register_channel(topic.name, "cdr", schema, facts)
        return self._channels[topic]

    def sync(self) -> None:
        self.stream.flush()
        os.fsync(self.stream.fileno())


class BagWriter:
    """Any method may raise OSError. What was flushed before then can still be read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: _File | None = None
        self._spans: list[_Span] = []
        self._counts: Counter[Topic] = Counter()

    def write(self, topic: Topic, log_ns: int, data: bytes) -> None:
        """Times must not fall."""
        file = self._file or self._open(log_ns)
        file.mcap.add_message(file.channel(topic), log_ns, data, log_ns)
        span = self._spans[-1]
        span.last_ns, span.count = log_ns, span.count + 1
        self._counts[topic] += 1

    def flush(self) -> None:
        """Put all that was written on the disk itself."""
        if file := self._file:
            file.mcap.flush()  # type: ignore[no-untyped-call]
            file.sync()
            file.flushes += 1
            if file.stream.tell() >= SPLIT_BYTES or file.flushes >= SPLIT_FLUSHES:
                self._finish_file()
            check_room(self._folder)

    def close(self) -> None:
        self._finish_file()
        if self._spans:
            draft = self._folder / "metadata.draft"
            with draft.open("w", encoding="utf-8") as stream:
                yaml.safe_dump({"rosbag2_bagfile_information": self._metadata()}, stream)
                stream.flush()
                os.fsync(stream.fileno())
            draft.rename(self._folder / "metadata.yaml")

    def discard(self) -> None:
        """Remove the files that this writer made."""
        self._finish_file()
        for span in self._spans:
            (self._folder / span.name).unlink()
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def _open(self, log_ns: int) -> _File:
        self._folder.mkdir(parents=True, exist_ok=True)
        name = f"{self._folder.absolute().name}_{len(self._spans)}.mcap"
        self._file = _File(self._folder / name)
        self._spans.append(_Span(name, log_ns))
        for folder in (
            self._folder,
            self._folder.absolute().parent,
        ):  # or power loss takes the name
            sync_path(folder)
        return self._file

    def _finish_file(self) -> None:
        file, self._file = self._file, None
        if file:
            with file.stream:
                own = yaml.safe_dump(self._metadata())
                file.mcap.add_metadata("rosbag2", {"serialized_metadata": own})
                file.mcap.finish()  # type: ignore[no-untyped-call]
                file.sync()

    def _metadata(self) -> dict[str, Any]:
        spans = self._spans
        topics = [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _qos_profiles(topic),
                    "type_description_hash": STORE.hash_rihs01(topic.type),
                },
                "message_count": count,
            }
            for topic, count in self._counts.items()
        ]
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **_extent(spans),
            "topics_with_message_count": topics,
            "compression_format": "",  # MCAP compresses its own chunks
            "compression_mode": "",
            "relative_file_paths": [span.name for span in spans],
            "files": [{"path": span.name, **_extent([span])} for span in spans],
            "custom_data": {},
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }


def _extent(spans: list[_Span]) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": spans[0].first_ns},
        "duration": {"nanoseconds": spans[-1].last_ns - spans[0].first_ns},
        "message_count": sum(span.count for span in spans),
    }
