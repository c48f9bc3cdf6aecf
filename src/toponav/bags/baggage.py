"""The settings and files that a run began with: putting them in a bag, and taking them out."""

from __future__ import annotations

import json
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from toponav.bags.journal import Journal
from toponav.bags.topics import FORMAT_VERSION, Heading, Piece
from toponav.control.policy_file import policy_path
from toponav.files import check_file, read_yaml, refusal, validate
from toponav.mapping.map_file import image_path
from toponav.memory import database
from toponav.memory.store import FILE_NAME
from toponav.robot import load_robot
from toponav.settings import RobotSettings, Settings

MAX_FILE_BYTES = 1_000_000_000
_PIECE_BYTES = 1_000_000
# The file that stands for each setting. Nothing else is unpacked, whatever a bag says.
_FILES = {
    "robot": "robot.yaml",
    "map": "map.yaml",
    "keepout": "keepout.yaml",
    "controller": "policy.onnx",
    "memory": f"memory/{FILE_NAME}",
}
_NAMES = (*_FILES.values(), "map.image", "keepout.image")


def begin(journal: Journal, settings: Settings) -> None:
    """Call it for the mapper's journal, once the mapper has opened and mended its memory."""
    files = dict(_files(settings))
    heading = {
        "format": FORMAT_VERSION,
        "settings": settings.model_dump(mode="json"),
        "files": {name: len(content) for name, content in files.items()},
    }
    pieces = [
        Piece(0.0, name, np.frombuffer(content, np.uint8)[first : first + _PIECE_BYTES])
        for name, content in files.items()
        for first in range(0, len(content), _PIECE_BYTES)
    ]
    journal.end("begin", 0.0, [Heading(0.0, json.dumps(heading)), *pieces])


def _files(settings: Settings) -> Iterator[tuple[str, bytes]]:
    yield _FILES["robot"], _yaml(load_robot(settings.robot).model_dump(exclude_none=True))
    for name, path in (("map", settings.map), ("keepout", settings.keepout)):
        if path:
            header = read_yaml(path, name)
            yield f"{name}.image", _content(image_path(path, str(header["image"])), "image")
            yield _FILES[name], _yaml({**header, "image": f"{name}.image"})
    if settings.controller != "follower":
        yield _FILES["controller"], _content(policy_path(settings.controller), "policy")
    if settings.memory:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                database.copy(settings.memory / FILE_NAME, copied := Path(scratch, FILE_NAME))
                yield _FILES["memory"], _content(copied, "site memory")
        except (OSError, sqlite3.Error) as error:
            raise refusal(settings.memory, f"cannot copy it for the recording: {error}") from None


def _yaml(data: dict[str, Any]) -> bytes:
    return yaml.safe_dump(data).encode()


def _content(path: Path, what: str) -> bytes:
    check_file(path, what, MAX_FILE_BYTES)
    return path.read_bytes()


def unpack_into(folder: Path, bag: Path, heading: str, pieces: Iterable[Piece]) -> RobotSettings:
    """Return the run's settings, in which every path leads into `folder`.

    Raises ValueError, TypeError or LookupError on nonsense.
    """
    facts = json.loads(heading)
    if facts["format"] != FORMAT_VERSION:
        versions = f"{facts['format']!r:.20}, and this toponav reads {FORMAT_VERSION}"
        raise refusal(bag, f"the recording's format is {versions}")
    missing = {name: int(facts["files"][name]) for name in _NAMES if name in facts["files"]}
    if max(missing.values()) > MAX_FILE_BYTES:
        raise refusal(bag, f"it holds a file of over {MAX_FILE_BYTES:,} bytes")
    pieces = iter(pieces)
    while any(missing.values()):
        piece = next(pieces, None)
        if piece is None or not 0 < piece.data.nbytes <= missing[piece.name]:
            raise refusal(bag, f"its copy of {max(missing, key=missing.__getitem__)} is not whole")
        missing[piece.name] -= piece.data.nbytes
        (path := folder / piece.name).parent.mkdir(exist_ok=True)
        with path.open("ab") as stream:
            stream.write(piece.data.tobytes())
    for name in ("map", "keepout"):
        path = folder / _FILES[name]
        if path.exists() and read_yaml(path, name)["image"] != f"{name}.image":
            raise ValueError(f"its {name} names an image outside the bag")
    plain = RobotSettings.model_fields.keys() - {*_FILES, "record"}
    given = {name: value for name, value in dict(facts["settings"]).items() if name in plain}
    given |= {name: str(folder / file) for name, file in _FILES.items() if file in missing}
    if "memory" in given:
        given["memory"] = Path(given["memory"]).parent
    return validate(RobotSettings, given, str(bag))
