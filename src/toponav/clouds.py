"""Any of our messages as a serialised one-point PointCloud2, which every ROS tool reads.

rclpy builds an object for each field of a cloud, which costs more than most steps of a stage. So
nodes send and take the bytes, which are little-endian CDR.
"""

from __future__ import annotations

import functools
import struct

from toponav.messages import Message
from toponav.packing import Field, M, Packed, pack, unpack

_LITTLE_ENDIAN_CDR = b"\0\1\0\0"
_HEAD = struct.Struct("<4siIIx3xIII")  # then stamp, an empty frame, height, width and field count
_LENGTH = struct.Struct("<I")
_PLACE = struct.Struct("<IB3xI")  # a field's offset, type code and count
_SIZES = struct.Struct("<4xIII")  # not big-endian; then the sizes of the point, row and data
_NOT_DENSE = b"\0"


def cloud_of(stamp_s: float, packed: Packed) -> bytes:
    stamp, size = divmod(round(stamp_s * 1e9), 10**9), len(packed.data)
    head = _HEAD.pack(_LITTLE_ENDIAN_CDR, *stamp, 1, 1, 1, len(packed.fields))
    fields = map(_field, packed.fields)
    return b"".join((head, *fields, _SIZES.pack(size, size, size), packed.data, _NOT_DENSE))


def to_cloud(message: Message) -> bytes:
    return cloud_of(message.stamp_s, pack(message))


def from_cloud(kind: type[M], cloud: bytes) -> M:
    at, fields = _HEAD.size, []
    for _ in range(_HEAD.unpack_from(cloud)[-1]):
        (length,) = _LENGTH.unpack_from(cloud, at)
        name = cloud[at + _LENGTH.size : at + _LENGTH.size + length - 1].decode()
        at += _LENGTH.size + length + -length % 4
        offset, code, count = _PLACE.unpack_from(cloud, at)
        fields.append((name, offset, code, count))
        at += _PLACE.size
    start = at + _SIZES.size
    data = cloud[start : start + _SIZES.unpack_from(cloud, at)[-1]]
    return unpack(kind, Packed(kind.__name__, tuple(fields), data))


@functools.lru_cache(maxsize=512)
def _field(field: Field) -> bytes:
    name = field[0].encode() + b"\0"
    return _LENGTH.pack(len(name)) + name + bytes(-len(name) % 4) + _PLACE.pack(*field[1:])
