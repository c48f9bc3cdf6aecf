"""Finding and reading whatever `--world` names."""

from __future__ import annotations

import dataclasses
import os
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from toponav.files import Model, read_yaml, refusal, suggest, validate
from toponav.geometry import Pose, wrap
from toponav.mapping.map_file import Coordinate, map_from_yaml
from toponav.paths import shipped_by_name
from toponav.sim.changes_file import ChangesFile, Length, Place, with_changes
from toponav.sim.gazebo import load_gazebo
from toponav.sim.generators import GENERATORS
from toponav.sim.grid_world import world_from_grid
from toponav.sim.world import Box, Circle, World, wall

GAZEBO_SUFFIXES = (".world", ".sdf")


class _Solid(Model):
    low: bool = False


class _Wall(_Solid):
    points: list[Place] = Field(min_length=2)
    closed: bool = False
    thickness_m: Length = 0.1


class _Box(_Solid):
    at: Place
    size_m: tuple[Length, Length]
    yaw_rad: float = 0.0


class _Cylinder(_Solid):
    at: Place
    radius_m: Length


class _WorldFile(ChangesFile):
    name: str | None = None
    generator: Literal["office", "warehouse", "maze", "clutter", "site"] | None = None
    seed: int | None = Field(None, ge=0)
    parameters: dict[str, Any] | None = None
    walls: list[_Wall] | None = None
    boxes: list[_Box] | None = None
    cylinders: list[_Cylinder] | None = None
    start: tuple[Coordinate, Coordinate, float] | None = None


def load_world(name_or_path: str, seed: int = 0) -> World:
    """Read a shipped world, a world YAML, a map_server YAML or a Gazebo `.world`.

    `seed` serves a generator whose file gives none.
    """
    path = _find(name_or_path)
    if path.suffix.lower() in GAZEBO_SUFFIXES:
        return load_gazebo(path)
    if path.suffix.lower() in (".pgm", ".png"):
        raise refusal(path, "this is a map's image; give the YAML file that names it")
    data = read_yaml(path, "world")
    if "image" in data or "resolution" in data:
        return world_from_grid(path.stem, map_from_yaml(data, path), str(path))
    return _build(validate(_WorldFile, data, str(path)), path, seed)


def _find(name_or_path: str) -> Path:
    """Shipped names come first, so that a results folder called `office` cannot hide one."""
    worlds = shipped_by_name("worlds")
    if name_or_path.lower() in worlds:
        return worlds[name_or_path.lower()]
    path = Path(os.path.expanduser(name_or_path))
    if not os.path.isfile(path) and not path.suffix and len(path.parts) <= 1:
        hint = suggest(name_or_path, list(worlds))
        raise refusal(repr(name_or_path), f"there is no world or file of this name; {hint}")
    return path


def _build(file: _WorldFile, path: Path, seed: int) -> World:
    world = World.of_shapes(file.name or path.stem)
    if file.generator:
        plan = validate(GENERATORS[file.generator], file.parameters or {}, f"{path}: parameters")
        world = plan.world(world.name, seed if file.seed is None else file.seed)
    elif file.seed is not None or file.parameters:
        raise refusal(path, "generator: is missing, but seed or parameters are given")
    tall, low = _shapes(file, False), _shapes(file, True)
    world = world.joined(World.of_shapes("", *tall))
    if not len(world.boxes) + len(world.circles):
        raise refusal(path, "the world is empty: give walls, boxes, cylinders or a generator")
    if file.start:
        world = dataclasses.replace(world, start=Pose(*file.start[:2], wrap(file.start[2])))
    elif file.stations:
        world = dataclasses.replace(world, start=None)
    start = world.start
    if any(low):
        world = dataclasses.replace(world, low=World.of_shapes(world.name, *low))
    if start and min(w.clearance_m(start.x, start.y) for w in (world, world.low) if w) <= 0.0:
        raise refusal(path, f"start: ({start.x:g}, {start.y:g}) is inside a wall or obstacle")
    return with_changes(world, file, path)


def _shapes(file: _WorldFile, low: bool) -> tuple[list[Box], list[Circle]]:
    boxes = []
    for entry in file.walls or ():
        points = entry.points + entry.points[:1] if entry.closed else entry.points
        boxes += [wall(*a, *b, entry.thickness_m) for a, b in pairwise(points) if entry.low == low]
    for box in file.boxes or ():
        if box.low == low:
            boxes.append((*box.at, box.size_m[0] / 2, box.size_m[1] / 2, wrap(box.yaw_rad)))
    return boxes, [(*c.at, c.radius_m) for c in file.cylinders or () if c.low == low]
