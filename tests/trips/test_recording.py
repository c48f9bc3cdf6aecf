"""Recording a run, and repeating it with `replay --check`."""

import dataclasses
import itertools
import json
import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import Reader

from tests.support.worlds import drive, outcomes, room, write_map
from toponav import messages as m
from toponav.bags import baggage, place, recorder, topics, writer
from toponav.bags.reader import Bag
from toponav.bags.recording import Recording
from toponav.control.guard import Guard
from toponav.errors import InputError
from toponav.experiments.check import check, repeat
from toponav.settings import STAGES, ReplaySettings

WORLD = room(6, 4, boxes=[(3, 2, 0.3, 0.3, 0)])
TRIP = {"start": (1, 1, 0), "goal": [(5, 3)]}


def repeated(bag, **given):
    return repeat(ReplaySettings(bag=bag, **given))


def commands_of(said):
    return [message for message in said if type(message) is m.Command]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A bag, and all that the stages said."""
    bag, said = tmp_path_factory.mktemp("plain") / "run", []
    trips, _ = drive(WORLD, lambda _, out: said.extend(out), record=bag, **TRIP)
    assert outcomes(trips) == ["arrived"]
    return bag, said


@pytest.fixture
def copied(plain, tmp_path):
    return shutil.copytree(plain[0], tmp_path / "run")


def test_a_run_repeats_and_recording_it_changed_nothing(plain, capsys):
    bag, said = plain
    unrecorded = []
    drive(WORLD, lambda _, out: unrecorded.extend(out), **TRIP)
    assert commands_of(said) == commands_of(unrecorded)
    assert check(ReplaySettings(bag=bag)) == 0
    assert f"repeats, with the same {len(commands_of(said))} commands" in capsys.readouterr().out
    with Bag(bag) as opened:
        assert list(Recording(opened).messages([m.Command])) == commands_of(said)


@pytest.mark.parametrize(
    ("given", "stage", "what"),
    [
        ({"node_spacing_m": 1.2}, "mapper", "MapUpdate.nodes"),
        ({"controller": "learned"}, "controller", "Wanted."),
        ({"scan_timeout_s": 0.05}, "guard", "GuardState"),
        ({"robot": "turtlebot3_burger"}, "mapper", "MapUpdate."),
    ],
)
def test_a_changed_setting_is_caught(plain, capsys, given, stage, what):
    assert check(ReplaySettings(bag=plain[0], **given)) == 1
    first = capsys.readouterr().out.splitlines()[0]
    assert first.startswith(f"First difference: the {stage} stage at ")
    assert what in first


def test_it_shows_when_a_less_patient_planner_would_have_given_up(tmp_path):
    parted = room(3, 2, walls=[(2, 0, 2, 2)])
    drive(parted, record=tmp_path, start=(1, 1, 0), goal=[(2.5, 1)], patience_s=5)
    with Bag(tmp_path) as bag:
        (outcome,) = Recording(bag).messages([m.Outcome])
    (found,) = repeated(tmp_path, patience_s=2).differences
    assert (found.stage, "Outcome" in found.what) == ("planner", True)
    assert found.now_s == pytest.approx(outcome.stamp_s - 3, abs=1)


def test_a_bag_holds_all_that_the_run_began_with(tmp_path):
    own, bag = tmp_path / "own", tmp_path / "run"
    (own / "zones").mkdir(parents=True)
    floor, zone = np.zeros((80, 120)), np.full((80, 120), 254)
    floor[2:-2, 2:-2], zone[:30, 50:60] = 254, 0
    (own / "robot.yaml").write_text(
        "radius_m: 0.15\nspeed_mps: 0.7\nyaw_rate_radps: 2\naccel_mps2: 1\nyaw_accel_radps2: 5\n"
    )
    given = {
        "map": write_map(own, floor),
        "keepout": write_map(own / "zones", zone),
        "robot": str(own / "robot.yaml"),
        "controller": str(shutil.copy(baggage.policy_path("learned"), own / "mine.onnx")),
        "memory": own / "memory",
        **TRIP,
    }
    drive(WORLD, **given)
    trips, _ = drive(WORLD, record=bag, **given)
    assert outcomes(trips) == ["arrived"]
    shutil.rmtree(own)
    verdict = repeated(bag)
    assert (verdict.differences, verdict.gaps) == ([], [])
    assert verdict.commands > 100
    with Bag(bag) as opened:
        (tmp_path / "out").mkdir()
        settings = Recording(opened).unpack(tmp_path / "out")
    assert (settings.memory / "site.sqlite3").stat().st_size > 0
    assert settings.record is None


def test_the_mcap_library_decodes_every_topic(plain):
    bag, said = plain
    decoded = {}
    with (bag / "run_0.mcap").open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        for _, channel, _, message in reader.iter_decoded_messages():
            decoded.setdefault(channel.topic, []).append(message)
    with Reader(bag) as listed:
        assert {c.topic: c.msgcount for c in listed.connections} == {
            topic: len(messages) for topic, messages in decoded.items()
        }
    speeds = [message.twist.linear.x for message in decoded["/recorded/velocity"]]
    assert speeds == [command.speed_mps for command in commands_of(said)]
    reasons = [state.reason for state in said if isinstance(state, m.GuardState)]
    assert [text.data for text in decoded["/recorded/reason"]] == reasons
    assert len(decoded["/scan"][0].ranges) > 300
    assert decoded["/plan"][0].poses[-1].pose.position.x == pytest.approx(5, abs=0.1)
    assert json.loads(decoded[topics.SETTINGS][0].data)["settings"]["start"] == [1, 1, 0]
    # So `ros2 bag play` reaches neither a base nor a node that could command one.
    others = {topic for topic in decoded if not topic.startswith("/recorded/")}
    assert others == {"/scan", "/odom", "/tf", "/tf_static", "/plan"}


def test_the_metadata_has_what_rosbag2_decodes(plain):
    """The keys are those of Jazzy's rosbag2_storage/yaml.hpp and qos.cpp, for version 8."""
    facts = yaml.safe_load((plain[0] / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    with (plain[0] / "run_0.mcap").open("rb") as stream:
        reader = make_reader(stream)
        summary, (inner,) = reader.get_summary(), reader.iter_metadata()
    assert (inner.name, yaml.safe_load(inner.metadata["serialized_metadata"])) == ("rosbag2", facts)
    counts, listed = summary.statistics, facts.pop("topics_with_message_count")
    extent = {
        "starting_time": {"nanoseconds_since_epoch": counts.message_start_time},
        "duration": {"nanoseconds": counts.message_end_time - counts.message_start_time},
        "message_count": counts.message_count,
    }
    assert facts == {
        "version": 8,
        "storage_identifier": "mcap",
        **extent,
        "relative_file_paths": ["run_0.mcap"],
        "files": [{"path": "run_0.mcap", **extent}],
        "compression_format": "",
        "compression_mode": "",
        "custom_data": {},
        "ros_distro": os.environ.get("ROS_DISTRO", ""),
    }
    channels = {channel.topic: channel for channel in summary.channels.values()}
    for topic in (entry["topic_metadata"] for entry in listed):
        channel = channels.pop(topic["name"])
        assert topic == {
            "name": channel.topic,
            "type": summary.schemas[channel.schema_id].name,
            "serialization_format": "cdr",
            "offered_qos_profiles": channel.metadata["offered_qos_profiles"],
            "type_description_hash": channel.metadata["topic_type_hash"],
        }
        (qos,) = yaml.safe_load(topic["offered_qos_profiles"])
        assert qos.pop("depth") > 0
        latched = channel.topic in ("/tf_static", "/recorded/settings", "/recorded/reason")
        never = {"sec": 9223372036, "nsec": 854775807}
        assert qos == {
            **dict.fromkeys(("history", "reliability", "liveliness"), 1),
            **dict.fromkeys(("deadline", "lifespan", "liveliness_lease_duration"), never),
            "durability": 1 if latched else 2,
            "avoid_ros_namespace_conventions": False,
        }
    assert not channels


def test_every_kind_of_message_has_a_topic():
    kinds = [kind for kind in vars(m).values() if dataclasses.is_dataclass(kind)]
    assert {kind.__name__ for kind in kinds} - topics.TOPICS.keys() == {"Message"}
    assert len(set(topics.TOPICS.values())) == len(topics.TOPICS)


@pytest.mark.parametrize("where", ["", "run_0.mcap", "run_0.mcap/below"])
def test_nothing_is_overwritten(copied, where):
    before = {file: file.read_bytes() for file in copied.iterdir()}
    with pytest.raises(InputError, match=r"exists already|cannot record here"):
        drive(WORLD, record=copied / where, **TRIP)
    assert {file: file.read_bytes() for file in copied.iterdir()} == before


def test_a_cut_bag_repeats_as_far_as_it_goes_and_names_the_gap(plain, copied, capsys):
    (copied / "metadata.yaml").unlink()
    os.truncate(file := copied / "run_0.mcap", int(0.7 * file.stat().st_size))
    verdict = repeated(copied)
    assert not verdict.differences
    assert [gap.stage for gap in verdict.gaps] == list(STAGES)
    assert 0.4 < verdict.commands / len(commands_of(plain[1])) < 0.9
    assert check(ReplaySettings(bag=copied)) == 1
    out = capsys.readouterr().out
    assert "is cut short" in out
    assert "Gap in the guard stage at " in out


def test_ctrl_c_in_mid_step_leaves_a_whole_bag(tmp_path, monkeypatch):
    step, count = Guard.step, itertools.count(1)

    def interrupted(self, now_s):
        if next(count) == 40:
            signal.raise_signal(signal.SIGINT)
        return step(self, now_s)

    with monkeypatch.context() as patch:
        patch.setattr(Guard, "step", interrupted)
        drive(WORLD, record=tmp_path, **TRIP)
    verdict = repeated(tmp_path)
    assert (verdict.differences, verdict.gaps, verdict.losses) == ([], [], [])
    assert verdict.commands == 40


def test_lost_steps_are_a_gap_and_no_difference(tmp_path, monkeypatch):
    write = recorder.Recorder.write

    def lossy(self, entry):
        if entry.stage != "controller" or not 40 <= entry.number < 43:
            write(self, entry)

    monkeypatch.setattr(recorder.Recorder, "write", lossy)
    drive(WORLD, record=tmp_path, **TRIP)
    verdict = repeated(tmp_path)
    assert [(gap.stage, gap.what) for gap in verdict.gaps] == [
        ("controller", "3 steps are missing")
    ]
    assert not verdict.differences
    assert verdict.steps["controller"] == 40 < verdict.steps["guard"]


@pytest.fixture
def robots_clock(monkeypatch):
    """Makes the recorder's clock the simulator's, as on a robot. Returns an `on_tick`."""
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(recorder, "time", clock)
    return lambda evaluation, _: setattr(clock, "now_s", evaluation.sim.now_s)


def test_power_loss_costs_under_two_seconds(tmp_path, monkeypatch, robots_clock):
    bag, synced, moments = tmp_path / "run", [], []

    def note(file):
        if stat.S_ISREG((status := os.fstat(file)).st_mode):
            synced.append(status.st_size)

    monkeypatch.setattr(os, "fsync", note)

    def on_tick(evaluation, said):
        robots_clock(evaluation, said)
        moments.append((evaluation.sim.now_s, synced[-1] if synced else 0))

    drive(WORLD, on_tick, record=bag, **TRIP)
    last_with_size = {size: now_s for now_s, size in moments if size}
    whole = (bag / "run_0.mcap").read_bytes()
    assert len(last_with_size) > 10
    for size, now_s in last_with_size.items():
        (left := tmp_path / "left.mcap").write_bytes(whole[:size])
        with Bag(left) as opened:
            assert now_s - opened.end_ns / 1e9 < 1.2


def test_a_long_recording_is_split_and_still_repeats(tmp_path, monkeypatch, robots_clock):
    monkeypatch.setattr(writer, "SPLIT_FLUSHES", 4)
    drive(WORLD, robots_clock, record=tmp_path, **TRIP)
    with Reader(tmp_path) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count
    assert len(list(tmp_path.glob("*.mcap"))) > 2
    verdict = repeated(tmp_path)
    assert (verdict.differences, verdict.gaps) == ([], [])


def test_a_nearly_full_disk_ends_the_recording_in_good_order(
    tmp_path, monkeypatch, robots_clock, caplog
):
    def usage(_):
        return SimpleNamespace(total=10**12, free=0 if recorder.time.now_s > 5 else 10**11)

    monkeypatch.setattr(place.shutil, "disk_usage", usage)
    trips, _ = drive(WORLD, robots_clock, record=tmp_path, **TRIP)
    assert outcomes(trips) == ["arrived"]
    assert caplog.text.count("the recording ends here: the disk is nearly full") == 1
    verdict = repeated(tmp_path)
    assert (verdict.differences, verdict.losses) == ([], [])
    assert all(5 < gap.after_s < 6.5 for gap in verdict.gaps)


def test_a_write_that_fails_ends_the_recording_and_not_the_trip(tmp_path, monkeypatch):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # its file would fail too

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    command = [sys.executable, "-m", "toponav", "eval", "--trips=1", f"--record={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr
    assert "the recording ends here" in done.stderr
    verdict = repeated(tmp_path)
    assert verdict.commands and verdict.gaps and not verdict.differences


def rewritten(bag, folder, change):
    """Return a copy of a bag in which `change` has altered the settings' JSON."""
    copy = writer.BagWriter(folder)
    with Bag(bag) as opened:
        for topic, time_ns, data in opened.raw(opened.counts):
            if topic.name == topics.SETTINGS:
                facts = json.loads(writer.STORE.deserialize_cdr(data, topic.type).data)
                data = recorder.standard.text(json.dumps(change(facts)))
            copy.write(writer.Topic(*topic[:2]), time_ns, data)
    copy.close()
    return folder


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda facts: {**facts, "format": 2}, "format is 2, and this toponav reads 1"),
        (lambda facts: [], "it is damaged"),
        (lambda facts: {**facts, "files": {**facts["files"], "policy.onnx": 9}}, "not whole"),
        (lambda facts: {**facts, "settings": {"patience_s": -1}}, "patience_s"),
    ],
)
def test_a_bag_that_cannot_be_repeated_gets_one_message(plain, tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        repeated(rewritten(plain[0], tmp_path, change))


def test_the_paths_in_a_bag_are_never_used(plain, tmp_path):
    paths = dict.fromkeys(("memory", "record", "out", "map"), str(tmp_path / "theirs"))
    bag = rewritten(plain[0], tmp_path / "run", lambda f: {**f, "settings": f["settings"] | paths})
    assert not repeated(bag).differences
    assert not (tmp_path / "theirs").exists()
    with pytest.raises(InputError, match="takes no --memory"):
        repeated(bag, memory=tmp_path / "mine")


def test_a_message_that_several_stages_saw_is_stored_once(plain):
    with Bag(plain[0]) as opened:
        counts = {topic.name: count for topic, count in opened.counts.items()}
    said = Counter(type(message) for message in plain[1])
    assert counts["/recorded/sweeps"] == said[m.Sweep]
    assert counts["/recorded/scans"] == counts["/scan"]
