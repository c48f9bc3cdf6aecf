"""Settings together with the files that they name, for a worker that shares no disk with us."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Generic

import yaml

from toponav.files import read_yaml, refusal
from toponav.mapping.map_file import image_path
from toponav.paths import shipped_by_name
from toponav.report.output import replace_file, writing
from toponav.settings import S
from toponav.sim.world_file import GAZEBO_SUFFIXES

Files = dict[str, bytes]  # by their paths within a folder

FILE_SETTINGS = ("robot", "world", "map", "keepout", "controller", "initial")


class Parcel(Generic[S]):
    """Check the files before packing them, since this reads them whole."""

    def __init__(self, settings: S, travels: bool) -> None:
        self.settings = settings
        self._files: Files = {}
        self._places: dict[str, str] = {}
        for name in FILE_SETTINGS if travels else ():
            value = str(getattr(settings, name, None) or "")
            if value and value.lower() not in _names(name):
                self._add(name, Path(os.path.expanduser(value)))

    def _add(self, name: str, path: Path) -> None:
        # The file keeps its name, which becomes that of a world, or part of a policy's history.
        place = self._places[name] = f"{name}/{path.name}"
        self._files[place] = _content(path)
        if name in ("world", "map", "keepout") and path.suffix.lower() not in GAZEBO_SUFFIXES:
            header = read_yaml(path, name)
            if "image" in header:
                self._files[f"{name}.image"] = _content(image_path(path, str(header["image"])))
                self._files[place] = yaml.safe_dump(header | {"image": f"../{name}.image"}).encode()

    @contextlib.contextmanager
    def opened(self) -> Iterator[S]:
        """Give the settings with paths that hold on this machine."""
        with tempfile.TemporaryDirectory(prefix="toponav-") as folder:
            write_files(Path(folder), self._files)
            given = self.settings
            moved = {
                name: type(getattr(given, name))(Path(folder, place))
                for name, place in self._places.items()
            }
            yield given.model_copy(update=moved)


def read_files(folder: Path, patterns: Collection[str] = ("**/*",)) -> Files:
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): _content(path) for path in paths}


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        with writing(folder):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, content)


def _names(setting: str) -> Collection[str]:
    """Return the values that stand for something shipped, which every node has."""
    if setting in ("robot", "world"):
        return shipped_by_name("config" if setting == "robot" else "worlds")
    return ("follower", "learned", "scratch") if setting in ("controller", "initial") else ()


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise refusal(path, f"the file cannot be read: {error.strerror}") from None
