"""`toponav robot` in mid-trip, and the faults that must stop it. For tests and the benchmark."""

import contextlib
import dataclasses
import math
import os
import signal
from pathlib import Path

from tests.support.ros import (  # first, since it provides the message packages
    Base,
    children,
    read_cloud,
)

# isort: split
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from tests.support.worlds import room
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.messages import GuardState, Odometry, Scan
from toponav.ros.port import latched, step_topic
from toponav.settings import EvalSettings

ZERO = (0, 0)
_LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "robot.launch.py"
_ROS2 = "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())"


def base_in_a_hall(node, robot="turtlebot4", **options):
    posts = [(x, 0.5 + 3 * (x % 2), 0.1) for x in range(2, 60, 3)]
    scenario = prepare(EvalSettings(robot=robot, start=(1, 2, 0)), room(60, 4, circles=posts))
    return Base(node, scenario, **options)


class Drive:
    def __init__(self, peer, memory, *options, robot="turtlebot4", launched=False, **base_options):
        self.peer, self.base = peer, base_in_a_hall(peer.node, robot, **base_options)
        if launched:
            given = (_LAUNCH_FILE, f"robot:={robot}", f"memory:={memory}", *options)
            self.process = peer.start("launch", *given, program=("-c", _ROS2))
        else:
            self.process = peer.start("robot", "--robot", robot, "--memory", memory, *options)
        self._states = peer.listen(PointCloud2, "toponav/guard", latched(10))
        self._stops = {}
        peer.make_client()

    @property
    def reason(self):
        return read_cloud(GuardState, self._states[-1]).reason if self._states else ""

    def set_off(self):
        self.peer.wait(lambda: self.reason == "idle")
        self.goal = self.peer.send_goal(57, 0)
        assert self.goal.accepted
        self.await_motion()
        return self

    def await_motion(self):
        base, before = self.base, len(self.base.commands)
        self.peer.wait(
            lambda: (
                len(base.commands) > before + 3
                and min(base.sim.body.speed_mps, *(c[0] for c in base.commands[-3:])) > 0.12
            )
        )

    def await_zeros(self, count):
        """Wait for that many zeros in a row, all sent from now on."""
        commands, before = self.base.commands, len(self.base.commands)
        self.peer.wait(lambda: commands[before:][-count:] == [ZERO] * count)

    def pass_ticks(self, count):
        until = self.base.ticks + count
        self.peer.wait(lambda: self.base.ticks >= until)

    def signal(self, nodes, number):
        os.kill(
            self.process.pid if nodes == "supervisor" else children(self.process)[nodes], number
        )

    def restart(self, nodes):
        """Kill a process, and wait until another has taken its place and its node has stepped."""
        old, name = children(self.process)[nodes], nodes.partition(",")[0]
        os.kill(old, signal.SIGKILL)
        self.peer.wait(lambda: children(self.process).get(nodes, old) != old)
        self.pass_ticks(5)
        self._states.clear()
        beats = self.peer.listen(PointCloud2, step_topic(name), qos_profile_sensor_data)
        self.peer.wait(lambda: beats)

    @contextlib.contextmanager
    def frozen(self, nodes):
        self.signal(nodes, signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(nodes, signal.SIGCONT)

    @contextlib.contextmanager
    def tampered(self, tamper):
        self.base.tamper = tamper
        yield
        self.base.tamper = lambda readings: readings

    def without(self, kind):
        return self.tampered(lambda readings: [r for r in readings if not isinstance(r, kind)])

    def changed(self, kind, change):
        return self.tampered(lambda rs: [change(r) if isinstance(r, kind) else r for r in rs])

    def repeating(self, restamp):
        old = self.base.last_scan

        def repeat(scan):
            return dataclasses.replace(old, stamp_s=scan.stamp_s) if restamp else old

        return self.changed(Scan, repeat)

    def skewed(self, offset_s):
        return self.changed(Scan, lambda s: dataclasses.replace(s, stamp_s=s.stamp_s + offset_s))

    @contextlib.contextmanager
    def unmounted(self):
        sensors = self.base.sensors
        scans = sensors._scans

        class Renaming:
            def publish(self, scan):
                scan.header.frame_id = "elsewhere"
                scans.publish(scan)

        sensors._scans = Renaming()
        yield
        sensors._scans = scans

    def flood(self):
        """Send odometry at 500 Hz and the clock at 1 kHz from now on."""
        node, base, latest = self.peer.node, self.base, []
        clock = node.create_publisher(Clock, "/clock", 1)

        def keep_odometry(readings):
            latest[:] = readings[:1]
            return readings[1:]

        def send():
            for _ in range(2):
                clock.publish(Clock(clock=node.get_clock().now().to_msg()))
            for odometry in latest:
                now_s = node.get_clock().now().nanoseconds / 1e9
                base.sensors.publish([dataclasses.replace(odometry, stamp_s=now_s)])

        base.tamper = keep_odometry
        node.create_timer(0.002, send)

    def stop_button(self, qos):
        """Return a publisher that the guard hears, on as many subscriptions as can match it."""
        if id(qos) not in self._stops:
            publisher = self.peer.node.create_publisher(Bool, "emergency_stop", qos)
            matches = 1 if qos is qos_profile_sensor_data else 2
            self.peer.wait(lambda: publisher.get_subscription_count() >= matches)
            self._stops[id(qos)] = (publisher, qos)
        return self._stops[id(qos)][0]

    @contextlib.contextmanager
    def pressed(self, qos):
        button = self.stop_button(qos)
        button.publish(Bool(data=True))
        # Best effort drops what comes before the guard has discovered the button.
        repeat = self.peer.node.create_timer(0.1, lambda: button.publish(Bool(data=True)))
        yield
        repeat.cancel()
        button.publish(Bool(data=False))


def _not_a_number(odometry):
    return dataclasses.replace(odometry, odom_from_base=Pose(math.nan))


# Each fault lasts for a `with` block, and the guard's reason then holds these words.
SENSOR_FAULTS = {
    "scan stops": (lambda d: d.without(Scan), "no new scan on scan"),
    "scan is re-sent": (lambda d: d.repeating(False), "no new scan on scan"),
    "scan is re-sent with new stamps": (lambda d: d.repeating(True), "scan repeats itself"),
    "scan is 2 s behind": (lambda d: d.skewed(-2), "s behind this computer's clock"),
    "scan is 2 s ahead": (lambda d: d.skewed(2), "s ahead of this computer's clock"),
    "scan is 139 days behind": (lambda d: d.skewed(-139 * 86400), "(139.0 days) behind"),
    "odometry stops": (lambda d: d.without(Odometry), "no new odometry on odom"),
    "odometry is NaN": (lambda d: d.changed(Odometry, _not_a_number), "odom is not a number"),
    "transform is missing": (lambda d: d.unmounted(), "no transform"),
    "emergency stop": (lambda d: d.pressed(10), "emergency stop on emergency_stop"),
}
