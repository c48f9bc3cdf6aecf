from itertools import pairwise

import numpy as np
import pytest

from tests.support.worlds import CHANGING, drive, outcomes, room
from toponav.errors import InputError
from toponav.experiments.scenario import prepare
from toponav.settings import EvalSettings
from toponav.sim.floor import building_plan
from toponav.sim.world_file import load_world

ROOM = "walls: [{points: [[0, 0], [8, 0], [8, 6], [0, 6]], closed: true}]\n"
DOOR = "doors: [{points: [[4, 0], [4, 1]], shut: %s}]"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "site.yaml").write_text(ROOM + text)
        return load_world(str(tmp_path / "site.yaml"))

    return load


def test_the_truth_is_plain_data():
    world = load_world(str(CHANGING))
    door, drum = world.obstacles
    assert door.door and [door.present.odds_in(trip) for trip in (0, 1)] == [1, 0]
    assert door.shape.distance_m(5, 1) == pytest.approx(0.97) and world.clearance_m(4, 0.8) > 0.7
    assert not drum.door and drum.shape.distance_m(8.5, 4.5) == pytest.approx(0.7)
    assert world.floors[0].speed_share == 0.25
    assert [(group.size, len(group.route)) for group in world.people] == [(1, 2), (1, 0)]


def test_the_referee_changes_the_world_between_trips():
    shut = []
    trips, _ = drive(
        CHANGING,
        lambda run, _: shut.append((run.sim.trip, run.sim.changes.obstacles_there[0])),
        robot="jackal",
        trips=2,
    )
    assert outcomes(trips) == ["arrived"] * 2 and trips[0].length_m > 10
    assert shut[0] == (0, True) and shut[-1] == (1, False)


def test_trips_go_between_stations(load):
    world = load("stations: [[1, 1], [7, 1], [7, 5]]")
    runs = [prepare(EvalSettings(trips=60, seed=seed), world) for seed in (1, 1, 2)]
    goals = runs[0].settings.goal
    assert runs[0].start == (1, 1, 0) and goals == runs[1].settings.goal != runs[2].settings.goal
    legs = set(pairwise(((1, 1), *goals)))
    assert legs == {(a, b) for a in world.stations for b in world.stations if a != b}
    shuttle = prepare(EvalSettings(trips=3, start=(7, 1, 0)), load("stations: [[1, 1], [7, 1]]"))
    assert shuttle.settings.goal == ((1, 1), (7, 1), (1, 1))


def test_starts_and_goals_avoid_what_may_be_covered(load):
    world = load("obstacles: [{at: [4, 3], size_m: [5, 4], present: {odds: 0.01}}]")
    for seed in range(5):
        scenario = prepare(EvalSettings(trips=20, seed=seed), world)
        places = np.array((scenario.start[:2], *scenario.settings.goal))
        assert world.obstacles[0].shape.distance_m(*places.T).min() > 0.399


def is_free(plan, x, y):
    cell = plan.map_from_grid.inverse().apply(np.array((x, y))) / plan.resolution_m
    return plan.free[int(cell[1]), int(cell[0])]


def test_the_building_plan_has_only_what_is_fixed():
    plan = building_plan(load_world(str(CHANGING)))
    assert is_free(plan, 4, 0.8) and is_free(plan, 8.5, 5.5)
    assert not is_free(plan, 4, 3) and not is_free(plan, -1, 3)
    assert plan.free.sum() * plan.resolution_m**2 == pytest.approx(8.9 * 5.9 - 4.1, rel=0.02)


def test_the_building_plan_keeps_a_wall_thinner_than_its_cells():
    plan = building_plan(room(4, 4, boxes=[(2.003, 2, 0.002, 2, 0)]))
    assert not all(is_free(plan, x, 2) for x in np.arange(1.9, 2.1, 0.01))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("doors: [{points: [[4, 0], [4, 1]]}]", r"doors\[0\].shut: is missing"),
        (DOOR % "0.8", r"doors\[0\].shut: should be `key: value` pairs"),
        (DOOR % "{odds: 80}", "shut.odds: should be less than or equal to 1"),
        (DOOR % "{every_s: 5}", "give odds below 1"),
        (DOOR % "{trips: [9, 3]}", "ends before it begins"),
        (DOOR % "{trips: [1, 2, 3]}", r"trips: should be \[first, last\]"),
        (DOOR % "{trips: 3}", r"trips: should be \[first, last\]"),
        ("obstacles: [{at: [1, 1]}]", r"obstacles\[0\]: give either size_m or radius_m"),
        ("slow_floors: [{at: [1, 1], radius_m: 1, speed_share: 0}]", "speed_share: should be"),
        (
            "people: [{route: [[1, 1], [9, 1]]}]",
            r"people\[0\].route: passes within .* \(7.8, 1.0\)",
        ),
        ("people: [{route: [[1, 1], [1, 1]]}]", "twice running"),
        ("people: [{route: [[1, 1], [3, 1]], count: 9}]", "too short for 9"),
        ("people: [{count: 300}, {count: 300}]", "the limit is 500"),
        ("crowds: [{at: [4, 3], radius_m: 0.6, count: 20}]", r"crowds\[0\].count: .*room for only"),
        ("stations: [[1, 1]]", "stations: .*at least 2"),
        ("stations: [[1, 1], [1, 1.2]]", r"stations\[1\]: is within 1 m of stations\[0\]"),
        ("stations: [[1, 1], [4, 0.5]]\n" + DOOR % "{}", r"stations\[1\]: .* is inside"),
    ],
)
def test_bad_entries_name_the_file_the_key_and_the_cause(load, text, cause):
    with pytest.raises(InputError, match=f"site.yaml: .*{cause}"):
        load(text)
