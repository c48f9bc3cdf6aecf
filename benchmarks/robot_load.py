"""Processor time, memory and latency of `toponav robot`, all its processes together. Linux only.

python -m benchmarks.robot_load [--world warehouse] [--seconds 120] [--record] [--map]
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.ros import Base, Peer, children, repeated

# isort: split
from geometry_msgs.msg import TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan

from toponav.bags.reader import Bag
from toponav.experiments.scenario import prepare
from toponav.geometry import Pose
from toponav.settings import EvalSettings


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def proportional_mb(pid):
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1000


def dds_times(node, kind, topic, which):
    """Return a list that gains a time for each message. This process's Python is in none."""
    times_ns = []
    node.create_subscription(
        kind, topic, lambda _, info: times_ns.append(info[which]), qos_profile_sensor_data, raw=True
    )
    return times_ns


def report_on(folder):
    with Bag(folder) as bag:
        length_s = (bag.end_ns - bag.start_ns) / 1e9
    size_mb = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    started_s, commands = time.process_time(), repeated(folder).commands
    print(
        f"The bag takes {3600 * size_mb / length_s:.0f} MB an hour. {commands} commands repeat, "
        f"checked at {length_s / (time.process_time() - started_s):.0f} times real time."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", default="warehouse")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--map", action="store_true", help="the world is a map that it knows")
    parser.add_argument("--robot", default="turtlebot4")
    arguments = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    scenario = prepare(EvalSettings(world=arguments.world, robot=arguments.robot, trips=100))
    lidar = scenario.robot.lidar.model_copy(update={"beams": 720, "rate_hz": 10})
    scenario.robot = scenario.robot.model_copy(update={"lidar": lidar})
    with Peer() as peer, tempfile.TemporaryDirectory() as memory:
        base = Base(peer.node, scenario)
        bag = Path(memory, "bag")
        options = ["--robot", arguments.robot, "--memory", memory]
        options += ["--record", bag] if arguments.record else []
        map_from_world = scenario.start.inverse()
        if arguments.map:
            options += ["--map", arguments.world, "--start={},{},{}".format(*scenario.start)]
            map_from_world = Pose()
        started_s, process = time.monotonic(), peer.start("robot", *options)
        goals = (map_from_world @ Pose(*goal) for goal in scenario.settings.goal)
        trip = peer.send_goal(*next(goals)[:2]).get_result_async()
        peer.wait(lambda: any(map(any, base.commands)))
        ready_s = time.monotonic() - started_s
        pids = {"supervisor": process.pid, **children(process)}
        if arguments.record:
            pids["recorder"] = pids.pop(str(bag))
        before_s, started_s = {name: cpu_s(pid) for name, pid in pids.items()}, time.monotonic()
        sent = len(base.commands)
        scanned_ns = dds_times(peer.node, LaserScan, "scan", "source_timestamp")
        heard_ns = dds_times(peer.node, TwistStamped, "cmd_vel", "received_timestamp")
        while (elapsed_s := time.monotonic() - started_s) < arguments.seconds:
            until_s = time.monotonic() + 1
            peer.wait(lambda: time.monotonic() > until_s)  # noqa: B023
            if trip.done():
                trip = peer.send_goal(*next(goals)[:2]).get_result_async()
        rows = {
            name: (100 * (cpu_s(pid) - before_s[name]) / elapsed_s, proportional_mb(pid))
            for name, pid in pids.items()
        }
        peer.finish(process, interrupt=True)
        if arguments.record:
            report_on(bag)
    rows["all"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print("| Process | % of a core | PSS, MB |\n|---|---|---|")
    for name, (percent, megabytes) in rows.items():
        print(f"| {name} | {percent:.1f} | {megabytes:.0f} |")
    heard_ns, scanned_ns = np.array(heard_ns), scanned_ns[20:-50]  # while both were being heard
    waits_ms = (heard_ns[np.searchsorted(heard_ns, scanned_ns)] - scanned_ns) / 1e6
    middle, high, most = np.percentile(waits_ms, (50, 99, 100))
    print(f"Scan to command, ms: median {middle:.1f}, 99th percentile {high:.1f}, most {most:.1f}")
    rate_hz = (len(base.commands) - sent) / elapsed_s
    print(
        f"Moving {ready_s:.1f} s after start; {rate_hz:.1f} commands a second; "
        f"contact: {base.touched}"
    )


if __name__ == "__main__":
    main()
