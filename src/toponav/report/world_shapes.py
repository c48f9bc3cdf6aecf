"""The simulated truth, as shapes on a report's plan."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.report.plots import svg_path
from toponav.sim.world import Shape, World, box_corners

_SOLID, _OUTLINE, _DOOR, _PEOPLE = "#d5dbe4", "#475569", "#92400e", "#c026d3"
_STATION_M = 0.35


class Drawing(NamedTuple):
    name: str  # for the legend, if it needs explaining
    path: str
    fill: str = ""
    line: str = ""
    dashed: bool = False


def world_drawings(world: World) -> list[Drawing]:
    rings, sides = _rings(world.circles), world.segments.reshape(-1, 2, 2)
    doors, loose = ([o.shape for o in world.obstacles if o.door == door] for door in (True, False))
    crowds = [people.shape for people in world.people if people.shape]
    routes = [np.array([people.route], float) for people in world.people if people.route]
    stations = [Shape(x, y, _STATION_M, _STATION_M) for x, y in world.stations]
    drawings = [
        Drawing("Slow floors", _outlines([floor.shape for floor in world.floors]), "#fdecce"),
        Drawing("Crowds", _outlines(crowds), f"{_PEOPLE}1f", _PEOPLE, dashed=True),
        Drawing("Walkers", svg_path(routes), line=_PEOPLE, dashed=True),
        Drawing("", svg_path([box_corners(world.boxes), rings]), _SOLID),
        Drawing("", svg_path([sides, rings]), line=_OUTLINE),
        Drawing("Passing obstacles", _outlines(loose), f"{_DOOR}33", _DOOR, dashed=True),
        Drawing("Doors", _outlines(doors), f"{_DOOR}55", _DOOR, dashed=True),
        Drawing("Stations", _outlines(stations), line="#94a3b8"),
    ]
    return [drawing for drawing in drawings if drawing.path]


def world_corners(world: World) -> Array:
    """Return points (N, 2) that a plan must take in."""
    centres, radii_m = world.circles[:, :2], world.circles[:, 2:]
    corners = box_corners(world.boxes).reshape(-1, 2)
    return np.vstack((corners, centres - radii_m, centres + radii_m))


def _outlines(areas: list[Shape]) -> str:
    solids = World.of_shapes("").with_solids(areas)
    return svg_path([box_corners(solids.boxes)[:, (0, 1, 2, 3, 0)], _rings(solids.circles)])


def _rings(circles: Array) -> Array:
    angle = np.linspace(0.0, math.tau, 21)
    unit = np.column_stack((np.cos(angle), np.sin(angle)))
    return np.asarray(circles[:, None, :2] + circles[:, None, 2:] * unit)
