"""Which files make up a bag, and how each is stored. The contents decide, not the name."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from toponav.bags import mcap_storage, ros1_storage, sqlite_storage
from toponav.bags.storage import UNPACKING_ERRORS, ZSTD_MAGIC, Storage, unpacking
from toponav.errors import InputError
from toponav.files import exists, read_yaml, refusal

METADATA_NAME = "metadata.yaml"
_STORAGE_NAME = re.compile(r"[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd?)?")
_FORMATS = "MCAP, rosbag2 sqlite3 or ROS 1 (format 2.0)"


class Contents(NamedTuple):
    files: list[Path]
    promised: int | None  # the number of messages, by the metadata
    losses: list[str]


def contents(path: Path) -> Contents:
    if path.name == METADATA_NAME and path.is_file():
        path = path.parent
    if path.is_file():
        return Contents([path], None, [])
    if not path.is_dir():
        raise refusal(path, "this is no file or folder" if exists(path) else "no such bag")
    present = [p for p in path.iterdir() if _STORAGE_NAME.fullmatch(p.name) and p.is_file()]
    # Playing a compressed bag leaves each file beside its packed twin.
    present = sorted((p for p in present if p.with_suffix("") not in present), key=_by_number)
    try:
        names, promised = _listed(path / METADATA_NAME)
        losses = []
    except InputError:
        names, promised = [], None
        is_ros2 = any(".bag" not in p.suffixes for p in present)
        losses = [
            f"{METADATA_NAME} is missing or damaged, so the files are read without it"
        ] * is_ros2
    files = [path / name for name in names if (path / name).is_file()]
    if files:
        losses += [f"{name} is missing" for name in names if path / name not in files]
        known = {*files, *(file.with_suffix("") for file in files)}
        losses += [
            f"{p.name} is left out: {METADATA_NAME} does not list it"
            for p in present
            if p not in known
        ]
    elif not (files := present):
        inner = sorted(p.parent.name for p in path.glob(f"*/{METADATA_NAME}"))
        hint = f"; give one of the bags in it: {', '.join(inner[:8])}" if inner else ""
        raise refusal(path, f"this folder holds no .mcap, .db3 or .bag file{hint}")
    elif len(files) > 1:  # they may be a split bag, or someone's collection
        span = f"from {files[0].name} to {files[-1].name}"
        losses.append(f"the folder's {len(files)} files are read as one bag, {span}")
    return Contents(files, promised, losses)


def _listed(metadata: Path) -> tuple[list[str], int]:
    match read_yaml(metadata, "bag metadata").get("rosbag2_bagfile_information"):
        case {"relative_file_paths": list(paths), "message_count": int(count)}:
            return list(dict.fromkeys(Path(str(path)).name for path in paths)), count
    raise refusal(metadata, "it lists no files")


def _by_number(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def open_storage(path: Path, scratch: Callable[[], Path]) -> Storage | None:
    """Return None if the file is no bag. `scratch` makes a folder for a copy, if one is needed."""
    with path.open("rb") as file:
        packed = file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC
    open_file = functools.partial(_open, path, packed)
    try:
        with open_file() as file:
            start = file.read(len(sqlite_storage.MAGIC))
    except UNPACKING_ERRORS:
        return None
    if start.startswith(mcap_storage.MAGIC):
        return mcap_storage.McapStorage(open_file)
    if start.startswith(ros1_storage.MAGIC):
        return ros1_storage.Ros1Storage(open_file)
    if start != sqlite_storage.MAGIC:
        return None
    # After a crash, the last messages or the last sound state are in a file beside the database.
    journals = [path.with_name(path.name + end) for end in ("-wal", "-journal")]
    journals = [journal for journal in journals if journal.is_file() and journal.stat().st_size]
    if not (packed or journals):
        return sqlite_storage.SqliteStorage(path, is_copy=False)
    copy = scratch() / path.name
    # What unpacks before any damage is then read as a file that is cut short.
    with open_file() as file, copy.open("wb") as out, contextlib.suppress(zstandard.ZstdError):
        shutil.copyfileobj(file, out)
    for journal in journals:
        shutil.copyfile(journal, copy.with_name(journal.name))
    return sqlite_storage.SqliteStorage(copy, is_copy=True)


def _open(path: Path, packed: bool) -> IO[bytes]:
    file = path.open("rb")
    return io.BufferedReader(unpacking("zstd", file)) if packed else file


def no_bag(path: Path) -> InputError:
    return refusal(path, f"this is not a bag in {_FORMATS}")
