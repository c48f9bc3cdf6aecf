import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.sweeps import readings
from tests.support.worlds import room
from toponav.control import sight as limits
from toponav.control.guard import Guard
from toponav.geometry import Pose
from toponav.messages import Command, GuardState, Hold, Mount, Odometry, Scan, Wanted
from toponav.robot import load_robot
from toponav.settings import RobotSettings, Settings
from toponav.sim.lidar import SimLidar
from toponav.sim.simulation import Simulation

MIDDLE = Pose(3.0, 3.0, 0.0)


def decide(inputs, now_s=1.0, robot="turtlebot4"):
    guard = Guard(load_robot(robot).body, Settings())
    for message in inputs:
        guard.take(message)
    said = {type(message): message for message in guard.step(now_s)}
    command = said[Command]
    return (command.speed_mps, command.yaw_rate_radps), said[GuardState].reason


def test_a_safe_command_passes_untouched():
    assert decide([*readings(room(6, 6), MIDDLE), Wanted(1.0, 0.3, 0.5)]) == ((0.3, 0.5), "")


def test_its_first_step_says_its_state_even_if_all_is_well():
    guard = Guard(load_robot("turtlebot4").body, Settings())
    for message in readings(room(6, 6), MIDDLE):
        guard.take(message)
    assert guard.step(1.0) == [GuardState(1.0, "idle", False)]


def test_limits_keep_the_arc():
    command, _ = decide([*readings(room(6, 6), MIDDLE), Wanted(1.0, 0.612, 1.0)])
    assert command == pytest.approx((0.306, 0.5))


def test_a_turn_may_take_no_more_grip_than_braking():
    inputs = [*readings(room(6, 6), MIDDLE), Wanted(1.0, 2.0, 4.0)]
    assert decide(inputs, robot="jackal")[0] == pytest.approx((2**0.5, 2 * 2**0.5))


@pytest.mark.parametrize(("missing", "word"), [(0, "transform"), (1, "odometry"), (2, "scan")])
def test_a_missing_input_stops_it(missing, word):
    inputs = readings(room(6, 6), MIDDLE)
    del inputs[missing]
    command, reason = decide([*inputs, Wanted(1.0, 0.3, 0.0)])
    assert command == (0, 0)
    assert word in reason


@pytest.mark.parametrize(("age_s", "passes"), [(0.44, True), (0.46, False)])
def test_the_scans_age_limit(age_s, passes):
    guard, now_s = Guard(load_robot("turtlebot4").body, Settings()), 1.0 + age_s
    for message in readings(room(6, 6), MIDDLE):
        guard.take(message)
    guard.step(1.0)
    guard.step(1.25)
    guard.take(Odometry(now_s, MIDDLE, 0.0, 0.0))
    guard.take(Wanted(now_s, 0.3, 0.0))
    assert guard.step(now_s)[0].speed_mps == (0.3 if passes else 0.0)


def test_it_knows_between_steps_when_it_is_moving_on_an_old_scan():
    guard = Guard(load_robot("turtlebot4").body, Settings())
    for message in readings(room(6, 6), MIDDLE):
        guard.take(message)
    guard.step(1.0)
    assert not guard.overdue(2.0)
    guard.take(Wanted(1.05, 0.3, 0.0))
    guard.step(1.05)
    assert (guard.overdue(1.44), guard.overdue(1.46)) == (False, True)


def test_at_a_wall_it_passes_a_wish_to_stand_and_none_to_go_on():
    inputs = readings(room(6, 6), Pose(5.76, 3.0, 0.0))
    assert decide([*inputs, Wanted(1.0, 0.0, 0.0)]) == ((0, 0), "")
    assert decide([*inputs, Wanted(1.0, 0.3, 0.0)]) == ((0, 0), "stopped for an obstacle")


def test_it_stops_rather_than_slow_into_the_dead_band():
    def speed_mps(x_m, dead_band_mps):
        mount, odometry, scan = readings(room(6, 6), Pose(x_m, 3.0, 0.0))
        wanted = Wanted(1.0, 0.3, 0.0, dead_band_mps=dead_band_mps)
        return decide([mount, replace(odometry, speed_mps=0.3), scan, wanted])[0][0]

    x_m = next(x_m for x_m in np.arange(5.5, 5.75, 0.005) if 0 < speed_mps(x_m, 0.0) < 0.3)
    assert speed_mps(x_m, 0.05) > 0
    assert speed_mps(x_m, 0.25) == 0


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_command_that_is_no_number_stops_it(bad):
    command, reason = decide([*readings(room(6, 6), MIDDLE), Wanted(1.0, 0.1, bad)])
    assert (command, reason) == ((0, 0), "the command on toponav/wanted is not a number")


@pytest.mark.parametrize("code", [0.0, math.nan])
def test_a_scan_of_invalid_beams_stops_it(code):
    inputs = readings(room(6, 6), MIDDLE)
    inputs[2].ranges_m[:] = code
    assert decide([*inputs, Wanted(1.0, 0.3, 0.0)])[0] == (0, 0)


def test_it_only_creeps_where_the_lidar_does_not_look():
    inputs = [*readings(room(6, 6), MIDDLE, robot="jackal"), Wanted(1.0, -0.3, 0.0)]
    assert decide(inputs, robot="jackal")[0] == (-limits.BLIND_SPEED_MPS, 0)


def test_it_starts_silent_and_after_a_stale_command_sends_zero_for_a_second():
    guard, sent = Guard(load_robot("turtlebot4").body, Settings()), {}
    for tick in range(60):
        now_s = 1 + tick / 20
        for message in readings(room(6, 6), MIDDLE, now_s):
            guard.take(message)
        if tick == 10:
            guard.take(Wanted(now_s, 0.3, 0.0))
        for message in guard.step(now_s):
            if isinstance(message, Command):
                sent[tick] = message.speed_mps
    assert list(sent) == list(range(10, 37))
    assert list(sent.values()) == [0.3] * 6 + [0.0] * 21


def run(change, ticks=60, clock=lambda tick: 100 + tick / 20):
    """Ask for 0.3 m/s throughout. Returns each tick's speed, or None, and its reason."""
    robot, reason, log = load_robot("turtlebot4"), "", []
    guard = Guard(robot.body, RobotSettings(scan_topic="front/scan", odom_topic="base/odom"))
    lidar = SimLidar(robot.lidar, room(6, 6), np.random.default_rng(0))
    guard.take(lidar.mount)
    for tick in range(ticks):
        now_s = clock(tick)
        inputs = [Odometry(now_s, MIDDLE, 0.0, 0.0), Wanted(now_s, 0.3, 0.0)]
        inputs += [] if tick % 2 else [lidar.scan(MIDDLE, now_s)]
        for message in change(tick, inputs):
            guard.take(message)
        said = {type(message): message for message in guard.step(now_s)}
        reason = said[GuardState].reason if GuardState in said else reason
        log.append((said[Command].speed_mps if Command in said else None, reason))
    return log


def without(kind):
    return lambda inputs: [message for message in inputs if not isinstance(message, kind)]


def spoil(kind, **fields):
    return lambda inputs: [replace(m, **fields) if isinstance(m, kind) else m for m in inputs]


FAULTS = {
    "no new scan on front/scan": spoil(Scan, stamp_s=100.9),
    "no new scan": without(Scan),
    "front/scan has no valid beam": spoil(Scan, ranges_m=np.zeros(360, np.float32)),
    "front/scan has angles": spoil(Scan, angle_step_rad=0.0),
    "no new odometry on base/odom": without(Odometry),
    "base/odom is not a number": spoil(Odometry, speed_mps=math.nan),
    "no new command on toponav/wanted": without(Wanted),
    "toponav/wanted is not a number": spoil(Wanted, speed_mps=math.nan),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_stops_it_within_half_a_second_by_name_and_it_resumes(words):
    log = run(lambda tick, inputs: FAULTS[words](inputs) if 20 <= tick < 40 else inputs)
    assert {speed for speed, _ in log[:20] + log[40:]} == {0.3}
    assert all(speed == 0 and words in reason for speed, reason in log[28:40])


@pytest.mark.parametrize(
    ("begin", "end", "words"),
    [
        (Hold(0.0, "mapper", "silent"), Hold(0.0, "mapper", ""), "silent"),
        (Mount(0.0, Pose(math.nan), False), Mount(0.0, Pose(), False), "no transform"),
    ],
)
def test_a_hold_or_a_withdrawn_mount_stops_it_at_once_until_lifted(begin, end, words):
    extra = {20: [begin], 30: [Hold(0.0, "another", "")], 40: [end]}
    log = run(lambda tick, inputs: inputs + extra.get(tick, []))
    assert [speed for speed, _ in log] == [0.3] * 20 + [0] * 20 + [0.3] * 20
    assert words in log[39][1]


@pytest.mark.parametrize("kinds", [Scan, Odometry, Scan | Odometry], ids=str)
@pytest.mark.parametrize(
    ("offset_s", "words"),
    [(-2, "2.0 s behind"), (2, "2.0 s ahead"), (-139 * 86400, "(139.0 days) behind")],
)
def test_a_skewed_clock_gives_no_motion_and_the_offset(kinds, offset_s, words):
    def skew(_, inputs):
        return [replace(m, stamp_s=m.stamp_s + offset_s * isinstance(m, kinds)) for m in inputs]

    topic = "front/scan" if kinds is Scan else "base/odom"
    assert all(speed == 0 and words in why and topic in why for speed, why in run(skew))


@pytest.mark.parametrize("jump_s", [3.0, -30.0, 1e7])
def test_it_starts_stopped_after_a_freeze_or_a_jump_and_waits_for_a_new_scan(jump_s):
    log = run(lambda _, inputs: inputs, clock=lambda tick: 100 + tick / 20 + jump_s * (tick >= 20))
    assert [speed for speed, _ in log] == [0.3] * 20 + [0] * 2 + [0.3] * 38
    assert "frozen" in log[20][1]


@pytest.mark.parametrize(
    ("code", "trust", "top_mps"),
    [(0.0, 1, 0.15), (math.nan, 1, 0.15), (math.inf, 0, 0.5), (math.inf, 1, 2.0), (4.0, 0, 2.0)],
)
def test_it_is_slow_towards_what_gives_no_return(code, trust, top_mps):
    guard = Guard(load_robot("jackal").body._replace(trust_no_return=float(trust)), Settings())
    inputs = readings(room(9, 6), MIDDLE, robot="jackal")
    inputs[2].ranges_m[330:390] = code
    for message in (*inputs, Wanted(1.0, 2.0, 0.0)):
        guard.take(message)
    assert guard.step(1.0)[0].speed_mps == top_mps


def test_a_longer_delay_makes_it_brake_sooner_and_a_shorter_one_is_ignored():
    def speed_mps(delay_s):
        inputs = readings(room(6, 6), Pose(5.57, 3.0, 0.0))
        guard = Guard(load_robot("turtlebot4").body, Settings())
        for message in [*inputs, Wanted(1.0, 0.3, 0.0, delay_s)]:
            guard.take(message)
        for tick in range(12):
            guard.take(Odometry(now_s := 1 + tick / 30, inputs[1].odom_from_base, 0.3, 0.0))
            guard.take(Wanted(now_s, 0.3, 0.0, delay_s))
            command = guard.step(now_s)[0]
            if command.speed_mps < 0.3:
                break
        return command.speed_mps

    assert speed_mps(0.5) < speed_mps(0.05) == speed_mps(-1.0) == 0.3


@pytest.mark.parametrize("name", ["turtlebot3_burger", "turtlebot3_waffle", "turtlebot4", "jackal"])
@pytest.mark.parametrize("seed", range(3))
def test_no_command_drives_the_robot_into_anything(name, seed):
    robot, rng = load_robot(name), np.random.default_rng(seed)
    world = room(4, 3, boxes=[(3, 0.8, 0.3, 0.2, 0.5)], circles=[(1, 2.2, 0.04)])
    sim, guard = Simulation(robot, world, Pose(2.0, 1.6, seed), seed), Guard(robot.body, Settings())
    guard.take(sim.lidar.mount)
    stops = 0
    for tick in range(4000):
        if tick % 100 == 0:
            # Nothing can protect a robot that backs into what its lidar has never faced.
            slowest = -1 if robot.lidar.field_of_view_deg == 360 else 0
            speed_mps = robot.speed_mps * rng.choice([slowest, 0, 1, 1, 1])
            rate_radps = robot.yaw_rate_radps * rng.choice([0, 0, 0.1, -0.3, 1, -1])
        for message in [*sim.tick(), Wanted(sim.now_s, speed_mps, rate_radps)]:
            guard.take(message)
        for message in guard.step(sim.now_s):
            sim.take(message) if isinstance(message, Command) else None
            stops += isinstance(message, GuardState) and "stopped" in message.reason
        assert not sim.body.touching, f"at {sim.now_s} s"
    sim.body.close()
    assert stops
