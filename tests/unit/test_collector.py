import math
from typing import NamedTuple

import numpy as np
import pytest

from tests.support.stories import BODY, corridor, new_collector, sensed, whole_map
from toponav import messages as m
from toponav.geometry import Pose
from toponav.report import collector as collecting
from toponav.report import timeline
from toponav.report.page import render_page
from toponav.report.records import Results
from toponav.report.thinning import History, Thinned


class Item(NamedTuple):
    t_s: float


def table_at(changes, t_s, rows):
    table = np.full((rows, changes.rows.shape[1]), np.nan)
    for when_s, row, values in zip(*changes, strict=True):
        if when_s <= t_s:
            table[row] = values
    return table


def test_thinning_is_even_and_bounded():
    kept, most = Thinned(0.1, 100), 0
    for tick in range(20_000):
        if tick / 20 >= kept.due_s:
            kept.add(Item(tick / 20))
        most = max(most, len(kept.items))
    assert most == 100
    assert (kept.items[0].t_s, kept.period_s) == (0, 12.8)
    assert np.diff([item.t_s for item in kept.items]) == pytest.approx(12.8)
    assert kept.items[-1].t_s > 1000 - 12.8


@pytest.mark.parametrize("limit", [10_000, 150])
def test_a_history_gives_the_table_as_it_stood(limit):
    rng, history, tables = np.random.default_rng(1), History(2, limit), []
    table = np.zeros((20, 2))
    for t_s in range(1_200):
        table = table.copy()
        table[rng.integers(20)] = rng.integers(100, size=2)
        tables.append(table[: rng.choice((18, 20), p=(0.05, 0.95))])
        history.note(float(t_s), tables[-1])
        assert t_s % 50 or len(history.changes().ids) <= limit + 40
    assert (history.period_s > 0) == (limit == 150)
    period_s = int(history.period_s) or 37
    for t_s in [*range(period_s - 1, 1_200, period_s), 1_199]:
        found, true = table_at(history.changes(), t_s, 20), tables[t_s]
        assert (found[: len(true)] == true).all() and np.isnan(found[len(true) :]).all()


def test_events_have_their_times_and_reasons():
    story, track = corridor("no scan")
    assert [(e.kind, round(e.t_s, 3), round(e.end_s, 3), e.text) for e in story.events] == [
        ("trip", 1, 39, "Trip 0 to (10.00, 0.00)"),
        ("route", 1, 39, "Route of 10.0 m: a new goal"),
        ("guard", 20, 22, "Stopped: no scan"),
        ("trip", 39, 39, "Trip 0: lost: no scan"),
        ("note", 40, 40, "no scan"),
    ]
    assert story.events[1].points.tolist() == [[0, 0], [10, 0]]
    (trip,) = story.trips(track)
    assert (trip.outcome, trip.time_s, trip.length_m, trip.guard_stops) == ("lost", 38, 9.5, 1)


def test_values_fall_towards_the_goal_at_top_speed():
    values = corridor()[0].values
    assert [(round(own.t_s), len(own.seconds)) for own in values][:1] == [(1, 4)]
    assert np.diff(values[-1].seconds[:8]) == pytest.approx(-1 / BODY.speed_mps, rel=0.05)


def test_a_long_run_keeps_its_nearest_miss_and_what_the_guard_saw(monkeypatch):
    monkeypatch.setattr(collecting, "MOST_SAMPLES", 50)
    monkeypatch.setattr(collecting, "MOST_SCANS", 10)
    collector = new_collector()
    for tick in range(2_000):
        said = sensed(tick / 10, Pose(tick / 100), {333: 0.25, 777: 0.5}.get(tick, 2.0), 720)
        if tick == 777:
            said[0].free_m[::2] = 3.0
            said.append(m.GuardState(0.0, "stopped for an obstacle", False))
        collector.hear(tick / 10, said)
    story = collector.story()
    assert len(story.samples) <= 52 and len(story.glimpses) <= 12
    least = min(story.samples, key=lambda sample: sample.clearance_m)
    assert least.clearance_m == pytest.approx(0.25 - BODY.round_m)
    assert 0 <= 33.3 - least.t_s < story.periods_s["poses"]
    assert [own.x_m for own in story.samples if own.t_s == 77.7] == [7.77]
    assert [own.ranges_cm.tolist() for own in story.glimpses if own.t_s == 77.7] == [[50] * 360]


def test_too_many_events_of_one_kind_are_counted_and_crowd_out_no_other(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 5)
    monkeypatch.setattr("toponav.report.page.MOST_EVENTS", 5)
    collector = new_collector()
    for t_s in range(9):
        collector.hear(t_s, [m.GuardState(0.0, "slowed for an obstacle", False)])
    collector.hear(9, [m.Report(0.0, 0, "stalled", 1.0, 2.0)])
    story = collector.story()
    assert [event.kind for event in story.events] == ["guard"] * 5 + ["controller"]
    page = render_page(Results("", {}, 0, [], story), {"settings": {}})
    assert "the first 5 of 9 guard events, and none after 4 s" in page


def test_time_goes_on_when_the_clock_jumps():
    collector = new_collector()
    for now_s in (50.0, 51.0, 20.0, 22.0, 9022.0, 9023.0):
        collector.hear(now_s, sensed(now_s, Pose()))
    story = collector.story()
    assert [sample.t_s for sample in story.samples] == [0, 1, 3, 4]
    assert [event.text for event in story.events] == [
        "The clock went back by 31.00 s",
        "The clock went forward by 9000.00 s",
    ]
    assert story.clocks == [(0, 50), (1, 19), (3, 9019)]


def test_being_lost_and_being_corrected_are_events():
    collector = new_collector()
    for t_s, (x_m, lost) in enumerate([(0, ""), (0.1, ""), (1, ""), (1, "no match"), (5, "")]):
        collector.hear(t_s, [m.Location(t_s, Pose(x_m), Pose(x_m), 0, lost)])
    assert [(event.t_s, event.end_s, event.text) for event in collector.story().events] == [
        (2, 2, "Corrected by 0.90 m and 0.00 rad"),
        (3, 4, "Lost: no match"),
        (4, 4, "Found again"),
    ]


@pytest.mark.parametrize("x_m", [math.nan, math.inf, 1e12])
def test_a_goal_that_makes_no_sense_still_gets_a_page(x_m):
    collector = new_collector()
    said = [whole_map([(0, 0), (1, 0)], [(0, 1)]), m.Goal(0.0, 0, Pose(x_m))]
    collector.hear(0.0, [*sensed(0.0, Pose()), *said])
    story = collector.story()
    results = Results("", {}, 0, story.trips(np.zeros((1, 4))), story)
    assert "the run ended" in render_page(results, {"settings": {}})
