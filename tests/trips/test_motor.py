"""The motor learners, from `train --method` and `compare --task control` to a controller."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.support.pages import figures, traces
from tests.support.policies import EAGER, write_policy
from tests.support.worlds import drive, outcomes, room
from toponav.control.arcs import ARCS, FORWARD, SHARE
from toponav.control.backends import Network
from toponav.control.follower import HAND_SET
from toponav.control.observation import allowed
from toponav.control.policy_file import check_policy, follower_weights
from toponav.errors import InputError
from toponav.robot import load_robot
from toponav.settings import BASELINES, METHODS, CompareSettings, TrainSettings, resolve

torch = pytest.importorskip("torch")
pytest.importorskip("sb3_contrib")

from safetensors.torch import load_file  # noqa: E402

from toponav.experiments import judge  # noqa: E402
from toponav.experiments.compare_control import compare_control  # noqa: E402
from toponav.experiments.export import of_follower  # noqa: E402
from toponav.experiments.motor import baselines, rules, search, views  # noqa: E402
from toponav.experiments.motor.methods import RULES, SEARCHES, make  # noqa: E402
from toponav.experiments.train import train  # noqa: E402
from toponav.sim.chassis import bullet  # noqa: E402
from toponav.sim.environment import DriveVectorEnv  # noqa: E402

OURS = [name for name in METHODS if name != "dqn"]
RNG = np.random.default_rng


@pytest.fixture(autouse=True)
def brief_searches(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(search, "COURSES", 2)
    monkeypatch.setattr(search, "POPULATION", 4)


@pytest.fixture(scope="module")
def seen():
    with contextlib.closing(DriveVectorEnv(8)) as env:
        env.reset(seed=1)
        return np.vstack([env.step(np.zeros(8, int))[0] for _ in range(30)][::3])


@pytest.fixture(scope="module")
def trained():
    """Return each method after a short run, which is made once."""
    methods = {}

    def get(name):
        if name not in methods:
            with contextlib.closing(method := make(TrainSettings(method=name))):
                method.start(0.0, 0)
                steps = 0
                while steps < 400:
                    steps += method.step()
            methods[name] = method
        return methods[name]

    return get


def exported_arcs(method, seen):
    network = Network(method.policy({}, {}))
    return judge.best_allowed(seen, np.array([network.values(one) for one in seen]))


def test_known_answers():
    assert rules.areas(np.ones(7)) == pytest.approx([0.433013] * 6, abs=1e-6)
    assert rules.blend(np.array([0, 2, 1]), np.array(1)) @ (-10, 0, 10) == pytest.approx(5 / 3)
    assert search.novelty(np.array([[0.0]]), np.array([[0.0], [1], [2], [3], [9]])) == 2
    assert views.closeness(views.POINTS).argmax(1).tolist() == list(range(ARCS))


def test_an_episode_is_cut_short_when_the_chassis_tumbles():
    with contextlib.closing(DriveVectorEnv(2)) as env:
        env.reset(seed=1)
        client, chassis = env._fleet.client, env._fleet.bases[1].chassis
        bullet.resetBaseVelocity(chassis.id, (0, 0, 0), (0, 0, 500), client)
        assert env.step(np.zeros(2, int))[3].tolist() == [False, True]


def test_the_mediator_takes_the_greatest_sum(seen, monkeypatch):
    q, rule = np.full((1, ARCS, 2), -9.0), rules.Modular()
    q[0, :3] = np.transpose([(3, 2, 0), (0, 2, 3)])
    monkeypatch.setattr(rule, "rate", lambda _: (q, q))
    free = seen[allowed(seen)[:, :FORWARD].all(1)][:1]
    arcs, _, ahead = rule.act(free, np.array([False]), RNG(0))
    assert (arcs.tolist(), ahead.tolist()) == ([1], [[2, 2]])


def test_the_map_of_observations_spaces_its_units_along_a_line():
    rule = rules.Continuous()
    for x in np.arange(0, 5, 0.25):
        rule.adapt(x * np.eye(rule.arrays["points"].shape[1])[0])
    count = rule.arrays["used"][0]
    assert rule.arrays["points"][:count, 0].tolist() == [0.75 * i for i in range(7)]


@pytest.mark.parametrize("breed", [search.evolution_strategy, search.genetic_algorithm])
def test_breeding_climbs_a_hill(breed):
    rng, genes = RNG(0), np.zeros((10, 8))
    for _ in range(30):
        genes = breed(genes, -((genes - 0.7) ** 2).sum(1), rng)
    assert np.abs(genes.mean(0) - 0.7).mean() < 0.2


def test_a_candidate_always_meets_the_same_courses_and_its_weights_matter():
    first, again, other = (
        judge.judge(weights, None, 2, seed=0)
        for weights in (HAND_SET, HAND_SET, HAND_SET._replace(boldness=0.75))
    )
    assert first == again
    assert other.pace < first.pace


@pytest.mark.parametrize("name", RULES)
def test_a_rule_learns_the_speed_that_pays_and_its_file_chooses_as_it_does(name, seen):
    def misses(arcs):
        return np.abs(SHARE[arcs] - (1.0 if name == "continuous-q" else 0.18))  # far from its start

    seen = seen[allowed(seen).all(1)]
    method, rng, never = make(TrainSettings(method=name)), RNG(0), np.zeros(len(seen), bool)
    rule, before = method.rule, misses(exported_arcs(method, seen)).mean()
    for _ in range(100):
        arcs, taken, ahead = rule.act(seen, ~never, rng)
        rule.update(taken, np.broadcast_to(-misses(arcs)[:, None], ahead.shape))
    arcs = exported_arcs(method, seen)
    assert misses(arcs).mean() < before / 2
    assert (rule.act(seen, never, rng)[0] == arcs).mean() > 0.9  # rounding breaks ties


def test_the_loop_bootstraps_within_an_episode_and_learns_nothing_from_a_reset(monkeypatch):
    method, steps, targets = make(TrainSettings(method="linear-q")), [], []
    method.arrays["bias"][:], step = 1.0, method._env.step
    monkeypatch.setattr(method._env, "step", lambda arcs: steps.append(step(arcs)) or steps[-1])
    monkeypatch.setattr(method.rule, "update", lambda _, given: targets.extend(given[:, 0]))
    with contextlib.closing(method):
        method.start(0.0, 0)
        method._env._episodes[0]._limit_s = 1.0
        for _ in range(120):
            method.step()
    rewards, terminated, truncated = (np.array([one[i] for one in steps]) for i in (1, 2, 3))
    resets = np.vstack((np.zeros_like(terminated[0]), (terminated | truncated)[:-1]))
    assert terminated[:-1].any()
    assert truncated[:-1].any()
    assert targets == pytest.approx((rewards + 0.9 * ~terminated)[~resets], abs=1e-6)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baselines_file_chooses_as_its_model_does(name, seen):
    with contextlib.closing(method := make(TrainSettings(method=name))):
        for array in method.arrays.values():
            array += RNG(0).normal(0, 0.15, array.shape)
        actions, _ = method.model.predict(baselines.VIEW(seen), deterministic=True)
    arcs = exported_arcs(method, seen)
    assert len(set(arcs)) > 2
    assert (arcs == judge.best_allowed(seen, views.closeness(actions))).all()


@pytest.mark.parametrize("name", OURS)
def test_what_was_learned_is_restored(name, trained):
    fresh, method = make(TrainSettings(method=name)), trained(name)
    before = fresh.state()
    assert any((before[key] != value).any() for key, value in method.state().items())
    fresh.restore(method.state())
    assert fresh.policy({}, {}) == method.policy({}, {})
    with pytest.raises(ValueError, match="does not fit"):
        fresh.restore(dict.fromkeys(before, torch.zeros(3, 3, 3)))


@pytest.mark.parametrize("name", ["lazy-q", "a2c", "novelty"])
def test_a_seed_reproduces_and_a_run_resumes_with_its_own_method_only(name, tmp_path, capsys):
    def run(folder, steps, method=name):
        train(TrainSettings(method=method, steps=steps, courses=1, out=tmp_path / folder))
        return load_file(tmp_path / folder / "checkpoint.safetensors")

    first = run("a", 100)
    torch.testing.assert_close(first, run("b", 100), rtol=0, atol=0)
    assert any((first[key] != value).any() for key, value in run("a", 600).items())
    assert "Resuming" in capsys.readouterr().out
    with pytest.raises(InputError, match="begun with another --method"):
        run("a", 600, "linear-q")


def test_searched_weights_steer_the_whole_stack_and_wild_ones_are_refused(tmp_path):
    (path := tmp_path / "policy.onnx").write_bytes(
        of_follower(timid := HAND_SET._replace(boldness=0.75), {}, {})
    )
    assert follower_weights(Network(path.read_bytes())) == timid
    trip = {"start": (1, 1.5, 0), "goal": [(3, 1.5)]}
    slow, usual = (drive(room(4, 3), controller=c, **trip)[0] for c in (str(path), "follower"))
    assert outcomes(slow) == ["arrived"]
    assert slow[0].time_s > usual[0].time_s + 0.5
    for weights in ('{"turn_gain": 30}', '{"turn_gain": NaN}', '{"margin_m": 0}'):
        with pytest.raises(InputError, match="follower"):
            check_policy(write_policy(path, EAGER, follower=weights), load_robot("jackal").body)


WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "gymnasium", "onnx"]))
from tests.support.worlds import drive, room
for path in sys.argv[1:]:
    (trip,), stages = drive(room(4, 3), controller=path, start=(1, 1.5, 0), goal=[(2, 1.5)])
    print(trip.outcome, getattr(stages["controller"].pilot, "steps", "follower") != 0)
"""


def test_every_file_drives_with_nothing_of_training_installed(trained, tmp_path, pytestconfig):
    for name in OURS:
        (tmp_path / f"{name}.onnx").write_bytes(trained(name).policy({}, {}))
    command = [sys.executable, "-c", WITHOUT, *tmp_path.iterdir()]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["arrived True"] * len(OURS), done.stderr
    assert "policy failed" not in done.stderr


def test_the_comparison_has_curves_with_spread_and_what_each_took(tmp_path, capsys):
    names = ["linear-q", *list(SEARCHES)[:1]]
    given = {"learners": names, "minutes": 0.002, "seeds": 2, "courses": 2, "out": tmp_path}
    assert compare_control(CompareSettings(task="control", **given)) == 0
    summary, report = json.loads((tmp_path / "summary.json").read_text()), tmp_path / "report.html"
    assert list(summary["references"]) == ["random arcs", "fastest arc", "follower"]
    for run in summary["learners"]["linear-q"]["seeds"]:
        assert run["compute_s"] >= 0.12
        assert run["driving_s"] > 0
        assert run["curve"][-1] == [run["compute_s"], run["courses"]["reward"][0]]
    assert {"linear-q", "linear-q range", "random arcs"} <= set(traces(report, "curves0"))
    assert set(figures(report)) == {"curves0", "curves1", "final", "driving", "compute"}
    assert "\nevolution " in capsys.readouterr().out


def test_a_comparison_replaces_no_earlier_policy(tmp_path):
    (path := tmp_path / "lazy-q.onnx").write_text("hours of learning")
    with pytest.raises(InputError, match=r"lazy-q\.onnx: an earlier policy"):
        compare_control(CompareSettings(task="control", out=tmp_path))
    assert path.read_text() == "hours of learning"


@pytest.mark.parametrize(
    ("model", "given", "words"),
    [
        (TrainSettings, {"method": "a2c", "parts": "none"}, "--parts is only for --method dqn"),
        (TrainSettings, {"method": "a2c", "initial": "learned"}, "--initial is only for"),
        (TrainSettings, {"method": "ppo"}, "method: should be 'dqn'"),
        (CompareSettings, {"task": "control", "world": "demo"}, "--world is only for --task route"),
        (CompareSettings, {"task": "control", "learners": "lazy"}, "did you mean 'lazy-q'"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(model, given, words):
    with pytest.raises(InputError, match=words):
        compare_control(resolve(model, given, argv=[]))
