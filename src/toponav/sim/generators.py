"""Seeded worlds: office, warehouse, maze, clutter and site."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np
from pydantic import Field

from toponav.files import Model
from toponav.geometry import Pose
from toponav.sim.layout import GAP_M, INNER_WALL_M, Layout, furnish_room
from toponav.sim.site_plan import draw_site
from toponav.sim.troubles import Troubles
from toponav.sim.world import People, World


class Generator(Model):
    """A kind of place. Its fields are the `parameters` of a world file."""

    doors: int = Field(0, ge=0, le=20)
    slow_floors: int = Field(0, ge=0, le=20)
    obstacles: int = Field(0, ge=0, le=20)
    crowds: int = Field(0, ge=0, le=20)
    people: int = Field(0, ge=0, le=100)

    def world(self, name: str, seed: int) -> World:
        """Return the building that `generate` draws, with the things that change in it."""
        layout, rng = self.generate(seed), np.random.default_rng((seed % 2**64, 1))
        world = replace(layout.building(name), stations=tuple(layout.stations))
        counts = self._trouble_counts(rng)
        if any(counts):
            world = Troubles(world, layout, rng).add(*counts)
        return replace(world, people=(*world.people, People(self.people))) if self.people else world

    def generate(self, seed: int) -> Layout:
        # The modulus admits negative seeds.
        return self._draw(np.random.default_rng(seed % 2**64))

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Layout: ...

    def _trouble_counts(self, rng: np.random.Generator) -> list[int]:
        return [self.doors, self.slow_floors, self.obstacles, self.crowds]


class Office(Generator):
    """Furnished rooms on both sides of a corridor. Doors between some rooms make loops."""

    length_m: float = Field(18.0, ge=8.0, le=100.0)
    width_m: float = Field(12.0, ge=9.0, le=20.0)
    corridor_m: float = Field(1.8, ge=1.2, le=2.5)
    door_m: float = Field(1.0, ge=GAP_M, le=1.4)

    def _draw(self, rng: np.random.Generator) -> Layout:
        middle_m = self.width_m / 2 + rng.uniform(-0.3, 0.3)
        layout = Layout(self.length_m, self.width_m, Pose(1.0, middle_m, 0.0))
        offset_m = (self.corridor_m + INNER_WALL_M) / 2
        north, south = middle_m + offset_m, middle_m - offset_m
        rooms = self._wing(layout, Pose(0.0, north), self.width_m - north, rng)
        rooms += self._wing(layout, Pose(self.length_m, south, math.pi), south, rng)
        for room in rooms:
            furnish_room(layout, *room, rng)
        stretches = round(self.length_m / 6)
        for k in range(stretches):
            corner = Pose(k * self.length_m / stretches, middle_m - self.corridor_m / 2)
            layout.add_area(corner, self.length_m / stretches, self.corridor_m)
        return layout

    def _wing(
        self, layout: Layout, wing: Pose, depth_m: float, rng: np.random.Generator
    ) -> list[tuple[Pose, float, float]]:
        """Wall a row of rooms; return each one's inner corner, length and depth."""
        shares = rng.uniform(0.8, 1.35, max(2, round(self.length_m / 4.6)))
        ends_m = np.cumsum(shares) / shares.sum() * self.length_m
        linked = rng.random(len(shares)) < 0.25
        linked[rng.integers(1, len(shares))] = True
        face_m, inset_m = INNER_WALL_M / 2, self.door_m / 2 + 0.35
        rooms = []
        for index, end_m in enumerate(ends_m.tolist()):
            begin_m = float(ends_m[index - 1]) if index else 0.0
            length_m = end_m - begin_m
            door_at_m = inset_m if rng.random() < 0.5 else length_m - inset_m
            layout.add_wall_with_door(wing @ Pose(begin_m), length_m, door_at_m, self.door_m)
            divider = wing @ Pose(begin_m, 0.0, math.pi / 2)
            if index and linked[index]:
                door_at_m = rng.uniform(depth_m / 2, depth_m - inset_m)
                layout.add_wall_with_door(divider, depth_m, door_at_m, self.door_m)
            elif index:
                layout.add_wall(*divider[:2], *(divider @ Pose(depth_m))[:2])
            left_m = face_m if index else 0.0
            right_m = face_m if index < len(shares) - 1 else 0.0
            corner = wing @ Pose(begin_m + left_m, face_m)
            rooms.append((corner, length_m - left_m - right_m, depth_m - face_m))
        return rooms


class Warehouse(Generator):
    """Rows of racks with cross aisles, and a loading area strewn with pallets and drums."""

    length_m: float = Field(26.0, ge=14.0, le=150.0)
    width_m: float = Field(16.0, ge=8.0, le=100.0)
    aisle_m: float = Field(1.9, ge=1.0, le=3.0)

    def _draw(self, rng: np.random.Generator) -> Layout:
        layout = Layout(self.length_m, self.width_m, Pose(1.5, self.width_m / 2, 0.0))
        loading_m, rack_m = 6.5, 1.1
        rows = int((self.width_m - self.aisle_m) / (rack_m + self.aisle_m))
        aisle_m = (self.width_m - rows * rack_m) / (rows + 1)
        blocks = max(1, round((self.length_m - loading_m) / 9.5))
        pitch_m = (self.length_m - loading_m) / blocks
        for row in range(rows):
            y = (row + 1) * (aisle_m + rack_m) - rack_m / 2
            for block in range(blocks):
                rack_length_m = pitch_m - self.aisle_m
                # Some racks run on across the cross aisle, so that the rows differ.
                if block < blocks - 1 and rng.random() < 0.3:
                    rack_length_m = pitch_m
                x = loading_m + block * pitch_m + rack_length_m / 2
                layout.boxes.append((x, y, rack_length_m / 2, rack_m / 2, 0.0))
                for side in (-1, 1):
                    along_m = rng.uniform(-0.5, 0.5) * (rack_length_m - 1.5)
                    face = Pose(x + along_m, y + side * rack_m / 2, math.pi * (side < 0))
                    if rng.random() < 0.3:
                        layout.furnish(face, [(0.0, 0.4, 0.6, 0.4, 0.0)], [], flush=True)
        for row in range(rows + 1):
            y = row * (aisle_m + rack_m)
            for x in (loading_m + block * pitch_m for block in range(blocks)):
                layout.add_area(Pose(x, y), pitch_m - self.aisle_m, aisle_m)
                layout.add_doorway(x + 0.1, y, x + 0.1, y + aisle_m)
        for _ in range(round(self.width_m * 1.5)):
            x, y = rng.uniform(1.0, loading_m - 1.0), rng.uniform(1.0, self.width_m - 1.0)
            at = Pose(x, y, rng.normal(0.0, 0.15))
            if rng.random() < 0.75:
                layout.furnish(at, [(0.0, 0.0, 0.6, 0.4, 0.0)], [], flush=False)
            else:
                layout.furnish(at, [], [(0.0, -0.29, 0.3), (0.0, 0.29, 0.3)], flush=False)
        return layout


class Maze(Generator):
    """A depth-first maze, with a share of its walls then removed so that routes can differ."""

    columns: int = Field(8, ge=2, le=60)
    rows: int = Field(8, ge=2, le=60)
    passage_m: float = Field(1.4, ge=GAP_M, le=5.0)
    loop_share: float = Field(0.1, ge=0.0, le=1.0)

    def _draw(self, rng: np.random.Generator) -> Layout:
        pitch_m = self.passage_m + INNER_WALL_M
        # A wall stands between two cells unless their midpoint, in half cells, is in `opened`.
        opened, seen, trail = set(), {(0, 0)}, [(0, 0)]
        while trail:
            x, y = trail[-1]
            fresh = [
                (u, v)
                for u, v in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1))
                if 0 <= u < self.columns and 0 <= v < self.rows and (u, v) not in seen
            ]
            if not fresh:
                trail.pop()
                continue
            u, v = fresh[rng.integers(len(fresh))]
            opened.add((x + u, y + v))
            seen.add((u, v))
            trail.append((u, v))
        start = Pose(pitch_m / 2, pitch_m / 2, 0.0 if (1, 0) in opened else math.pi / 2)
        layout = Layout(self.columns * pitch_m, self.rows * pitch_m, start)
        for i in range(2 * self.columns - 1):
            for j in range(1 - i % 2, 2 * self.rows - 1, 2):
                di, dj = j % 2, i % 2
                ends = [k * pitch_m / 2 for k in (i + 1 - di, j + 1 - dj, i + 1 + di, j + 1 + dj)]
                if (i, j) not in opened and rng.random() >= self.loop_share:
                    layout.add_wall(*ends)
                else:
                    layout.add_doorway(*ends)
                    corner = Pose((i - dj) * pitch_m / 2, (j - di) * pitch_m / 2)
                    layout.add_area(corner, (1 + dj) * pitch_m, (1 + di) * pitch_m)
        return layout


class Clutter(Generator):
    """One hall full of crates, benches and posts at any angle."""

    length_m: float = Field(14.0, ge=4.0, le=50.0)
    width_m: float = Field(10.0, ge=4.0, le=50.0)
    obstacles_per_m2: float = Field(0.28, ge=0.0, le=0.5)
    doors: int = Field(0, ge=0, le=0)  # it has no doorways

    def _draw(self, rng: np.random.Generator) -> Layout:
        layout = Layout(self.length_m, self.width_m, Pose(1.0, 1.0, math.pi / 4))
        wanted = round(self.obstacles_per_m2 * self.length_m * self.width_m)
        placed = 0
        for _ in range(wanted * 12):
            if placed == wanted:
                break
            x, y = rng.uniform(1.0, self.length_m - 1.0), rng.uniform(1.0, self.width_m - 1.0)
            at = Pose(x, y, rng.uniform(-math.pi, math.pi))
            if rng.random() < 0.65:
                crate = (0.0, 0.0, rng.uniform(0.25, 0.9), rng.uniform(0.15, 0.4), 0.0)
                placed += layout.furnish(at, [crate], [], flush=False)
            else:
                placed += layout.furnish(at, [], [(0.0, 0.0, rng.uniform(0.1, 0.4))], flush=False)
        columns, rows = math.ceil(self.length_m / 4), math.ceil(self.width_m / 4)
        length_m, width_m = self.length_m / columns, self.width_m / rows
        for column, row in np.ndindex(columns, rows):
            layout.add_area(Pose(column * length_m, row * width_m), length_m, width_m)
        return layout


class Site(Generator):
    """Corridors, rooms and halls with several ways between stations, and troubles on the ways."""

    length_m: float | None = Field(None, ge=15.0, le=60.0)
    width_m: float | None = Field(None, ge=15.0, le=60.0)
    changing: bool = True

    def _draw(self, rng: np.random.Generator) -> Layout:
        length_m, width_m = rng.uniform(15.0, 25.0, 2).tolist()
        return draw_site(self.length_m or length_m, self.width_m or width_m, rng)

    def _trouble_counts(self, rng: np.random.Generator) -> list[int]:
        mix = rng.multinomial(rng.integers(2, 5) * self.changing, (0.38, 0.34, 0.13, 0.15))
        return [int(a + b) for a, b in zip(super()._trouble_counts(rng), mix, strict=True)]


GENERATORS: dict[str, type[Generator]] = {
    "office": Office,
    "warehouse": Warehouse,
    "maze": Maze,
    "clutter": Clutter,
    "site": Site,
}
