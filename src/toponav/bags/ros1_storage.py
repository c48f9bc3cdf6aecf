"""Messages from a ROS 1 bag of format 2.0: whole, damaged, or still `.active`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from typing import IO

from rosbags.rosbag1.reader import Header, ReaderError, RecordType

from toponav.bags.storage import (
    CUT,
    DAMAGED_CHUNK,
    MAX_RECORD_BYTES,
    UNPACKING_ERRORS,
    Record,
    Topic,
    topic,
    unpack,
)

MAGIC = b"#ROSBAG V2.0\n"
_LENGTH = struct.Struct("<I")
_MALFORMED = (ReaderError, struct.error, ValueError, *UNPACKING_ERRORS)


class Ros1Storage:
    def __init__(self, open_file: Callable[[], IO[bytes]]) -> None:
        self._open = open_file
        self._topics: dict[int, Topic] = {}

    def records(
        self, wanted: Collection[Topic] | None, lose: Callable[[str], None]
    ) -> Iterator[Record]:
        indexed, chunks = 0, -1  # a bag that was closed ends with an index entry for each chunk
        with self._open() as file:
            try:
                file.read(len(MAGIC))
                for opcode, header, body, whole in _split(file):
                    if opcode == RecordType.BAGHEADER and header.get_uint64("index_pos"):
                        chunks = header.get_uint32("chunk_count")
                    elif opcode == RecordType.CHUNK_INFO:
                        indexed += 1
                    elif opcode == RecordType.CHUNK:
                        yield from self._chunk(header, body, whole, wanted, lose)
                    # The chunk being written claims no length, so its records are met here.
                    elif whole and (record := self._take(opcode, header, body, wanted)):
                        yield record
            except _MALFORMED:
                pass
        if indexed != chunks:
            lose(CUT)

    def _chunk(
        self,
        header: Header,
        body: bytes,
        whole: bool,
        wanted: Collection[Topic] | None,
        lose: Callable[[str], None],
    ) -> Iterator[Record]:
        try:
            data = unpack(header.get_string("compression"), body)
            if whole and len(data) != header.get_uint32("size"):
                raise ValueError("it does not unpack")
            for opcode, inner, inner_body, inner_whole in _split(BytesIO(data)):
                if inner_whole and (record := self._take(opcode, inner, inner_body, wanted)):
                    yield record
        except _MALFORMED as error:
            if whole:
                lose(f"{DAMAGED_CHUNK}: {error}")

    def _take(
        self, opcode: int, header: Header, body: bytes, wanted: Collection[Topic] | None
    ) -> Record | None:
        if opcode == RecordType.MSGDATA:
            found = self._topics.get(header.get_uint32("conn"))
            if found and (wanted is None or found in wanted):
                return found, header.get_time("time"), body
        elif opcode == RecordType.CONNECTION:
            names = (header.get_string("topic"), _fields(body).get_string("type"))
            self._topics[header.get_uint32("conn")] = topic(*names, "ros1")
        return None


def _fields(data: bytes) -> Header:
    return Header.read(BytesIO(_LENGTH.pack(len(data)) + data))


def _split(stream: IO[bytes]) -> Iterator[tuple[int, Header, bytes, bool]]:
    """Yield each record's opcode, header and body, and whether all of it is there."""
    while prefix := stream.read(_LENGTH.size):
        header = _fields(stream.read(_length(prefix)))
        length = _length(stream.read(_LENGTH.size))
        body = stream.read(length)
        yield header.get_uint8("op"), header, body, len(body) == length


def _length(prefix: bytes) -> int:
    (length,) = _LENGTH.unpack(prefix)
    if length > MAX_RECORD_BYTES:
        raise ValueError("a record is malformed")
    return int(length)
