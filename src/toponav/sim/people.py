"""A world's people as a table for `walking.step_people`, and where they turn up."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose, arc_lengths_m, resample
from toponav.sim import walking
from toponav.sim.floor import Floor
from toponav.sim.outlines import Outlines
from toponav.sim.walking import RobotWay
from toponav.sim.world import PERSON_RADIUS_M, People, Shape, World

_SPACING_M = 2 * PERSON_RADIUS_M + 0.1
_MAX_PLACES_ACROSS = 40
_FROM_ROBOT_M = 0.3


class Population:
    """Everyone is away until their group is told to `arrive`."""

    def __init__(self, world: World, start: Pose, outlines: Outlines) -> None:
        self._walls, shut = outlines.tables, world.all_shut()
        ends = np.cumsum([0, *(group.size for group in world.people)])
        self.table = np.zeros((ends[-1], walking.COLUMNS))  # a row begins x, y, radius
        self.table[:, walking.X], self.table[:, walking.RADIUS] = math.nan, PERSON_RADIUS_M
        self.table[:, walking.ORDER] = np.arange(len(self.table))
        self._groups = list(zip(world.people, np.split(self.table, ends[1:-1]), strict=False))
        self._routes = np.array([p for g in world.people for p in g.route], float).reshape(-1, 2)
        self._places = []  # for each group (K, 3): x, y, and the row of the routes that lies ahead
        first, floor = 0, None
        for group, rows in self._groups:
            rows[:, walking.FIRST], rows[:, walking.POINTS] = first, len(group.route)
            area, ahead = group.shape, np.zeros(1)
            if group.route:
                xy, ahead = _places_along(np.array(group.route, float))
                clear = _standing_room(shut, xy)
                xy, ahead = xy[clear], ahead[clear]
            elif area:
                xy = places_in(shut, area)
            else:
                floor = floor or Floor(world, PERSON_RADIUS_M)
                xy = floor.places(start)
                # The building's bounds keep wanderers from straying off an unwalled world.
                area = Shape(*(xy.max(axis=0) + xy.min(axis=0)) / 2, *np.ptp(xy, axis=0) / 2)
                xy = xy[:: len(xy) // _MAX_PLACES_ACROSS**2 + 1]
            rows[:, walking.AREA :] = area or 0.0
            self._places.append(np.column_stack((xy, np.broadcast_to(first + ahead, len(xy)))))
            first += len(group.route)

    def arrive(self, index: int, robot: RobotWay, rng: np.random.Generator) -> bool:
        """Bring in a group, clear of everything. Return whether all of it found room."""
        group, rows = self._groups[index]
        away = list(np.flatnonzero(np.isnan(rows[:, walking.X])))
        keep_m = math.dist(robot[:2], robot[2:4]) + robot[4] + PERSON_RADIUS_M + _FROM_ROBOT_M
        places = rng.permutation(self._places[index])
        clear = np.hypot(*(places[:, :2] - robot[:2]).T) >= keep_m
        for person in self.table[np.isfinite(self.table[:, walking.X])]:
            clear &= _apart(places, person)
        while away and clear.any():
            place = places[clear.argmax()]
            self._enter(rows[away.pop()], group, place, rng)
            clear &= _apart(places, place)
        return not away

    def leave(self, index: int) -> None:
        self._groups[index][1][:, walking.X] = math.nan

    def step(self, robot: RobotWay, duration_s: float) -> None:
        walking.step_people(self.table, self._routes, self._walls, robot, duration_s)

    def _enter(self, row: Array, group: People, place: Array, rng: np.random.Generator) -> None:
        row[walking.VX : walking.RANDOM] = 0.0
        row[[walking.X, walking.Y]] = row[[walking.TARGET_X, walking.TARGET_Y]] = place[:2]
        row[walking.PACE] = group.speed_mps * rng.uniform(0.85, 1.15)
        row[walking.RANDOM] = rng.integers(1, walking.MODULUS)
        row[walking.NEXT], row[walking.WAY] = place[2], 1


def places_in(world: World, area: Shape) -> Array:
    """Return places (K, 2) in an area where people can stand together, clear of fixed solids."""
    halves_m = (area.half_length_m + area.radius_m, area.half_width_m + area.radius_m)
    counts = [min(int(2 * half_m / _SPACING_M) + 1, _MAX_PLACES_ACROSS) for half_m in halves_m]
    sides = [np.linspace(-h, h, n) * (n > 1) for h, n in zip(halves_m, counts, strict=True)]
    xy = Pose(area.x, area.y, area.yaw).apply(np.dstack(np.meshgrid(*sides)).reshape(-1, 2))
    xy = xy[area.distance_m(*xy.T) < 1e-6]
    return np.compress(_standing_room(world, xy), xy, axis=0)


def _standing_room(world: World, xy: Array) -> Array:
    return np.array([world.clearance_m(x, y) >= PERSON_RADIUS_M for x, y in xy], bool)


def _apart(places: Array, person: Array) -> Array:
    return np.asarray(np.hypot(*(places[:, :2] - person[:2]).T) > _SPACING_M - 1e-6)


def _places_along(route: Array) -> tuple[Array, Array]:
    """Return places on a route, and for each the index of the point ahead."""
    along_m = arc_lengths_m(route)
    xy = resample(route, _SPACING_M / 2)
    return xy, np.searchsorted(along_m, np.linspace(0.0, along_m[-1], len(xy))).clip(1)
