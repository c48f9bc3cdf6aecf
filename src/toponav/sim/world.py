"""The simulated truth: boxes and cylinders on a flat floor, and the things that change."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array, Pose
from toponav.sim.presence import ALWAYS, Presence

# Centre x, y, half length, half width, yaw.
Box = tuple[float, float, float, float, float]
# Centre x, y, radius.
Circle = tuple[float, float, float]
Point = tuple[float, float]

PERSON_RADIUS_M = 0.22
DOOR_THICKNESS_M = 0.06


class Shape(NamedTuple):
    """A box, or with `radius_m` in place of its sides, a disc. `Shape(*box)` takes a `Box`."""

    x: float
    y: float
    half_length_m: float = 0.0
    half_width_m: float = 0.0
    yaw: float = 0.0
    radius_m: float = 0.0

    def distance_m(self, x: Array | float, y: Array | float) -> Array:
        """Return the signed distance from points."""
        return np.asarray(box_distance_m(self[:5], x, y) - self.radius_m)


class Obstacle(NamedTuple):
    """A solid that comes and goes. A door is one that is there while it is shut."""

    shape: Shape
    present: Presence = ALWAYS
    door: bool = False


class SlowFloor(NamedTuple):
    """Where the base achieves only a share of the speed and turn rate that it is commanded."""

    shape: Shape
    speed_share: float
    present: Presence = ALWAYS


class People(NamedTuple):
    """A crowd that mills about in `shape`, walkers along `route`, or with neither, wanderers."""

    size: int
    shape: Shape | None = None
    route: tuple[Point, ...] = ()  # there and back, or round and round if it ends where it begins
    speed_mps: float = 0.8
    present: Presence = ALWAYS


@dataclass(frozen=True, eq=False)
class World:
    """Solids in the world frame, as float64 arrays."""

    name: str
    boxes: Array  # (N, 5) centre x, y, half length, half width, yaw
    circles: Array  # (M, 3) x, y, radius
    segments: Array  # (K, 4) x0, y0, x1, y1: the boxes' outlines that a lidar can see
    start: Pose | None = None
    extent: Box | None = None  # everything beyond it is solid; worlds made from maps have one
    low: World | None = None  # solids below the scan plane: they stop the body, and give no return
    obstacles: tuple[Obstacle, ...] = ()
    floors: tuple[SlowFloor, ...] = ()
    people: tuple[People, ...] = ()
    stations: tuple[Point, ...] = ()

    @classmethod
    def of_shapes(
        cls,
        name: str,
        boxes: Sequence[Box] = (),
        circles: Sequence[Circle] = (),
        start: Pose | None = None,
    ) -> World:
        """Make a world whose segments are the four sides of each box."""
        box_rows = np.array(boxes, dtype=np.float64).reshape(-1, 5)
        corners = box_corners(box_rows)
        segments = np.concatenate((corners, np.roll(corners, -1, axis=1)), axis=2).reshape(-1, 4)
        circle_rows = np.array(circles, dtype=np.float64).reshape(-1, 3)
        return cls(name, box_rows, circle_rows, segments, start)

    def with_solids(self, shapes: Sequence[Shape]) -> World:
        """Return this world with more fixed solids."""
        boxes = [shape[:5] for shape in shapes if not shape.radius_m]
        circles = [(shape.x, shape.y, shape.radius_m) for shape in shapes if shape.radius_m]
        return self.joined(World.of_shapes("", boxes, circles))

    def joined(self, more: World) -> World:
        """Return this world with the fixed solids of another."""
        return replace(
            self,
            boxes=np.vstack((self.boxes, more.boxes)),
            circles=np.vstack((self.circles, more.circles)),
            segments=np.vstack((self.segments, more.segments)),
        )

    def all_shut(self) -> World:
        """Return this world with every door shut and every obstacle there for good."""
        return replace(self.with_solids([item.shape for item in self.obstacles]), obstacles=())

    def clearance_m(self, x: float, y: float) -> float:
        """Return the distance to the nearest fixed solid: 0 or less inside one, inf with none."""
        nearest_m = min(
            box_distance_m(self.boxes.T, x, y).min(initial=math.inf),
            circle_distance_m(self.circles.T, x, y).min(initial=math.inf),
        )
        if self.extent is not None:
            nearest_m = min(nearest_m, -box_distance_m(self.extent, x, y))
        # Rounding must not open a crack where two boxes meet.
        return 0.0 if 0.0 < nearest_m < 1e-9 else float(nearest_m)


def box_distance_m(box: Array | Box, x: Array | float, y: Array | float) -> Array:
    """Return the signed distance from points to a box, or from a point to boxes (5, N)."""
    centre_x, centre_y, half_length_m, half_width_m, yaw = box
    cos, sin = np.cos(yaw), np.sin(yaw)
    dx, dy = x - centre_x, y - centre_y
    along = np.abs(dx * cos + dy * sin) - half_length_m
    across = np.abs(dy * cos - dx * sin) - half_width_m
    outside = np.sqrt(np.maximum(along, 0.0) ** 2 + np.maximum(across, 0.0) ** 2)
    return np.asarray(outside + np.minimum(np.maximum(along, across), 0.0))


def circle_distance_m(circle: Array | Circle, x: Array | float, y: Array | float) -> Array:
    """Return the signed distance from points to a circle, or from a point to circles (3, M)."""
    centre_x, centre_y, radius_m = circle
    return np.asarray(np.hypot(x - centre_x, y - centre_y) - radius_m)


def box_corners(boxes: Array) -> Array:
    """Return the corners (N, 4, 2) of boxes (N, 5), anticlockwise."""
    along = boxes[:, 2:3] * np.array((1.0, -1.0, -1.0, 1.0))
    across = boxes[:, 3:4] * np.array((1.0, 1.0, -1.0, -1.0))
    cos, sin = np.cos(boxes[:, 4:]), np.sin(boxes[:, 4:])
    x = boxes[:, 0:1] + along * cos - across * sin
    y = boxes[:, 1:2] + along * sin + across * cos
    return np.stack((x, y), axis=2)


def wall(x0: float, y0: float, x1: float, y1: float, thickness_m: float) -> Box:
    """Return a wall about a centre line. It overshoots by half its thickness, to close corners."""
    half_length_m = (math.hypot(x1 - x0, y1 - y0) + thickness_m) / 2
    yaw = math.atan2(y1 - y0, x1 - x0)
    return (x0 + x1) / 2, (y0 + y1) / 2, half_length_m, thickness_m / 2, yaw
