"""The simulator's node: a base and lidar on their usual topics, plus the clock and its ticks."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav2_msgs.action import NavigateToPose
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage
from unique_identifier_msgs.msg import UUID

from toponav import messages as m
from toponav.errors import NodeSilent
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import Scenario
from toponav.ros import convert, parameters
from toponav.ros.goals import ACTION, ID_BYTES
from toponav.ros.layout import SIM_CMD_VEL
from toponav.ros.port import Port, latched, step_topic
from toponav.ros.stand_in import DISCOVERY_S, StandIn
from toponav.settings import CONTROL_PERIOD_S, STAGES
from toponav.sim.simulation import Simulation

_TICK_TIMEOUT_S = 30.0
_RESEND_S = 0.2


class SensorPublisher:
    """Publishes a simulation's readings as drivers would."""

    def __init__(self, node: Any, sim: Simulation, scenario: Scenario) -> None:
        self._lidar, self._mount = scenario.robot.lidar, sim.lidar.mount
        self._scans = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        self._odometry = node.create_publisher(Odometry, "odom", qos_profile_sensor_data)
        self._transforms = node.create_publisher(TFMessage, "/tf", 100)
        self._static = node.create_publisher(TFMessage, "/tf_static", latched(1))

    def publish_mount(self) -> None:
        pose = self._mount.base_from_lidar
        link = convert.to_transform(0.0, "base_link", "lidar", pose, self._lidar.z_m)
        self._static.publish(TFMessage(transforms=[link]))

    def publish(self, readings: list[m.Message]) -> None:
        for reading in readings:
            if isinstance(reading, m.Scan):
                self._scans.publish(convert.to_scan(reading, "lidar", 1 / self._lidar.rate_hz))
            elif isinstance(reading, m.Odometry):
                self._odometry.publish(convert.to_odometry(reading, "odom", "base_link"))
                pose = reading.odom_from_base
                link = convert.to_transform(reading.stamp_s, "odom", "base_link", pose)
                self._transforms.publish(TFMessage(transforms=[link]))


class SimulatorNode(StandIn):
    """With goals it advances as soon as every node has had its turn; without, in real time."""

    def __init__(self, scenario: Scenario, spin_once: Callable[[float], None]) -> None:
        super().__init__("toponav_simulator", spin_once)
        settings = scenario.settings
        parameters.declare(self, settings)
        self._stepped = bool(settings.goal)
        self._paced = settings.gui or not self._stepped
        self._sim = scenario.simulation()
        self._sensors = SensorPublisher(self, self._sim, scenario)
        self._heard: list[m.Message] = []
        self._answered_s = 0.0
        on_turn = self._note_turn if self._stepped else None
        inputs: tuple[type[m.Message], ...] = (m.Command, *Referee.inputs(settings))
        self._port = Port(self, "simulator", inputs, self._take, on_turn)
        self.create_subscription(TwistStamped, SIM_CMD_VEL, self._hear_command, 10)
        self._client = ActionClient(self, NavigateToPose, ACTION) if self._stepped else None
        self._handle: Any = None

    def run(self, referee: Referee) -> None:
        self.await_stack()
        sim = self._sim
        self._sensors.publish_mount()
        self._port.send(sim.lidar.mount)
        if not self._stepped:
            print(f"Ready: send a goal to the {ACTION} action, or on goal_pose.", flush=True)
        due_s = time.monotonic()
        while not referee.done:
            readings = sim.tick()
            for order in referee.watch(sim):
                self._give(order)
            self.tell_time(sim.now_s)
            self._sensors.publish(readings)
            if self._stepped:
                self._await_turn(readings)
            if self._paced:
                due_s = max(due_s + CONTROL_PERIOD_S, time.monotonic() + CONTROL_PERIOD_S / 4)
                self.spin_until(due_s)
            referee.hear(self._heard)
            self._heard.clear()

    def _take(self, message: m.Message) -> None:
        if isinstance(message, m.Command):
            self._sim.take(message)
        else:
            self._heard.append(message)

    def _hear_command(self, command: Any) -> None:
        stamp_s, twist = convert.seconds(command.header.stamp), command.twist
        self._port.hear(m.Command(stamp_s, twist.linear.x, twist.angular.z))

    def _note_turn(self, now_s: float) -> None:
        self._answered_s = now_s

    def _await_turn(self, readings: list[m.Message]) -> None:
        now_s = self._sim.now_s
        for reading in readings:
            self._port.send(reading)
        self._port.end_step(now_s)
        for _ in range(round(_TICK_TIMEOUT_S / _RESEND_S)):
            if self.wait(lambda: self._answered_s == now_s, _RESEND_S):
                return
            self._sensors.publish(readings)  # sensor QoS may drop them
        raise NodeSilent(
            f"the {self._first_silent(now_s)} node did not answer the tick at {now_s} s"
        )

    def _first_silent(self, now_s: float) -> str:
        answered = set()
        for name in STAGES:

            def note(step: Any, name: str = name) -> None:
                if convert.seconds(step.header.stamp) == now_s:
                    answered.add(name)

            self.create_subscription(PointCloud2, step_topic(name), note, latched(1))
        self.spin_until(time.monotonic() + DISCOVERY_S)
        return next((name for name in STAGES if name not in answered), STAGES[-1])

    def _give(self, order: m.Message) -> None:
        """Send a goal or cancel it as any client would, holding time still until it is taken."""
        assert self._client
        if isinstance(order, m.Goal):
            uuid = order.goal_id.to_bytes(ID_BYTES, "little") + os.urandom(16 - ID_BYTES)
            goal = NavigateToPose.Goal(pose=convert.to_map_pose(order.stamp_s, order.map_from_goal))
            reply = self._client.send_goal_async(goal, goal_uuid=UUID(uuid=list(uuid)))
        else:
            reply = self._handle.cancel_goal_async()
        if not self.wait(reply.done, _TICK_TIMEOUT_S):
            raise NodeSilent("the planner node did not answer a goal")
        if isinstance(order, m.Goal):
            self._handle = reply.result()
