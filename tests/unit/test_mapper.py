import numpy as np
import pytest

from tests.support.sweeps import sweep
from tests.support.worlds import room
from toponav.errors import InputError
from toponav.geometry import Pose
from toponav.mapping.field import probe
from toponav.mapping.graph import CLOSED, OPEN
from toponav.mapping.map_file import GridMap
from toponav.mapping.mapper import Mapper
from toponav.mapping.view import SiteView
from toponav.messages import Experience, MapRequest, MapUpdate
from toponav.robot import load_robot
from toponav.settings import Settings

BODY = load_robot("turtlebot4").body
DOORWAY, DOOR = [(4, 0, 4, 1.5), (4, 2.5, 4, 4)], (4, 1.5, 4, 2.5)
FURNISHED = room(8, 4, DOORWAY, circles=[(1, 3, 0.3), (6, 1, 0.4)])
HERE = Pose(2.5, 2.0, 0.3)


def look(mapper, world, pose=HERE, times=3, odom_from_world=Pose()):  # noqa: B008
    said = []
    for _ in range(times):
        look.now_s += 1.0
        seen = sweep(world, pose, look.now_s)
        seen.odom_from_base = odom_from_world @ pose
        mapper.take(seen)
        said += mapper.step(look.now_s)
    return said


look.now_s = 0.0


def mapper_with(prior=None, body=BODY, **given):
    return Mapper(body, Settings(**given), prior)


def through_door(graph):
    x = graph.nodes["x"]
    return graph.edges[(x[graph.edges["a"]] < 4) != (x[graph.edges["b"]] < 4)]


def test_a_shut_door_closes_its_edges_and_they_reopen():
    mapper = mapper_with()
    look(mapper, room(8, 4, DOORWAY))
    before = through_door(mapper.site.graph)
    ids = before["id"][before["state"] == OPEN]
    look(mapper, room(8, 4, [*DOORWAY, DOOR]))
    assert len(ids)
    assert (mapper.site.graph.edges["state"][ids] == CLOSED).all()
    look(mapper, room(8, 4, DOORWAY))
    assert (mapper.site.graph.edges["state"][ids] == OPEN).any()


def test_a_wall_that_opens_gets_edges():
    mapper = mapper_with()
    look(mapper, room(8, 4, [*DOORWAY, DOOR]))
    assert len(through_door(mapper.site.graph)) == 0
    look(mapper, room(8, 4, DOORWAY))
    assert (through_door(mapper.site.graph)["state"] == OPEN).any()


def test_grazing_beams_do_not_erase_a_wall_or_a_thin_pole():
    mapper, world = mapper_with(), room(12, 4, circles=[(6, 1, 0.015)])
    for x in np.arange(1, 5, 0.25):
        look(mapper, world, Pose(x, 0.3, 0.0), times=1)
    field = mapper.site.grid.field
    assert max(probe(field, x, 0.05)[0] for x in np.arange(1, 6, 0.02)) < 0.06
    assert probe(field, 6.0, 1.0)[0] < 0.06


def test_a_view_follows_updates_across_growth_and_recovers_from_a_gap():
    mapper, world, view = mapper_with(), room(60, 4), SiteView(BODY.passable_m)
    said = [m for x in range(58, 2, -2) for m in look(mapper, world, Pose(x, 2.0, 0.0), 1)]
    updates = [m for m in said if isinstance(m, MapUpdate)]
    assert all(view.apply(update) for update in updates)
    late = SiteView(BODY.passable_m)
    assert not late.apply(updates[-1])
    mapper.take(MapRequest(0.0))
    mapper.take(sweep(world, Pose(4.0, 2.0, 0.0), look.now_s + 0.1))
    whole = mapper.step(look.now_s + 0.1)[0]
    assert late.apply(whole)
    assert np.array_equal(late.field.cells, view.field.cells)
    assert np.array_equal(view.field.cells, mapper.site.grid.field.cells)
    assert np.array_equal(view.graph.edge_rows(), mapper.site.graph.edge_rows())
    assert np.array_equal(view.tiles, mapper.site.grid.tiles)


def test_nodes_and_free_space_move_with_their_keyframes():
    mapper = mapper_with()
    for x in (1.5, 3.0, 4.5, 6.5):
        look(mapper, FURNISHED, Pose(x, 2.0, 0.0))
    site, shift = mapper.site, Pose(20.0, -3.0, 0.7)
    site.graph.edges["slowness_ab"][0] = 2.5
    xy, edges = site.graph.node_xy, site.graph.edge_rows()
    site.move_keyframes(np.array([shift @ Pose(*pose) for pose in site.poses]))
    assert np.allclose(site.graph.node_xy[: len(xy)], shift.apply(xy))
    assert site.graph.edges["slowness_ab"][0] == 2.5
    assert (site.graph.edges["state"][: len(edges)] == edges["state"]).mean() > 0.85
    assert probe(site.grid.field, *(shift @ Pose(3.95, 1.0))[:2])[0] < 0.06
    assert probe(site.grid.field, *(shift @ Pose(2.0, 2.0))[:2]) == (0.5, True)


def test_a_site_past_the_limit_is_refused_with_a_reason(monkeypatch):
    monkeypatch.setattr("toponav.mapping.grid.MAX_CELLS", 600_000)
    mapper, world = mapper_with(), room(60, 4)
    reasons = [look(mapper, world, Pose(x, 2.0, 0.0), 1)[-1].lost for x in range(2, 58, 2)]
    assert reasons[0] == ""
    assert "limit" in reasons[-1]


def remember(folder, **given):
    mapper = mapper_with(memory=folder, **given)
    look(mapper, FURNISHED, Pose(5.0, 2.5, 0.0))
    look(mapper, FURNISHED)
    ends = mapper.site.graph.edges[["b", "a"]][1].item()
    mapper.take(Experience(0.0, mapper.site.graph.node_xy[list(ends)], 3.0))
    mapper.close()
    return mapper.site


def test_memory_gives_back_the_same_site(tmp_path):
    before, after = remember(tmp_path), mapper_with(memory=tmp_path).site
    assert np.array_equal(after.graph.node_rows(), before.graph.node_rows())
    assert np.array_equal(after.graph.edge_rows(), before.graph.edge_rows())
    assert after.graph.edges["slowness_ba"][1] == 3.0
    assert np.array_equal(after.poses, before.poses)
    for old, new in zip(before.views, after.views, strict=True):
        assert np.array_equal(new.sweep.free_m, old.sweep.free_m)
    for xy in np.random.default_rng(0).uniform(-1, 9, (500, 2)):
        assert probe(after.grid.field, *xy) == pytest.approx(probe(before.grid.field, *xy))


def test_a_wider_robot_finds_the_narrow_door_closed(tmp_path):
    remember(tmp_path)
    wide = load_robot("turtlebot4").model_copy(update={"radius_m": 0.5}).body
    assert OPEN not in through_door(mapper_with(body=wide, memory=tmp_path).site.graph)["state"]


def test_a_memory_belongs_to_its_map(tmp_path):
    prior = GridMap(np.ones((80, 160), bool), 0.05, Pose())
    remember(tmp_path, prior=prior, start=(5, 2.5, 0))
    mapper_with(prior, memory=tmp_path).close()
    with pytest.raises(InputError, match="without this map"):
        mapper_with(GridMap(prior.free, 0.1, Pose()), memory=tmp_path)
