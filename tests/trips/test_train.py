import json
import math
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support.pages import traces
from tests.support.policies import EAGER, only, write_policy
from toponav.control.arcs import ARCS, STOP, TURN_AWAY
from toponav.control.backends import Network
from toponav.control.observation import allowed
from toponav.control.policy_file import load_policy, policy_path, sample_observation
from toponav.errors import InputError
from toponav.robot import load_robot
from toponav.settings import PARTS, TrainSettings, resolve

torch = pytest.importorskip("torch")

from toponav.experiments import train as training  # noqa: E402
from toponav.experiments.export import export, read_weights  # noqa: E402
from toponav.experiments.judge import Verdict, judge  # noqa: E402
from toponav.experiments.motor import deep  # noqa: E402
from toponav.experiments.trainer import LAYOUT, Trainer  # noqa: E402
from toponav.learning.network import QNetwork  # noqa: E402
from toponav.sim.environment import DriveEnv  # noqa: E402

JACKAL = load_robot("jackal").body


def train(out, **given):
    return training.train(TrainSettings(**{"steps": 16, "courses": 1, **given}, out=out))


def weights(out):
    from safetensors.torch import load

    return load((out / "checkpoint.safetensors").read_bytes())


def test_a_seed_reproduces_and_ctrl_c_resumes(tmp_path, monkeypatch, capsys):
    whole, cut, step, calls = tmp_path / "whole", tmp_path / "cut", Trainer.step, []

    def interrupted(trainer):
        step(trainer)
        calls.append(None)
        if len(calls) == 70:
            signal.raise_signal(signal.SIGINT)

    train(whole, steps=70 * 16, parts="rainbow")
    monkeypatch.setattr(Trainer, "step", interrupted)
    assert train(cut, steps=1200, parts="rainbow") == 130
    stopped = weights(cut)
    assert stopped["updates"] > 0
    torch.testing.assert_close(stopped, weights(whole), rtol=0, atol=0)

    train(cut, steps=1200, parts="rainbow")
    assert len(calls) == 1200 / 16
    assert "Resuming" in capsys.readouterr().out
    torch.testing.assert_close(stopped, weights(cut), rtol=0, atol=0)  # it is refilling its replay
    assert len(traces(cut / "report.html", "outcomes")["Arrived"]["y"]) == 1
    assert any(b"unseen/arrived" in file.read_bytes() for file in (cut / "tensorboard").iterdir())
    with pytest.raises(InputError, match="begun with another --parts"):
        train(cut, parts="none")


def test_ctrl_c_cuts_judging_short_and_the_resumed_run_makes_up_for_it(
    tmp_path, monkeypatch, capsys
):
    reset, courses = DriveEnv.reset, []

    def interrupted(env, **given):
        courses.append(None)
        if len(courses) == 2:
            signal.raise_signal(signal.SIGINT)
        return reset(env, **given)

    monkeypatch.setattr(DriveEnv, "reset", interrupted)
    assert train(tmp_path, robot="jackal", courses=8) == 130
    assert len(courses) == 2
    assert not (tmp_path / "policy.onnx").exists()
    assert train(tmp_path, robot="jackal", courses=8) == 0
    assert " 0 steps: arrived" in capsys.readouterr().out


def test_fine_tuning_starts_from_the_shipped_policy_and_is_only_for_that_robot(tmp_path):
    assert train(tmp_path, robot="jackal", courses=8) == 0
    tuned, seen = str(tmp_path / "policy.onnx"), sample_observation(JACKAL)
    values = load_policy(tuned, JACKAL).values(seen)
    assert values == pytest.approx(load_policy("learned", JACKAL).values(seen))
    with pytest.raises(InputError, match="was trained for speed_mps"):
        load_policy(tuned, load_robot("turtlebot4").body)


@pytest.mark.parametrize("values", [only(TURN_AWAY), only(STOP), np.full(ARCS, math.nan)])
@pytest.mark.parametrize("before", [None, EAGER])
def test_fault_28_a_policy_that_circles_freezes_or_gives_nan_is_not_promoted(
    tmp_path, monkeypatch, values, before
):
    write_policy(tmp_path / "bad.onnx", values)
    monkeypatch.setattr(deep, "export", lambda *_: (tmp_path / "bad.onnx").read_bytes())
    policy = tmp_path / "policy.onnx"
    if before is None:
        assert train(tmp_path) == 1
        assert not policy.exists()
    else:
        write_policy(policy, before)
        kept = policy.read_bytes()
        train(tmp_path)
        assert policy.read_bytes() == kept


def test_the_shipped_policy_earns_more_than_the_fastest_arc_does():
    assert policy_path("learned").stat().st_size < 2_000_000
    shipped = judge(load_policy("learned", JACKAL).values, None, 20)
    assert shipped.contact == 0
    assert shipped.beats(judge(lambda _: EAGER, None, 20))


@pytest.mark.parametrize(("quantiles", "duelling"), [(1, False), (8, True)])
def test_onnx_gives_torchs_values_and_the_weights_back(tmp_path, quantiles, duelling):
    torch.manual_seed(0)
    network, seen = QNetwork(LAYOUT, quantiles, duelling, False), sample_observation(JACKAL)
    (path := tmp_path / "policy.onnx").write_bytes(export(network, {}, {}))
    values = Network(path.read_bytes()).values(seen)
    batch = torch.from_numpy(seen).expand(ARCS, -1)
    expected = network(batch, torch.arange(ARCS)).mean(1).detach().numpy()
    assert values - values[0] == pytest.approx(expected - expected[0], abs=1e-5)
    assert network.best(batch)[0] == np.where(allowed(seen), values, -np.inf).argmax()
    torch.testing.assert_close(read_weights(path, network), dict(network.state_dict()))
    with pytest.raises(InputError, match="another network"):
        read_weights(path, QNetwork(LAYOUT, 3, True, False))


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "policy.onnx"])
def test_a_damaged_file_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text("not what it should be")
    with pytest.raises(InputError, match=f"{name}: the .* is damaged"):
        train(tmp_path)
    assert (tmp_path / name).read_text() == "not what it should be"


def test_parts_are_named_in_any_way():
    assert TrainSettings(parts="Rainbow").parts == PARTS
    assert TrainSettings(parts="noisy, N_step").parts == ("n-step", "noisy")
    assert TrainSettings(parts="none").parts == ()
    with pytest.raises(InputError, match="did you mean 'duelling'"):
        resolve(TrainSettings, {"parts": "dueling"}, argv=[])


WITHOUT = """
import json, sys
sys.modules.update(dict.fromkeys(["pybullet", "torch", "gymnasium", "onnx"]))
import numpy as np, toponav.sim
from toponav.geometry import Pose, arc
from toponav.messages import Command, Goal, Odometry
from toponav.navigator import Navigator
from toponav.robot import load_robot
from toponav.settings import Settings
from toponav.sim.lidar import SimLidar
from tests.support.worlds import room

robot, start, pose, velocity = load_robot("turtlebot4"), Pose(1.0, 1.5, 0.0), Pose(), (0.0, 0.0)
lidar = SimLidar(robot.lidar, room(4, 3), np.random.default_rng(0))
navigator = Navigator(robot.body, Settings(controller="learned"), None)
navigator.tell([lidar.mount, Goal(1.0, 0, Pose(1.0, 0.0, 0.0))])
for now_s in 1 + np.arange(140) / 20:
    pose @= arc(*velocity, 0.05)
    inputs = [Odometry(now_s, pose, *velocity), lidar.scan(start @ pose, now_s)]
    for message in navigator.step(now_s, inputs):
        if isinstance(message, Command):
            velocity = (message.speed_mps, message.yaw_rate_radps)
print(json.dumps([pose.x, navigator.stages["controller"].pilot.steps]))
"""


def test_fault_33_a_policy_drives_with_nothing_of_training_installed(pytestconfig):
    command = [sys.executable, "-c", WITHOUT]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    x_m, steps = json.loads(done.stdout)
    assert x_m == pytest.approx(1.0, abs=0.1)
    assert steps > 30


def test_a_faster_policy_that_touches_things_does_not_replace_a_clean_one():
    clean = Verdict(reward=-7, arrived=0.9, contact=0, pace=0.6, guarded=0)
    assert clean.model_copy(update={"reward": -6}).beats(clean)
    assert not clean.model_copy(update={"reward": -6, "contact": 0.03}).beats(clean)
    assert not clean.model_copy(update={"contact": 0.3}).beats(None)
