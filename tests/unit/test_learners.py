"""The planners' choices on the graph alone."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.graphs import graph_of
from toponav.mapping.experience import add_stretch
from toponav.mapping.graph import CLOSED
from toponav.planning.exploration import Explorer
from toponav.planning.learner import PLANNERS, Quest, decide
from toponav.planning.risks import Effort, Outlook, at, choose

MOSTLY_OPEN, MOSTLY_SHUT, SHUT = 0b1_0010_0010_0100, 0b1_1111_0111_1111, 2**21 - 1
each_planner = pytest.mark.parametrize("planner", PLANNERS)


def fork():
    """From node 0 to node 3: 12 m straight on, through edge 2, or 20 m by node 4."""
    places = [(0, 0), (4, 0), (8, 0), (12, 0), (6, 8)]
    return graph_of(places, [(0, 1), (1, 2), (2, 3), (0, 4), (4, 3)])


def outlook_on(graph, planner, driven_m=100.0, goal=3, sight=0):
    costs, ends = PLANNERS[planner](graph), graph.node_xy[graph.edges[["a", "b"]].tolist(), :]
    costs.note(np.arange(len(ends)), np.hypot(*(ends[:, 1] - ends[:, 0]).T), driven_m)
    costs.begin_trip(driven_m)
    return Outlook(
        costs, lambda s: costs.search.way(s, at(goal)), lambda _, k: k - sight, 1.0, driven_m
    )


def with_door(graph, history, seen_m=99.0, watched_s=60.0, cleared=0.0, edge=2):
    columns = ["sightings", "seen_m", "watched_s", "cleared"]
    graph.edges[columns][edge] = (history, seen_m, watched_s, cleared)
    if history & 1:
        graph.edges["state"][edge] = CLOSED
    return graph


def goes_straight(choice):
    return 4 not in choice.way.nodes


@each_planner
@pytest.mark.parametrize(("history", "tried"), [(MOSTLY_OPEN, True), (MOSTLY_SHUT, False)])
def test_a_door_is_tried_when_its_odds_repay_the_way_back(planner, history, tried):
    outlook = outlook_on(with_door(fork(), history), planner)
    before_m, choice = outlook.costs.cost_m[:5].copy(), choose(outlook, at(0))
    assert goes_straight(choice) == tried
    # Finding it shut costs 8 m back and 20 m round, in place of the last 4 m.
    assert choice.cost_m == pytest.approx(12 + 24 * outlook.costs.odds[2] if tried else 20)
    assert np.array_equal(outlook.costs.cost_m[:5], before_m)


@each_planner
def test_a_door_that_can_be_seen_from_the_fork_is_always_worth_a_glance(planner):
    assert goes_straight(
        choose(outlook_on(with_door(fork(), MOSTLY_SHUT), planner, sight=2), at(0))
    )


@each_planner
def test_what_is_seen_now_outweighs_the_odds(planner):
    shut, open_ = (with_door(fork(), h, seen_m=100.0) for h in (MOSTLY_OPEN | 1, MOSTLY_SHUT - 1))
    assert not goes_straight(choose(outlook_on(shut, planner), at(0)))
    assert goes_straight(choose(outlook_on(open_, planner), at(0)))


@each_planner
@pytest.mark.parametrize(("wait_s", "waits"), [(5, True), (40, False)])
def test_waiting_is_chosen_where_waits_have_been_short(planner, wait_s, waits):
    graph = with_door(fork(), SHUT, seen_m=100.0, watched_s=10.0 * wait_s, cleared=10.0)
    assert goes_straight(choose(outlook_on(graph, planner), at(2))) == waits


def test_one_doubtful_door_is_no_fall_back_for_another():
    places = [(0, 0), (4, 0), (8, 0), (12, 0), (6, 8), (10, -5)]
    graph = graph_of(places, [(0, 1), (1, 2), (2, 3), (0, 4), (4, 3), (2, 5), (5, 3)])
    with_door(with_door(graph, SHUT), SHUT, edge=6)
    assert not goes_straight(choose(outlook_on(graph, "topological"), at(0)))


@each_planner
@pytest.mark.parametrize(
    ("age_m", "bound", "looks"), [(40, 1.0, False), (400, 1.0, True), (400, 0.7, False)]
)
def test_a_shut_door_is_looked_at_again_once_it_is_stale_and_within_the_bound(
    planner, age_m, bound, looks
):
    outlook = outlook_on(with_door(fork(), SHUT, seen_m=1000.0 - age_m), planner, 1000.0)
    assert goes_straight(decide(outlook, at(0), Quest(1000.0, Explorer(bound)))) == looks


def test_looks_add_a_bounded_share_in_the_long_run():
    outlook = outlook_on(with_door(fork(), SHUT, seen_m=0.0), "topological", 1000.0)
    explorer = Explorer(1.0)
    plans = (replace(outlook, effort=Effort()) for _ in range(200))
    looks = sum(goes_straight(decide(plan, at(0), Quest(1000.0, explorer))) for plan in plans)
    assert 0.02 < looks * 16 / (200 * 20) < 0.07


@each_planner
def test_a_slow_floor_is_probed_and_left_when_it_still_is(planner):
    places = [(k, 0) for k in range(13)] + [(6, 8)]
    graph = graph_of(places, [(k, k + 1) for k in range(12)] + [(13, 0), (13, 12)])
    for k in range(12):
        add_stretch(graph.net, graph.node_xy[k : k + 2], 3.0, 0.0, 0.2)
    outlook, quest = outlook_on(graph, planner, 400.0, goal=12), Quest(400.0, Explorer(0.6))
    assert decide(outlook, at(0), quest).way.nodes[1] == 1
    add_stretch(graph.net, graph.node_xy[:2], 3.0, 401.0, 0.2)
    assert decide(outlook, at(1), quest).way.nodes.tolist() == [1, 0, 13, 12]


def test_one_slow_crossing_teaches_the_lane_beside_it_and_the_way_back_but_not_through_a_wall():
    lanes = [(x, y) for y in (0.2, 1.1, 2.0) for x in range(8)]
    along = [(k, k + 1) for k in range(24) if k % 8 < 7]
    graph = graph_of(lanes, along + [(k, k + 8) for k in range(8)])
    for k in range(7):
        add_stretch(graph.net, graph.node_xy[k : k + 2], 3.0, 100.0, 0.2)
    own, shared = (outlook_on(graph, name).costs.slowness for name in ("topological", "multiscale"))
    assert (own[:7] == (3, 1)).all()
    assert (own[7:21] == 1).all()
    assert (shared[:14] > 2.7).all()
    assert (shared[14:21] == 1).all()


def test_a_site_full_of_doubtful_doors_takes_a_bounded_number_of_searches():
    places = [(3 * x, 3 * y) for y in range(8) for x in range(8)]
    links = [(n, n + 1) for n in range(64) if n % 8 < 7] + [(n, n + 8) for n in range(56)]
    graph = graph_of(places, links)
    for edge in range(len(links)):
        with_door(graph, MOSTLY_OPEN, seen_m=0.0, edge=edge)
    outlook = outlook_on(graph, "topological", 1000.0, goal=63)
    assert decide(outlook, at(0), Quest(1000.0, Explorer(0.6))).way.nodes[-1] == 63
    assert outlook.effort.searches < 500


def test_a_way_that_only_shares_a_cluster_with_a_slow_floor_is_tried_but_not_without_end():
    places = [(0, 0), (2, 0), (4, 0), (6, 0), (2, 2), (4, 2)]
    graph = graph_of(places, [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 3)])
    for a in range(3):
        add_stretch(graph.net, np.array(places[a : a + 2], float), 2.0, 99.0, 0.2)
    outlook, explorer = outlook_on(graph, "multiscale"), Explorer(0.6)
    assert goes_straight(choose(outlook, at(0)))
    tried = [not goes_straight(decide(outlook, at(0), Quest(100.0, explorer))) for _ in range(4)]
    assert tried[0] and not tried[-1]
