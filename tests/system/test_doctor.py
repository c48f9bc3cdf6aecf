"""`toponav doctor`, and the search for a robot's topics, over DDS."""

import rclpy
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import TwistStamped
from nav2_msgs.action import NavigateToPose
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from tests.support.ros import Base
from tests.support.worlds import room
from toponav.clouds import to_cloud
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.messages import Command, GuardState, Scan
from toponav.ros import convert
from toponav.ros.port import latched
from toponav.settings import EvalSettings


def scenario(robot="turtlebot4"):
    return prepare(EvalSettings(robot=robot, start=(1, 1, 0)), room(6, 4))


def doctor(peer, *arguments):
    """Return the exit status, and by subject each problem with its advice."""
    status, out, err = peer.finish(peer.start("doctor", *arguments))
    assert "Traceback" not in err, err
    lines = out.replace("\n" + " " * 18, " ").splitlines()
    problems = {}
    for line in lines:
        if line.startswith("PROBLEM"):
            problems[line.split()[1]] = problems.get(line.split()[1], "") + line
    return status, problems, out


def test_a_sound_robot_passes_and_is_never_commanded(peer, tmp_path):
    base, offered = Base(peer.node, scenario()), []
    peer.node.create_timer(0.1, lambda: offered.append(peer.node.count_publishers("cmd_vel")))
    status, problems, out = doctor(peer, "--memory", tmp_path / "new")
    assert (status, problems) == (0, {}), out
    assert "yaw 90 degrees" in out
    assert "follower needs no" in out
    assert (set(offered), base.commands) == ({0}, [])
    assert not (tmp_path / "new").exists()


def test_a_lidar_that_is_upside_down_against_its_transform_is_caught(peer, tmp_path):
    base = Base(peer.node, prepare(EvalSettings(robot="jackal", start=(3, 1.4, 0)), room(6, 4)))
    base.sim.take(Command(0.0, 0.8, 1.2))

    def invert(readings):
        """Stamps follow the simulation, so that a busy machine cannot part them from the motion."""
        for reading in readings:
            reading.stamp_s = base.sim.now_s
            if isinstance(reading, Scan):
                reading.ranges_m = reading.ranges_m[::-1].copy()
        return readings

    base.tamper = invert
    _, problems, out = doctor(peer, "--memory", tmp_path, "--robot", "jackal")
    assert "upside down" in problems["mount"], out


def test_each_fault_of_a_broken_robot_is_named(peer, tmp_path):
    node, sensor = peer.node, qos_profile_sensor_data
    scans = node.create_publisher(LaserScan, "front/ranges", sensor)
    odometry = node.create_publisher(Odometry, "odom", sensor)
    node.create_publisher(TFMessage, "/tf_static", 1)
    node.create_subscription(TwistStamped, "wheels/cmd_vel", lambda _: None, 1)
    guard = node.create_publisher(PointCloud2, "toponav/guard", latched(1))
    guard.publish(to_cloud(GuardState(0.0, "no recent odometry", True)))
    (tmp_path / "site.sqlite3").write_bytes(b"\xff" * 5000)

    def tick():
        now_s = node.get_clock().now().nanoseconds / 1e9
        header = convert.header(now_s - 139 * 86400, "laser")
        scans.publish(LaserScan(header=header, angle_increment=0.1, ranges=[1.0] * 60))
        odometry.publish(Odometry(header=convert.header(5.0, "odom")))

    node.create_timer(0.05, tick)
    remap = ("--ros-args", "-r", "scan:=front/ranges")
    status, problems, out = doctor(peer, "--memory", tmp_path, *remap)
    expected = {
        "clock": "139.0 days behind",
        "odometry": "has the stamp 5.000",
        "mount": "robot_state_publisher",
        "base": "--cmd-vel-topic /wheels/cmd_vel",
        "QoS": "transient-local",
        "stack": "no recent odometry",
        "memory": "damaged",
    }
    assert (status, problems.keys()) == (1, expected.keys()), out
    assert all(words in problems[subject] for subject, words in expected.items()), out


def test_a_jackal_is_found_and_driven_with_no_other_setting(peer, tmp_path):
    names = ("scan:=sensors/lidar2d_0/scan", "odom:=platform/odom/filtered")
    rules = [w for rule in (*names, "/tf:=tf", "/tf_static:=tf_static") for w in ("-r", rule)]
    drivers = rclpy.create_node(
        "drivers", namespace="j100_0001", cli_args=["--ros-args", *rules], context=peer.node.context
    )
    drivers.create_publisher(Odometry, "platform/odom", 1)
    peer.node.executor.add_node(drivers)
    peer.environment["XDG_STATE_HOME"] = str(tmp_path)
    base, process = Base(drivers, scenario("jackal")), peer.start("robot", "--robot", "jackal")
    client = ActionClient(drivers, NavigateToPose, "navigate_to_pose")
    peer.wait(client.server_is_ready)
    goal = NavigateToPose.Goal(pose=convert.to_map_pose(0.0, Pose(1.0, 0.0)))
    result = peer.result_of(peer.result_of(client.send_goal_async(goal)).get_result_async())
    assert result.status == GoalStatus.STATUS_SUCCEEDED
    assert base.pose.x > 1.8
    base.silence = Scan
    status, problems, out = doctor(peer, "--robot", "jackal")
    assert (status, problems.keys()) == (1, {"lidar", "stack"}), out
    assert "/j100_0001/sensors/lidar2d_0/scan, but no message came" in problems["lidar"]
    assert "scan" in problems["stack"]
    assert "--odom-topic platform/odom/filtered" in peer.finish(process, interrupt=True)[2]
