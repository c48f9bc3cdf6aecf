"""`--cluster` on a real Ray cluster of two nodes, on loopback."""

import contextlib
import importlib.util
import os
import shutil
import signal
import socket
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.seeds import EVAL, TRAIN, start, summary, write_site

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("ray"), reason="the cluster extra is not installed"
)


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def pull_the_plug(nodes, node):
    """Kill its workers too, which would otherwise take a moment to notice."""
    raylet = node.all_processes["raylet"][0].process.pid
    for listing in Path(f"/proc/{raylet}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for worker in listing.read_text().split():
                os.kill(int(worker), signal.SIGKILL)
    nodes.remove_node(node, allow_graceful=False)


@pytest.fixture(scope="module")
def cluster():
    with contextlib.ExitStack() as held:
        home = Path(held.enter_context(tempfile.TemporaryDirectory()))  # short, for Ray's sockets
        # Without this file the head asks cloud providers where it is, even with statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        patch = held.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_TMPDIR", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Or Ray would look up the machine's outward address, and listen there.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves them
        patch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")  # or a client's process may die as it starts
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())

        from ray.cluster_utils import Cluster  # which reads those as it loads

        def add_node(name, **more):
            """In its working folder, the user's relative paths lead nowhere."""
            (home / name).mkdir()
            with pytest.MonkeyPatch.context() as own:
                own.chdir(home / name)
                own.setenv("TMPDIR", str(home / name))
                return nodes.add_node(node_ip_address="127.0.0.1", num_cpus=1, **more)

        nodes, port = Cluster(), free_port()
        held.callback(nodes.shutdown)
        add_node("head", include_dashboard=False, ray_client_server_port=port)
        second = add_node("second")
        yield SimpleNamespace(
            address=nodes.address,
            client_address=f"ray://127.0.0.1:{port}",
            jobs_on_second=lambda: set((home / "second").glob("toponav-*")),
            kill_second=lambda: pull_the_plug(nodes, second),
        )


@pytest.fixture
def site(tmp_path):
    write_site(tmp_path)
    return tmp_path


def finish(process):
    errors = process.communicate(timeout=900)[1]
    assert (process.returncode, errors) == (0, ""), errors


def taken(out, pattern):
    """Return some of a run's files, and remove them all."""
    files = {path: path.read_bytes() for path in out.glob(pattern)}
    shutil.rmtree(out)
    return files


def test_compare_gives_the_same_times_through_a_client(cluster, site):
    def times_s(*more):
        words = ("--world=map.yaml", "--learners=q,topological", "--trips=5", "--seeds=2")
        finish(start(site, "compare", *words, "--out=out", *more))
        learners = summary(site / "out")["learners"]
        return {name: [run["time_s"] for run in learners[name]["seeds"]] for name in learners}

    assert times_s() == times_s("--cluster", cluster.client_address)


def test_train_gives_the_same_policies_and_resumes(cluster, site):
    words = (*TRAIN, "--seeds=2", "--device=cpu", "--out=out")
    finish(start(site, *words))
    here = taken(site / "out", "**/policy.onnx")
    finish(start(site, *words, "--cluster", cluster.address))
    assert len(here) == 3 and {path: path.read_bytes() for path in here} == here
    other = start(site, *words, "--cluster", cluster.address, "--initial=scratch")
    (line,) = other.communicate()[1].splitlines()  # so the checkpoint went to the cluster
    assert "out/seed-0/checkpoint.safetensors: this run was begun with another --initial" in line


def test_compare_takes_a_robots_file_along(cluster, site):
    words = ("--task=control", "--robot=my robot.yaml", "--learners=linear-q", "--seeds=1")
    more = ("--minutes=0.01", "--courses=2", "--out=out", "--cluster", cluster.address)
    finish(start(site, "compare", *words, *more))
    assert list(summary(site / "out")["learners"]) == ["linear-q"]


def test_a_node_with_other_code_is_refused(cluster, site, monkeypatch):
    root, copy = Path(__file__).parents[2], site / "copy"
    for folder in ("src", "config", "policies", "worlds"):
        shutil.copytree(root / folder, copy / folder)
    shutil.copy(root / "package.xml", copy)
    (copy / "src/toponav/patch.py").write_text("# a change\n")
    monkeypatch.setenv("PYTHONPATH", str(copy / "src"))
    run = start(site, *EVAL, "--cluster", cluster.address)
    (line,) = run.communicate()[1].splitlines()
    assert run.returncode == 2 and "has another version of toponav" in line


def test_eval_gives_the_same_files_though_a_node_is_killed(cluster, site):
    words = (*EVAL, "--seeds=4", "--out=out")
    finish(start(site, *words))
    trips, here = summary(site / "out")["trips"], taken(site / "out", "seed-*/*")
    earlier = cluster.jobs_on_second()
    run = start(site, *words, "--cluster", cluster.address)
    begun = until(lambda: cluster.jobs_on_second() - earlier)
    cluster.kill_second()
    finish(run)
    assert begun <= cluster.jobs_on_second()  # so it died before it could clear up
    assert len(here) == 12 and {path: path.read_bytes() for path in here} == here
    assert summary(site / "out")["trips"] == trips


def test_an_address_that_does_not_answer_gets_one_message(site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = start(site, *EVAL, "--cluster", f"127.0.0.1:{deaf.getsockname()[1]}")
        (line,) = run.communicate()[1].splitlines()
    assert run.returncode == 2 and "cannot join a Ray cluster" in line
