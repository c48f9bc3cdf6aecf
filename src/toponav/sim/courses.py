"""Courses to train on. The world is drawn around the route, so none has to be searched for."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array, Pose, resample
from toponav.jit import kernel
from toponav.robot import Body
from toponav.sim import walking
from toponav.sim.world import PERSON_RADIUS_M, Box, World, wall

KINDS = ("clutter", "doorways", "people")
_ODDS = np.cumsum((0.35, 0.2, 0.45))
_SHARP_RAD = 0.5  # such a corner gets room to turn on the spot
_WALL_M = 0.1


class Course(NamedTuple):
    world: World
    start: Pose
    route: Array  # (N, 2), evenly spaced
    people: Array  # the table of `walking.step_people`
    people_routes: Array


def draw_course(rng: np.random.Generator, body: Body, level: float, kind: str | None) -> Course:
    """Return a course for a body. From `level` 0 to 1, gaps narrow and crowds grow."""
    kind = kind or KINDS[int(np.searchsorted(_ODDS, rng.random()))]
    length_m = min(max(body.speed_mps * rng.uniform(5, 9), 2.0), 14.0)
    corners, sharp = _corners(rng, length_m, 1.5 if kind == "people" else 0.5 + body.swept_m)
    route = resample(corners, 0.1)
    half_width_m = body.half_y_m + body.round_m
    need_m = half_width_m + 0.07 + 0.25 * rng.random() ** 2 + 0.3 * (1 - level)
    lane = np.column_stack((route, np.full(len(route), need_m)))
    turning_m = max(need_m, body.swept_m + 0.07)
    lane = np.vstack((lane, np.column_stack((sharp, np.full(len(sharp), turning_m)))))

    heading_rad = math.atan2(*(route[1] - route[0])[::-1])
    start = Pose(0.0, 0.0, heading_rad + rng.normal(0, 0.3 if rng.random() < 0.6 else 2.0))
    walls = _corridor(rng, corners, need_m + 0.8 * (kind == "people")) if rng.random() < 0.4 else []
    if rng.random() < 0.15:
        walls += _dead_end(Pose(0.0, 0.0, heading_rad), turning_m + _WALL_M, rng.uniform(0.5, 2))
        start = Pose(0.0, 0.0, heading_rad + math.pi + rng.normal(0, 0.3))
    if kind == "doorways":
        walls += _doorways(rng, route, need_m)
    density = rng.uniform(2, 12) if kind == "clutter" else rng.uniform(0, 1.2)
    solids = _scatter(rng, route, round(density * (length_m + 2)), kind == "clutter")
    solids = _clear_of(np.vstack((*((*box, 0.0) for box in walls), solids)), lane)
    posts = solids[:, 5] > 0.0
    world = World.of_shapes(kind, solids[~posts, :5].tolist(), solids[posts][:, (0, 1, 5)].tolist())
    count = round((0.3 + 0.7 * level) * rng.uniform(0.3, 1.0) * (length_m + 3))
    return Course(
        world, start, route, *_crowd(rng, solids, route, body, count * (kind == "people"))
    )


def _corners(rng: np.random.Generator, length_m: float, leg_m: float) -> tuple[Array, Array]:
    """Return the corners of a route from the origin, and the places where a robot must turn."""
    corners, sharp, heading_rad = [(0.0, 0.0)], [(0.0, 0.0)], 0.0
    while length_m > 0.0:
        step_m = leg_m * rng.uniform(1, 4)
        step_m = length_m if length_m - step_m < leg_m / 2 else step_m
        x_m, y_m = corners[-1]
        corners.append((x_m + step_m * math.cos(heading_rad), y_m + step_m * math.sin(heading_rad)))
        turn_rad = rng.normal(0, 0.45) if rng.random() < 0.8 else rng.uniform(-2.2, 2.2)
        turned_rad = min(max(heading_rad + turn_rad, -1.5), 1.5)  # so that it never crosses itself
        if abs(turned_rad - heading_rad) > _SHARP_RAD:
            sharp.append(corners[-1])
        heading_rad, length_m = turned_rad, length_m - step_m
    return np.array(corners), np.array(sharp)


def _corridor(rng: np.random.Generator, corners: Array, least_m: float) -> list[Box]:
    walls, points = [], corners.tolist()
    for side in (1, -1):
        away_m = side * (least_m + _WALL_M + 1.2 * rng.random() ** 2)
        for (x0, y0), (x1, y1) in itertools.pairwise(points):
            x_m, y_m, half_length_m, half_width_m, yaw_rad = wall(x0, y0, x1, y1, _WALL_M)
            x_m, y_m, _ = Pose(x_m, y_m, yaw_rad) @ Pose(0.0, away_m)
            half_length_m = max(half_length_m - abs(away_m) / 2, 0.1)
            walls.append((x_m, y_m, half_length_m, half_width_m, yaw_rad))
    return walls


def _dead_end(inside: Pose, half_width_m: float, depth_m: float) -> list[Box]:
    """Return three walls that are open along the x axis of `inside`."""
    shape = np.array(((depth_m, 1.0), (-half_width_m, 1.0), (-half_width_m, -1.0), (depth_m, -1.0)))
    x, y = inside.apply(shape * (1.0, half_width_m)).T
    return [wall(x[i], y[i], x[i + 1], y[i + 1], _WALL_M) for i in range(3)]


def _doorways(rng: np.random.Generator, route: Array, half_width_m: float) -> list[Box]:
    """Return walls across the route, at a slant, with just enough of a gap."""
    walls = []
    for i in rng.integers(5, len(route) - 1, 1 + len(route) // 35):
        dx, dy = route[i + 1] - route[i]
        slant_rad, half_length_m = rng.uniform(-0.6, 0.6), rng.uniform(0.3, 1.2)
        door = Pose(route[i, 0], route[i, 1], math.atan2(dy, dx) + math.pi / 2 + slant_rad)
        for side in (1, -1):
            x_m, y_m, yaw_rad = door @ Pose(side * (half_width_m + half_length_m))
            walls.append((x_m, y_m, half_length_m, _WALL_M / 2, yaw_rad))
    return walls


def _scatter(rng: np.random.Generator, route: Array, count: int, small: bool) -> Array:
    """Return crates and posts near the route: a box's five numbers, and a radius."""
    solids = rng.random((count, 6)) * (3.6, 3.6, 0.5, 0.25, math.pi, 0.1 if small else 0.25)
    solids += (-1.8, -1.8, 0.05, 0.03, 0.0, 0.03)
    solids[:, :2] += route[rng.integers(0, len(route), count)]
    crates = round(count * rng.uniform(0.0, 0.4 if small else 1.0))
    solids[:crates, 5], solids[crates:, 2:4] = 0.0, 0.0
    return solids


@kernel
def _clear_of(solids: Array, lane: Array) -> Array:
    """Push solids out of circles (N, 3), and leave out those that will not go."""
    kept = np.zeros(len(solids), np.bool_)
    for i in range(len(solids)):
        for _ in range(4):
            short_m, dx, dy = _intrusion(solids[i], lane)
            if short_m <= 0.0:
                kept[i] = True
                break
            solids[i, 0] += dx * (short_m + 0.005)
            solids[i, 1] += dy * (short_m + 0.005)
    return solids[kept]


@kernel
def _intrusion(solid: Array, circles: Array) -> tuple[float, float, float]:
    """Return how far a solid reaches into any of the circles, and the direction out."""
    cos, sin = math.cos(solid[4]), math.sin(solid[4])
    most_m = out_x = out_y = 0.0
    for k in range(len(circles)):
        dx, dy = solid[0] - circles[k, 0], solid[1] - circles[k, 1]
        along_m, across_m = cos * dx + sin * dy, cos * dy - sin * dx
        over_x_m, over_y_m = max(abs(along_m) - solid[2], 0.0), max(abs(across_m) - solid[3], 0.0)
        away_m = math.sqrt(over_x_m**2 + over_y_m**2)
        if circles[k, 2] + solid[5] - away_m > most_m:
            most_m = circles[k, 2] + solid[5] - away_m
            u = math.copysign(over_x_m / away_m if away_m else 1.0, along_m)
            v = math.copysign(over_y_m / away_m if away_m else 0.0, across_m)
            out_x, out_y = cos * u - sin * v, sin * u + cos * v
    return most_m, out_x, out_y


def _crowd(
    rng: np.random.Generator, solids: Array, route: Array, body: Body, count: int
) -> tuple[Array, Array]:
    """Return people who stroll about, or go to and fro along and across the route."""
    people = np.zeros((count, walking.COLUMNS))
    if not count:
        return people, np.empty((0, 2))
    middles = route[rng.integers(0, len(route), count)] + rng.normal(0, 0.4, (count, 2))
    heading_rad = rng.normal(0, 0.9, count)
    reach = np.column_stack((np.cos(heading_rad), np.sin(heading_rad))) * rng.uniform(2, 5)
    ends = np.stack((middles - reach, middles + reach), axis=1)
    ahead = rng.integers(0, 2, count)
    people[:, :2] = middles + reach * rng.uniform(-1, 1, (count, 1))
    people[:, walking.RADIUS] = PERSON_RADIUS_M * rng.uniform(0.7, 1.2, count)
    people[:, walking.PACE] = rng.uniform(0.4, 1.4, count)
    people[:, walking.TARGET_X : walking.TARGET_Y + 1] = ends[np.arange(count), ahead]
    people[:, walking.RANDOM] = rng.integers(1, walking.MODULUS, count)
    people[:, walking.FIRST] = 2 * np.arange(count)
    people[:, walking.POINTS] = 2 * (rng.random(count) < 0.5)
    people[:, walking.NEXT] = people[:, walking.FIRST] + ahead
    people[:, walking.WAY] = 2 * ahead - 1
    people[:, walking.AREA : walking.AREA + 2], people[:, walking.AREA + 5] = middles, 3.0
    people = people[_have_room(people, solids, body.swept_m + 0.4)]
    people[:, walking.ORDER] = np.arange(len(people))
    return people, ends.reshape(-1, 2)


@kernel
def _have_room(people: Array, solids: Array, from_start_m: float) -> Array:
    """Return who stands clear of the solids, the robot and those before them."""
    clear = np.empty(len(people), np.bool_)
    for i in range(len(people)):
        x_m, y_m, radius_m = people[i, walking.X], people[i, walking.Y], people[i, walking.RADIUS]
        clear[i] = math.hypot(x_m, y_m) > from_start_m + radius_m
        for k in range(len(solids)):
            clear[i] &= _intrusion(solids[k], people[i : i + 1])[0] <= 0.0
        for k in range(i):
            apart_m = math.hypot(x_m - people[k, walking.X], y_m - people[k, walking.Y])
            clear[i] &= apart_m > radius_m + people[k, walking.RADIUS]
    return clear
