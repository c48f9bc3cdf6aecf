"""The whole stack under a policy, good or bad."""

import math

import numpy as np
import pytest

from tests.support.policies import EAGER, only, write_policy
from tests.support.worlds import drive, outcomes, room
from toponav.control.arcs import ARCS, STOP, TURN_AWAY
from toponav.messages import Hold, Wanted

WORLD = room(8, 4, circles=[(4, 2.1, 0.3)])
TRIP = {"start": (1, 2, 0), "goal": [(7, 2)]}
BAD = {
    "circles": (only(TURN_AWAY), "made no headway"),
    "freezes": (only(STOP), "made no headway"),
    "NaN": (np.full(ARCS, math.nan), "not numbers"),
}


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
@pytest.mark.parametrize("fault", BAD)
def test_the_follower_takes_over_from_a_bad_policy_and_says_so(tmp_path, caplog, fault, robot):
    (values, words), noticed_s = BAD[fault], []
    policy = write_policy(tmp_path / "bad.onnx", values)

    def note(evaluation, _):
        if words in caplog.text:
            noticed_s.append(0.05 * evaluation.navigator.stages["controller"].pilot.steps)

    (trip,), _ = drive(WORLD, note, robot=robot, controller=policy, **TRIP)
    (usual,), _ = drive(WORLD, robot=robot, **TRIP)
    assert trip.outcome == "arrived"
    assert noticed_s[0] < 4.5
    assert trip.time_s < usual.time_s + 20


def test_a_sound_policy_drives_and_decides_at_every_other_step(tmp_path, caplog):
    wanted, policy = [], write_policy(tmp_path / "eager.onnx", EAGER)

    def note(_, said):
        wanted.extend(m.yaw_rate_radps for m in said if isinstance(m, Wanted))

    trips, stages = drive(WORLD, note, controller=policy, **TRIP)
    assert outcomes(trips) == ["arrived"]
    assert not caplog.text
    assert 0.9 < stages["controller"].pilot.steps / len(wanted) < 1
    assert wanted[0:200:2] == wanted[1:200:2] != wanted[2:202:2]


def test_an_emergency_stop_is_not_held_against_a_policy(tmp_path, caplog):
    def press(evaluation, inputs):
        now_s = evaluation.sim.now_s
        inputs.append(Hold(now_s, "emergency stop", "pressed" if 3 < now_s < 12 else ""))

    policy = write_policy(tmp_path / "eager.onnx", EAGER)
    assert outcomes(drive(WORLD, tamper=press, controller=policy, **TRIP)[0]) == ["arrived"]
    assert not caplog.text
