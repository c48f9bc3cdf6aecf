"""The command as users call it."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.support.worlds import write_map


def toponav(*arguments, cwd=None):
    command = [sys.executable, "-m", "toponav", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def test_eval_writes_its_three_files(tmp_path):
    done = toponav("eval", "--start=2,6,0", "--goal=5,6", "--goal", "3,6,-1.5", "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    with open(tmp_path / "trajectory.csv") as file:
        rows = list(csv.DictReader(file))
    assert (done.returncode, done.stderr) == (0, "")
    assert [trip["goal"] for trip in summary["trips"]] == [[5, 6], [3, 6, -1.5]]
    assert summary["trips"][0]["length_m"] == pytest.approx(3, abs=0.1)
    assert summary["settings"]["robot"] == "turtlebot4"
    assert (rows[-1]["trip"], float(rows[-1]["yaw"])) == ("1", pytest.approx(-1.5, abs=0.1))
    assert "Trip 1: arrived" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_options_win_over_a_settings_file_whose_paths_are_its_own(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "radius_m: 0.2\nspeed_mps: 1\nyaw_rate_radps: 2\naccel_mps2: 1\nyaw_accel_radps2: 3\n"
    )
    (tmp_path / "run.yaml").write_text("robot: mine.yaml\nout: results\nseed: 3\ntrips: 1\n")
    assert toponav("eval", "--settings", tmp_path / "run.yaml", "--seed", 0).returncode == 0
    assert json.loads((tmp_path / "results" / "summary.json").read_text())["seed"] == 0


@pytest.fixture
def bad_files(tmp_path):
    for name in ("good", "cut", "huge"):
        (tmp_path / name).mkdir()
        write_map(tmp_path / name, np.pad(np.full((80, 80), 254), 10))
    image = tmp_path / "cut" / "map.pgm"
    image.write_bytes(image.read_bytes()[:3000])
    (tmp_path / "huge" / "map.pgm").write_bytes(b"P5\n90000 90000\n255\n")
    (tmp_path / "empty.yaml").touch()
    (tmp_path / "cut.world").write_text("<sdf version='1.6'><world name='w'><model name='m'>")
    (tmp_path / "cut.onnx").write_bytes(b"\x08\x07\x3a\x7f")
    (tmp_path / "typo.yaml").write_text("patiense_s: 3\n")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("eval --world nowhere.yaml", "nowhere.yaml"),
        ("eval --world ofice", "office"),
        ("eval --world empty.yaml", "empty"),
        ("sim --world cut.world", "cut.world"),
        ("eval --world cut/map.yaml", "cut"),
        ("eval --world huge/map.yaml", "limit"),
        ("robot --map nowhere.yaml", "nowhere.yaml"),
        ("sim --map empty.yaml", "empty"),
        ("robot --map cut/map.yaml", "cut"),
        ("eval --map huge/map.yaml", "limit"),
        ("eval --settings typo.yaml", "patience_s"),
        ("eval --robot turtlebot5", "turtlebot4"),
        ("eval --planner magic", "planner"),
        ("eval --controller lerned", "follower, learned or"),
        ("robot --controller cut.onnx", "cut.onnx: the policy is damaged"),
        ("eval --goal 1", "X,Y"),
        ("eval --goal 1,nan", "X,Y"),
        ("eval --goal 3,6 --trips 2", "not both"),
        ("eval --world good/map.yaml --start=0.2,2,0", "inside a wall"),
        ("sim --world good/map.yaml --start=0.6,2,0", "part of the robot"),
        ("robot --map good/map.yaml --start=0.2,2,0", "inside a wall"),
        ("eval --memory typo.yaml", "site memory"),
        ("eval --out typo.yaml", "not a folder"),
    ],
)
def test_bad_input_gives_one_message(bad_files, arguments, cause):
    done = toponav(*arguments.split(), cwd=bad_files)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert cause in done.stderr


def test_an_unknown_option_is_named():
    done = toponav("eval", "--patiense-s", 3)
    assert done.returncode == 2
    assert "--patiense-s" in done.stderr
    assert "Traceback" not in done.stderr


_COUNT_COMPILED = """
import sys, numba
from toponav.rehearsal import rehearse
from toponav.settings import STAGES

def loaded():
    return {
        (f.__name__, str(signature))
        for name, module in list(sys.modules.items())
        if name.startswith("toponav") and ".sim" not in name
        for f in vars(module).values() if isinstance(f, numba.core.dispatcher.Dispatcher)
        for signature in f.signatures
    }

for name in STAGES:
    rehearse([name])
assert not {"pybullet", "torch", "rclpy"} & set(sys.modules)
before = loaded()
from tests.support.worlds import drive
drive("clutter", robot="jackal", trips=3, memory=sys.argv[1])
drive("clutter", robot="jackal", trips=3, memory=sys.argv[1], seed=1)
assert loaded() == before, loaded() - before
"""


def test_the_rehearsal_needs_no_simulator_and_leaves_nothing_to_compile(tmp_path, pytestconfig):
    command = [sys.executable, "-c", _COUNT_COMPILED, str(tmp_path)]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
