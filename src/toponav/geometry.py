"""Planar poses and polylines. Metres and radians; x forward, y left, yaw anticlockwise."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def wrap(angle_rad: float) -> float:
    """Return the same direction in [-pi, pi]."""
    return math.remainder(angle_rad, math.tau)


class Pose(NamedTuple):
    """A rigid transform, named `a_from_b`, so that `a_from_b @ b_from_c` is `a_from_c`."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def __matmul__(self, other: Pose) -> Pose:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * other.x - sin * other.y,
            self.y + sin * other.x + cos * other.y,
            wrap(self.yaw + other.yaw),
        )

    def inverse(self) -> Pose:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(-cos * self.x - sin * self.y, sin * self.x - cos * self.y, -self.yaw)

    def apply(self, points: Array) -> Array:
        """Transform points of shape (N, 2)."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        moved: Array = points @ np.array(((cos, sin), (-sin, cos))) + (self.x, self.y)
        return moved

    def distance_m(self, other: Pose) -> float:
        return math.hypot(self.x - other.x, self.y - other.y)


def arc_lengths_m(points: Array) -> Array:
    """Return the distance along a polyline (N, 2) to each of its points."""
    steps, along_m = points[1:] - points[:-1], np.zeros(max(len(points), 1))
    np.add.accumulate(np.hypot(steps[:, 0], steps[:, 1]), out=along_m[1:])
    return along_m


def headings_rad(points: Array) -> Array:
    """Return the direction of a polyline (N, 2) at each of its points."""
    steps = np.gradient(points, axis=0) if len(points) > 1 else np.zeros_like(points)
    return np.asarray(np.arctan2(steps[:, 1], steps[:, 0]))


def resample(points: Array, spacing_m: float) -> Array:
    """Return evenly spaced points along a polyline, at most `spacing_m` apart, with both ends."""
    along_m = arc_lengths_m(points)
    count = max(1, math.ceil(along_m[-1] / spacing_m))
    wanted_m = np.arange(count + 1) * (along_m[-1] / count)
    even = np.empty((count + 1, 2))
    even[:, 0] = np.interp(wanted_m, along_m, points[:, 0])
    even[:, 1] = np.interp(wanted_m, along_m, points[:, 1])
    return even


def arc(speed_mps: float, yaw_rate_radps: float, duration_s: float) -> Pose:
    """Return where a constant velocity leads, relative to where it starts."""
    half_rad = yaw_rate_radps * duration_s / 2
    chord_m = speed_mps * duration_s * (math.sin(half_rad) / half_rad if half_rad else 1.0)
    return Pose(chord_m * math.cos(half_rad), chord_m * math.sin(half_rad), 2 * half_rad)
