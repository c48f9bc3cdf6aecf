"""Every way of storing a bag gives the same messages, and a damaged one gives its intact part."""

import contextlib
import os
import shutil
import sqlite3

import numpy as np
import pytest
import zstandard
from mcap.writer import Writer

from tests.support.bags import EPOCH_S, data_file, on_topics, write_bag
from toponav.bags.reader import Bag
from toponav.errors import InputError
from toponav.geometry import Pose
from toponav.messages import Odometry, Scan
from toponav.sensing.standard import SCAN, from_scan

COUNT = 400
RANGES_M = np.random.default_rng(0).uniform(0.5, 5, (COUNT, 720)).astype(np.float32)
STORES = [
    ("mcap", None),
    ("mcap", "storage"),
    ("mcap", "message"),
    ("mcap", "file"),
    ("sqlite3", None),
    ("sqlite3", "message"),
    ("sqlite3", "file"),
    ("ros1", None),
    ("ros1", "bz2"),
    ("ros1", "lz4"),
]


def rows(numbers=range(COUNT)):
    def readings():
        for k in numbers:
            yield Odometry(EPOCH_S + k / 10, Pose(k / 100), 0.1, 0.0)
            yield Scan(EPOCH_S + k / 10, 0.0, 0.008, 0.1, 10.0, RANGES_M[k])

    return list(on_topics(readings(), None))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    return {
        s: write_bag(folder / f"{s[0]}_{s[1]}{'.bag' * (s[0] == 'ros1')}", rows(), *s)
        for s in STORES
    }


@pytest.fixture
def copy(originals, tmp_path):
    def make(form, compression=None):
        path = originals[form, compression]
        return (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / path.name)

    return make


def read(path):
    """Return the numbers of the scans, each checked against what was written, and the losses."""
    folder = path if path.is_dir() else path.parent
    before = {file: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    with Bag(path) as bag:
        scans = [from_scan(entry.message) for entry in bag.messages(bag.of_type(SCAN))]
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before
    numbers = [round((scan.stamp_s - EPOCH_S) * 10) for scan in scans]
    assert all((scan.ranges_m == RANGES_M[k]).all() for scan, k in zip(scans, numbers, strict=True))
    return numbers, " ".join(bag.losses)


def cut(file, share):
    os.truncate(file, int(file.stat().st_size * share))


@pytest.mark.parametrize("store", STORES, ids=str)
def test_a_folder_and_its_bare_file_give_everything(copy, store):
    bag = copy(*store)
    assert read(bag) == read(data_file(bag)) == (list(range(COUNT)), "")


@pytest.mark.parametrize("store", STORES, ids=str)
def test_power_loss_leaves_the_intact_part_and_says_so(copy, store):
    """Field fault 30."""
    bag = copy(*store)
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
    cut(data_file(bag), 0.7)
    numbers, losses = read(bag)
    assert numbers == list(range(len(numbers)))
    assert 0.55 * COUNT < len(numbers) < 0.8 * COUNT
    assert f"{data_file(bag).name} is cut short" in losses
    assert ("metadata.yaml is missing" in losses) == bag.is_dir()


def test_metadata_says_how_much_is_lost_and_needs_no_storage_name(copy):
    bag = copy("mcap")
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("identifier: mcap", "identifier: ''"))
    assert read(bag) == (list(range(COUNT)), "")
    cut(data_file(bag), 0.5)
    assert f"of the {2 * COUNT} messages in metadata.yaml are lost" in read(bag)[1]


def with_checksums(source, path):
    """As rosbag2 can write it. Without them, damage inside a message cannot be seen."""
    with Bag(source) as bag, path.open("wb") as file:
        (writer := Writer(file, chunk_size=100_000)).start("ros2")
        channel = writer.register_channel("/scan", "cdr", writer.register_schema(SCAN, "", b""))
        for _, time_ns, data in bag.raw(bag.of_type(SCAN)):
            writer.add_message(channel, time_ns, data, time_ns)
        writer.finish()
    return path


@pytest.mark.parametrize(
    ("store", "size"), [(("mcap",), 9), (("sqlite3",), 8192), (("ros1", "bz2"), 9)], ids=str
)
@pytest.mark.parametrize("share", [0.03, 0.2])  # the first chunk declares the topics
def test_reading_goes_on_past_damage(copy, tmp_path, store, size, share):
    file = data_file(copy(*store))
    file = with_checksums(file, tmp_path / "checked") if store == ("mcap",) else file
    with file.open("r+b") as stream:
        stream.seek(int(file.stat().st_size * share) // 4096 * 4096)
        stream.write(b"\xff" * size)
    numbers, losses = read(file)
    assert numbers[-1] == COUNT - 1
    assert 0.85 * COUNT < len(numbers) < COUNT
    assert "damaged" in losses


@pytest.mark.parametrize("store", [("mcap", None), ("sqlite3", None), ("ros1", None)], ids=str)
def test_any_damage_gives_messages_or_one_error(tmp_path, store):
    whole = data_file(write_bag(tmp_path / "whole.bag", rows(range(5)), *store)).read_bytes()
    rng, file = np.random.default_rng(0), tmp_path / "damaged"
    for trial in range(120):
        content = np.frombuffer(whole, np.uint8).copy()
        telling = np.flatnonzero(content != content[np.roll(np.arange(len(content)), 1)])
        content[rng.choice(telling, 40)] = rng.integers(0, 256, 40)
        file.write_bytes(content[: rng.integers(len(whole)) if trial % 2 else None].tobytes())
        try:
            with Bag(file) as bag:
                assert sum(1 for _ in bag.messages(bag.of_type(SCAN))) <= 10
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("page_bytes", [512, 1024])
def test_a_cut_database_gives_rows_that_its_tree_no_longer_reaches(copy, tmp_path, page_bytes):
    """Small pages make the tree as deep as that of a bag of some megabytes."""
    file = tmp_path / "deep.db3"
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(
            f"PRAGMA page_size = {page_bytes}; ATTACH '{data_file(copy('sqlite3'))}' AS whole;"
            "CREATE TABLE topics AS SELECT * FROM whole.topics;"
            "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);"
            "INSERT INTO messages SELECT * FROM whole.messages;"
        )
    os.truncate(file, file.stat().st_size // 10 // page_bytes * page_bytes)
    numbers, losses = read(file)
    assert numbers == list(range(len(numbers)))
    assert len(numbers) == pytest.approx(0.1 * COUNT, abs=3)
    assert "is cut short" in losses


def test_a_database_cut_within_a_page_gives_no_half_message(tmp_path):
    file = data_file(write_bag(tmp_path / "bag", rows(range(10)), "sqlite3"))
    for _ in range(12):
        os.truncate(file, file.stat().st_size - 700)
        assert len(read(file)[0]) > 4


def test_a_packed_database_is_read_as_far_as_it_unpacks(copy, tmp_path):
    half = (whole := data_file(copy("sqlite3")).read_bytes())[: len(whole) // 2]
    (file := tmp_path / "run.db3.zstd").write_bytes(zstandard.compress(half) + b"damage" * 99)
    numbers, losses = read(file)
    assert 0.4 * COUNT < len(numbers) < 0.5 * COUNT
    assert "is cut short" in losses


def test_a_tail_of_zeros_is_a_cut(copy):
    file = data_file(copy("mcap", "storage"))
    size = file.stat().st_size
    cut(file, 0.97)
    os.truncate(file, size + 10**6)
    numbers, losses = read(file)
    assert numbers == list(range(len(numbers)))
    assert len(numbers) > COUNT / 2
    assert "cut short" in losses


@pytest.mark.parametrize(
    ("form", "suffix"), [("mcap", "mcap"), ("sqlite3", "db3"), ("ros1", "bag")]
)
def test_split_files_are_read_in_the_order_of_their_numbers(tmp_path, form, suffix):
    (folder := tmp_path / "split #1?").mkdir()
    for k in range(4):
        part = write_bag(tmp_path / f"{k}.bag", rows(range(3 * k, 3 * k + 3)), form)
        data_file(part).rename(folder / f"run_{k + 8}.{suffix}")
    numbers, losses = read(folder)
    assert numbers == list(range(12))
    assert f"4 files are read as one bag, from run_8.{suffix} to run_11.{suffix}" in losses
    names = ", ".join(f"run_{k}.{suffix}" for k in (8, 9, 10))
    (folder / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information: {{relative_file_paths: [{names}], message_count: 18}}"
    )
    (folder / f"run_9.{suffix}").unlink()
    numbers, losses = read(folder / "metadata.yaml")
    assert numbers == [0, 1, 2, 6, 7, 8]
    assert f"run_9.{suffix} is missing" in losses
    assert f"run_11.{suffix} is left out" in losses


def test_a_file_beside_its_packed_twin_is_read_once(copy):
    bag = copy("sqlite3", "file")
    packed = data_file(bag)
    with zstandard.open(packed) as stream:
        packed.with_suffix("").write_bytes(stream.read())
    assert read(bag) == (list(range(COUNT)), "")
    (bag / "metadata.yaml").unlink()
    assert read(bag)[0] == list(range(COUNT))


def test_messages_that_a_crash_left_in_the_write_ahead_log_are_read(copy, tmp_path):
    database = sqlite3.connect(data_file(bag := copy("sqlite3")))
    database.executescript(
        "CREATE TEMP TABLE late AS SELECT * FROM messages WHERE id > 100;"
        "DELETE FROM messages WHERE id > 100; PRAGMA journal_mode = WAL;"
        "INSERT INTO messages SELECT * FROM late;"
    )
    crashed = shutil.copytree(bag, tmp_path / "crashed")
    database.close()
    assert read(crashed) == (list(range(COUNT)), "")


@pytest.mark.parametrize("form", ["mcap", "sqlite3", "ros1"])
def test_order_is_by_time_unless_the_clock_was_set_back(tmp_path, form):
    written = rows(range(50))
    cases = {
        "grouped.bag": (sorted(written, key=lambda row: row[0]), written),
        "looped.bag": (written * 2, written * 2),
    }
    for name, (given, expected) in cases.items():
        with Bag(write_bag(tmp_path / name, given, form)) as bag:
            found = [(topic.name, time_ns) for topic, time_ns, _ in bag.raw(sorted(bag.counts))]
        assert found == [(topic, round(time_s * 1e9)) for topic, time_s, _ in expected]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("absent", None, "no such bag"),
        ("empty.mcap", b"", "not a bag"),
        ("notes.db3", b"hello" * 100, "not a bag"),
        ("head.mcap", b"\x89MCAP0\r\n\x01", "holds no message"),
        (".", None, "holds no .mcap"),
    ],
)
def test_what_is_no_bag_is_refused(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        Bag(tmp_path / name)
