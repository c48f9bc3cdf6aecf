"""A journal's way to the bag: packing, the link between processes, and the recorder's clock."""

import dataclasses

import numpy as np
import pytest

from toponav import messages as m
from toponav.bags import link
from toponav.bags.comparison import difference
from toponav.bags.journal import MOST_TAKEN, Journal, Journaled
from toponav.bags.reader import Bag
from toponav.bags.recorder import Recorder
from toponav.bags.topics import Heading
from toponav.geometry import Pose
from toponav.packing import pack, unpack
from toponav.planning.trip import Tour


@pytest.mark.parametrize(
    "message",
    [
        Tour(1.7e9 + 0.1, 2**48 - 1, Pose(1, 2, np.nan), "é", (Pose(3, 4, 5), Pose(6, 7, 8))),
        Tour(0.0, -1, Pose()),
        m.ServedMap(0.0, Pose(), 0.05, np.array([[-1, 0, 100], [0, 0, 1]], np.int8).T),
        m.Route(0.0, 1, np.empty((0, 2)), False, np.nan),
    ],
)
def test_packing_loses_nothing(message):
    again = unpack(type(message), pack(message))
    np.testing.assert_equal(dataclasses.asdict(again), dataclasses.asdict(message))


@pytest.mark.parametrize(
    ("now", "words"),
    [
        ([m.Command(1.0, 0.5 + 9e-7, np.nan)], ""),
        ([m.Command(1.0, 0.5 + 2e-6, np.nan)], "Command.speed_mps is 0.500002, and was 0.5"),
        ([m.Command(1.0, 0.5, 0.0)], "Command.yaw_rate_radps is 0.0, and was nan"),
        ([], "it says nothing, and in the recording Command"),
    ],
)
def test_the_tolerance(now, words):
    assert difference([pack(m.Command(1.0, 0.5, np.nan))], list(map(pack, now))) == words


def test_a_stage_that_never_steps_holds_few_inputs_and_one_that_fails_is_recorded():
    class Failing:
        def take(self, message):
            pass

        def step(self, now_s):
            raise ZeroDivisionError

    entries = []
    stage = Journaled(Failing(), Journal("guard", entries.append))
    for k in range(MOST_TAKEN + 1):
        stage.take(m.MapRequest(k))
    with pytest.raises(ZeroDivisionError):
        stage.step(2.0)
    assert [(e.action, len(e.taken)) for e in entries] == [("take", MOST_TAKEN), ("step", 1)]


def test_with_no_recorder_the_backlog_is_bounded_and_a_late_one_gets_it(monkeypatch, caplog):
    monkeypatch.setattr(link, "MAX_BACKLOG_BYTES", 100_000)
    monkeypatch.setenv(link.KEY_VARIABLE, link.new_key()[link.KEY_VARIABLE])
    sender, scan = link.Sender(), m.Scan(0.0, 0.0, 0.1, 0.1, 9.0, np.ones(2500, np.float32))
    journal = Journal("sensing", sender.write)
    for k in range(50):
        journal.took(scan)
        journal.end("step", k)
    assert caplog.text.count("cannot keep up") == 1
    receiver = link.Receiver()
    heard = [receiver.next(60.0) for _ in range(10)]
    assert [entry.number for entry in heard] == list(range(10))
    assert heard[0].taken == [pack(scan)]
    journal.end("close")
    assert receiver.next(60.0).number == 50


def test_the_bags_time_goes_on_when_the_clock_is_set_back(tmp_path):
    recorder = Recorder(tmp_path)
    journal = Journal("mapper", recorder.write)
    journal.end("begin", 0.0, [Heading(0.0, "{}")])
    for now_s in (1000.0, 1001.0, 10.0, 11.0, 12.0):
        journal.end("step", now_s)
    recorder.close()
    with Bag(tmp_path) as bag:
        assert (bag.start_ns / 1e9, bag.end_ns / 1e9) == pytest.approx((1000, 1003))


def test_a_run_that_never_began_leaves_no_bag(tmp_path):
    recorder = Recorder(tmp_path / "run")
    Journal("guard", recorder.write).end("step", 1.0)
    assert (tmp_path / "run").exists()
    recorder.close()
    assert not (tmp_path / "run").exists()
