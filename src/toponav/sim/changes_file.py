"""The keys of a world file for stations and for the things that change."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from toponav.files import Model, refusal
from toponav.geometry import wrap
from toponav.mapping.map_file import Coordinate
from toponav.sim.people import places_in
from toponav.sim.presence import ALWAYS, Presence
from toponav.sim.world import (
    DOOR_THICKNESS_M,
    PERSON_RADIUS_M,
    Obstacle,
    People,
    Shape,
    SlowFloor,
    World,
    wall,
)

MAX_ITEMS = 500  # of each kind
MAX_PEOPLE = 500
_MAX_GROUPS = 100
_MAX_ROUTE_M = 1_000.0
_STATIONS_APART_M = 1.0

Length = Annotated[float, Field(gt=0.0, le=5_000.0)]
Place = tuple[Coordinate, Coordinate]
_Count = Annotated[int, Field(ge=1, le=MAX_PEOPLE)]
_Pace = Annotated[float, Field(ge=0.1, le=2.0)]


class _Door(Model):
    points: tuple[Place, Place]
    thickness_m: Length = DOOR_THICKNESS_M
    shut: Presence


class _Area(Model):
    at: Place
    size_m: tuple[Length, Length] | None = None
    yaw_rad: float = 0.0
    radius_m: Length | None = None
    present: Presence = ALWAYS

    @model_validator(mode="after")
    def _has_one_shape(self) -> _Area:
        if (self.size_m is None) == (self.radius_m is None):
            raise ValueError("give either size_m or radius_m")
        return self

    @property
    def shape(self) -> Shape:
        length_m, width_m = self.size_m or (0.0, 0.0)
        return Shape(*self.at, length_m / 2, width_m / 2, wrap(self.yaw_rad), self.radius_m or 0.0)


class _SlowFloor(_Area):
    speed_share: float = Field(ge=0.1, le=1.0)


class _Crowd(_Area):
    count: _Count
    speed_mps: _Pace = 0.5


class _Walkers(Model):
    route: Annotated[list[Place], Field(min_length=2, max_length=MAX_ITEMS)] | None = None
    count: _Count = 1
    speed_mps: _Pace = 0.8
    present: Presence = ALWAYS


class ChangesFile(Model):
    stations: list[Place] | None = Field(None, min_length=2, max_length=MAX_ITEMS)
    doors: list[_Door] | None = Field(None, max_length=MAX_ITEMS)
    obstacles: list[_Area] | None = Field(None, max_length=MAX_ITEMS)
    slow_floors: list[_SlowFloor] | None = Field(None, max_length=MAX_ITEMS)
    people: list[_Walkers] | None = Field(None, max_length=_MAX_GROUPS)
    crowds: list[_Crowd] | None = Field(None, max_length=_MAX_GROUPS)


def with_changes(world: World, file: ChangesFile, path: Path) -> World:
    """Return the world with what the file adds to it. The file's stations replace any others."""
    doors = [
        Obstacle(Shape(*wall(*door.points[0], *door.points[1], door.thickness_m)), door.shut, True)
        for door in file.doors or ()
    ]
    loose = [Obstacle(item.shape, item.present) for item in file.obstacles or ()]
    floors = [SlowFloor(f.shape, f.speed_share, f.present) for f in file.slow_floors or ()]
    walkers = [
        People(w.count, None, tuple(w.route or ()), w.speed_mps, w.present)
        for w in file.people or ()
    ]
    crowds = [People(c.count, c.shape, (), c.speed_mps, c.present) for c in file.crowds or ()]
    world = replace(
        world,
        obstacles=(*world.obstacles, *doors, *loose),
        floors=(*world.floors, *floors),
        people=(*world.people, *walkers, *crowds),
        stations=tuple(file.stations or world.stations),
    )
    if (count := sum(group.size for group in world.people)) > MAX_PEOPLE:
        raise refusal(path, f"people and crowds: {count:,} in all; the limit is {MAX_PEOPLE}")
    for index, group in enumerate(walkers):
        _check_route(world, group, f"{path}: people[{index}].route")
    shut = world.all_shut()
    for index, crowd in enumerate(file.crowds or ()):
        if (room := len(places_in(shut, crowd.shape))) < crowd.count:
            raise refusal(path, f"crowds[{index}].count: its area has room for only {room}")
    _check_stations(shut, path)
    return world


def _check_route(world: World, group: People, source: str) -> None:
    legs = list(pairwise(group.route))
    total_m = sum(math.dist(a, b) for a, b in legs)
    if total_m > _MAX_ROUTE_M:
        raise refusal(source, f"is longer than the limit of {_MAX_ROUTE_M:,.0f} m")
    if legs and group.size > total_m + 1:
        raise refusal(source, f"is too short for {group.size} people, who need a metre each")
    for a, b in legs:
        length_m, along_m = math.dist(a, b), 0.0
        if not length_m:
            raise refusal(source, f"has ({a[0]:g}, {a[1]:g}) twice running")
        while along_m <= length_m:
            x, y = np.add(a, np.subtract(b, a) * along_m / length_m)
            if (spare_m := world.clearance_m(x, y) - PERSON_RADIUS_M) < 0.0:
                near = f"within {PERSON_RADIUS_M} m of a wall or obstacle"
                raise refusal(source, f"passes {near} at ({x:.1f}, {y:.1f})")
            along_m += spare_m + 0.1


def _check_stations(world: World, path: Path) -> None:
    for index, (x, y) in enumerate(world.stations):
        if world.clearance_m(x, y) <= 0.0:
            raise refusal(path, f"stations[{index}]: ({x:g}, {y:g}) is inside a wall or obstacle")
    for (i, a), (j, b) in combinations(enumerate(world.stations), 2):
        if math.dist(a, b) < _STATIONS_APART_M:
            raise refusal(
                path, f"stations[{j}]: is within {_STATIONS_APART_M:g} m of stations[{i}]"
            )
