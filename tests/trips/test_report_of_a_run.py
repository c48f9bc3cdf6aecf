"""The collector beside the real stages."""

import contextlib

import numpy as np
import pytest

from tests.support.worlds import room
from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.settings import EvalSettings

# The second wall is hidden by the first.
WORLD = room(10, 6, [(3, 0, 3, 4), (6, 6, 6, 1.5)])
GOAL = (9, 5)


def driven(**given):
    scenario = prepare(EvalSettings(robot="jackal", start=(1, 1, 0), goal=[GOAL], **given), WORLD)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        evaluation.run(referee := Referee(scenario))
    return referee, evaluation.navigator.stages["planner"].router


def test_the_story_agrees_with_the_run_and_does_not_change_it(tmp_path):
    referee, router = driven(out=tmp_path)
    story, (trip,) = referee.results().story, referee.trips
    assert (trip.track == driven()[0].trips[0].track).all()
    reasons = [event.text.split(": ")[1] for event in story.events if event.kind == "route"]
    assert reasons[0] == "a new goal" and "an obstacle on the route" in reasons[1:]
    assert story.events[-1].text == "Trip 0: arrived"
    assert (story.node_xy == router.view.graph.node_xy).all()
    seconds = story.values[-1].seconds
    assert seconds == pytest.approx(router.values_s(Pose(*GOAL))[: len(seconds)], rel=0.1, abs=0.3)
    for sample in story.samples[5::10]:
        assert np.hypot(sample.x_m - sample.true_x_m, sample.y_m - sample.true_y_m) < 0.2
        wall_m = WORLD.clearance_m(sample.true_x_m, sample.true_y_m)
        assert wall_m - 0.55 < sample.clearance_m


def test_a_trip_ends_on_the_timeline_as_the_referee_judged_it(tmp_path):
    story = driven(out=tmp_path, trip_timeout_s=1)[0].results().story
    assert (story.events[-1].text, story.events[-1].alarm) == (
        "Trip 0: timeout: the trip ran out of time",
        True,
    )
