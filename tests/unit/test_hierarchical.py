import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, dijkstra

from benchmarks.scale import building, graph_of, make, matrix_of, outdoors, scattered
from toponav.geometry import Pose
from toponav.mapping.graph import OPEN, Graph
from toponav.mapping.map_file import GridMap
from toponav.mapping.site import Site
from toponav.planning.hierarchical import Hierarchical
from toponav.planning.risks import at
from toponav.robot import load_robot


def lengths_m(graph):
    xy = graph.node_xy
    return np.hypot(*(xy[graph.edges["a"]] - xy[graph.edges["b"]]).T)[:, None].repeat(2, 1)


def searching(graph, cost_m, short_sweep=0):
    """By default every question goes to the options, however small the graph."""
    search = Hierarchical(graph, short_sweep)
    search.set_costs(np.arange(len(cost_m)), cost_m)
    return search


def excess(search, graph, cost_m, starts, goals):
    """Check an answer against scipy's, and return by what share it is dearer."""
    way = search.way(starts, goals)
    between_m = dijkstra(matrix_of(graph, cost_m), indices=starts[0])[:, goals[0]]
    best_m = (between_m + starts[1][:, None] + goals[1]).min()
    if best_m == np.inf:
        assert way is None
        return 0.0
    rows = graph.edges[way.edges]
    backwards = rows["a"] != way.nodes[:-1]
    assert np.array_equal(np.where(backwards, rows["b"], rows["a"]), way.nodes[:-1])
    assert np.array_equal(np.where(backwards, rows["a"], rows["b"]), way.nodes[1:])
    joins_m = starts[1][starts[0] == way.nodes[0]].min() + goals[1][goals[0] == way.nodes[-1]].min()
    assert way.cost_m == pytest.approx(cost_m[way.edges, backwards.astype(int)].sum() + joins_m)
    assert way.cost_m >= best_m - 1e-6
    return way.cost_m / best_m - 1


def some_ends(graph, rng):
    count = rng.integers(1, 4)
    return rng.integers(len(graph.nodes), size=count), rng.uniform(0.1, 9, count)


def questions(search, graph, cost_m, rng, count):
    ends = [(some_ends(graph, rng), some_ends(graph, rng)) for _ in range(count)]
    return [excess(search, graph, cost_m, *pair) for pair in ends]


def itm(_, rng):
    free = np.kron(rng.random((28, 28)) > 0.25, np.ones((20, 20), bool))
    site = Site(load_robot("turtlebot4").body, 0.8, GridMap(free, 0.1, Pose(-20.0, -30.0, 0.0)))
    site.draw()
    cost_m = lengths_m(site.graph)
    cost_m[site.graph.edges["state"] != OPEN] = np.inf
    return site.graph, cost_m


def tangle(nodes, rng):
    """Edges that cross one another, so that regions have more gates than their tables hold."""
    a = rng.integers(nodes - 300, size=2 * nodes)
    pairs = np.unique(np.column_stack((a, a + rng.integers(1, 300, len(a)))), axis=0)
    graph = graph_of(scattered(round(nodes**0.5) + 1, rng) * 0.4, pairs)
    return graph, lengths_m(graph) * rng.uniform(1, 8, (len(pairs), 2))


GRAPHS = {
    "building": lambda nodes, rng: make(building, nodes, rng),
    "outdoors": lambda nodes, rng: make(outdoors, nodes, rng),
    "itm": itm,
    "tangle": tangle,
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_a_way_is_found_whenever_there_is_one_while_edges_shut_and_reopen(kind):
    rng = np.random.default_rng(0)
    graph, open_m = GRAPHS[kind](6000, rng)
    search, cost_m, found = searching(graph, open_m), open_m.copy(), []
    for share in (0.0, 0.002, 0.02, 0.1, 0.25, 0.35, 0.01, 0.0):
        wanted_m = np.where(rng.random(open_m.shape) < share, np.inf, open_m)  # often one way only
        changed = np.flatnonzero((wanted_m != cost_m).any(axis=1))
        search.set_costs(changed, wanted_m[changed])
        cost_m = wanted_m
        found += questions(search, graph, cost_m, rng, 12)
    assert np.mean(found) < 0.01


def test_long_ways_are_within_three_percent_of_the_best():
    rng = np.random.default_rng(1)
    graph, cost_m = make(building, 62_500, rng)
    search = searching(graph, cost_m, 1500)
    corners = rng.integers(6000, size=(12, 2))
    found = [excess(search, graph, cost_m, at(a), at(62_499 - b)) for a, b in corners]
    assert 0 < max(found) < 0.03


def test_on_a_small_graph_the_answer_is_the_best():
    rng = np.random.default_rng(2)
    graph, cost_m = make(building, 1400, rng)
    assert max(questions(searching(graph, cost_m, 1500), graph, cost_m, rng, 40)) < 1e-9


def test_shutting_every_landmarks_edge_leaves_the_edges_beside_them():
    rng = np.random.default_rng(3)
    graph, cost_m = make(outdoors, 6000, rng)
    search = searching(graph, cost_m)
    for _ in range(3):
        landmarks = search.learn()
        assert 0 < len(landmarks) < len(graph.nodes) / 10
        gates = np.flatnonzero(np.isin(graph.edges["a"], landmarks))
        cost_m[gates] = np.inf
        search.set_costs(gates, cost_m[gates])
        assert max(questions(search, graph, cost_m, rng, 10)) < 0.05


def test_a_what_if_leaves_no_trace():
    rng = np.random.default_rng(4)
    graph, cost_m = make(building, 10_000, rng)
    part = connected_components(matrix_of(graph, cost_m))[1]
    joined = np.flatnonzero(part == np.bincount(part).argmax())
    search, ends = searching(graph, cost_m), (at(joined[0]), at(joined[-1]))
    first = search.way(*ends)
    for edges in np.array_split(first.edges, 12):
        supposed_m = cost_m.copy()
        supposed_m[edges] = np.inf
        search.set_costs(edges, supposed_m[edges])
        assert excess(search, graph, supposed_m, *ends) < 0.03
        search.set_costs(edges, cost_m[edges])
        assert np.array_equal(search.way(*ends).edges, first.edges)


def test_a_graph_that_grows_a_few_nodes_at_a_time():
    rng = np.random.default_rng(5)
    points, pairs, _, _ = building(5000, rng)
    order = np.argsort(np.hypot(*(points - points.mean(axis=0)).T) + rng.uniform(0, 8, len(points)))
    pairs = np.argsort(order)[pairs]
    whole = graph_of(points[order], pairs[np.argsort(pairs.max(axis=1))])
    cost_m = lengths_m(whole) * rng.uniform(1, 3, (len(pairs), 2))
    nodes, edges, graph, found = whole.node_rows(), whole.edge_rows(), Graph(), []
    search, latest = Hierarchical(graph, 0), np.maximum(edges["a"], edges["b"])
    for count in range(0, len(nodes), 7):
        new = np.arange(len(graph.edges), np.searchsorted(latest, count + 7))
        graph.put(nodes[count : count + 7], edges[new])
        search.set_costs(new, cost_m[new])
        if count % 10 == 0:
            found += questions(search, graph, cost_m[: len(graph.edges)], rng, 2)
    assert max(found) < 0.05
    assert len(search.learn()) < len(nodes) / 8


def test_landmarks_are_found_at_the_door_between_two_halls():
    points = np.indices((38, 19)).reshape(2, -1).T + 0.5
    gaps = np.abs(points[:, None] - points).sum(axis=2)
    pairs = np.argwhere(np.triu(gaps == 1))
    in_wall = (points[pairs[:, 0], 0] < 19) & (points[pairs[:, 1], 0] > 19)
    kept = ~in_wall | (points[pairs[:, 0], 1] == 5.5)
    graph = graph_of(points, pairs[kept], np.where(in_wall[kept], 0.4, 0.5))
    landmarks = searching(graph, lengths_m(graph)).learn()
    assert points[landmarks].tolist() == [[18.5, 5.5], [19.5, 5.5]]


def test_ends_that_are_missing_alone_or_the_same():
    graph = graph_of(np.array([(0.0, 0.0), (1.0, 0.0)]), np.empty((0, 2), int))
    search, nowhere = Hierarchical(graph), (np.empty(0, np.int64), np.empty(0))
    assert search.way(at(0), at(1)) is None
    assert search.way(nowhere, at(1)) is None
    assert search.way(at(1), nowhere) is None
    way = search.way(at(1), at(1))
    assert (way.cost_m, way.nodes.tolist(), way.edges.tolist()) == (0.0, [1], [])
