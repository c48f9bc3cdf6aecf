"""The graph among people: flat while they pass, with ways round whatever stays."""

import itertools

import numpy as np
import pytest
from scipy import sparse

from tests.support.worlds import room
from toponav.geometry import Pose
from toponav.mapping.field import line_clearance_m
from toponav.mapping.graph import CLOSED, OPEN
from toponav.mapping.lasting import LASTING_S
from toponav.mapping.site import Site
from toponav.messages import Odometry
from toponav.robot import load_robot
from toponav.sensing.sensing import Sensing
from toponav.sim.floor import building_plan
from toponav.sim.lidar import SimLidar

ROBOT = load_robot("turtlebot4")
WALLS = [(4, 0, 4, 1.2), (4, 2.8, 4, 4)]
CLOCK_S = itertools.count(1.0, 0.6)
WEST, EAST = Pose(2.5, 2.0, 0.0), Pose(5.5, 2.0, 0.0)


def busy_site():
    site = Site(ROBOT.body, 0.8, building_plan(room(8, 4, WALLS)))
    site.draw()
    site.expect_people()
    return site


def look(site, circles, times, pose=WEST):
    lidar = SimLidar(ROBOT.lidar, room(8, 4, WALLS, circles=circles), np.random.default_rng(0))
    for _ in range(times):
        sensing, now_s = Sensing(ROBOT.body), next(CLOCK_S)
        for message in (lidar.mount, Odometry(now_s, pose, 0.0, 0.0), lidar.scan(pose, now_s)):
            sensing.take(message)
        site.add_sweep(sensing.new_sweep(), pose, 0, WEST)


def test_people_who_pause_close_edges_but_add_none():
    site, rng = busy_site(), np.random.default_rng(0)
    look(site, [], 2)
    known, closed = site.graph.net.counts[:2].tolist(), 0
    for _ in range(20):
        look(site, [(3.3, rng.uniform(0.6, 3.4), 0.25), (1.2, rng.uniform(0.6, 3.4), 0.25)], 4)
        closed += (site.graph.edges["state"] == CLOSED).any()
        look(site, [], 3)
    assert closed == 20
    assert site.graph.net.counts[:2].tolist() == known
    assert not (site.graph.edges["state"] == CLOSED).any()


@pytest.mark.parametrize("y_m", [1.7, 1.85, 2.15, 2.3])
def test_what_stays_in_a_doorway_gets_a_way_round_if_there_is_room(y_m):
    site = busy_site()
    for pose in (WEST, EAST):
        look(site, [(4.0, y_m, 0.35)], round(LASTING_S / 0.6) + 4, pose)
    xy, edges = site.graph.node_xy, site.graph.edges[site.graph.edges["state"] == OPEN]
    for a, b in zip(xy[edges["a"]].tolist(), xy[edges["b"]].tolist(), strict=True):
        assert line_clearance_m(site.grid.field, *a, *b, 0.171) > 0
    links = sparse.coo_matrix((np.ones(len(edges)), (edges["a"], edges["b"])), (len(xy),) * 2)
    part_of = sparse.csgraph.connected_components(links, directed=False)[1]
    west, east = (np.hypot(*(xy - pose[:2]).T).argmin() for pose in (WEST, EAST))
    assert part_of[west] == part_of[east]
