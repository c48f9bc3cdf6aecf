"""The rows of a damaged SQLite file, page by page.

SQLite finds rows through a tree whose upper pages are written after the rows under them, so a cut
can hide all that came before it. The layout is from sqlite.org/fileformat2.html.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import IO

from toponav.bags.storage import MAX_RECORD_BYTES

_LEAF = 0x0D  # the first byte of a page of a table's rows
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # by serial type
_NULL, _FLOAT, _ONE, _FIRST_BLOB = 0, 7, 9, 12

Row = tuple[int, int, int, bytes]  # id, topic_id, timestamp and data


def message_rows(file: IO[bytes]) -> Iterator[Row]:
    """Yield each whole row that has the columns of rosbag2's `messages`, in the file's order."""
    size, reserved = struct.unpack(">16xH2xB", file.read(21))
    size = 2**16 if size == 1 else size
    if size < 512:
        return

    def page(number: int) -> bytes:
        file.seek((number - 1) * size)
        return file.read(size)[: size - reserved]

    def payload(leaf: bytes, at: int, length: int) -> bytes:
        usable = size - reserved
        if length <= usable - 35:
            return leaf[at : at + length]
        least = (usable - 12) * 32 // 255 - 23
        here = least + (length - least) % (usable - 4)
        here = here if here <= usable - 35 else least
        data, link = bytearray(leaf[at : at + here]), leaf[at + here : at + here + 4]
        while len(data) < length <= MAX_RECORD_BYTES and (number := int.from_bytes(link, "big")):
            more = page(number)
            link = more[:4]
            data += more[4:]
        return bytes(data[:length])

    for number in range(2, file.seek(0, 2) // size + 1):
        if (leaf := page(number))[0] != _LEAF:
            continue
        with contextlib.suppress(struct.error, IndexError):
            for at in struct.unpack_from(f">{int.from_bytes(leaf[3:5], 'big')}H", leaf, 8):
                length, after = _varint(leaf, at)
                row_id, after = _varint(leaf, after)
                if len(record := payload(leaf, after, length)) == length:
                    yield from _as_message(row_id, record)


def _as_message(row_id: int, record: bytes) -> Iterator[Row]:
    start, at = _varint(record, 0)
    types: list[int] = []
    while at < start and len(types) < 5:
        serial_type, at = _varint(record, at)
        types.append(serial_type)
    if len(types) != 4 or types[0] != _NULL:
        return
    integers = []
    for kind in types[1:3]:
        if kind in (_NULL, _FLOAT) or kind > _ONE:
            return
        at += _INTEGER_BYTES[kind]
        digits = record[at - _INTEGER_BYTES[kind] : at]
        integers.append(1 if kind == _ONE else int.from_bytes(digits, "big", signed=True))
    if types[3] == _FIRST_BLOB + 2 * (len(record) - at):
        yield row_id, integers[0], integers[1], record[at:]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return a number of up to 56 bits, and where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise IndexError
