"""`toponav replay --live`: a bag through the nodes, on the bag's clock."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2

from tests.support.ros import read_cloud
from tests.support.worlds import drive, room
from toponav import messages as m
from toponav.bags.recording import Recording
from toponav.errors import InputError
from toponav.mapping.remembered import read_memory
from toponav.ros import layout
from toponav.ros.port import latched
from toponav.settings import ReplaySettings


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A bag of about 30 s, and the true pose at each stamp."""
    bag = tmp_path_factory.mktemp("live") / "run"
    world = room(11, 4, boxes=[(3, 3, 0.3, 0.3, 0), (7, 0.6, 0.5, 0.2, 0)])
    (trip,), _ = drive(world, record=bag, start=(1, 1, 0), goal=[(10, 3)])
    assert 28 < trip.time_s < 36
    return bag, trip.track


def test_a_looped_bag_gives_a_pose_on_each_pass_and_teaches_no_negative_time(
    peer, recorded, tmp_path
):
    """Field fault 7. A base listens on cmd_vel throughout."""
    bag, track = recorded
    to_base, to_player = peer.listen(Twist, "cmd_vel"), peer.listen(TwistStamped, "sim/cmd_vel")
    lessons, passes, publishers = peer.listen(PointCloud2, "toponav/experience"), [[]], []

    def note(cloud):
        location = read_cloud(m.Location, cloud)
        if passes[-1] and location.stamp_s < passes[-1][-1].stamp_s:
            passes.append([])
        passes[-1].append(location)
        publishers.append(peer.node.count_publishers("cmd_vel"))

    peer.node.create_subscription(PointCloud2, "toponav/location", note, latched(100))
    process = peer.start("replay", bag, "--live", "--loop", "--rate", 4, "--memory", tmp_path)
    peer.wait(lambda: len(passes) > 3 or process.poll() is not None)
    status, _, err = peer.finish(process, interrupt=True)
    assert (status, len(passes) > 3) == (0, True), err
    for locations in passes[:3]:
        last = locations[-1]
        true_xy = [np.interp(last.stamp_s, track[:, 0], track[:, k]) for k in (1, 2)]
        assert (last.lost, last.frame) == ("", "map")
        assert last.map_from_base[:2] == pytest.approx(true_xy, abs=0.25)
    slowness = [read_cloud(m.Experience, cloud).slowness for cloud in lessons]
    assert slowness and 1 <= min(slowness) <= max(slowness) < 2
    (site,) = read_memory(tmp_path).sites
    edges = site.graph.edges
    assert edges["crossings_ab"].any()
    for name in ("slowness_ab", "slowness_ba", "shut_for_s", "watched_s"):
        assert (edges[name] >= 0).all()
    assert any(command.twist.linear.x > 0 for command in to_player)
    assert not to_base and not any(publishers)


def test_it_refuses_to_start_beside_a_real_base(peer, recorded):
    peer.node.create_publisher(Odometry, "odom", 10)
    status, _, err = peer.finish(peer.start("replay", recorded[0], "--live"))
    assert (status, err.count("\n")) == (2, 1)
    assert "already on odom" in err


def test_the_recorded_robots_topics_stay_behind(recorded, monkeypatch):
    unpack = Recording.unpack
    theirs = {"namespace": "/real", "cmd_vel_topic": "/real/cmd_vel"}
    monkeypatch.setattr(
        Recording, "unpack", lambda *given: unpack(*given).model_copy(update=theirs)
    )
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    laid_out = layout.for_replay(ReplaySettings(bag=recorded[0]))
    assert "/real" not in str(laid_out.commands)
    assert '"cmd_vel_topic":"sim/cmd_vel"' in laid_out.commands["guard"][-1]
    assert laid_out.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert "ROS_STATIC_PEERS" not in laid_out.full_environment()
    with pytest.raises(InputError, match="--check and --out"):
        layout.for_replay(ReplaySettings(bag=recorded[0], check=True))
