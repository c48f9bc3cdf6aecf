from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

from toponav.geometry import arc_lengths_m
from toponav.sim.floor import Floor
from toponav.sim.generators import GENERATORS
from toponav.sim.world import World

TIGHTEST = {
    "office": {"length_m": 8, "width_m": 9, "corridor_m": 1.2, "door_m": 0.85},
    "warehouse": {"length_m": 14, "width_m": 8, "aisle_m": 1.0},
    "maze": {"columns": 5, "rows": 3, "passage_m": 0.85, "loop_share": 0},
    "clutter": {"length_m": 6, "width_m": 4, "obstacles_per_m2": 0.5},
    "site": {"length_m": 15, "width_m": 15},
}


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("tight", [False, True])
def test_worlds_are_closed_and_all_their_room_is_joined_to_the_start(name, tight):
    for seed in range(6):
        layout = GENERATORS[name](**(TIGHTEST[name] if tight else {})).generate(seed)
        world = World.of_shapes(name, layout.boxes, layout.circles)
        assert world.clearance_m(*layout.start[:2]) >= 0.4
        floor = Floor(world, 0.225)
        x, y, _ = floor.world_from_raster.inverse() @ layout.start
        start = int(y / floor.cell_m), int(x / floor.cell_m)
        free = ndimage.label(floor.clearances_m > 0.03)[0]
        assert free[start] != free[0, 0]
        ways = ndimage.label(floor.clearances_m >= 0.225 + 0.13)[0]
        assert set(np.unique(ways[floor.clearances_m >= 0.4])) == {ways[start], ways[0, 0]}


@pytest.mark.parametrize("name", GENERATORS)
def test_the_seed_decides_the_world(name):
    first, again, other = (GENERATORS[name]().generate(seed).boxes for seed in (5, 5, -1))
    assert first == again != other


def test_the_office_is_furnished():
    layout = GENERATORS["office"]().generate(0)
    assert sum(box[3] > 0.15 for box in layout.boxes) >= 12 and len(layout.circles) >= 8


def test_a_site_has_stations_a_fair_trip_apart_that_stay_joined_with_everything_shut():
    kinds = np.zeros(4)
    for seed in range(6):
        site, calm = (GENERATORS["site"](changing=on).world("site", seed) for on in (True, False))
        assert np.array_equal(site.boxes, calm.boxes) and site.stations == calm.stations
        assert not (calm.obstacles or calm.floors or calm.people)
        doors = sum(item.door for item in site.obstacles)
        counts = (doors, len(site.obstacles) - doors, len(site.floors), len(site.people))
        assert 2 <= sum(counts) <= 4 and 2 <= len(site.stations) <= 4
        kinds += counts
        floor = Floor(site, 0.3)
        for a, b in combinations(site.stations, 2):
            assert 11.9 < floor.grid_optimum_m(a, b) < 25.1
        for path in Floor(site.all_shut(), 0.35).grid_paths(site.stations[0], site.stations[1:]):
            assert arc_lengths_m(path)[-1] > 11.9
    assert kinds.all()


@pytest.mark.parametrize("name", ["office", "warehouse", "maze", "clutter"])
def test_troubles_leave_the_building_as_it_was_and_cut_nothing_off_for_long(name):
    doors = 0 if name == "clutter" else 4
    plan = GENERATORS[name](doors=doors, slow_floors=2, obstacles=2, crowds=1, people=3)
    world, plain = plan.world(name, 2), GENERATORS[name]().world(name, 2)
    assert np.array_equal(world.boxes, plain.boxes)
    assert not (plain.obstacles or plain.floors or plain.people)
    assert sum(item.door for item in world.obstacles) == doors < len(world.obstacles)
    assert len(world.floors) == len(world.people) == 2
    shut = world.with_solids([item.shape for item in world.obstacles if not item.present.cycle_s])
    goals = Floor(world, 0.17).random_goals(world.start, 30, np.random.default_rng(0))
    assert all(len(path) for path in Floor(shut, 0.225).grid_paths(world.start[:2], goals))


def test_a_site_with_no_places_far_enough_apart_gets_nearer_stations():
    assert len(GENERATORS["site"](changing=False).world("site", 1132).stations) >= 2
