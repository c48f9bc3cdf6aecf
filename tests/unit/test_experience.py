import numpy as np
import pytest

from tests.support.graphs import graph_of
from toponav.learning.estimates import add_trial, expected_wait_s, failure_odds, track_mean, trials
from toponav.learning.selection import softmax
from toponav.mapping import experience
from toponav.mapping.experience import add_refusal, add_sighting, add_stretch, believe


def believed(edges):
    return experience.believe(edges, np.arange(len(edges)), experience.latest_m(edges))


def odds_after(outcomes):
    history = 0
    for failed in outcomes:
        history = add_trial(history) | int(failed)
    return failure_odds(history)[0]


def tracked(samples):
    state = (1.0, 0.0, 0.0)
    for sample in samples:
        state = track_mean(*state, float(sample), 0.2)
    return state


def test_multi_scale_softmax_gives_the_known_answer():
    blended = 0.5 * np.array((0.0, 0.0)) + 0.5 * np.array((1.0, 0.0))
    assert softmax(blended, 1.0)[0] == pytest.approx(0.622459)


def test_a_mean_and_spread_are_exact_until_the_least_rate_takes_over():
    samples = [2.0, 2.3, 1.9, 2.2]
    assert tracked(samples) == pytest.approx((np.mean(samples), np.std(samples), 4))


@pytest.mark.parametrize(("before", "after"), [(1.0, 3.0), (3.0, 1.0)])
def test_a_change_outweighs_a_long_past_but_noise_does_not(before, after):
    assert tracked([before] * 50 + [after])[0] == pytest.approx(after, abs=0.45)
    assert tracked([before] * 50 + [after, before])[0] == pytest.approx(before, abs=0.35)
    assert tracked([before, after] * 25)[0] == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("odds", [0.2, 0.5, 0.8])
def test_failure_odds_settle_near_the_truth(odds):
    rng = np.random.default_rng(0)
    found = [odds_after(rng.random(60) < odds) for _ in range(200)]
    assert np.mean(found) == pytest.approx(odds, abs=0.05)


def test_failure_odds_follow_a_change_and_are_never_certain():
    assert odds_after([0] * 99) == 0
    assert odds_after([0] * 99 + [1]) < 0.35
    assert odds_after([0] * 99 + [1] * 3) > 0.8
    assert odds_after([1] * 99) < 0.98
    assert odds_after([1] * 99 + [0] * 3) < 0.2


def test_a_wait_that_never_ends_is_soon_not_worth_it():
    assert expected_wait_s(0.0, 0.0) < 3
    assert expected_wait_s(12.0, 0.0) > 60
    assert expected_wait_s(80.0, 10.0) == pytest.approx(8, rel=0.05)


def chain():
    return graph_of([(k, 0) for k in range(4)] + [(1, 3), (2, 3)], [(0, 1), (1, 2), (2, 3), (4, 5)])


def test_a_stretch_is_credited_to_the_edges_beside_it_in_its_own_direction():
    graph = chain()
    add_stretch(graph.net, np.array([(2.1, 0.3), (0.9, 0.3)]), 3.0, 10.0, 0.2)
    assert believed(graph.edges)[0].tolist() == [[1, 1], [1, 3], [1, 1], [1, 1]]


def test_what_is_never_met_again_fades():
    graph = chain()
    add_stretch(graph.net, np.array([(0.0, 0.0), (1.0, 0.0)]), 3.0, 0.0, 0.2)
    add_sighting(graph.edges, 0, True, 0.0, 0.2)
    (slowness, odds, _), (old_slowness, old_odds, _) = (
        believe(graph.edges, np.array([0]), driven_m) for driven_m in (0.0, 10_000.0)
    )
    assert (slowness[0, 0], old_slowness[0, 0]) == pytest.approx((3, 2))
    assert old_odds == pytest.approx(odds / 2)


@pytest.mark.parametrize("seen_by_lidar", [True, False])
def test_a_hundred_retries_in_one_blockage_count_once(seen_by_lidar):
    graph = chain()
    for trip in range(3):
        add_sighting(graph.edges, 1, False, 20.0 * trip, 0.2)
    for retry in range(100):
        driven_m = 60 + 0.3 * retry  # backing off and coming on again
        add_sighting(graph.edges, 1, seen_by_lidar, driven_m, 0.2)
        if not seen_by_lidar:
            add_refusal(graph.net, 1.5, 0.0, 0.2, driven_m)
    assert graph.edges["sightings"].tolist() == [0, 0b1_0001, 0, 0]
    assert trials(0b1_0001) == 4
    assert believed(graph.edges)[1][1] < 0.4


def test_someone_who_walks_on_is_a_short_wait_and_no_failure():
    graph = chain()
    for shut in [True] * 10 + [False]:
        add_sighting(graph.edges, 0, shut, 0.0, 0.2)
    _, odds, wait_s = believe(graph.edges, np.array([0]), 0.0)
    assert odds == 0
    assert 2 < wait_s < 3
