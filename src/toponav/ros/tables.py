"""Any of our messages as a one-point PointCloud2 with named fields, which every ROS tool reads."""

from __future__ import annotations

import array
import functools
from typing import Any

from sensor_msgs.msg import PointCloud2, PointField

from toponav.messages import Message
from toponav.packing import M, Packed, pack, unpack
from toponav.ros.convert import header


@functools.lru_cache(maxsize=512)
def _field(name: str, offset: int, datatype: int, count: int) -> Any:
    return PointField(name=name, offset=offset, datatype=datatype, count=count)


def to_cloud(message: Message) -> Any:
    _, fields, data = pack(message)
    return PointCloud2(
        header=header(message.stamp_s, ""),
        height=1,
        width=1,
        fields=[_field(*field) for field in fields],
        point_step=len(data),
        row_step=len(data),
        data=array.array("B", data),
    )


def from_cloud(kind: type[M], cloud: Any) -> M:
    return unpack(kind, Packed.of_cloud(kind.__name__, cloud))
