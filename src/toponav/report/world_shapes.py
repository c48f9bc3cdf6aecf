"""The simulated truth, as shapes on a report's plan."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array
from toponav.report.plots import Drawn, shape
from toponav.sim.world import World, box_corners

_SOLID, _OUTLINE = "#cbd2dc", "#334155"


def world_shapes(world: World) -> list[Drawn]:
    rings = _rings(world.circles)
    fill = {"fillcolor": _SOLID, "fillrule": "nonzero", "line": {"width": 0}, "showlegend": False}
    sides = world.segments.reshape(-1, 2, 2)
    return [
        shape("Solid", [box_corners(world.boxes), rings], **fill),
        shape("Walls", [sides, rings], line={"color": _OUTLINE, "width": 1}),
    ]


def height_over_width(world: World) -> float:
    points = np.vstack((box_corners(world.boxes).reshape(-1, 2), world.circles[:, :2]))
    width_m, height_m = np.ptp(points, axis=0) + 1.0 if len(points) else (1.0, 1.0)
    return float(height_m / width_m)


def _rings(circles: Array) -> Array:
    angle = np.linspace(0.0, math.tau, 21)
    unit = np.column_stack((np.cos(angle), np.sin(angle)))
    return np.asarray(circles[:, None, :2] + circles[:, None, 2:] * unit)
