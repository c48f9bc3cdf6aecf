import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.pages import figures, traces
from tests.support.stories import corridor, story_of_a_graph
from toponav.errors import InputError
from toponav.report.results import Results, Trip, prepare_out, write_results
from toponav.report.world_shapes import world_drawings
from toponav.sim.world import Obstacle, People, Shape, SlowFloor, World

TRACK = np.array([(0.0, 0.0, 0.0, 0.0), (0.1, 0.5, 0.25, 1.0), (0.2, 1.0, 2.0, -1.0)])
TRIP = Trip((0.0, 0.0, 0.0), (1.0, 2.0), "arrived", 0.2, 2.4, "", 1, TRACK)
WORLD = World.of_shapes("hall", [(3, 3, 1, 1, 0)], [(5, 5, 1)])


@pytest.fixture(scope="module")
def results():
    trips = [TRIP, replace(TRIP, outcome="unreachable", reason="boxed in", track=TRACK[:1])]
    return Results("hall", {"robot": {"name": "jackal"}}, 7, trips, corridor()[0], WORLD)


def test_summary_and_trajectory(tmp_path, results):
    out = tmp_path / "résultats" / "run 1"
    assert write_results(results, out) == out / "report.html"
    assert {path.name for path in out.iterdir()} == {
        "summary.json",
        "trajectory.csv",
        "report.html",
    }
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["settings"], summary["seed"]) == (results.settings, 7)
    assert summary["trips"][1] == {
        "start": [0, 0, 0],
        "goal": [1, 2],
        "outcome": "unreachable",
        "time_s": 0.2,
        "length_m": 2.4,
        "reason": "boxed in",
        "guard_stops": 1,
    }
    header, *rows = csv.reader((out / "trajectory.csv").read_text().splitlines())
    assert header == ["trip", "t", "x", "y", "yaw"]
    assert [row[0] for row in rows] == ["0", "0", "0", "1"]
    assert np.array(rows[:3], dtype=float)[:, 1:] == pytest.approx(TRACK)


def test_settings_of_any_type_become_strict_json(tmp_path, results):
    settings = {"map": Path("a.yaml"), "limit": np.inf, "n": np.int64(2), "xy": np.zeros(2)}
    write_results(replace(results, settings=settings), tmp_path)
    written = json.loads((tmp_path / "summary.json").read_text())["settings"]
    assert written == {"map": "a.yaml", "limit": None, "n": 2, "xy": [0, 0]}


def test_a_whole_track_is_written_row_for_row_and_numbered_by_trip(tmp_path, results):
    trips = [replace(TRIP, track=TRACK[1:2]), replace(TRIP, track=TRACK[2:])]
    for own, numbers in (([], "000"), (trips, "001")):
        replayed = replace(results, trips=own, track=TRACK, notes=["cut"], source={"scans": 3})
        write_results(replayed, tmp_path)
        rows = (tmp_path / "trajectory.csv").read_text().splitlines()[1:]
        assert "".join(row[0] for row in rows) == numbers
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["notes"], summary["source"]) == (["cut"], {"scans": 3})


def test_a_name_that_is_not_utf_8_is_written(tmp_path, results):
    page = write_results(replace(results, name="a\udcff"), tmp_path).read_text(encoding="utf-8")
    assert "<h1>a? " in page


def test_long_tracks_are_thinned_on_the_page_only(tmp_path, results):
    steps = np.random.default_rng(0).random((100_000, 4))
    report = write_results(replace(results, trips=[], track=steps.cumsum(axis=0)), tmp_path)
    assert report.stat().st_size < 300_000
    assert (tmp_path / "trajectory.csv").read_text().count("\n") == 100_001


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("file", "this is a file"),
        ("file/under", "Not a directory"),
        (".", "report.html is a folder"),
    ],
)
def test_an_unwritable_folder_is_found_early(tmp_path, out, cause):
    (tmp_path / "file").touch()
    (tmp_path / "report.html").mkdir()
    with pytest.raises(InputError, match=f"cannot write the results: {cause}"):
        prepare_out(tmp_path / out)


def test_a_replay_without_trips_needs_neither_plotly_nor_pybullet(tmp_path):
    code = f"""
import sys, pathlib
sys.modules.update(plotly=None, pybullet=None)
from toponav.report.collector import Collector
from toponav.report.results import Results, write_results
from toponav.robot import load_robot
from toponav.settings import Settings
story = Collector(load_robot("jackal").body, Settings()).story()
write_results(Results("bag", {{}}, 0, [], story), pathlib.Path({str(tmp_path)!r}))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert (tmp_path / "trajectory.csv").read_text() == "trip,t,x,y,yaw\n"


def drive(start, goal, time_s, length_m=20.0, outcome="arrived"):
    return Trip((*start, 0.0), goal, outcome, time_s, length_m, "", 0, TRACK)


def test_trips_between_two_places_are_one_series_either_way_round(tmp_path, results):
    trips = [
        drive((0, 0), (9, 0), 60),
        drive((9.1, 0.2), (0, 0), 50),
        drive((0.1, 0), (9, 0), 5, outcome="unreachable"),
        drive((-0.2, 0), (9, 0), 30),
    ]
    report = write_results(replace(results, trips=trips), tmp_path)
    line, short = traces(report, "times").values()
    assert (line["x"], line["y"]) == ([0, 1, 3], [60, 50, 30])
    assert (short["name"], short["x"]) == ("Ended short", [2])
    assert "pace" not in figures(report)


def test_random_trips_are_compared_by_the_shortest_way_and_not_by_the_way_taken(tmp_path, results):
    corners = [(0.0, 0.0), (4.0, 0.0), (4.0, 3.0), (0.0, 3.0)]
    story = story_of_a_graph(corners, [(0, 1), (1, 2), (2, 3), (3, 0)], closed=[3])
    trips = [
        drive(corners[0], corners[3], 44),  # 11 m round the closed edge
        drive(corners[3], corners[1], 10, length_m=5.0),  # straight across, which the graph lacks
        drive(corners[1], corners[2], 1, outcome="timeout"),
        drive(corners[2], corners[2], 2, length_m=0.0),
    ]
    report = write_results(replace(results, trips=trips, story=story), tmp_path)
    dots = traces(report, "pace")["Trips"]
    assert (dots["x"], dots["y"]) == ([0, 1], [4, 2])
    assert "times" not in figures(report)


def test_what_changes_in_a_world_is_drawn():
    world = replace(
        WORLD,
        obstacles=(Obstacle(Shape(1, 0, 0.5, 0.03), door=True), Obstacle(Shape(7, 7, radius_m=1))),
        floors=(SlowFloor(Shape(2, 2, 1, 1), 0.5),),
        people=(People(3, Shape(9, 0, radius_m=2)), People(1, route=((0, 1), (4, 1))), People(2)),
        stations=((1, 2), (3, 4)),
    )
    drawn = {drawing.name: drawing.path for drawing in world_drawings(world)}
    assert drawn["Slow floors"] == "M3.000,3.000L1.000,3.000L1.000,1.000L3.000,1.000L3.000,3.000"
    assert drawn["Walkers"] == "M0.000,1.000L4.000,1.000"
    names = ("Doors", "Passing obstacles", "Crowds", "Stations")
    firsts = [drawn[name].split("L")[0] for name in names]
    assert firsts == ["M1.500,0.030", "M8.000,7.000", "M11.000,0.000", "M1.350,2.350"]
    assert {drawing.name for drawing in world_drawings(WORLD)} == {""}
