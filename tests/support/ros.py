"""Real ROS peers for tests: a client, a base, and the processes under test."""

import contextlib
import fcntl
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from toponav.ros import interfaces

interfaces.ensure()

import rclpy  # noqa: E402
from geometry_msgs.msg import TwistStamped  # noqa: E402
from nav2_msgs.action import NavigateToPose  # noqa: E402
from rclpy.action import ActionClient  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402

from toponav.experiments.check import repeat  # noqa: E402
from toponav.geometry import Pose  # noqa: E402
from toponav.messages import Command, Scan  # noqa: E402
from toponav.packing import Packed, unpack  # noqa: E402
from toponav.ros import convert  # noqa: E402
from toponav.ros.simulator import SensorPublisher  # noqa: E402
from toponav.settings import CONTROL_PERIOD_S, ReplaySettings  # noqa: E402
from toponav.sim.simulation import Simulation  # noqa: E402

DEADLINE_S = 180.0  # only ever reached when something is broken
_domains = itertools.count(os.getpid())


def _claim_domain():
    """Return a domain that no other test run on this machine is using, and the lock on it."""
    for _ in range(80):
        domain = 20 + next(_domains) % 80
        claim = (Path(tempfile.gettempdir()) / f"toponav-{os.getuid()}-domain-{domain}").open("w")
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            claim.close()
        else:
            return domain, claim
    raise RuntimeError("every ROS domain is taken")


class Peer:
    """A node on a domain of its own, with the commands that it starts there."""

    def __init__(self):
        domain, self._claim = _claim_domain()
        self.environment = {**os.environ, "ROS_DOMAIN_ID": str(domain)}
        self._context = rclpy.Context()
        self._context.init(args=[], domain_id=domain)
        self.node = rclpy.create_node("peer", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._processes = []
        self._client = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.terminate()
            process.communicate(timeout=DEADLINE_S)
        nodes = self._executor.get_nodes()
        self._executor.shutdown()
        for node in nodes:
            node.destroy_node()
        self._context.shutdown()
        self._claim.close()

    def add_node(self, namespace):
        """Return another node, whose transforms are its namespace's own."""
        rules = ["--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        node = rclpy.create_node("peer", namespace=namespace, cli_args=rules, context=self._context)
        self._executor.add_node(node)
        return node

    def start(self, *arguments, program=("-m", "toponav")):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, *program, *map(str, arguments)]
        self._processes.append(subprocess.Popen(command, env=self.environment, **pipes))
        return self._processes[-1]

    def finish(self, process, interrupt=False):
        """Return the exit status, stdout and stderr."""
        if interrupt:
            process.send_signal(signal.SIGINT)
        self.wait(lambda: process.poll() is not None)
        self._processes.remove(process)
        return process.returncode, *process.communicate()

    def wait(self, condition):
        deadline_s = time.monotonic() + DEADLINE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "the awaited condition never held"
            self._executor.spin_once(0.05)
        return result

    def result_of(self, future):
        self.wait(future.done)
        return future.result()

    def listen(self, kind, topic, qos=10):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def make_client(self):
        """Best done early: a server cannot answer a client that it has yet to discover."""
        self._client = self._client or ActionClient(self.node, NavigateToPose, "navigate_to_pose")

    def send_goal(self, *place, **options):
        return self.result_of(self.offer_goal(*place, **options))

    def offer_goal(self, x, y, yaw=0.0, frame="map", feedback=None):
        self.make_client()
        self.wait(self._client.server_is_ready)
        goal = NavigateToPose.Goal(pose=convert.to_map_pose(0.0, Pose(float(x), float(y), yaw)))
        goal.pose.header.frame_id = frame
        note = None if feedback is None else lambda message: feedback.append(message.feedback)
        return self._client.send_goal_async(goal, feedback_callback=note)


class Base:
    """The PyBullet robot on a real robot's topics and clock. It never stops by itself."""

    def __init__(self, node, scenario, command_type=TwistStamped, static_mount=True):
        self._node, self.commands, self.touched = node, [], False
        self.sim = Simulation(scenario.robot, scenario.world, scenario.start, 0)
        self.sensors = SensorPublisher(node, self.sim, scenario)
        if static_mount:
            self.sensors.publish_mount()
        self.ticks, self.heard_s = 0, []  # the second is each command's steady time
        self.tamper = lambda readings: readings
        self._orders = self.last_scan = None
        self.silence = ()  # kinds of reading to withhold
        self.listen_for(command_type)
        node.create_timer(CONTROL_PERIOD_S, self._tick)

    @property
    def pose(self):
        return self.sim.body.world_from_base

    def listen_for(self, command_type):
        if self._orders:
            self._node.destroy_subscription(self._orders)
        self._orders = command_type and self._node.create_subscription(
            command_type, "cmd_vel", self._obey, 10
        )

    def _obey(self, message):
        self.heard_s.append(time.monotonic())
        twist = getattr(message, "twist", message)
        self.commands.append((twist.linear.x, twist.angular.z))
        self.sim.take(Command(0.0, *self.commands[-1]))

    def _tick(self):
        readings = [r for r in self.sim.tick() if not isinstance(r, self.silence)]
        self.touched |= self.sim.body.touching
        for reading in readings:
            reading.stamp_s = self._node.get_clock().now().nanoseconds / 1e9
            if isinstance(reading, Scan):
                self.last_scan = reading
        self.ticks += 1
        self.sensors.publish(self.tamper(readings))


def read_cloud(kind, cloud):
    """Return our message in a PointCloud2 that rclpy has decoded."""
    return unpack(kind, Packed.of_cloud(kind.__name__, cloud))


def repeated(bag):
    """Return the verdict on a recording, which must be whole and repeat exactly."""
    verdict = repeat(ReplaySettings(bag=bag))
    assert (verdict.losses, verdict.gaps, verdict.differences) == ([], [], [])
    return verdict


def children(process):
    """Return the ids of a command's processes, by the nodes that each runs."""
    found = {}
    for listing in Path(f"/proc/{process.pid}/task").glob("*/children"):
        for pid in listing.read_text().split():
            with contextlib.suppress(IndexError), open(f"/proc/{pid}/cmdline") as words:
                found[words.read().split("\0")[3]] = int(pid)
    return found
