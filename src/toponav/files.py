"""Reading users' YAML files into checked models. Every failure is a one-line `InputError`."""

from __future__ import annotations

import difflib
import enum
import re
import reprlib
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import pydantic
import yaml

from toponav.errors import InputError

MAX_YAML_BYTES = 2_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 300_000

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map")
}
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NO_BREAK_GAP = re.compile(r"(?<![^\s:,-])\xa0")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_REAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?")


class Model(pydantic.BaseModel):
    """The base of everything read from a file: frozen, finite, and without unknown keys."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,  # a process uses few of them, and starts sooner
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys_and_spelling(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        cleaned = {}
        for key, value in data.items():
            if key in known:
                value = _respell(key, value, known[key].annotation)
            elif cls.model_config.get("extra") == "forbid":
                raise ValueError(f"unknown key {reprlib.repr(key)}; {suggest(key, list(known))}")
            cleaned[key] = value
        return cleaned


M = TypeVar("M", bound=pydantic.BaseModel)


def suggest(word: object, known: list[str]) -> str:
    """Return a hint for a misspelt word: the nearest known one, or else all of them."""
    nearest = difflib.get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"expected one of {', '.join(known)}"


def _leaves(annotation: Any) -> Iterator[Any]:
    """Yield the plain types and enumerated values that an annotation is made of."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif isinstance(annotation, enum.EnumMeta):
        members: list[enum.Enum] = list(annotation)
        yield from (member.value for member in members)
    elif get_args(annotation):
        for argument in get_args(annotation):
            yield from _leaves(argument)
    else:
        yield annotation


def _respell(key: str, value: Any, annotation: Any) -> Any:
    """Take enumerated values in any letter case and "1e3" as 1000, but not `true` as 1."""
    if isinstance(value, list):
        return [_respell(key, item, annotation) for item in value]
    if isinstance(value, str):
        leaves, given = list(_leaves(annotation)), value.strip().lower()
        if int in leaves and str not in leaves and _REAL.fullmatch(given):
            return _scalar(given)
        choices = (leaf for leaf in leaves if isinstance(leaf, str))
        return next((word for word in choices if word.lower() == given), value)
    if isinstance(value, bool):
        leaves = list(_leaves(annotation))
        if bool not in leaves and (float in leaves or int in leaves):
            raise ValueError(f"{key}: should be a number, not {str(value).lower()}")
    return value


def validate(model: type[M], data: Mapping[str, Any], source: str) -> M:
    """Check `data` against `model`. `source` names where it came from, usually a file."""
    try:
        return model.model_validate(dict(data))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "missing":
            cause = "is missing"
        elif first["type"] == "model_type":
            cause = f"should be `key: value` pairs (got {reprlib.repr(first['input'])})"
        elif first["type"] == "path_type":
            cause = f"should be a path; quote one that looks like {reprlib.repr(first['input'])}"
        elif first["type"] != "value_error":
            cause = f"{cause} (got {reprlib.repr(first['input'])})"
        raise refusal(source, f"{key.lstrip('.')}: {cause}" if key else cause) from None


def refusal(source: object, cause: str) -> InputError:
    """Return the error for a bad file, on one line whatever its name or contents hold."""
    return InputError(" ".join(f"{source}: {cause}".splitlines()))


def exists(path: Path) -> bool:
    """Raises OSError where there is no telling. From Python 3.14, `Path.exists` then says no."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    return True


def nearest_existing(path: Path) -> Path:
    """Return a path if it exists, or else the first above it that does."""
    return next(filter(exists, (path, *path.absolute().parents)))


def check_file(path: Path, what: str, max_bytes: int) -> None:
    """Refuse, without reading it, a file that is absent, empty, too large or not a plain file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise refusal(path, f"the {what} file does not exist") from None
    except (OSError, ValueError) as error:
        raise refusal(path, f"the {what} file cannot be read: {error}") from None
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or pipe"
        raise refusal(path, f"this is {kind}, not a {what} file")
    if status.st_size == 0:
        raise refusal(path, f"the {what} file is empty")
    if status.st_size > max_bytes:
        sizes = f"{status.st_size:,} bytes; the limit is {max_bytes:,}"
        raise refusal(path, f"the {what} file is too large ({sizes})")


def read_text(path: Path, what: str, max_bytes: int) -> str:
    """Return a UTF-8 file's text. `what` names its kind in messages, such as "map"."""
    check_file(path, what, max_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise refusal(path, f"the {what} file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise refusal(path, f"the {what} file cannot be read: {error.strerror}") from None


def read_yaml(path: Path, what: str) -> dict[str, Any]:
    """Return a YAML file's top-level mapping, with every key in lower case."""
    # Text pasted from a web page has no-break spaces, which YAML would take for letters.
    text = _NO_BREAK_GAP.sub(" ", read_text(path, what, MAX_YAML_BYTES))
    try:
        documents = _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        raise refusal(path, f"the {what} file is not valid YAML: {_explain(error, text)}") from None
    except yaml.YAMLError:
        raise refusal(path, f"the {what} file is not text: it holds control characters") from None
    if not documents:
        raise refusal(path, f"the {what} file is empty")
    if len(documents) > 1:
        raise refusal(path, f"the {what} file holds {len(documents)} YAML documents, not one")
    if not isinstance(documents[0], dict):
        raise refusal(path, f"the {what} file should hold `key: value` lines")
    return documents[0]


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    index = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.splitlines()[index : index + 1])
    cause = ", ".join(filter(None, (error.context, error.problem)))
    if line.lstrip(" ").startswith("\t"):
        cause = "indent with spaces, not tabs"
    return f"line {index + 1}: {cause}" + (f", in {reprlib.repr(line)}" if line else "")


class _Builder:
    """Builds plain data from parser events.

    PyYAML's own loaders keep the last of two equal keys, have no limit on depth or on what aliases
    expand to, and follow YAML 1.1, in which `010` is 8, `1:30` is 90 and `1e-2` is text.
    """

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=_PARSER)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = self._characters = 0

    def documents(self) -> list[Any]:
        values = (self._value(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent))
        return [value for value in values if value is not None]

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_YAML_DEPTH:
            raise _problem(event, f"nested more than {MAX_YAML_DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _problem(event, f"*{event.anchor} is not defined above")
            value, count, characters = self._anchors[event.anchor]
            self._spend(event, count, characters)
            return value
        if event.tag not in _PLAIN_TAGS:
            raise _problem(event, f"the tag {event.tag} is not allowed")
        count, characters = self._count, self._characters
        self._spend(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(child, depth + 1) for child in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - count, self._characters - characters
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise _problem(event, "a key should be a word")
            key = event.value.strip().lower()
            self._spend(event, 0, len(key))
            if key in mapping:
                raise _problem(event, f"the key {reprlib.repr(key)} appears twice")
            mapping[key] = self._value(next(self._events), depth)
            if key == "<<" and not isinstance(mapping[key], dict):
                raise _problem(event, "<< takes one mapping")
        merged = mapping.pop("<<", {})
        return {**merged, **mapping}

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _spend(self, event: Any, count: int, characters: int) -> None:
        self._count += count
        self._characters += characters
        if self._characters > MAX_YAML_BYTES:
            raise _problem(event, f"more than {MAX_YAML_BYTES:,} characters, with aliases expanded")
        if self._count > MAX_YAML_VALUES:
            raise _problem(event, f"more than {MAX_YAML_VALUES:,} values, with aliases expanded")


def _scalar(text: str) -> Any:
    word = text.lower()
    if _INTEGER.fullmatch(word):
        return int(word)
    if _REAL.fullmatch(word):
        return float(word)
    return _WORDS.get(word, text)


def _problem(event: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)
