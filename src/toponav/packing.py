"""Any of our messages as named columns of numbers, the form in which topics and bags carry it.

A number is a float64 column of one, and a pose, array or text is a longer column. A table's
columns are named `table.column`. Nothing is rounded.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple, TypeVar

import numpy as np

from toponav.geometry import Array, Pose
from toponav.messages import Message

M = TypeVar("M", bound=Message)
# By their codes in sensor_msgs/PointField.
_DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype("i1"),
    2: np.dtype("u1"),
    5: np.dtype("<i4"),
    7: np.dtype("<f4"),
    8: np.dtype("<f8"),
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_READERS: dict[str, Any] = {
    "float": lambda values: values.item(),
    "int": lambda values: int(values.item()),
    "bool": lambda values: bool(values.item()),
    "str": lambda values: values.tobytes().decode(),
    "Pose": lambda values: Pose(*values.tolist()),
    "tuple[Pose, ...]": lambda values: tuple(Pose(*row) for row in values.reshape(-1, 3).tolist()),
    "Points": lambda values: values.reshape(-1, 2).copy(),
    "Array": np.copy,
}

_forms: dict[type[Message], dict[str, str]] = {}

Field = tuple[str, int, int, int]  # name, offset, type code and count, as in a PointField


class Packed(NamedTuple):
    """A message as bytes, which no later change to its arrays can reach."""

    kind: str
    fields: tuple[Field, ...]
    data: bytes

    @classmethod
    def of_cloud(cls, kind: str, cloud: Any) -> Packed:
        fields = tuple((f.name, f.offset, f.datatype, f.count) for f in cloud.fields)
        return cls(kind, fields, cloud.data.tobytes())

    def columns(self) -> dict[str, Array]:
        return {
            name: np.frombuffer(self.data, _DTYPES[code], count, offset)
            for name, offset, code, count in self.fields
        }


def forms(kind: type[Message]) -> dict[str, str]:
    """Return the declared type of each of a message's fields."""
    if kind not in _forms:
        _forms[kind] = {field.name: str(field.type) for field in dataclasses.fields(kind)}
    return _forms[kind]


def pack(message: Message) -> Packed:
    columns: dict[str, Array] = {}
    for name, form in forms(type(message)).items():
        value = getattr(message, name)
        if form == "Table":
            columns |= {f"{name}.{column}": value[column] for column in value.dtype.names}
        elif form == "Grid":
            columns |= {name: value, f"{name}.shape": np.array(value.shape, "<i4")}
        elif form == "str":
            columns[name] = np.frombuffer(value.encode(), np.uint8)
        else:
            columns[name] = value if isinstance(value, np.ndarray) else np.array(value, float)
    fields, offset = [], 0
    for name, values in columns.items():
        fields.append((name, offset, _CODES[values.dtype], values.size))
        offset += values.nbytes
    data = b"".join([values.tobytes() for values in columns.values()])
    return Packed(type(message).__name__, tuple(fields), data)


def unpack(kind: type[M], packed: Packed) -> M:
    columns = packed.columns()
    return kind(*[_read(name, form, columns) for name, form in forms(kind).items()])


def _read(name: str, form: str, columns: dict[str, Array]) -> Any:
    if form == "Grid":
        return columns[name].reshape(columns[f"{name}.shape"]).copy()
    if form != "Table":
        return _READERS[form](columns[name])
    own = {key.split(".")[1]: v for key, v in columns.items() if key.startswith(f"{name}.")}
    rows = max(map(len, own.values()))
    table = np.empty(rows, [(key, values.dtype) for key, values in own.items()])
    for key, values in own.items():
        table[key] = values
    return table
