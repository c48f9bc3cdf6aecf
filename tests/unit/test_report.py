import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.pages import figures, traces
from toponav.errors import InputError
from toponav.report.results import Results, Trip, prepare_out, write_results
from toponav.sim.world import Obstacle, People, Shape, SlowFloor, World

TRACK = np.array([(0.0, 0.0, 0.0, 0.0), (0.1, 0.5, 0.25, 1.0), (0.2, 1.0, 2.0, -1.0)])
TRIP = Trip((0.0, 0.0, 0.0), (1.0, 2.0), "arrived", 0.2, 2.4, "", 1, TRACK)
RESULTS = Results(
    settings={"robot": {"name": "jackal"}},
    seed=7,
    world=World.of_shapes("hall", [(3, 3, 1, 1, 0)], [(5, 5, 1)]),
    trips=[TRIP, replace(TRIP, outcome="unreachable", reason="boxed in", track=TRACK[:1])],
    node_xy=np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 2.0)]),
    edges=np.array([(0, 1), (1, 2)]),
    edge_open=np.array([True, False]),
)


def test_summary_and_trajectory(tmp_path):
    out = tmp_path / "résultats" / "run 1"
    assert write_results(RESULTS, out) == out / "report.html"
    assert {path.name for path in out.iterdir()} == {
        "summary.json",
        "trajectory.csv",
        "report.html",
    }
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["settings"], summary["seed"]) == (RESULTS.settings, 7)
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


def test_settings_of_any_type_become_strict_json(tmp_path):
    settings = {"map": Path("a.yaml"), "limit": np.inf, "n": np.int64(2), "xy": np.zeros(2)}
    write_results(replace(RESULTS, settings=settings), tmp_path)
    written = json.loads((tmp_path / "summary.json").read_text())["settings"]
    assert written == {"map": "a.yaml", "limit": None, "n": 2, "xy": [0, 0]}


def test_the_page_draws_closed_edges_apart_and_loads_nothing(tmp_path):
    report = write_results(RESULTS, tmp_path)
    drawn = traces(report)
    assert drawn["Open edges"]["path"] == "M0.000,0.000L1.000,0.000"
    assert drawn["Closed edges"]["path"] == "M1.000,0.000L1.000,2.000"
    assert (drawn["Goal"]["x"], drawn["Ended short"]["text"]) == ([1, 1], [1])
    page = report.read_text(encoding="utf-8")
    assert "<script src" not in page and "<td>boxed in</td>" in page


def test_users_text_stays_text(tmp_path):
    text = "</script><b id='mine'>\udcff"
    results = replace(
        RESULTS,
        settings={text: text},
        world=replace(RESULTS.world, name=text),
        trips=[replace(TRIP, outcome=text, reason=text)],
    )
    page = write_results(results, tmp_path).read_text(encoding="utf-8")
    assert "<b id='mine'" not in page and page.count("&lt;/script&gt;&lt;b id=") == 6


@pytest.mark.parametrize("trips", [[], [replace(TRIP, outcome="lost", track=np.empty((0, 4)))]])
def test_a_run_with_nothing_in_it_still_has_a_report(tmp_path, trips):
    nothing = np.empty(0)
    results = Results({}, 0, World.of_shapes("void"), trips, nothing, nothing, nothing)
    assert traces(write_results(results, tmp_path))["Nodes"]["visible"] is False
    assert (tmp_path / "trajectory.csv").read_text() == "trip,t,x,y,yaw\n"


def test_long_tracks_are_thinned_on_the_page_only(tmp_path):
    track = np.repeat(np.linspace(0, 100, 50_000)[:, None], 4, axis=1)
    drawn = traces(write_results(replace(RESULTS, trips=[replace(TRIP, track=track)]), tmp_path))
    x = drawn["Trips"]["x"]
    assert len(x) < 5_000 and (x[0], x[-1]) == (0, 100)
    assert (tmp_path / "trajectory.csv").read_text().count("\n") == 50_001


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


def test_plotly_is_imported_only_when_a_page_is_made():
    code = "import sys, toponav.report.results; print('plotly' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def drive(start, goal, time_s, length_m=20.0, outcome="arrived"):
    return Trip((*start, 0.0), goal, outcome, time_s, length_m, "", 0, TRACK)


def test_trips_between_two_places_are_one_series_either_way_round(tmp_path):
    trips = [
        drive((0, 0), (9, 0), 60),
        drive((9.1, 0.2), (0, 0), 50),
        drive((0.1, 0), (9, 0), 5, outcome="unreachable"),
        drive((-0.2, 0), (9, 0), 30),
    ]
    report = write_results(replace(RESULTS, trips=trips), tmp_path)
    line, short = traces(report, "times").values()
    assert (line["x"], line["y"]) == ([0, 1, 3], [60, 50, 30])
    assert (short["name"], short["x"]) == ("Ended short", [2])
    assert "pace" not in figures(report)


def test_random_trips_are_compared_by_the_shortest_way_and_not_by_the_way_taken(tmp_path):
    corners = [(0.0, 0.0), (4.0, 0.0), (4.0, 3.0), (0.0, 3.0)]
    graph = {
        "node_xy": np.array(corners),
        "edges": np.array([(0, 1), (1, 2), (2, 3), (3, 0)]),
        "edge_open": np.array([True, True, True, False]),
    }
    trips = [
        drive(corners[0], corners[3], 44),  # 11 m round the closed edge
        drive(corners[3], corners[1], 10, length_m=5.0),  # straight across, which the graph lacks
        drive(corners[1], corners[2], 1, outcome="timeout"),
        drive(corners[2], corners[2], 2, length_m=0.0),
    ]
    report = write_results(replace(RESULTS, trips=trips, **graph), tmp_path)
    dots = traces(report, "pace")["Trips"]
    assert (dots["x"], dots["y"]) == ([0, 1], [4, 2])
    assert "times" not in figures(report)


def test_what_changes_in_a_world_is_drawn(tmp_path):
    world = replace(
        RESULTS.world,
        obstacles=(Obstacle(Shape(1, 0, 0.5, 0.03), door=True), Obstacle(Shape(7, 7, radius_m=1))),
        floors=(SlowFloor(Shape(2, 2, 1, 1), 0.5),),
        people=(People(3, Shape(9, 0, radius_m=2)), People(1, route=((0, 1), (4, 1))), People(2)),
        stations=((1, 2), (3, 4)),
    )
    drawn = traces(write_results(replace(RESULTS, world=world), tmp_path))
    assert (
        drawn["Slow floors"]["path"]
        == "M3.000,3.000L1.000,3.000L1.000,1.000L3.000,1.000L3.000,3.000"
    )
    assert drawn["Walkers"]["path"] == "M0.000,1.000L4.000,1.000"
    firsts = [
        drawn[name]["path"].split("L")[0] for name in ("Doors", "Passing obstacles", "Crowds")
    ]
    assert firsts == ["M1.500,0.030", "M8.000,7.000", "M11.000,0.000"]
    assert (drawn["Stations"]["x"], drawn["Stations"]["y"]) == ([1, 3], [2, 4])
    assert not traces(write_results(RESULTS, tmp_path))["Doors"]["visible"]
