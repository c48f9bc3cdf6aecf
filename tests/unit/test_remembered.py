import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.support.memories import BODY, look, mapper_on
from toponav.errors import InputError
from toponav.mapping import records
from toponav.mapping.remembered import read_memory
from toponav.memory import database
from toponav.memory.reader import read_folder
from toponav.memory.store import FILE_NAME, SNAPSHOT_NAME, Store


def contents(folder):
    files = {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
    return files, folder.stat().st_mtime_ns


@pytest.fixture
def running(tmp_path):
    with closing(mapper_on(tmp_path, node_spacing_m=0.8)) as mapper:
        look(mapper)
        yield mapper


@pytest.fixture
def stopped(tmp_path):
    with closing(mapper_on(tmp_path)) as mapper:
        look(mapper)
    return mapper


def test_a_memory_in_use_is_read_whole_and_left_as_it_is(running, tmp_path):
    before = contents(tmp_path)
    remembered = read_memory(tmp_path)
    assert contents(tmp_path) == before and before[0][f"{FILE_NAME}-wal"][0]
    (site,) = remembered.sites
    assert (remembered.body, site.spacing_m, remembered.warning) == (BODY, 0.8, "")
    assert site.graph.edge_rows().tobytes() == running.site.graph.edge_rows().tobytes()
    assert np.count_nonzero(site.grid.state) == np.count_nonzero(running.site.grid.state)


def test_a_read_only_folder_is_read(stopped, tmp_path):
    for path in (*tmp_path.iterdir(), tmp_path):
        path.chmod(0o500)
    before = contents(tmp_path)
    assert len(read_memory(tmp_path).sites[0].graph.nodes) == len(stopped.site.graph.nodes)
    assert contents(tmp_path) == before
    tmp_path.chmod(0o700)


def test_the_body_is_that_of_the_last_robot(stopped, tmp_path):
    slower = BODY._replace(speed_mps=0.1)
    mapper_on(tmp_path, body=slower).close()
    assert read_memory(tmp_path).body == slower


@pytest.mark.parametrize("size", [None, 0, 50, 9_000])
def test_a_damaged_memory_gives_way_to_its_snapshot(stopped, tmp_path, caplog, size):
    path = tmp_path / FILE_NAME
    path.unlink() if size is None else os.truncate(path, size)
    before = contents(tmp_path)
    remembered = read_memory(tmp_path)
    assert "read its snapshot of" in remembered.warning and remembered.warning in caplog.text
    assert len(remembered.sites[0].graph.nodes) == len(stopped.site.graph.nodes)
    assert contents(tmp_path) == before
    os.truncate(tmp_path / SNAPSHOT_NAME, 9_000)
    with pytest.raises(InputError, match=rf"damaged \({FILE_NAME}: .*; {SNAPSHOT_NAME}: "):
        read_memory(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "no such site memory"),
        ("file", "this is a file"),
        (".", "holds no site memory"),
        ("foreign", "some other program's database"),
        ("newer", "its format is 99"),
        ("unused", "is empty"),
        ("blind", "is empty"),
    ],
)
def test_what_is_no_memory_gets_one_message(tmp_path, name, cause):
    (tmp_path / "file").touch()
    (tmp_path / "foreign").mkdir()
    with closing(sqlite3.connect(tmp_path / "foreign" / FILE_NAME)) as db:
        db.execute("CREATE TABLE songs (title)")
    for folder, version in (("newer", 99), ("unused", records.FORMAT_VERSION)):
        with closing(Store(tmp_path / folder, records.SCHEMA, version)) as store:
            store.read("facts")
    mapper_on(tmp_path / "blind").close()
    with pytest.raises(InputError, match=cause):
        read_memory(tmp_path / name)
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize("restarts", [1, 1_000])
def test_a_log_that_starts_afresh_during_the_copy_is_noticed(tmp_path, monkeypatch, restarts):
    store = Store(tmp_path, "CREATE TABLE a (id PRIMARY KEY); CREATE TABLE b (id PRIMARY KEY);", 1)
    store.write({"a": [(0,)], "b": [(0,)]})
    copy, ids = shutil.copyfile, iter(range(1, restarts + 1))

    def copy_and_write(source, target):
        copy(source, target)
        if source.name == FILE_NAME and (new := next(ids, None)):
            with closing(sqlite3.connect(source)) as db:
                db.execute("PRAGMA wal_checkpoint")
            store.write({"b": [(new,)]})

    def build(read):
        return read("a"), read("b")

    monkeypatch.setattr(database.shutil, "copyfile", copy_and_write)
    with closing(store):
        if restarts == 1:
            assert read_folder(tmp_path, 1, build) == (([(0,)], [(0,), (1,)]), "")
        else:
            with pytest.raises(InputError, match="changes faster than it can be copied"):
                read_folder(tmp_path, 1, build)
