"""A floor plan being drawn, and its furniture.

Reachability holds by construction. Walls leave openings wider than `GAP_M`, and a piece of
furniture either stands flush against one wall or keeps `GAP_M` from it; it keeps `GAP_M` from
everything else, and stays out of doorways.
"""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.sim.world import (
    DOOR_THICKNESS_M,
    Box,
    Circle,
    Point,
    Shape,
    World,
    box_corners,
    box_distance_m,
    circle_distance_m,
    wall,
)

# A robot 0.45 m wide with 0.13 m to spare on each side needs 0.71 m; the rest is for rasters.
GAP_M = 0.85
_OUTER_WALL_M = 0.2
INNER_WALL_M = 0.12


class Layout:
    """A floor plan being drawn, inside outer walls whose inner faces span (0, 0) to its size."""

    def __init__(self, length_m: float, width_m: float, start: Pose) -> None:
        self.start = start
        self.circles: list[Circle] = []
        self.doorways: list[Shape] = []  # where a door could hang
        self.areas: list[Shape] = []  # rooms, halls and stretches of corridor
        self.stations: list[Point] = []
        self.keep_clear: list[Circle] = [(start.x, start.y, 0.0)]
        low, x, y = -_OUTER_WALL_M / 2, length_m + _OUTER_WALL_M / 2, width_m + _OUTER_WALL_M / 2
        sides = ((low, low, x, low), (x, low, x, y), (low, y, x, y), (low, low, low, y))
        self.boxes: list[Box] = [wall(*side, _OUTER_WALL_M) for side in sides]

    def building(self, name: str = "") -> World:
        return World.of_shapes(name, self.boxes, self.circles, self.start)

    def add_doorway(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self.doorways.append(Shape(*wall(x0, y0, x1, y1, DOOR_THICKNESS_M)))

    def add_area(self, corner: Pose, length_m: float, depth_m: float) -> None:
        x, y, yaw = corner @ Pose(length_m / 2, depth_m / 2)
        self.areas.append(Shape(x, y, length_m / 2, depth_m / 2, yaw))

    def add_wall(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self.boxes.append(wall(x0, y0, x1, y1, INNER_WALL_M))

    def add_wall_with_door(self, a: Pose, length_m: float, door_at_m: float, door_m: float) -> None:
        """Add a wall that runs from `a` along its heading, with a door centred `door_at_m` on."""
        jamb_m = (door_m + INNER_WALL_M) / 2
        for begin_m, end_m in ((0.0, door_at_m - jamb_m), (door_at_m + jamb_m, length_m)):
            self.add_wall(*(a @ Pose(begin_m))[:2], *(a @ Pose(end_m))[:2])
        self.keep_clear.append((*(a @ Pose(door_at_m))[:2], 0.3))
        self.add_doorway(*(a @ Pose(door_at_m - jamb_m))[:2], *(a @ Pose(door_at_m + jamb_m))[:2])

    def furnish(self, at: Pose, boxes: list[Box], circles: list[Circle], flush: bool) -> bool:
        """Add a group of shapes, given in the frame `at`, if it leaves a way around itself.

        A `flush` group has its back, the line y = 0 of its frame, against a wall.
        """
        boxes = [(*(at @ Pose(x, y))[:2], a, b, at.yaw + yaw) for x, y, a, b, yaw in boxes]
        circles = [(*(at @ Pose(x, y))[:2], radius_m) for x, y, radius_m in circles]
        x, y = _outline(boxes, circles).T[:, :, None]
        others = np.array(self.boxes)
        if flush:
            behind = at @ Pose(0.0, -0.01)
            backing = others[box_distance_m(others.T, behind.x, behind.y) <= 0.0]
            if len(backing) != 1:
                return False
            others = others[(others != backing).any(axis=1)]
        round_things = np.array(self.circles + self.keep_clear)
        gap_m = min(
            box_distance_m(others.T, x, y).min(), circle_distance_m(round_things.T, x, y).min()
        )
        if gap_m < GAP_M:
            return False
        self.boxes += boxes
        self.circles += circles
        return True


def _outline(boxes: list[Box], circles: list[Circle]) -> Array:
    """Return points (N, 2) around shapes, close enough together to measure gaps by."""
    corners = box_corners(np.array(boxes).reshape(-1, 5))
    share = np.linspace(0.0, 1.0, 12, endpoint=False)[:, None, None, None]
    sides = corners + share * (np.roll(corners, -1, axis=1) - corners)
    angle = np.linspace(0.0, math.tau, 16, endpoint=False)
    unit = np.column_stack((np.cos(angle), np.sin(angle)))
    return np.vstack([sides.reshape(-1, 2), *(unit * r + (x, y) for x, y, r in circles)])


# Furniture with its back on the line y = 0: boxes, then circles.
_DESK: tuple[list[Box], list[Circle]] = [(0.0, 0.35, 0.7, 0.35, 0.0)], [(0.1, 0.85, 0.24)]
_CABINET: tuple[list[Box], list[Circle]] = [(0.0, 0.22, 0.45, 0.22, 0.0)], []
_SHELF: tuple[list[Box], list[Circle]] = [(0.0, 0.17, 0.8, 0.17, 0.0)], []
_PLANT: tuple[list[Box], list[Circle]] = [], [(0.0, 0.2, 0.2)]


def furnish_room(
    layout: Layout, corner: Pose, length_m: float, depth_m: float, rng: np.random.Generator
) -> None:
    layout.add_area(corner, length_m, depth_m)
    if length_m > 4.4 and rng.random() < 0.6:
        chairs = [(x, y, 0.22) for x in (-0.6, 0.0, 0.6) for y in (-0.55, 0.55)]
        centre = corner @ Pose(length_m / 2, depth_m * 0.55, math.pi / 2 * (depth_m > length_m))
        layout.furnish(centre, [(0.0, 0.0, 1.0, 0.45, 0.0)], chairs, flush=False)
    walls = (
        (Pose(), length_m),
        (Pose(length_m, 0.0, math.pi / 2), depth_m),
        (Pose(length_m, depth_m, math.pi), length_m),
        (Pose(0.0, depth_m, -math.pi / 2), depth_m),
    )
    for boxes, circles in (_DESK, _DESK, _SHELF, _CABINET, _PLANT):
        for _ in range(10):
            side, side_m = walls[rng.integers(4)]
            at = corner @ side @ Pose(rng.uniform(1.0, side_m - 1.0))
            if layout.furnish(at, boxes, circles, flush=True):
                break
