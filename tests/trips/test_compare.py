"""`toponav compare`, and the route environment under it."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("gymnasium")

import gymnasium
from gymnasium.utils.env_checker import check_env

from tests.support import textbook
from tests.support.graphs import graph_of
from tests.support.pages import traces
from toponav.cli.main import main
from toponav.learning.tabular.learner import RULES
from toponav.planning.learner import PLANNERS
from toponav.planning.risks import at
from toponav.sim import ROUTE_ENVIRONMENT

PAGE = (Path(__file__).parents[2] / "docs/learners.md").read_text()
LOSERS = ("monte-carlo", "bayesian-q", "bayesian-q-sampling")  # the page says why
HALVES = """
walls:
  - {points: [[0, 0], [8, 0], [8, 6], [0, 6]], closed: true}
  - {points: [[4, 0], [4, 4]], thickness_m: 0.05}
"""


@pytest.fixture
def compare(monkeypatch, capsys, tmp_path):
    """Return the exit status, and the summary or else the message."""

    def call(*words):
        argv = ["toponav", "compare", "--world", "demo", "--out", tmp_path, *words]
        monkeypatch.setattr(sys, "argv", list(map(str, argv)))
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr("logging.root.handlers", [])
        with pytest.raises(SystemExit) as ending:
            main()
        if ending.value.code == 2:
            return 2, capsys.readouterr().err
        return ending.value.code, json.loads((tmp_path / "summary.json").read_text())

    return call


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Leave what pip would: a module, and its entry points."""

    def call(module, source, entry):
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{module}-0.1.dist-info").mkdir()
        (info / "entry_points.txt").write_text(f"[toponav.learners]\n{entry}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return call


def halves(folder, more="", **given):
    (folder / "halves.yaml").write_text(HALVES + more)
    ends = {"start": (3.7, 1), "goal": (4.3, 1), **given}
    return gymnasium.make(ROUTE_ENVIRONMENT, world=folder / "halves.yaml", **ends).unwrapped


def test_the_environment_keeps_gymnasiums_contract(tmp_path):
    check_env(env := halves(tmp_path), skip_render_check=True)
    with pytest.raises(ValueError, match="expected an action"):
        env.step(-1)


def test_an_end_joins_the_graph_on_its_own_side_of_a_wall(tmp_path):
    env = halves(tmp_path)
    assert env.roads.xy[env.start, 0] < 4 < env.roads.xy[env.goal, 0]
    assert 6 < env.optimum_s * env.roads.speed_mps < 11


def test_an_open_floor_reaches_ends_beyond_its_solids(tmp_path):
    (world := tmp_path / "open.yaml").write_text("boxes: [{at: [0, 0], size_m: [1, 1]}]")
    env = gymnasium.make(ROUTE_ENVIRONMENT, world=world, start=(-5, 0), goal=(6, 0)).unwrapped
    assert env.roads.xy[[env.start, env.goal], 0] == pytest.approx((-5, 6), abs=1)


def test_the_world_is_as_it_usually_is(tmp_path):
    door = "doors: [{points: [[4, 4], [4, 6]], shut: {odds: %s}}]"
    floor = "slow_floors: [{at: [4, 3], size_m: [8, 6], speed_share: 0.5}]"
    plain_s = halves(tmp_path).optimum_s
    assert halves(tmp_path, door % 0.4).optimum_s == plain_s
    assert halves(tmp_path, floor).optimum_s == pytest.approx(2 * plain_s)
    with pytest.raises(Exception, match="cannot be reached"):
        halves(tmp_path, door % 0.6)


@pytest.mark.parametrize("planner", PLANNERS)
def test_the_planners_cross_four_rooms_in_14_moves(planner):
    cells = sorted(set(np.ndindex(13, 13)) - textbook.four_rooms_walls())
    steps = [(a, (a[0] + down, a[1] + 1 - down)) for a in cells for down in (0, 1)]
    pairs = [(cells.index(a), cells.index(b)) for a, b in steps if b in cells]
    costs = PLANNERS[planner](graph_of(cells, pairs))
    costs.note(np.arange(len(pairs)), np.ones(len(pairs)), 0.0)
    assert costs.search.way(at(cells.index((1, 1))), at(cells.index((7, 9)))).cost_m == 14


def test_every_learner_runs_and_all_but_the_known_losers_improve(compare, tmp_path):
    status, summary = compare("--trips", 60, "--seeds", 2)
    assert status == 0 and list(summary["learners"]) == [*PLANNERS, *RULES]
    for name, learner in summary["learners"].items():
        ratios = np.array(learner["time_s"]) / summary["optimum_s"]
        assert len(ratios) == 60 and ratios.min() > 1 - 1e-9
        assert learner["seeds"][0]["time_s"] != learner["seeds"][1]["time_s"] or name in PLANNERS
        assert ratios[-10:].mean() < ratios[:3].mean() or name in LOSERS, name
        assert f"| `{name}`" in PAGE
    for name in (*PLANNERS, "r-max", "prioritized-sweeping"):
        assert summary["learners"][name]["seeds"][0]["final_s"] < 1.1 * summary["optimum_s"], name
    curves = traces(tmp_path / "report.html", "curves1")
    ratios = np.array(summary["learners"]["q"]["time_s"]) / summary["optimum_s"]
    assert curves["q"]["y"] == pytest.approx(ratios, abs=1e-3)
    assert len(curves["q range"]["y"]) == 120


def test_results_depend_on_the_options_and_not_on_the_processes(compare):
    def times_s(*words):
        summary = compare("--learners", "sarsa", "--trips", 5, "--seeds", 3, *words)[1]
        return summary["learners"]["sarsa"]["time_s"]

    usual = times_s("--jobs", 1)
    assert usual == times_s("--jobs", 2)
    for words in (("--seed", 1), ("--explore", "ucb1"), ("--learning-rate", 1), ("--epsilon", 0)):
        assert times_s(*words) != usual
    assert times_s("--prior", "map")[0] < usual[0]


def test_the_learner_in_the_docs_plugs_in(compare, install):
    source, project = (
        re.search(rf"```\w+\n(# {name}.*?)```", PAGE, re.S)[1] for name in ("count_q", "pyproject")
    )
    assert (source + project).count("\n") < 40
    install("count_q", source, project.splitlines()[-1].replace('"', ""))
    status, summary = compare("--learners", "count-q,q", "--seeds", 1)
    assert status == 0 and list(summary["learners"]) == ["count-q", "q"]
    assert summary["learners"]["count-q"]["seeds"][0]["final_s"] < 1.2 * summary["optimum_s"]


def test_a_learner_that_raises_loses_no_other_results(compare, install, tmp_path):
    install("faulty", "def make(env, rng): return 1 / 0", "faulty = faulty:make")
    with pytest.raises(ZeroDivisionError):
        compare("--learners", "topological,faulty", "--trips", 1, "--seeds", 1)
    assert list(json.loads((tmp_path / "summary.json").read_text())["learners"]) == ["topological"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--learners", "dyna"), "did you mean 'dyna-q'"),
        (("--learners", "absent"), "does not load"),
        (("--learners", "sarsa"), "has the name of one of toponav's own"),
        (("--goal=7,2.4",), "the goal (7, 2.4) is inside a wall"),
        (("--start=40,4,0",), "the start (40, 4) is inside a wall or obstacle, or off the floor"),
        (("--goal=1,4",), "the goal is at the start"),
        (("--goal=2,4", "--goal=13,4"), "give one goal"),
        (("--trips", 10_000, "--seeds", 11), "at most 100,000"),
        (("--trips", 0), "trips: should be greater"),
    ],
)
def test_bad_input_gets_one_message(compare, install, words, message):
    install("broken", "", "absent = broken:Absent\nsarsa = broken:Absent")
    status, said = compare("--learners", "q", *words)
    assert status == 2 and message in said and said.count("\n") == 1
