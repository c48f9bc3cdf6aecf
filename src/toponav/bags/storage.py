"""What the readers of the three storage formats share.

Each walks its file from the start and needs no index. The libraries' own readers refuse a file
whose end is missing, and rosbags holds a ROS 1 bag's whole index in memory.
"""

from __future__ import annotations

import bz2
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from typing import IO, Any, NamedTuple, Protocol

import lz4.frame
import zstandard

MAX_RECORD_BYTES = 2**28
CUT = "is cut short, or its rest is unreadable"
DAMAGED_CHUNK = "has a damaged chunk, which is left out"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# What the decompressors raise on damage.
UNPACKING_ERRORS = (zstandard.ZstdError, RuntimeError, OSError, EOFError)
_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "zstd": lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
    "lz4": lz4.frame.LZ4FrameFile,
    "bz2": bz2.BZ2File,
}


class Topic(NamedTuple):
    name: str  # with a slash in front
    type: str  # as ROS 2 writes it: sensor_msgs/msg/LaserScan
    encoding: str  # cdr, ros1, or one that cannot be decoded


Record = tuple[Topic, int, bytes]  # with the time of recording in nanoseconds


class Storage(Protocol):
    def records(
        self, wanted: Collection[Topic] | None, lose: Callable[[str], None]
    ) -> Iterator[Record]:
        """Yield what is intact, as written. With None, all topics, but perhaps without data."""


def topic(name: str, type_name: str, encoding: str) -> Topic:
    package, _, message = type_name.replace("/msg/", "/").partition("/")
    if (package, message) == ("tf", "tfMessage"):  # the same fields, from before tf2
        package, message = "tf2_msgs", "TFMessage"
    full = f"{package}/msg/{message}" if message and "/" not in message else type_name
    return Topic(_printable(f"/{name.lstrip('/')}"), _printable(full), encoding)


def _printable(text: str) -> str:
    """Names end up on a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def unpacking(compression: str, packed: IO[bytes]) -> Any:
    return _UNPACKERS[compression](packed)


def unpack(compression: str, packed: bytes) -> bytes:
    """Return a chunk's contents, or as much as comes before a cut or damage."""
    if compression in ("", "none"):
        return packed
    if compression not in _UNPACKERS:
        raise ValueError(f"unknown compression {compression!r}")
    stream, data = unpacking(compression, BytesIO(packed)), bytearray()
    try:
        while len(data) <= MAX_RECORD_BYTES and (piece := stream.read1(2**16)):
            data += piece
    except UNPACKING_ERRORS:
        pass  # the caller sees that it is short
    return bytes(data)
