import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import get_args

import numpy as np
import pytest

from tests.support.memories import BODY, HERE, look, mapper_on
from tests.support.worlds import write_map
from toponav import InputError, NoRoute, RoutePlanner
from toponav.geometry import arc_lengths_m
from toponav.mapping.map_file import load_map
from toponav.messages import Experience
from toponav.settings import PlannerName

LEFT, RIGHT = (1.0, 1.0), (7.0, 1.0)


def two_rooms(folder, door_m=1.0, **given):
    """8 x 4 m, with a door in the wall at x = 4 that begins at y = 2.5."""
    pixels = np.full((80, 160), 254)
    pixels[:, 79:81] = 0
    pixels[50 : 50 + round(door_m / 0.05), 79:81] = 254
    return write_map(folder, pixels, **given)


def zone(folder, rows):
    pixels = np.full((80, 160), 254)
    pixels[rows, 60:64] = 0
    (folder / "zone").mkdir()
    return write_map(folder / "zone", pixels)


@pytest.mark.parametrize("planner", get_args(PlannerName))
def test_a_route_is_taut_through_the_door(tmp_path, planner):
    route = RoutePlanner.from_map(two_rooms(tmp_path), planner=planner).route(LEFT, RIGHT)
    assert route.points[[0, -1]] == pytest.approx(np.array((LEFT, RIGHT)))
    assert np.hypot(*np.diff(route.points, axis=0).T).max() <= 0.1 + 1e-9
    assert np.hypot(*(route.points - (4, 2.5)).T).min() > BODY.passable_m
    length_m = arc_lengths_m(route.points)[-1]
    assert length_m == pytest.approx(2 * math.hypot(3, 1.85), rel=0.02)
    assert route.time_s == pytest.approx(length_m / BODY.speed_mps)


def test_places_are_in_the_frame_of_a_turned_map(tmp_path):
    path = two_rooms(tmp_path, origin=(500_000.0, 5_000_000.0, 2.0))
    ends = load_map(path).map_from_grid.apply(np.array((LEFT, RIGHT)))
    route = RoutePlanner.from_map(str(path)).route(*ends)
    assert arc_lengths_m(route.points)[-1] == pytest.approx(7.05, rel=0.02)


def test_a_route_to_where_it_starts_takes_no_time(tmp_path):
    route = RoutePlanner.from_map(two_rooms(tmp_path)).route((1, 1), [1, 1])
    assert route.time_s == pytest.approx(0, abs=1e-6)
    assert route.points == pytest.approx(1)


def test_a_door_lets_only_a_narrow_enough_robot_through(tmp_path):
    path = two_rooms(tmp_path, door_m=0.5)
    assert RoutePlanner.from_map(path, "turtlebot3_burger").route(LEFT, RIGHT).time_s > 0
    with pytest.raises(NoRoute, match="no way"):
        RoutePlanner.from_map(path, robot="jackal").route(LEFT, RIGHT)


@pytest.mark.parametrize(
    ("start", "goal", "error", "words"),
    [
        (LEFT, (4.0, 1.0), NoRoute, "goal is inside an obstacle"),
        ((4.0, 1.0), LEFT, NoRoute, "start is inside an obstacle"),
        (LEFT, (8.3, 1.0), NoRoute, "goal is inside an obstacle"),
        ((50, 1), (60, 1), InputError, r"start \(50, 1\) is off the map"),
        (LEFT, (math.nan, 1.0), InputError, "goal should be two numbers"),
        (LEFT, (1.0, 1.0, 0.0), InputError, "goal should be two numbers"),
        ("12", LEFT, InputError, "start should be two numbers"),
        (None, LEFT, InputError, "start should be two numbers"),
    ],
)
def test_bad_places_are_named(tmp_path, start, goal, error, words):
    with pytest.raises(error, match=words):
        RoutePlanner.from_map(two_rooms(tmp_path)).route(start, goal)


def test_bad_files_and_names_are_named(tmp_path):
    path = two_rooms(tmp_path)
    for make, words in (
        (lambda: RoutePlanner.from_map(tmp_path / "absent.yaml"), "absent.yaml"),
        (lambda: RoutePlanner.from_map(path, "turtlebot5"), "turtlebot4"),
        (lambda: RoutePlanner.from_map(path, planner="astar"), "planner: .*hierarchical"),
        (lambda: RoutePlanner.from_memory(tmp_path / "nowhere"), "nowhere"),
    ):
        with pytest.raises(InputError, match=words):
            make()


def test_a_keepout_zone_is_driven_round(tmp_path):
    planner = RoutePlanner.from_map(two_rooms(tmp_path), keepout=zone(tmp_path, np.s_[25:]))
    points = planner.route((1.0, 3.0), (7.0, 3.0)).points
    assert points[:, 1].min() < 1.25 - BODY.passable_m


def test_threads_may_share_a_planner(tmp_path):
    planner = RoutePlanner.from_map(two_rooms(tmp_path))
    goals = np.random.default_rng(0).uniform((4.6, 0.6), (7.4, 3.4), (200, 2))
    with ThreadPoolExecutor(4) as pool:
        times_s = list(pool.map(lambda goal: planner.route(LEFT, goal).time_s, goals))
    assert times_s == [planner.route(LEFT, goal).time_s for goal in goals]


def remember(folder, slowness=1.0, **given):
    """Look at both rooms, and drive three times through the door between them."""
    mapper = mapper_on(folder, **given)
    look(mapper)
    for _ in range(3):
        for a, b in pairwise(np.linspace((2.5, 2.0), (5.5, 2.0), 5)):
            mapper.take(Experience(10.0, np.array((a, b)), slowness))
    look(mapper, from_s=10.0)
    mapper.close()
    return folder


def test_a_memory_gives_learned_times(tmp_path):
    even, slow = (
        RoutePlanner.from_memory(remember(tmp_path / str(slowness), slowness)).route((2, 2), (6, 2))
        for slowness in (1.0, 3.0)
    )
    assert even.time_s == pytest.approx(4 / BODY.speed_mps, rel=0.02)
    assert 1.5 * even.time_s < slow.time_s < 3.2 * even.time_s


def test_a_memory_is_refitted_to_a_wider_robot(tmp_path, pytestconfig):
    folder, wide = remember(tmp_path / "site"), tmp_path / "wide.yaml"
    profile = (pytestconfig.rootpath / "config/turtlebot4.yaml").read_text()
    wide.write_text(profile.replace("0.171", "0.55"))
    planner = RoutePlanner.from_memory(folder, robot=wide)
    assert planner.route(HERE[:2], (3, 2)).time_s > 0
    with pytest.raises(NoRoute):
        planner.route(HERE[:2], (5.0, 2.3))


def test_a_memory_made_with_keepout_zones_needs_them(tmp_path):
    keepout = zone(tmp_path, np.s_[25:])
    folder = remember(tmp_path / "site", keepout=keepout, start=tuple(HERE))
    with pytest.raises(InputError, match="keepout="):
        RoutePlanner.from_memory(folder)
    route = RoutePlanner.from_memory(folder, keepout=keepout).route((2, 2), (6, 2))
    assert route.points[:, 1].min() < 1.25 - BODY.passable_m


def test_importing_the_package_loads_no_heavy_library():
    check = "import sys, toponav; assert not {'numba', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
