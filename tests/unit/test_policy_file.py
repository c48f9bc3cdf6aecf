"""Loading a policy, and choosing where to run it."""

import os
import sys
import types

import numpy as np
import pytest

from tests.support.policies import EAGER, write_policy
from toponav.control import backends
from toponav.control.policy_file import check_policy, load_policy, sample_observation
from toponav.errors import InputError
from toponav.robot import load_robot
from toponav.settings import Settings, resolve

BODY = load_robot("jackal").body
TENSORRT, CUDA = "TensorrtExecutionProvider", "CUDAExecutionProvider"


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path / "policy.onnx", EAGER)


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"observation_version": "999", "limits": None}, "is for observation version 999"),
        ({"observation_version": None}, "not a toponav policy: observation_version: is missing"),
        ({"decision_period_s": "0.2"}, "decides every 0.2 s"),
        ({"limits": '{"speed_mps": [0.1, 1]}'}, "speed_mps from 0.1 to 1, and this robot's is 2"),
        ({"limits": '{"wings": [0, 1]}'}, "a robot has no 'wings'"),
        ({"limits": '{"speed_mps": [0, NaN]}'}, "limits"),
        ({"limits": "fast"}, "limits"),
        ({"inputs": 7}, "does not turn"),
        ({"values": [1, 2]}, "does not turn"),
    ],
)
def test_a_policy_for_something_else_is_refused(tmp_path, changed, words):
    path = write_policy(tmp_path / "other.onnx", **{"values": EAGER, **changed})
    with pytest.raises(InputError, match=words) as caught:
        check_policy(path, BODY)
    assert str(caught.value).startswith(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_policy_cut_short_is_refused_quietly(policy, share, capfd):
    os.truncate(policy, int(share * os.path.getsize(policy)))
    with pytest.raises(InputError, match=r"damaged|empty"):
        check_policy(policy, BODY)
    assert capfd.readouterr() == ("", "")


def test_only_a_policy_needs_the_runtime(policy, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    check_policy("follower", BODY)
    with pytest.raises(InputError, match="pip install onnxruntime numpy=="):
        check_policy(policy, BODY)


def test_the_setting_takes_a_name_or_a_path_beside_its_file(tmp_path):
    (tmp_path / "site.yaml").write_text("controller: Mine.onnx\n")
    assert resolve(Settings, {}, tmp_path / "site.yaml", []).controller == f"{tmp_path}/Mine.onnx"
    assert Settings(controller=" Learned").controller == "learned"
    with pytest.raises(InputError, match="expected follower, learned or the path"):
        resolve(Settings, {"controller": "lerned"}, argv=[])


def with_gpu(monkeypatch, **behaviours):
    """Offer GPU backends, which run on the CPU and by a made-up clock."""
    runtime, clock = backends.runtime(), types.SimpleNamespace(now_s=0.0)
    behaviours = {TENSORRT: behaviours["tensorrt"], CUDA: behaviours["cuda"], backends.CPU: ""}

    class Session(runtime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            self.name, self.behaviour = providers[0], behaviours[providers[0]]
            super().__init__(model, options, [backends.CPU], **more)

        def get_providers(self):
            return [backends.CPU if self.behaviour == "absent" else self.name]

        def run(self, *arguments):
            if self.behaviour == "raises":
                raise Exception("no kernel image is available for execution on the device")
            clock.now_s += {"": 2, "slow": 3}.get(self.behaviour, 1)
            error = {"wrong": 5.0, "nan": np.nan}.get(self.behaviour, 1e-4)
            return [super().run(*arguments)[0] + error * (self.name != backends.CPU)]

    monkeypatch.setattr(runtime, "InferenceSession", Session)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: list(behaviours))
    monkeypatch.setattr(backends, "time", types.SimpleNamespace(perf_counter=lambda: clock.now_s))


@pytest.mark.parametrize("fault", ["raises", "wrong", "nan", "absent"])
def test_a_faulty_backend_is_found_at_start_up(policy, monkeypatch, caplog, fault):
    with_gpu(monkeypatch, tensorrt=fault, cuda=fault)
    network = load_policy(policy, BODY)
    assert network.backend == backends.CPU
    assert np.array_equal(network.values(sample_observation(BODY)), EAGER)
    assert f"will not run on {CUDA}" in caplog.text


@pytest.mark.parametrize(
    ("tensorrt", "cuda", "chosen"),
    [("quick", "slow", TENSORRT), ("raises", "quick", CUDA), ("slow", "slow", backends.CPU)],
)
def test_the_fastest_right_backend_is_taken(policy, monkeypatch, tensorrt, cuda, chosen):
    with_gpu(monkeypatch, tensorrt=tensorrt, cuda=cuda)
    assert load_policy(policy, BODY).backend == chosen
