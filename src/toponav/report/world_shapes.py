"""The simulated truth, as shapes on a report's plan."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from toponav.geometry import Array
from toponav.report.plots import Drawn, shape, trace
from toponav.sim.world import Shape, World, box_corners

_SOLID, _OUTLINE, _DOOR, _PEOPLE = "#cbd2dc", "#334155", "#92400e", "#c026d3"


def world_shapes(world: World) -> list[Drawn]:
    rings = _rings(world.circles)
    fill = {"fillcolor": _SOLID, "fillrule": "nonzero", "line": {"width": 0}, "showlegend": False}
    sides = world.segments.reshape(-1, 2, 2)
    doors, loose = ([o.shape for o in world.obstacles if o.door == door] for door in (True, False))
    routes = [np.array([people.route], float) for people in world.people if people.route]
    return [
        _areas("Slow floors", [floor.shape for floor in world.floors], "#f59e0b", 0.2, width=0),
        _areas("Crowds", [p.shape for p in world.people if p.shape], _PEOPLE, 0.12, dash="dot"),
        shape("Walkers", routes, line={"color": _PEOPLE, "width": 1.5, "dash": "dot"}),
        shape("Solid", [box_corners(world.boxes), rings], **fill),
        shape("Walls", [sides, rings], line={"color": _OUTLINE, "width": 1}),
        _areas("Passing obstacles", loose, _DOOR, 0.2, dash="dash"),
        _areas("Doors", doors, _DOOR, 1.0, width=3),
    ]


def station_trace(world: World) -> Drawn:
    square = {"symbol": "square-open", "size": 24, "color": _OUTLINE}
    label = "Station %{pointNumber}<br>%{x:.2f}, %{y:.2f}<extra></extra>"
    return trace(
        "Stations", np.array(world.stations), "markers", marker=square, hovertemplate=label
    )


def height_over_width(world: World) -> float:
    points = np.vstack((box_corners(world.boxes).reshape(-1, 2), world.circles[:, :2]))
    width_m, height_m = np.ptp(points, axis=0) + 1.0 if len(points) else (1.0, 1.0)
    return float(height_m / width_m)


def _areas(name: str, areas: list[Shape], colour: str, cover: float, **line: Any) -> Drawn:
    solids = World.of_shapes(name).with_solids(areas)
    outlines = [box_corners(solids.boxes)[:, (0, 1, 2, 3, 0)], _rings(solids.circles)]
    fill = {"fillcolor": f"{colour}{round(255 * cover):02x}", "fillrule": "nonzero"}
    return shape(name, outlines, line={"color": colour, "width": 1, **line}, **fill)


def _rings(circles: Array) -> Array:
    angle = np.linspace(0.0, math.tau, 21)
    unit = np.column_stack((np.cos(angle), np.sin(angle)))
    return np.asarray(circles[:, None, :2] + circles[:, None, 2:] * unit)
