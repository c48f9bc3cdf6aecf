"""Puts doors, slow floors, obstacles and crowds into a generated building, mostly on busy ways."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from toponav.geometry import Array
from toponav.sim.floor import GOAL_CLEARANCE_M, Floor
from toponav.sim.layout import Layout
from toponav.sim.people import places_in
from toponav.sim.presence import Presence
from toponav.sim.world import Obstacle, People, Shape, SlowFloor, World

_WAY_M = 0.36  # half of a way for a robot 0.45 m wide, with its margin
_ON_A_WAY = 0.85  # the share of troubles that lie on a shortest way
_FROM_STATIONS_M = 0.8
_MAX_TRIES = 30
_MAX_CELLS_TRIED = 200_000_000  # in vain; a large maze has few places that cut nothing off


class Troubles:
    """With everything shut, all of the floor stays joined, but for doors that open on a cycle.

    Those hang only where no other door can, and only in a world without stations.
    """

    def __init__(self, world: World, layout: Layout, rng: np.random.Generator) -> None:
        self._world, self._rng = world, rng
        stations = np.array([layout.start[:2], *world.stations]).T
        self._doorways, self._areas = (
            [shape for shape in shapes if shape.distance_m(*stations).min() > _FROM_STATIONS_M]
            for shapes in (layout.doorways, layout.areas)
        )
        self._floor = floor = Floor(world, _WAY_M)
        self._clearances_m = np.where(floor.indoors, floor.clearances_m, 0.0)
        self._tries_left = _MAX_CELLS_TRIED // floor.indoors.size
        ends = world.stations or floor.random_goals(layout.start, 4, rng)
        ways = [w for k in range(1, len(ends)) for w in floor.grid_paths(ends[k], ends[:k])]
        self._ways = np.vstack(ways)
        self._use = {
            shape: np.count_nonzero(shape.distance_m(*self._ways.T) < 0.03)
            for shape in self._doorways + self._areas
        }

    def add(self, doors: int, slow_floors: int, obstacles: int, crowds: int) -> World:
        """Return the world with as many of these as fit."""
        adders = (self._add_door, self._add_slow_floor, self._add_obstacle, self._add_crowd)
        for add, count in zip(adders, (doors, slow_floors, obstacles, crowds), strict=True):
            for _ in range(count):
                add()
        return self._world

    def _add_door(self) -> None:
        odds, seconds = self._uniform(0.5, 0.95), (self._uniform(4, 8), self._uniform(8, 14))
        shapes = self._choices(self._doorways)
        if shape := next(filter(self._shut_if_joined, shapes), None):
            door = Obstacle(shape, Presence(odds=odds), True)
        elif shapes and not self._world.stations:
            door = Obstacle(shapes[0], Presence(cycle_s=seconds), True)
        else:
            return
        self._doorways.remove(door.shape)
        self._world = replace(self._world, obstacles=(*self._world.obstacles, door))

    def _add_slow_floor(self) -> None:
        for area in self._choices(self._areas)[:1]:
            self._areas.remove(area)
            floor = SlowFloor(area, self._uniform(0.25, 0.5))
            self._world = replace(self._world, floors=(*self._world.floors, floor))

    def _add_obstacle(self) -> None:
        """Leave a trolley or some pallets across a way."""
        for area in self._choices(self._areas) if self._tries_left > 0 else ():
            places = self._ways[area.distance_m(*self._ways.T) < -_WAY_M]
            x, y = self._rng.choice(places).tolist() if len(places) else area[:2]
            across_rad = area.yaw + math.pi / 2 * (area.half_length_m > area.half_width_m)
            half_m = min(self._uniform(0.5, 1.0), min(area[2:4]) - 0.15)
            # Slide it along its length until it is off the walls.
            for shift_m in sorted(np.linspace(-0.8, 0.8, 17).tolist(), key=abs):
                at = (x + shift_m * math.cos(across_rad), y + shift_m * math.sin(across_rad))
                shape = Shape(*at, half_m, 0.35, across_rad)
                window, distances_m = self._around(shape)
                if (self._clearances_m[window][distances_m <= 0.0] > 0.0).all():
                    break
            else:
                continue
            if self._shut_if_joined(shape):
                every_s = self._uniform(40, 120) if self._rng.random() < 0.5 else None
                item = Obstacle(shape, Presence(odds=self._uniform(0.4, 0.8), every_s=every_s))
                self._areas.remove(area)
                self._world = replace(self._world, obstacles=(*self._world.obstacles, item))
                return

    def _add_crowd(self) -> None:
        for area in self._choices(self._areas):
            room = len(places_in(self._world.all_shut(), area))
            if size := min(round(room * self._uniform(0.1, 0.18)), 16):
                self._areas.remove(area)
                crowd = People(max(size, min(room, 3)), area, (), self._uniform(0.3, 0.6))
                self._world = replace(self._world, people=(*self._world.people, crowd))
                return

    def _choices(self, shapes: list[Shape]) -> list[Shape]:
        """Return some of the shapes, mostly the busiest first."""
        use = np.array([self._use[shape] for shape in shapes])
        weights = use + 1e-6 if self._rng.random() < _ON_A_WAY else np.ones(len(use))
        order = np.argsort(self._rng.exponential(size=len(use)) / weights)
        return [shapes[k] for k in order[:_MAX_TRIES]]

    def _shut_if_joined(self, shape: Shape) -> bool:
        """Count a shape as solid from now on, unless that would cut off some of the floor."""
        if self._tries_left <= 0:
            return False
        window, distances_m = self._around(shape)
        trial_m = self._clearances_m.copy()
        trial_m[window] = np.minimum(trial_m[window], distances_m)
        regions = ndimage.label(trial_m >= _WAY_M)[0][trial_m >= GOAL_CLEARANCE_M]
        if regions.min() != regions.max():
            self._tries_left -= 1
            return False
        self._clearances_m = trial_m
        return True

    def _around(self, shape: Shape) -> tuple[tuple[slice, slice], Array]:
        """Return a window of the floor's raster round a shape, and its cells' distances from it."""
        floor = self._floor
        centre_m = floor.world_from_raster.inverse().apply(np.array([shape[:2]]))[0, ::-1]
        reach_m = math.hypot(*shape[2:4]) + 2 * GOAL_CLEARANCE_M
        bounds = (centre_m + np.array([[-reach_m], [reach_m]])) / floor.cell_m
        low, high = bounds.astype(int).clip(0, floor.indoors.shape)
        window = (slice(low[0], high[0]), slice(low[1], high[1]))
        xy = floor.centres_xy(np.mgrid[window].reshape(2, -1).T)
        return window, shape.distance_m(*xy.T).reshape(high - low)

    def _uniform(self, low: float, high: float) -> float:
        return round(self._rng.uniform(low, high), 2)
