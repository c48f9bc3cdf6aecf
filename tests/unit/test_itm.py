import itertools
import math

import numpy as np
import pytest
from scipy import ndimage, sparse

from tests.support.graphs import untried_edges
from toponav.geometry import Pose
from toponav.mapping import itm
from toponav.mapping.field import KNOWN, Field
from toponav.mapping.graph import NODE_ROW, OPEN, RETIRED, Graph
from toponav.mapping.map_file import GridMap
from toponav.mapping.site import Site
from toponav.robot import load_robot

BODY = load_robot("turtlebot4").body
RULES = itm.Rules(1.0, 0.2, 0.3, 0)


def open_field():
    return Field(np.full((400, 400), KNOWN, np.uint8), -5.0, -5.0, 0.05, 0.5)


def grown(nodes, edges, samples, field=None, slowness=(1, 1, 0)):
    graph, rows = Graph(), untried_edges(np.array(edges))
    rows[["slowness_ab", "slowness_ba", "crossings_ab"]] = slowness
    graph.put(np.array([(k, *xy, 0) for k, xy in enumerate(nodes)], NODE_ROW), rows)
    scratch = np.empty((2, itm.MAX_MATCHES), np.int64), np.empty(itm.MAX_MATCHES)
    for x, y in samples:
        graph.reserve(1, 60)
        itm.sample(graph.net, field or open_field(), float(x), float(y), RULES, *scratch)
    return graph


def open_edges(graph):
    return {tuple(sorted((e["a"], e["b"]))) for e in graph.edges if e["state"] == OPEN}


def test_samples_along_a_line_give_a_chain():
    graph = grown([(0, 0), (1, 0)], [(0, 1)], [(x, 0) for x in np.arange(0, 10.1, 0.25)])
    assert graph.nodes["x"].tolist() == [0, 1, 2.25, 3.5, 4.75, 6, 7.25, 8.5, 9.75]
    assert open_edges(graph) == {(k, k + 1) for k in range(8)}


def test_a_sample_between_its_two_nearest_nodes_adds_nothing():
    assert len(grown([(0, 0), (4, 0)], [(0, 1)], [(2, 1)]).nodes) == 2


def test_the_thales_rule_replaces_a_long_edge():
    graph = grown([(0, 0), (4, 0), (2, 1)], [(0, 1), (1, 2)], [(0.5, 0.25)])
    assert open_edges(graph) == {(0, 2), (1, 2)}
    assert graph.edges["state"][0] == RETIRED


def test_a_new_edge_inherits_from_the_one_it_replaces():
    graph = grown([(0, 0), (4, 0), (2, 1)], [(1, 0), (1, 2)], [(0.5, 0.25)], slowness=(3, 2, 5))
    assert graph.edge_rows()[2][["a", "b", "slowness_ab", "slowness_ba"]].item() == (0, 2, 2, 3)


def test_the_thales_rule_never_cuts_a_bridge():
    graph = grown([(0, 0), (4, 0), (2, 1)], [(0, 1)], [(0.5, 0.25)])
    assert open_edges(graph) == {(0, 1), (0, 2)}


@pytest.mark.parametrize("seed", range(3))
def test_nodes_in_open_space_keep_their_spacing(seed):
    samples = np.random.default_rng(seed).uniform(0, 8, (2000, 2))
    graph = grown([(0, 0), (1, 0)], [(0, 1)], samples)
    assert min(math.dist(a, b) for a, b in itertools.combinations(graph.node_xy, 2)) >= 1
    assert 30 < len(graph.nodes) < 70


def site_of(free):
    site = Site(BODY, 0.8, GridMap(free, 0.05, Pose()))
    site.draw()
    return site


def test_no_edge_crosses_a_thin_wall_between_near_lanes():
    free = np.ones((25, 140), bool)
    free[12, :94] = False
    graph = site_of(free).graph
    for a, b in open_edges(graph):
        (ax, ay), (bx, by) = graph.node_xy[[a, b]]
        if (ay - 0.625) * (by - 0.625) < 0:
            assert ax + (bx - ax) * (0.625 - ay) / (by - ay) > 4.7
    assert sparse.csgraph.connected_components(matrix(graph))[0] == 1


def matrix(graph):
    a, b = np.array(sorted(open_edges(graph))).T
    return sparse.coo_matrix((np.ones(len(a)), (a, b)), (len(graph.nodes),) * 2)


@pytest.mark.parametrize("seed", range(12))
def test_the_graph_joins_what_the_floor_joins_and_stays_clear(seed):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(240, 240)), 3 + seed % 4)
    free = noise < np.quantile(noise, 0.8)
    graph = site_of(free).graph
    # Between cell centres, so half a cell more than the true clearance.
    clearance_m = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1] * 0.05
    for a, b in open_edges(graph):
        cells = (np.linspace(*graph.node_xy[[a, b]], 40) / 0.05).astype(int)
        assert clearance_m[cells[:, 1], cells[:, 0]].min() > 0.171
    regions, count = ndimage.label(clearance_m >= 0.171 + 0.1)
    cells = (graph.node_xy / 0.05).astype(int)
    region_of = regions[cells[:, 1], cells[:, 0]]
    _, part_of = sparse.csgraph.connected_components(matrix(graph), directed=False)
    assert all(len(set(part_of[region_of == k])) <= 1 for k in range(1, count + 1))
    assert len(graph.nodes) < 4 * free.sum() * 0.05**2
