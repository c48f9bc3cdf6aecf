import numpy as np
import pytest

from toponav.control.stall import StallWatch
from toponav.geometry import Pose
from toponav.messages import Location
from toponav.robot import load_robot


def first_retreat(odometry_share, true_share, asked_mps=0.3, jump_m=0.0):
    """Ask for a speed for 5 s, of which odometry and the map each show a share."""
    watch, rng = StallWatch(load_robot("turtlebot4").body), np.random.default_rng(0)
    for tick in range(100):
        asked_m = asked_mps * tick / 20
        pose = Pose(odometry_share * asked_m)
        placed = Pose(true_share * asked_m + jump_m * (tick > 50), 2 + rng.normal(0, 0.01))
        location = Location(tick / 20, placed @ pose.inverse(), placed, 0, "")
        if retreat := watch.check(tick / 20, pose, location, asked_mps, 0.05):
            return retreat
    return None


@pytest.mark.parametrize("odometry_share", [0, 1], ids=["standing", "slipping"])
@pytest.mark.parametrize("side", [1, -1])
def test_wheels_that_stand_or_slip_are_a_stall_at_the_leading_edge(odometry_share, side):
    retreat = first_retreat(odometry_share, 0, side * 0.3)
    assert retreat.hit_map == pytest.approx((side * 0.191, 2), abs=0.04)
    assert retreat.speed_mps * side < 0


@pytest.mark.parametrize(("share", "jump_m"), [(1, 0), (0.25, 0), (1, -0.3), (1, -0.6), (1, -3)])
def test_a_slow_floor_or_a_loop_closure_is_no_stall(share, jump_m):
    assert first_retreat(share, share, jump_m=jump_m) is None


def test_asking_to_and_fro_is_no_stall():
    watch, location = StallWatch(load_robot("jackal").body), Location(0.0, Pose(), Pose(), 0, "")
    asked_mps = [1.5, -0.15] * 50
    assert not any(watch.check(k / 20, Pose(), location, v, 0.05) for k, v in enumerate(asked_mps))
