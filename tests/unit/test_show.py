import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import ndimage

from tests.support.memories import BODY, HERE, look, mapper_on
from tests.support.pages import figures, traces
from tests.support.sweeps import sweep
from tests.support.worlds import room
from toponav.errors import InputError
from toponav.geometry import Pose
from toponav.mapping import evidence, experience
from toponav.mapping.graph import CLOSED, OPEN
from toponav.mapping.map_file import GridMap, load_map
from toponav.mapping.part import Part
from toponav.mapping.site import Site
from toponav.report import learned_plans, route_graph, seen_map, show
from toponav.report.learned import Learned, wait_text
from toponav.report.show import show_memory
from toponav.sim.world_file import load_world

CHAIN = Learned(
    body=BODY._replace(speed_mps=0.5),
    floor=GridMap(np.ones((4, 12), bool), 1.0, Pose(), np.zeros((4, 12), bool)),
    node_xy=np.array([(9.0, 3.0), (0, 0), (1, 0), (2, 0), (3, 0), (5, 0), (6, 0), (7, 0)]),
    ends=np.array([(1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7)]),
    is_open=np.array([True] * 5 + [False]),
    slowness=np.array([(4.0, 2.0), (3, 9), (1, 1), (1, 1), (5, 5), (1, 1)]),
    crossings=np.array([(1.0, 1.0), (2, 0), (1, 1), (0, 0), (1, 0), (0, 0)]),
    failure_odds=np.array([0, 0, 0.5, 0, 0, 0.9]),
    wait_s=np.full(6, 20.0),
    stalls_xy=np.array([(4.0, 0.1)]),
)


def kind_at(floor, points):
    cells = floor.map_from_grid.inverse().apply(np.array(points, float)) / floor.resolution_m
    columns, rows = (np.floor(cells).astype(int) + 1).clip(0, np.add(floor.free.shape[::-1], 1)).T
    return np.pad(seen_map.kinds(floor), 1)[rows, columns]


@pytest.fixture
def memory(tmp_path):
    """Two rooms, with a slow floor, a stall, and a doorway that is now shut."""
    folder = tmp_path / "<b id='mine'>&"
    with closing(mapper_on(folder)) as mapper:
        look(mapper)
        stretch = np.array([(1.0, 1.0), (3.0, 1.0)])
        experience.add_stretch(mapper.site.graph.net, stretch, 4.0, 0.0, 0.5)
        mapper.site.add_hazard(1.0, 1.0, 0)
        look(mapper, room(8, 4, [(4, 0, 4, 4)]), from_s=20.0)
    return folder


def test_the_command_sums_up_reports_and_exports(memory, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "toponav", "show", str(memory), "--out", str(out)]
    said = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Stalls: 1\n" in said.stdout and "Slowest: " in said.stdout and not said.stderr
    names = {"report.html", "learned_map.yaml", "learned_map.pgm", "learned_map.geojson"}
    assert {path.name for path in out.iterdir()} == names
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b id='mine'" not in page and "&lt;b id=" in page and "<script src" not in page
    drawn = traces(out / "report.html", "speed0")
    assert drawn["Closed edges"]["visible"] and drawn["Stalls"]["x"] == [1]
    assert drawn["Places"]["y"] == [pytest.approx(1, abs=0.6)]


def test_without_a_folder_nothing_is_written_and_a_bad_one_is_refused(memory, tmp_path):
    assert "--out" in list(show_memory(memory, None))[-1]
    assert list(tmp_path.iterdir()) == [memory]
    with pytest.raises(InputError, match="this is a file"):
        next(show_memory(memory, memory / "lock"))


def test_the_map_reads_back_the_same_here_and_by_map_servers_rule(memory, tmp_path):
    list(show_memory(memory, tmp_path))
    floor = load_map(tmp_path / "learned_map.yaml")
    assert kind_at(floor, [(2, 2), (4.5, 0.3)]).tolist() == [seen_map.FREE, seen_map.UNKNOWN]
    assert seen_map.OCCUPIED in kind_at(floor, [(2, y) for y in (-0.07, -0.02, 0.02, 0.07)])
    header = yaml.safe_load((tmp_path / "learned_map.yaml").read_text())
    occupancy = 1 - np.asarray(Image.open(tmp_path / header["image"]), np.float32)[::-1] / 255
    assert np.array_equal(occupancy <= header["free_thresh"], floor.free)
    assert np.array_equal(occupancy >= header["occupied_thresh"], floor.occupied)
    assert load_world(str(tmp_path / "learned_map.yaml"), 0).clearance_m(2, 2) > 0.5


@pytest.mark.parametrize("seed", range(6))
def test_a_prior_map_keeps_its_unknown_cells_at_any_pose_and_resolution(seed):
    rng = np.random.default_rng(seed)
    blocks, resolution_m = rng.integers(0, 3, (6, 8)), (0.02, 0.05, 0.1)[seed % 3]
    cells = np.kron(blocks, np.ones((round(0.4 / resolution_m),) * 2, int))
    prior = GridMap(cells == 1, resolution_m, Pose(*rng.uniform(-3, 3, 3)), cells == 2)
    site = Site(BODY, 0.8, prior)
    site.grid.add_prior(prior)
    floor = seen_map.seen_map(site)
    middles = prior.map_from_grid.apply((np.argwhere(blocks >= 0)[:, ::-1] + 0.5) * 0.4)
    assert np.array_equal(kind_at(floor, middles), blocks.ravel())
    walls = floor.map_from_grid.apply((np.argwhere(floor.occupied)[:, ::-1] + 0.5) * 0.05)
    around = np.dstack(np.mgrid[-2:3, -2:3]).reshape(-1, 2) * 0.02
    assert all(2 in kind_at(prior, wall + around) for wall in walls[::7])


def test_a_wall_seen_where_the_prior_map_knew_nothing_is_exported():
    free = np.ones((40, 30), bool)
    prior = GridMap(free, 0.1, Pose(), ~free)
    site = Site(BODY, 0.8, prior)
    site.draw()
    site.add_sweep(sweep(room(4, 4), HERE), HERE, 0, HERE)
    floor = seen_map.seen_map(site)
    assert seen_map.OCCUPIED in kind_at(floor, [(x, 2) for x in np.arange(3.87, 4.1, 0.05)])
    assert kind_at(floor, [(4.5, 2)]) == seen_map.UNKNOWN


def test_a_map_too_large_to_read_back_gets_coarser_cells_and_keeps_its_walls(monkeypatch):
    site = Site(BODY, 0.8, None)
    site.grid.cover(np.zeros(2), np.ones(2))
    site.grid.state[:5, :6], site.grid.state[0, 3] = evidence.FREE, evidence.SOLID
    monkeypatch.setattr(seen_map, "MAX_CELLS", 20)
    floor = seen_map.seen_map(site)
    assert seen_map.kinds(floor).tolist() == [[1, 2, 1], [1, 1, 1], [0, 0, 0]]
    assert floor.resolution_m == 0.1


def test_the_route_graph_is_what_nav2_loads_and_scores():
    features = json.loads(route_graph.route_geojson(CHAIN, "map"))["features"]
    assert [f["properties"]["id"] for f in features] == list(range(route_graph.id_count(CHAIN)))
    nodes = [f for f in features if f["geometry"]["type"] == "Point"]
    xs = {f["properties"]["id"]: f["geometry"]["coordinates"][0] for f in nodes}
    assert list(xs.values()) == [0, 1, 2, 3, 5, 6]  # none that only closed edges reach
    assert {f["properties"]["frame"] for f in nodes} == {"map"}
    edges = {(xs[p["startid"]], xs[p["endid"]]): p for f in features[6:] if (p := f["properties"])}
    assert len(edges) == 10
    assert [edges[way]["metadata"]["abs_time_taken"] for way in ((0, 1), (1, 0))] == [8, 4]
    assert (edges[3, 2]["metadata"]["penalty"], edges[3, 2]["cost"]) == (10, 12)
    assert [way for way, p in edges.items() if p["metadata"]["penalty"] > 10] == [(3, 5), (5, 3)]
    assert all(type(value) is float for p in edges.values() for value in p["metadata"].values())


def test_slow_and_doubtful_edges_that_join_are_one_place():
    long, short = replace(CHAIN, slowness=CHAIN.slowness.clip(max=4)).slowest_places()
    assert (long.edges.tolist(), long.across_m, short.xy.tolist()) == ([0, 1], 2, [5.5, 0])
    assert (long.value, short.value) == pytest.approx((0.5 / 3, 0.5 / 4))
    assert [place.value for place in CHAIN.least_reliable_places()] == [0.9, 0.5]


def test_only_an_edge_that_has_reopened_has_odds_and_its_wait_is_bounded():
    mapper = mapper_on(None)
    look(mapper, times=1)
    edges = mapper.site.graph.edges
    edges["state"] = OPEN
    edges["state"][:2], edges["sightings"][:2], edges["watched_s"][:2] = (
        CLOSED,
        (0b10011, 0b1101),
        120,
    )
    learned = Learned.of(mapper.site, BODY)
    assert learned.failure_odds[0] == 0 and learned.failure_odds[1] > 0.1
    assert wait_text(learned.wait_s[1]) == "60+ s"


def test_walls_have_no_pinholes():
    mapper = mapper_on(None)
    look(mapper, room(4, 4), times=10)
    floor = seen_map.seen_map(mapper.site)
    inside = ndimage.binary_fill_holes(floor.occupied) & floor.free
    assert np.count_nonzero(inside) * floor.resolution_m**2 > 12


def test_each_edge_is_drawn_in_its_band_and_a_crowd_of_plain_ones_is_painted(monkeypatch):
    def counts(figure):
        return {shape["name"]: shape["path"].count("M") for shape in figure["layout"]["shapes"]}

    speed, odds = learned_plans.speed_plan(CHAIN, []), learned_plans.odds_plan(CHAIN, [])
    assert list(counts(speed).values()) == [1, 1, 0, 0, 2, 1, 1]
    assert [counts(odds)[name] for name in ("Under 10%", "50-75%", "75-100%")] == [4, 1, 1]
    monkeypatch.setattr(learned_plans, "_MOST_LINES", 0)
    painted = learned_plans.speed_plan(CHAIN, [])
    assert counts(painted)["Not driven"] == 0
    assert painted["layout"]["images"] != speed["layout"]["images"]


def test_each_unjoined_part_has_its_own_frame_and_old_exports_go(memory, tmp_path):
    folder, out = tmp_path / "parts", tmp_path / "out"
    with closing(mapper_on(folder)) as mapper:
        look(mapper, times=1)
        with closing(mapper_on(None)) as elsewhere:
            look(elsewhere, room(5, 5))
        mapper.atlas.parts += [Part(BODY, 0.8, None), elsewhere.atlas.part]
        mapper._keeper.note_everything()
    assert "The site is in 2 parts that have not been joined." in list(show_memory(folder, out))
    assert set(figures(out / "report.html")) == {"speed0", "odds0", "speed1", "odds1"}
    first = json.loads((out / "learned_map_part_2.geojson").read_text())["features"][0]
    assert first["properties"]["frame"] == "map_part_2"
    (out / "learned_map_notes.yaml").touch()
    list(show_memory(memory, out))
    assert not list(out.glob("*part*")) and (out / "learned_map_notes.yaml").exists()


def test_more_ids_than_nav2_can_name_get_a_warning(memory, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(show, "LARGEST_MESSAGE_ID", 9)
    list(show_memory(memory, tmp_path))
    assert "cannot name those above 9" in caplog.text
