import math

import numpy as np
import pytest
from scipy import sparse

from tests.support.graphs import untried_edges
from tests.support.sweeps import sweep
from tests.support.worlds import room
from toponav.geometry import Pose, arc_lengths_m
from toponav.learning.td import q_update
from toponav.mapping.field import KNOWN
from toponav.mapping.graph import CLOSED, NODE_ROW, OPEN
from toponav.messages import (
    Cancel,
    Experience,
    Goal,
    GuardState,
    Hazards,
    Location,
    MapRequest,
    MapUpdate,
    Outcome,
    Report,
    Route,
)
from toponav.navigator import Navigator
from toponav.planning.failures import NoRoute
from toponav.planning.learner import PLANNERS
from toponav.planning.planner import Planner
from toponav.planning.router import Router
from toponav.planning.waypoints import Round
from toponav.robot import load_robot
from toponav.settings import Settings

BODY = load_robot("turtlebot4").body


def update_of(nodes, edges, cells=None):
    """A seen, empty floor 24 m square. An edge is (a, b, slowness, state)."""
    cells = np.full((480, 480), KNOWN, np.uint8) if cells is None else cells
    rows = untried_edges(np.array([edge[:2] for edge in edges]))
    rows["slowness_ab"] = rows["slowness_ba"] = [edge[2] for edge in edges]
    rows["state"] = [edge[3] for edge in edges]
    return MapUpdate(
        0.0,
        1,
        True,
        np.array([(k, *xy, 0) for k, xy in enumerate(nodes)], NODE_ROW),
        rows,
        *(-2.0, -2.0, 0.05, 0.5, 60, 60),
        np.arange(3600, dtype=np.int32),
        cells.reshape(60, 8, 60, 8).swapaxes(1, 2).ravel(),
    )


def plan(nodes, edges, start, goal, cells=None):
    router = Router(BODY, 0.8, PLANNERS["topological"])
    router.apply(update_of(nodes, edges, cells))
    route = router.plan(router.terrain(), Pose(*start), Pose(*goal))
    return route, router.values_s(Pose(*goal)) * BODY.speed_mps


CHAIN = [(3.0 * k, 0.0) for k in range(6)], [(k, k + 1, 1, OPEN) for k in range(5)]


def test_the_q_update():
    assert q_update(10.0, cost=3.0, next_value=11.0, learning_rate=0.5) == 12.0


def test_one_sweep_values_a_whole_chain():
    route, values = plan(*CHAIN, (15.0, 0.0), (0.0, 0.0))
    assert values == pytest.approx([0, 3, 6, 9, 12, 15])
    assert route.choice.way.edges.tolist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_values_are_the_shortest_learned_times(seed):
    rng = np.random.default_rng(seed)
    nodes = [(3.0 * i, 3.0 * j) for i in range(7) for j in range(7)]
    pairs = [(k, k + 7) for k in range(42)] + [(k, k + 1) for k in range(49) if k % 7 < 6]
    slowness = rng.uniform(1, 5, len(pairs)).astype(np.float32)
    _, values = plan(
        nodes, [(*p, s, OPEN) for p, s in zip(pairs, slowness, strict=True)], nodes[-1], nodes[0]
    )
    costs = sparse.coo_matrix((3 * slowness, np.array(pairs).T), (49, 49))
    assert values == pytest.approx(sparse.csgraph.dijkstra(costs, False, 0), rel=1e-5)


def test_a_closed_edge_leaves_no_stale_value_to_shuttle_by():
    nodes = [(0.0, 0.0), (3.0, 0.0), (3.0, 4.0)]
    edges = [(0, 1, 1, OPEN), (1, 2, 1, CLOSED), (0, 2, 10, OPEN)]
    route, values = plan(nodes, edges, nodes[1], nodes[2])
    assert values == pytest.approx([50, 53, 0])
    assert route.choice.way.nodes.tolist() == [1, 0, 2]


def test_smoothing_keeps_off_a_slow_edge():
    nodes = [(0.0, 0.0), (8.0, 0.0), (4.0, 3.0)]
    around = [(0, 2, 1, OPEN), (2, 1, 1, OPEN)]
    fast, _ = plan(nodes, around, nodes[0], nodes[1])
    slow, _ = plan(nodes, [*around, (0, 1, 3, OPEN)], nodes[0], nodes[1])
    assert arc_lengths_m(fast.points)[-1] == pytest.approx(8)
    assert slow.points[len(slow.points) // 2, 1] > 0.5


def walled():
    """A wall along x = 5 from below the floor up to y = 6."""
    y, x = np.mgrid[:480, :480] * 0.05 - 1.975
    distance_m = np.hypot(x - 5, np.maximum(y - 6, 0))
    return (KNOWN + 127 * (1 - distance_m / 0.5).clip(0)).astype(np.uint8)


def test_a_start_joins_by_driving_distance_not_by_the_node_behind_a_wall():
    nodes = [(5.18, 1.0), (4.0, 2.3), (4.0, 7.0), (6.0, 7.0), (6.0, 3.0)]
    edges = [(1, 2, 1, OPEN), (2, 3, 1, OPEN), (3, 4, 1, OPEN), (4, 0, 1, OPEN)]
    route, _ = plan(nodes, edges, (4.78, 1.0), (6.0, 3.0), walled())
    assert route.choice.way.nodes[0] == 1
    assert route.points[:, 1].max() > 6.2


def test_parts_with_no_way_between_them_give_no_route():
    with pytest.raises(NoRoute, match="no way"):
        plan([(4.0, 1.0), (6.0, 1.0)], [], (4.0, 1.0), (6.0, 1.0), walled())


def test_a_frontier_is_worth_the_way_round_what_has_been_seen():
    stack = Navigator(BODY, Settings(), None, ("mapper", "planner"))
    world = room(30, 30, [(16, 5, 16, 17)])
    goal = Goal(1.0, 0, Pose(20.0, 15.0, math.nan))
    (route,) = (
        m for m in stack.step(1.0, [sweep(world, Pose(14, 15, 0)), goal]) if isinstance(m, Route)
    )
    assert 17.2 < route.points_map[:, 1].max() < 18.5
    assert route.points_map[-1] == pytest.approx((20, 15))


def crawl(interruption=None, slowness=3.0):
    """Move along the chain at a steady pace, and return all that the planner said."""
    planner, said = Planner(BODY, Settings()), []
    planner.take(update_of(*CHAIN))
    planner.take(Goal(0.0, 0, Pose(15.0, 0.0, math.nan)))
    for k in range(140):
        now_s = k * 0.1 * slowness / BODY.speed_mps
        planner.take(Location(now_s, Pose(), Pose(k * 0.1, 0.0, 0.0), 1, ""))
        if k == 45:
            for message in interruption or ():
                planner.take(message)
        said += planner.step(now_s)
    return said


def learned(said):
    """Return where each timed stretch began, where it ended, and its slowness."""
    stretches = [(*m.ends_map[:, 0], m.slowness) for m in said if isinstance(m, Experience)]
    return np.array(stretches).reshape(-1, 3).T


def test_each_stretch_is_timed_once():
    starts, ends, slowness = learned(crawl())
    assert slowness == pytest.approx(3.0)
    assert starts[1:] == pytest.approx(ends[:-1])
    assert ends[-1] - starts[0] > 12


def test_a_paused_stretch_teaches_nothing():
    starts, ends, _ = learned(crawl([GuardState(0.0, "stale", True), GuardState(0.0, "", False)]))
    assert not ((starts < 4.6) & (ends > 4.4)).any()
    assert ends[-1] > 12


def test_a_canceled_trip_stops_and_teaches_no_more():
    said = crawl([Cancel(0.0, 0)])
    assert learned(said)[1].max() < 4.5
    assert [m.outcome for m in said if isinstance(m, Outcome)] == ["canceled"]
    assert len([m for m in said if isinstance(m, Route)][-1].points_map) == 0


def test_a_place_that_the_controller_could_not_pass_is_avoided():
    planner = Planner(BODY, Settings())
    nodes = [(0.0, 0.0), (6.0, 0.0), (3.0, 3.0)]
    planner.take(update_of(nodes, [(0, 1, 1, OPEN), (0, 2, 1, OPEN), (2, 1, 1, OPEN)]))
    planner.take(Goal(0.0, 0, Pose(6.0, 0.0, math.nan)))
    planner.take(Report(0.0, 0, "blocked", 3.0, 0.0))
    planner.take(Location(0.0, Pose(), Pose(), 1, ""))
    (route,) = planner.step(0.0)
    assert np.hypot(*(route.points_map - (3, 0)).T).min() >= 0.25


def test_a_planner_that_missed_an_update_asks_for_the_whole_map():
    planner, said = Planner(BODY, Settings()), []
    for now_s in (0.0, 0.5, 1.5):
        planner.take(Location(now_s, Pose(), Pose(), 9, ""))
        said += planner.step(now_s)
    assert said == [MapRequest(1.5)]


def test_the_robots_own_trail_leads_out_of_a_spot_that_the_graph_misses():
    router = Router(BODY, 0.8, PLANNERS["topological"])
    router.apply(update_of([(6.0, 7.0), (6.0, 3.0)], [(0, 1, 1, OPEN)], walled()))
    trail = np.array([*((4.0, y) for y in np.arange(1, 7, 0.1)), (4.5, 7.0)])
    ends = (router.terrain(), Pose(4.0, 1.0), Pose(6.0, 3.0))
    with pytest.raises(NoRoute):
        router.plan(*ends)
    assert router.plan(*ends, trail=trail).points[:, 1].max() > 6.2


def of(kind, said):
    return [message for message in said if isinstance(message, kind)]


def tell(planner, now_s, *messages):
    for message in messages:
        planner.take(message)
    return planner.step(now_s)


def at(now_s, x_m=0.0, y_m=0.0, version=1, lost="", frame="map", map_from_odom=None):
    return Location(now_s, map_from_odom or Pose(), Pose(x_m, y_m), version, lost, frame)


def under_way(frame="map", graph=CHAIN, cells=None, goal=(15.0, 0.0)):
    planner = Planner(BODY, Settings())
    order = Goal(0.0, 0, Pose(*goal, math.nan), frame)
    assert of(Route, tell(planner, 0.0, update_of(*graph, cells), order, at(0.0, frame=frame)))
    return planner


def gap_m(route, place):
    return np.hypot(*(route.points_map - place).T).min()


def corridor(half_width_m):
    """Walls on both sides of the chain."""
    y = np.mgrid[:480, :480][0] * 0.05 - 1.975
    return (KNOWN + 127 * (1 - abs(abs(y) - half_width_m) / 0.5).clip(0)).astype(np.uint8)


KEPT_M = BODY.round_m + 0.2


@pytest.mark.parametrize("cells", [None, corridor(0.75)], ids=["open floor", "corridor"])
def test_a_route_swerves_round_a_new_hazard(cells):
    said = tell(under_way(cells=cells), 0.1, Hazards(0.1, np.array([(4.5, 0.0)])), at(0.1))
    (route,) = of(Route, said)
    assert gap_m(route, (4.5, 0)) >= KEPT_M
    assert arc_lengths_m(route.points_map)[-1] < 15.5


def test_a_hazard_is_passed_when_there_is_no_other_way():
    said = tell(under_way(cells=corridor(0.4)), 0.1, Hazards(0.1, np.array([(4.5, 0.0)])), at(0.1))
    assert of(Route, said)[0].ends_at_goal


@pytest.mark.parametrize("remembered", [False, True])
def test_a_stalled_robot_leaves_without_coming_nearer(remembered):
    hazards = Hazards(0.1, np.array([(0.18, 0.0)] * remembered).reshape(-1, 2))
    nodes = [(0.0, 0.0), (6.0, 0.0), (0.0, 1.5)]
    planner = under_way(
        graph=(nodes, [(0, 1, 1, OPEN), (0, 2, 1, OPEN), (2, 1, 1, OPEN)]), goal=nodes[1]
    )
    (route,) = tell(planner, 0.1, Report(0.1, 0, "stalled", 0.18, 0.0), hazards, at(0.1))
    assert route.ends_at_goal
    assert gap_m(route, (0.18, 0)) >= 0.175
    assert planner.trip.recoveries == 1


def test_a_brief_loss_stops_the_robot_and_a_long_one_ends_the_trip():
    planner = under_way()
    (stop,) = tell(planner, 0.1, at(0.1, lost="no match"))
    assert len(stop.points_map) == 0
    assert tell(planner, 5.0, at(5.0, lost="no match")) == []
    assert len(tell(planner, 5.1, at(5.1))[0].points_map)
    assert not of(Outcome, tell(planner, 6.0, at(6.0, lost="no match")))
    assert tell(planner, 11.0, at(11.0, lost="no match")) == [Outcome(11.0, 0, "lost", "no match")]


@pytest.mark.parametrize("jump", ["pose", "time forward", "time back", "lost"])
def test_nothing_is_learned_across_a_jump(jump):
    planner, said = under_way(), []
    for k in range(1, 140):
        after = k >= 45
        now_s = k * 0.3 / BODY.speed_mps + after * {"time forward": 99, "time back": -99}.get(
            jump, 0
        )
        shift = Pose(-0.3 * (after and jump == "pose"))
        lost = "no match" * (k == 45 and jump == "lost")
        said += tell(planner, now_s, at(now_s, k * 0.1 + shift.x, lost=lost, map_from_odom=shift))
    assert learned(said)[2] == pytest.approx(3.0)
    assert learned(said)[1].max() > 12


@pytest.mark.parametrize("map_first", [False, True])
def test_a_loop_closure_never_stops_the_robot(map_first):
    planner = under_way(cells=corridor(0.4))
    moved = update_of([(x, y + 0.4) for x, y in CHAIN[0]], CHAIN[1], np.roll(corridor(0.4), 8, 0))
    moved.version = 2
    planner.trip.targets = [Pose(15.0, 0.4, math.nan)]
    corrected = {"y_m": 0.4, "version": 2, "map_from_odom": Pose(0.0, 0.4)}
    if map_first:
        said = tell(planner, 0.1, moved, at(0.1)) + tell(planner, 0.2, at(0.2, **corrected))
    else:
        said = tell(planner, 0.1, at(0.1, **corrected))
        said += tell(planner, 0.2, moved, at(0.2, **corrected))
    (route,) = said
    assert route.points_map[:, 1] == pytest.approx(0.4, abs=0.05)


def test_a_goal_is_carried_over_when_its_part_joins_the_map():
    planner = under_way("part_1", goal=(9.0, 0.0))
    (route,) = tell(planner, 0.1, at(0.1, 3.0, map_from_odom=Pose(3.0)))
    assert route.points_map[-1] == pytest.approx((12, 0))


@pytest.mark.parametrize("frame", ["map", "part_1"])
def test_a_goal_in_a_part_that_the_robot_was_carried_out_of_fails_with_the_reason(frame):
    planner = under_way(frame)
    tell(planner, 0.1, at(0.1, lost="no match"))
    (outcome,) = of(Outcome, tell(planner, 0.2, at(0.2, frame="part_2")))
    assert outcome.outcome == "lost"
    assert f"not yet joined to '{frame}'" in outcome.reason


def test_asking_for_a_path_leaves_the_trip_alone():
    planner = under_way()
    points = planner.path(Pose(3.0, 0.0), [Pose(9.0, 0.0), Pose(6.0, 0.0)])
    assert arc_lengths_m(points)[-1] == pytest.approx(9)
    assert tell(planner, 0.1, at(0.1)) == []


def test_a_round_skips_what_it_cannot_reach_and_loops():
    tour, visited = Round(3, first=1, more_loops=1), [1]
    while tour.goes_on_after(Outcome(0.0, 0, "unreachable" if tour.index == 1 else "arrived", "")):
        visited.append(tour.index)
    assert visited == [1, 2, 0, 1, 2]
    assert [index for index, _ in tour.missed] == [1, 1]
    assert not Round(3).goes_on_after(Outcome(0.0, 0, "canceled", ""))
