"""Bases, transforms, namespaces and clocks as they come, over DDS."""

import dataclasses

from tests.support.ros import read_cloud
from tests.support.stops import Drive, base_in_a_hall

# isort: split
from geometry_msgs.msg import Twist, TwistStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from toponav.geometry import Pose
from toponav.messages import Location, Mount, Sweep
from toponav.ros import convert
from toponav.ros.hardware import Motors, Sensors
from toponav.ros.port import latched
from toponav.settings import RobotSettings


def test_a_base_may_come_late_and_come_back_with_the_other_type(peer, tmp_path):
    drive = Drive(peer, tmp_path, command_type=None)
    peer.wait(lambda: drive.reason == "no base listens on /cmd_vel")
    drive.base.listen_for(Twist)
    drive.set_off()
    drive.base.listen_for(None)
    peer.wait(lambda: drive.reason == "no base listens on /cmd_vel")
    peer.wait(lambda: not peer.node.get_subscriptions_info_by_topic("/cmd_vel"))
    drive.base.listen_for(TwistStamped)
    drive.await_motion()


def test_a_base_that_takes_neither_type_is_named(peer):
    peer.listen(String, "cmd_vel")
    motors = Motors(peer.node, "cmd_vel")
    assert peer.wait(lambda: "/cmd_vel is read as std_msgs/msg/String" in motors.connect())


def test_a_mount_on_tf_is_found_and_tf_is_then_left_alone(peer):
    heard, node = [], peer.add_node("/")
    base_in_a_hall(peer.node, static_mount=False)
    Sensors(node, RobotSettings(), heard.append)
    link = convert.to_transform(0.0, "base_link", "lidar", Pose(0.1, 0.0, 0.5))
    transforms = peer.node.create_publisher(TFMessage, "/tf", 100)
    peer.node.create_timer(0.05, lambda: transforms.publish(TFMessage(transforms=[link])))
    mount = peer.wait(lambda: next((m for m in heard if isinstance(m, Mount)), None))
    assert mount.base_from_lidar.distance_m(Pose(0.1)) < 1e-9
    peer.wait(lambda: transforms.get_subscription_count() == 0)


def test_two_robots_with_the_same_frames_each_see_only_their_own(peer, tmp_path):
    options = {"a": ("--ros-args", "-r", "__ns:=/a"), "b": ("--namespace", "b")}
    robots = {"a": "turtlebot4", "b": "turtlebot3_waffle"}
    stray = convert.to_transform(0.0, "base_link", "lidar", Pose(1.0, 1.0, 1.0))
    root = peer.node.create_publisher(TFMessage, "/tf_static", latched(1))
    root.publish(TFMessage(transforms=[stray]))
    at_root, heard = peer.listen(TFMessage, "/tf"), {}
    for name, robot in robots.items():
        base = base_in_a_hall(peer.add_node(name), robot)
        peer.start("robot", "--robot", robot, "--memory", tmp_path / name, *options[name])
        sweeps = peer.listen(PointCloud2, f"/{name}/toponav/sweep")
        heard[name] = (base, sweeps, peer.listen(TFMessage, f"/{name}/tf"))
    for base, sweeps, links in heard.values():
        peer.wait(lambda: sweeps and any(m.transforms[0].header.frame_id == "map" for m in links))  # noqa: B023
        fan = read_cloud(Sweep, sweeps[-1]).base_from_fan
        assert fan.distance_m(base.sim.lidar.mount.base_from_lidar) < 1e-6
    assert at_root == []


def test_it_drives_on_when_the_clock_loops_and_leaps(peer, tmp_path):
    drive = Drive(peer, tmp_path, "--ros-args", "-p", "use_sim_time:=true")
    base, clock = drive.base, peer.node.create_publisher(Clock, "/clock", 1)
    places, began = peer.listen(PointCloud2, "toponav/location"), {"tick": 0, "s": 1000.0}

    def on_the_recordings_clock(readings):
        now_s = began["s"] + (base.ticks - began["tick"]) / 20
        clock.publish(Clock(clock=convert.time(now_s)))
        return [dataclasses.replace(reading, stamp_s=now_s) for reading in readings]

    base.tamper = on_the_recordings_clock
    drive.set_off()
    for start_s in (500.0, 10.0, 1e6):
        began.update(tick=base.ticks, s=start_s)
        peer.wait(lambda: places and 0.5 < read_cloud(Location, places[-1]).stamp_s - start_s < 200)  # noqa: B023
        drive.await_motion()
        assert not read_cloud(Location, places[-1]).lost
