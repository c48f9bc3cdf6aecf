"""Jobs on this machine's cores, and the parcels that take files elsewhere."""

import multiprocessing
import os
import shutil
import signal
import time

import numpy as np
import pytest

from tests.support.worlds import write_map
from toponav.errors import InputError
from toponav.experiments.jobs import TRIES, run_jobs
from toponav.experiments.parcel import Parcel
from toponav.mapping.map_file import load_map
from toponav.robot import load_robot
from toponav.settings import EvalSettings
from toponav.sim.world_file import load_world


def test_every_core_is_used_unless_fewer_are_asked_for():
    cores = min(len(os.sched_getaffinity(0)), 4)
    together = multiprocessing.Barrier(cores)
    assert len(list(run_jobs(lambda _: together.wait(60), range(cores)))) == cores
    assert len({pid for _, pid in run_jobs(lambda _: os.getpid(), range(4), most=1)}) == 1


def test_a_killed_worker_loses_no_run(tmp_path):
    def square(number):
        if number == 2 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    assert sorted(run_jobs(square, range(5))) == [(n, n**2) for n in range(5)]
    with pytest.raises(InputError, match=f"killed {TRIES} times"):
        list(run_jobs(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


def test_an_error_waits_for_the_jobs_before_it_and_ends_those_after():
    def job(number):
        if number == 1:
            raise InputError("bad")
        time.sleep(0.1 if number == 0 else 3600)

    done, before = [], multiprocessing.active_children()
    with pytest.raises(InputError, match="bad"):
        for number, _ in run_jobs(job, range(4)):
            done.append(number)
    assert done == [0] and multiprocessing.active_children() == before


def test_a_parcel_opens_without_the_files_that_it_was_made_from(tmp_path, monkeypatch):
    (site := tmp_path / "mon site é").mkdir()
    path = write_map(site, np.pad(np.full((40, 30), 254), 5))
    (robot := site / "Bo.yaml").write_text(load_robot("jackal").model_dump_json())
    grid, name = load_map(path), load_world(str(path)).name
    given = EvalSettings(world=str(path), map=path, robot=str(robot), controller="learned")
    parcel = Parcel(given, travels=True)
    shutil.rmtree(site)
    with parcel.opened() as opened:
        assert np.array_equal(load_map(opened.map).free, grid.free)
        assert (load_world(opened.world).name, opened.controller) == (name, "learned")
        assert load_robot(opened.robot) == load_robot("jackal")
    assert not opened.map.exists()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "office").touch()
    with Parcel(EvalSettings(), travels=True).opened() as opened:
        assert opened == EvalSettings()
