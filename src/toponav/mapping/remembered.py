"""What a site memory holds, loaded for those who only look."""

from __future__ import annotations

import functools
import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toponav.files import refusal
from toponav.mapping import records
from toponav.mapping.keeper import stored_parts
from toponav.mapping.part import Part
from toponav.mapping.site import Site
from toponav.memory.reader import ReadTable, read_folder
from toponav.robot import Body

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Remembered:
    sites: list[Site]  # the first is in the `map` frame, and each other one in a frame of its own
    body: Body  # of the robot that last drove here
    masked: bool  # keep-out zones had closed edges; the zones themselves are not stored
    warning: str = ""  # why the snapshot was read instead


def read_memory(folder: Path, robot: Body | None = None, refit: bool = False) -> Remembered:
    """Load a memory as it was last written. Nothing in the folder is changed or locked.

    With `refit` its graphs are those that `robot`, or else the last one, would drive on with no
    keep-out zones.
    """
    build = functools.partial(_build, robot, refit)
    remembered, warning = read_folder(folder, records.FORMAT_VERSION, build)
    if remembered is None:
        raise refusal(folder, "this site memory is empty: no robot has seen anything here yet")
    if warning:
        _log.warning("%s: %s", folder, warning)
    return replace(remembered, warning=warning)


def _build(robot: Body | None, refit: bool, read: ReadTable) -> Remembered | None:
    facts: dict[str, Any] = dict(read("facts"))
    if not facts:
        return None
    body = Body(**json.loads(facts["body"]))
    new_part = functools.partial(Part, robot or body, facts["node_spacing_m"])
    parts = stored_parts(read, facts, new_part)
    if not any(part.site.grid.state.any() for part in parts):
        return None
    for part in parts:
        if refit and (facts["masked"] or robot not in (None, body)):
            part.site.update_graph(None)
        part.site.grid.take_changes()
    return Remembered([part.site for part in parts], body, bool(facts["masked"]))
