"""Settings given the ROS way: `--ros-args -p NAME:=VALUE`, or a parameter file."""

from __future__ import annotations

import difflib
import itertools
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from toponav.errors import InputError
from toponav.files import read_yaml, refusal, suggest

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")
_log = logging.getLogger(__name__)


def parameters_in(argv: Sequence[str], known: Collection[str]) -> dict[str, Any]:
    """Return the settings in a command line. As in ROS, a later one wins.

    The nodes share one set, so a value for one of them holds for all.
    """
    words = list(argv)[[*argv, "--ros-args"].index("--ros-args") :]
    found: dict[str, Any] = {}
    for flag, word in itertools.pairwise(words):
        if flag in ("-p", "--param"):
            target, assigned, value = word.partition(":=")
            node, _, name = target.rpartition(":")
            if not assigned:
                raise InputError(f"{flag} {word}: expected NAME:=VALUE")
            if node and not _is_ours(node):
                raise InputError(f"{flag} {word}: toponav has no node called {node!r}")
            found |= _settings({name: value.strip("'\"")}, known, f"{flag} {word}")
        elif flag == "--params-file":
            found |= _from_file(Path(os.path.expanduser(word)), known)
    # `ros2 param dump` writes an empty string for a setting that has no value.
    return {name: value for name, value in found.items() if value != ""}


def _from_file(path: Path, known: Collection[str]) -> dict[str, Any]:
    shared: dict[str, Any] = {}
    ours: dict[str, Any] = {}
    sections = list(_sections(read_yaml(path, "parameter file"), "", path))
    for node, values in sections:
        if _is_ours(node):
            for name, value in _settings(values, known, str(path)).items():
                if ours.setdefault(name, value) != value:
                    raise refusal(path, f"{name} has two values, and toponav's nodes share one")
        elif node in ("*", "**"):  # other nodes' parameters belong here too
            shared |= {name: value for name, value in values.items() if name in known}
            for name in sorted(set(values) - set(known)):
                if difflib.get_close_matches(name, known, cutoff=0.8):
                    _log.warning("%s: %s is not a setting; %s", path, name, suggest(name, [*known]))
    if not any(_is_ours(node) or node in ("*", "**") for node, _ in sections):
        _log.warning("%s: nothing in it is for toponav; put settings under /**", path)
    return shared | ours


def _sections(tree: Mapping[str, Any], node: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each node's name, without its namespace, and its parameters."""
    for key, value in tree.items():
        if not isinstance(value, Mapping):
            raise refusal(path, f"{key} must stand under a node's name and then ros__parameters")
        if key == "ros__parameters":
            yield node, value
        else:
            yield from _sections(value, key.rpartition("/")[2], path)


def _is_ours(node: str) -> bool:
    return node == "toponav" or node.startswith("toponav_")


def _settings(values: Mapping[str, Any], known: Collection[str], source: str) -> dict[str, Any]:
    for name in values:
        if name not in known and name.partition(".")[0] not in _ROS_OWN:
            raise refusal(source, f"unknown parameter {name!r}; {suggest(name, [*known])}")
    return {name: value for name, value in values.items() if name in known}
