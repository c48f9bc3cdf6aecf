"""`eval` and `train` with several seeds, on this machine."""

import sys
from pathlib import Path

import pytest

from tests.support.seeds import EVAL, TRAIN, summary, write_site
from toponav.cli.main import main


@pytest.fixture
def toponav(monkeypatch, tmp_path):
    write_site(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["toponav", *words])
        monkeypatch.setattr("logging.root.handlers", [])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code

    return call


def test_each_seed_of_eval_is_the_run_that_it_would_be_alone(toponav):
    assert toponav(*EVAL, "--seed=4", "--out=out/seed-4") == 0
    alone = {path: path.read_bytes() for path in Path("out/seed-4").iterdir()}
    assert not {"seeds", "jobs", "cluster"} & summary("out/seed-4")["settings"].keys()
    Path("out/seed-4").rename("first")
    Path("out/trajectory.csv").touch()

    assert toponav(*EVAL, "--seed=3", "--seeds=2", "--jobs=1", "--out=out") == 0
    assert {path: path.read_bytes() for path in alone} == alone
    both, apart = summary("out"), [summary(f"out/seed-{seed}")["trips"] for seed in (3, 4)]
    assert apart[0] != apart[1]
    assert both["trips"] == [{"seed": 3 + k, **trip} for k in (0, 1) for trip in apart[k]]
    assert [(run["folder"], run["arrived"]) for run in both["seeds"]] == [
        ("seed-3", 2),
        ("seed-4", 2),
    ]
    assert 'href="seed-4/report.html"' in Path("out/report.html").read_text(encoding="utf-8")
    assert not Path("out/trajectory.csv").exists()
    assert toponav(*EVAL, "--seeds=2", "--trip-timeout-s=0.1") == 1


def test_train_hands_out_the_best_seeds_policy(toponav, monkeypatch, capsys):
    pytest.importorskip("torch")
    from toponav.experiments.judge import Verdict

    def judged(run, _):
        reward, arrived = {0: (1, 1), 1: (2, 1), 2: (3, 0.1)}[run._settings.seed]
        return Verdict(reward=reward, arrived=arrived, contact=0, pace=0.5, guarded=0)

    monkeypatch.setattr("toponav.experiments.train._Run._judge", judged)
    assert toponav(*TRAIN, "--steps=16", "--seeds=3", "--device=cpu", "--out=out") == 0
    policies = [Path(f"out/seed-{seed}/policy.onnx").read_bytes() for seed in (0, 1)]
    assert Path("out/policy.onnx").read_bytes() == policies[1] != policies[0]
    assert [run["reward"] for run in summary("out")["seeds"]] == [1, 2, None]
    assert summary("out")["best_seed"] == 1
    assert toponav(*TRAIN, "--seeds=2", "--out=out/seed-0") == 2
    assert "holds a run of one seed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("eval", "--seeds=2", "--memory=m"), "--memory is for one run here"),
        (("eval", "--seeds=2", "--record=r"), "--record is for one run here"),
        (("eval", "--cluster=127.0.0.1:1", "--gui"), "--gui is for one run here"),
        (("eval", "--seeds=1001"), "less than or equal to 1000"),
        (("eval", "--seeds=2", "--keepout=absent.yaml"), "does not exist"),
        (("compare", "--cluster=local"), "expected HOST:PORT"),
        (("compare", "--cluster=127.0.0.1:65536"), "expected HOST:PORT"),
        (("train", "--cluster=127.0.0.1:1", "--device=cuda"), "reserve no GPU"),
        (("train", "--seeds=2", f"--seed={2**32 - 1}"), "--seed plus --seeds"),
    ],
)
def test_what_cannot_be_spread_gets_one_message(toponav, capsys, words, message):
    assert toponav(*words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
