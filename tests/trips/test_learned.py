"""The whole stack under a policy, good or bad."""

import cProfile
import math

import numpy as np
import pytest

from benchmarks.control_step import weave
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


ROUND = "radius_m: 0.17\nspeed_mps: 0.7\nyaw_rate_radps: 2\naccel_mps2: 1.2\nyaw_accel_radps2: 4\n"
LONG = "length_m: 0.6\nwidth_m: 0.36\nspeed_mps: 1\nyaw_rate_radps: 2\naccel_mps2: 1.5\n"
OTHERS = {
    "round": ROUND + "lidar: {field_of_view_deg: 240, beams: 683, x_m: 0.1}",
    "long": LONG + "yaw_accel_radps2: 4\ndelay_s: 0.15\nlidar: {beams: 120, rate_hz: 6}",
}


@pytest.mark.parametrize("body", OTHERS)
@pytest.mark.parametrize("reckless", [False, True])
def test_a_policy_on_another_body_and_lidar_touches_nothing(tmp_path, body, reckless):
    (tmp_path / "robot.yaml").write_text(OTHERS[body])
    policy = write_policy(tmp_path / "eager.onnx", EAGER) if reckless else "learned"
    trips, _ = drive("clutter", robot=str(tmp_path / "robot.yaml"), controller=policy, trips=3)
    assert outcomes(trips) == ["arrived"] * 3


@pytest.mark.parametrize("controller", ["follower", "learned"])
@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_commands_do_not_weave_on_a_straight(robot, controller):
    rate_radps, strayed_m = weave(robot, controller, seed=0, length_m=8.0)
    assert rate_radps < 0.05
    assert strayed_m < 0.02


@pytest.mark.parametrize("controller", ["follower", "learned"])
def test_a_control_step_stays_small(controller):
    """Calls stand in for time, which `benchmarks.control_step` measures."""
    calls = []

    def count_calls(evaluation, _):
        stage = evaluation.navigator.stages["controller"]

        def step(now_s):
            with cProfile.Profile() as profile:
                said = type(stage).step(stage, now_s)
            calls.append(sum(entry.callcount for entry in profile.getstats()))
            return said

        stage.step = step

    drive("clutter", count_calls, robot="jackal", controller=controller, trips=3)
    assert np.percentile(calls, 99) < 300
