"""Messages from an MCAP file, whole or damaged."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from typing import IO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema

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

MAGIC = b"\x89MCAP0\r\n"
_PREFIX = struct.Struct("<BQ")  # opcode and length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel and log time
_MESSAGE_OPCODE = int(Opcode.MESSAGE)
_MALFORMED = (McapError, struct.error, ValueError, OverflowError, *UNPACKING_ERRORS)


class McapStorage:
    def __init__(self, open_file: Callable[[], IO[bytes]]) -> None:
        self._open = open_file
        self._types: dict[int, str] = {}
        self._topics: dict[int, Topic] = {}

    def records(
        self, wanted: Collection[Topic] | None, lose: Callable[[str], None]
    ) -> Iterator[Record]:
        with self._open() as file:
            try:
                file.read(len(MAGIC))
                for opcode, body, whole in _split(file):
                    if opcode == Opcode.FOOTER:
                        return
                    if opcode == Opcode.CHUNK:
                        yield from self._chunk(body, whole, wanted, lose)
                    elif whole and (record := self._take(opcode, body, wanted)):
                        yield record
            except _MALFORMED:
                pass
        lose(CUT)

    def _chunk(
        self,
        body: bytes,
        whole: bool,
        wanted: Collection[Topic] | None,
        lose: Callable[[str], None],
    ) -> Iterator[Record]:
        """A chunk that is cut gives the messages before the cut, and a corrupt one gives none."""
        try:
            chunk = Chunk.read(ReadDataStream(BytesIO(body)))
            data = unpack(chunk.compression, chunk.data)
            if whole and len(data) != chunk.uncompressed_size:
                raise ValueError("it does not unpack")
            if whole and chunk.uncompressed_crc not in (0, zlib.crc32(data)):
                raise ValueError("its checksum is wrong")
            for opcode, inner, inner_whole in _split(BytesIO(data)):
                if inner_whole and (record := self._take(opcode, inner, wanted)):
                    yield record
        except _MALFORMED as error:
            if whole:
                lose(f"{DAMAGED_CHUNK}: {error}")

    def _take(self, opcode: int, body: bytes, wanted: Collection[Topic] | None) -> Record | None:
        if opcode == _MESSAGE_OPCODE:
            channel_id, time_ns = _MESSAGE.unpack_from(body)
            found = self._topics.get(channel_id)
            if found and (wanted is None or found in wanted):
                return found, time_ns, body[_MESSAGE.size :]
        elif opcode == Opcode.SCHEMA:
            schema = Schema.read(ReadDataStream(BytesIO(body)))
            self._types[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(ReadDataStream(BytesIO(body)))
            type_name = self._types.get(channel.schema_id, "")
            self._topics[channel.id] = topic(channel.topic, type_name, channel.message_encoding)
        return None


def _split(stream: IO[bytes]) -> Iterator[tuple[int, bytes, bool]]:
    """Yield each record's opcode and body, and whether all of it is there."""
    while prefix := stream.read(_PREFIX.size):
        opcode, length = _PREFIX.unpack(prefix)
        if not opcode or length > MAX_RECORD_BYTES:  # power loss can leave a tail of zeros
            raise ValueError("a record is malformed")
        body = stream.read(length)
        yield opcode, body, len(body) == length
