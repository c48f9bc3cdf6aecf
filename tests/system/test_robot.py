"""`toponav robot` against a base that runs on the wall clock."""

import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist, TwistStamped

from tests.support.ros import Base
from tests.support.worlds import room
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.messages import Scan
from toponav.settings import EvalSettings


def base_in_a_room(peer, kind=TwistStamped):
    world = room(12, 4, circles=[(1.8, 1.0, 0.1)])
    return Base(peer.node, prepare(EvalSettings(start=(1, 1, 0)), world), kind)


@pytest.mark.parametrize(("kind", "controller"), [(Twist, "follower"), (TwistStamped, "learned")])
def test_it_drives_either_kind_of_base_and_keeps_a_memory(peer, tmp_path, kind, controller):
    peer.environment["XDG_STATE_HOME"] = str(tmp_path)
    base, process = base_in_a_room(peer, kind), peer.start("robot", "--controller", controller)
    result = peer.result_of(peer.send_goal(1.5, 0).get_result_async())
    assert result.status == GoalStatus.STATUS_SUCCEEDED
    assert base.pose.distance_m(Pose(2.5, 1)) < 0.1
    assert not base.touched
    assert peer.finish(process, interrupt=True)[0] == 0
    assert (tmp_path / "toponav" / "turtlebot4" / "site.sqlite3").is_file()


def test_it_stops_without_scans_resumes_with_them_and_stops_on_ctrl_c(peer, tmp_path):
    base, process = base_in_a_room(peer), peer.start("robot", "--memory", tmp_path)
    goal = peer.send_goal(10, 2).get_result_async()
    peer.wait(lambda: base.sim.body.speed_mps > 0.2)
    base.silence = Scan
    peer.wait(lambda: base.commands[-5:] == [(0, 0)] * 5)
    base.silence = ()
    peer.wait(lambda: base.sim.body.speed_mps > 0.2 and base.commands[-1][0] > 0.2)
    assert peer.finish(process, interrupt=True)[0] == 0
    peer.wait(lambda: base.commands[-1] == (0, 0))
    assert peer.result_of(goal).status == GoalStatus.STATUS_ABORTED
