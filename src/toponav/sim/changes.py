"""Brings a world's doors, obstacles, slow floors and people to the body and the lidar."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from toponav.geometry import Array, Pose
from toponav.robot import Robot
from toponav.sim.outlines import Outlines
from toponav.sim.people import Population
from toponav.sim.walking import RobotWay
from toponav.sim.world import (
    PERSON_RADIUS_M,
    Shape,
    World,
    box_distance_m,
)

if TYPE_CHECKING:
    from toponav.sim.body import SimBody

_OBSTACLE, _FLOOR, _PEOPLE = range(3)
_NOTICE_S = 0.15  # for the stack to act on a scan
_SPARE_M = 0.15


class Changes:
    """What is due to appear on or just ahead of the robot, or on a person, waits for room."""

    def __init__(
        self, world: World, robot: Robot, seed: int, body: SimBody, outlines: Outlines
    ) -> None:
        self._world, self._seed, self._body, self._outlines = world, seed, body, outlines
        self._limits = robot.body
        self._reaction_s = robot.delay_s + 1 / robot.lidar.rate_hz + _NOTICE_S
        kinds = (world.obstacles, world.floors, world.people)
        self._rules = {(_OBSTACLE, i): item.present for i, item in enumerate(world.obstacles)}
        self._rules |= {(_FLOOR, i): item.present for i, item in enumerate(world.floors)}
        self._rules |= {(_PEOPLE, i): item.present for i, item in enumerate(world.people)}
        self._timed = [key for key, rule in self._rules.items() if rule.timed]
        self._there = [np.zeros(len(items), bool) for items in kinds]
        self._waiting: set[tuple[int, int]] = set()
        self._trip = -1
        self._solids = [body.add_loose(item.shape) for item in world.obstacles]
        self._floors = np.array([(*f.shape, f.speed_share) for f in world.floors]).reshape(-1, 7).T
        self._population = Population(world, body.world_from_base, outlines)
        self._stand_ins: list[int] = []  # solids for the people within the robot's reach
        self._near = 0

    @property
    def obstacles_there(self) -> Array:
        """Whether each of the world's obstacles is there now."""
        return self._there[_OBSTACLE]

    @property
    def people(self) -> Array | None:
        """A row for each person, which begins x, y, radius. Those who are away have x NaN."""
        return self._population.table if self._world.people else None

    def advance(self, trip: int, elapsed_s: float, duration_s: float) -> None:
        """Bring the world up to date, before the body moves on by `duration_s`."""
        due = self._rules if trip != self._trip else {*self._timed, *self._waiting}
        self._trip = trip
        for key in sorted(due):
            wanted = self._rules[key].holds((self._seed, 3, *key), trip, elapsed_s)
            if wanted != self._there[key[0]][key[1]] or key in self._waiting:
                self._waiting.discard(key)
                if not self._switch(*key, wanted, elapsed_s):
                    self._waiting.add(key)
        if self._world.floors:
            x_m, y_m, _ = self._body.world_from_base
            on = box_distance_m(self._floors[:5], x_m, y_m) <= self._floors[5]
            shares = self._floors[6, on & self._there[_FLOOR]]
            self._body.speed_share = float(shares.min(initial=1.0))
        if self._world.people:
            way = self._robot_way()
            self._population.step(way, duration_s)
            self._make_people_solid(way)

    def _switch(self, kind: int, index: int, wanted: bool, elapsed_s: float) -> bool:
        """Bring a thing in or take it away. Return whether that is done."""
        if kind == _OBSTACLE:
            shape = self._world.obstacles[index].shape
            if wanted and not self._has_room(shape):
                return False
            self._outlines.show(index, wanted)
            at = Pose(shape.x, shape.y, shape.yaw) if wanted else None
            self._body.place(self._solids[index], at)
        self._there[kind][index] = wanted
        if kind == _PEOPLE and wanted:
            moment = round(elapsed_s) if self._world.people[index].present.timed else 0
            rng = np.random.default_rng((self._seed, 4, index, self._trip, moment))
            return self._population.arrive(index, self._robot_way(), rng)
        if kind == _PEOPLE:
            self._population.leave(index)
        return True

    def _has_room(self, shape: Shape) -> bool:
        limits, pose, people = self._limits, self._body.world_from_base, self._population.table
        # It may be speeding up, and may turn.
        speed_mps = abs(self._body.speed_mps) + limits.accel_mps2 * self._reaction_s
        keep_m = limits.swept_m + self._stopping_m(min(speed_mps, limits.speed_mps)) + _SPARE_M
        on_someone = (shape.distance_m(people[:, 0], people[:, 1]) < people[:, 2]).any()
        return bool(shape.distance_m(pose.x, pose.y) > keep_m and not on_someone)

    def _stopping_m(self, speed_mps: float) -> float:
        return speed_mps * (self._reaction_s + abs(speed_mps) / (2 * self._limits.accel_mps2))

    def _robot_way(self) -> RobotWay:
        pose = self._body.world_from_base
        # People judge a robot's way with as much again to spare.
        end = pose @ Pose(2 * self._stopping_m(self._body.speed_mps))
        return (float(pose.x), float(pose.y), end.x, end.y, self._limits.swept_m)

    def _make_people_solid(self, way: RobotWay) -> None:
        people, body = self._population.table, self._body
        reach_m = math.dist(way[:2], way[2:4]) + way[4] + PERSON_RADIUS_M + _SPARE_M
        near = people[np.hypot(people[:, 0] - way[0], people[:, 1] - way[1]) < reach_m, :2]
        while len(self._stand_ins) < len(near):
            self._stand_ins.append(body.add_loose(Shape(0.0, 0.0, radius_m=PERSON_RADIUS_M)))
        for k, solid in enumerate(self._stand_ins[: max(len(near), self._near)]):
            body.place(solid, Pose(*near[k]) if k < len(near) else None, walks=True)
        self._near = len(near)
