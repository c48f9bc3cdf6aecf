"""What the doctor makes of the facts that it has observed. Nothing here listens or waits."""

from __future__ import annotations

import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from toponav.localisation.mounting import Estimate
from toponav.memory.health import Health
from toponav.messages import GuardState, Location, Mount, Sweep
from toponav.ros.discovery import GOAL_STATUS, Endpoint, Graph, full_name
from toponav.sensing.standard import SENSORS
from toponav.sensing.transforms import MAX_OFFSET_M, describe
from toponav.settings import RobotSettings, as_option

STOP_TYPE = "std_msgs/msg/Bool"
_SILENCE_S = 2.0
_CLOCK_LEAD_S = 0.1  # no reading is made after it arrives, so more than this is a clock's error
_LEAST_VALID_SHARE = 0.1
_LEAST_FREE_BYTES = 50e6


class Finding(NamedTuple):
    level: Literal["ok", "note", "PROBLEM"]
    fact: str
    change: str = ""


Findings = Iterator[Finding]


def problem(fact: str, change: str) -> Finding:
    return Finding("PROBLEM", fact, change)


@dataclass
class Stream:
    """What was heard on a sensor's topic."""

    setting: str
    topic: str
    timeout_s: float  # the age at which the guard stops the robot
    stamps_s: list[float] = field(default_factory=list)
    arrivals_s: list[float] = field(default_factory=list)  # by this computer's ROS clock

    @property
    def period_s(self) -> float:
        """By the stamps, and the median, so that a busy listener does not lengthen it."""
        gaps_s = [b - a for a, b in pairwise(self.stamps_s) if b > a]
        return statistics.median(gaps_s) if gaps_s else math.inf


def _names(ends: Sequence[Endpoint]) -> str:
    return ", ".join(sorted(end.node for end in ends))


def _either(setting: str, values: Sequence[str]) -> str:
    return " or ".join(as_option(setting, value or "/") for value in values)


def network(graph: Graph, namespace: str, environment: str) -> Findings:
    robots = graph.robots()
    if not any(not end.is_ours for ends in graph.publishers.values() for end in ends):
        yield problem(
            f"no other ROS node is in sight, with {environment}",
            "Start the robot's drivers, and give this shell their ROS_DOMAIN_ID, "
            "RMW_IMPLEMENTATION and discovery settings.",
        )
    elif robots and namespace not in robots and not graph.listeners(f"{namespace}/cmd_vel"):
        fact = f"no base is in the namespace {namespace or '/'}, but there are robots in others"
        yield Finding("note", fact, f"If one is yours, give {_either('namespace', robots)}.")
    else:
        yield Finding("ok", f"namespace {namespace or '/'}, with {environment}")


def sensor(stream: Stream, graph: Graph, namespace: str, now_s: float) -> Findings:
    topic, type_name = stream.topic, SENSORS[stream.setting][0]
    ends = graph.publishers.get(topic, ())
    right = [end for end in ends if end.type == type_name]
    if not right:
        fact = f"{topic} is a {ends[0].type}" if ends else f"nothing publishes {topic}"
        if others := graph.candidates(type_name, namespace):
            yield problem(fact, f"Give {_either(stream.setting, others)}.")
        else:
            yield problem(fact, f"Start a driver that publishes a {type_name} there.")
        return
    if len(right) > 1:
        yield problem(f"{topic} has several publishers: {_names(right)}", "Stop all but one.")
    if not stream.stamps_s:
        yield problem(
            f"{_names(right)} offers {topic}, but no message came",
            "Check that the device is on (a docked TurtleBot 4 turns its lidar off), and that no "
            "firewall drops DDS traffic.",
        )
    elif (silent_s := now_s - stream.arrivals_s[-1]) > max(_SILENCE_S, 2 * stream.timeout_s):
        yield problem(f"{topic} fell silent {silent_s:.1f} s ago", "Check its driver and cable.")
    elif len(stream.stamps_s) > 1 and len(set(stream.stamps_s)) == 1:
        yield problem(
            f"every message on {topic} has the stamp {stream.stamps_s[0]:.3f}",
            "Restart the driver if it repeats an old reading, or else make it stamp each one.",
        )
    elif stream.period_s > stream.timeout_s:
        yield problem(
            f"{topic} comes at {1 / stream.period_s:.1f} Hz, and the robot stops when it is "
            f"{stream.timeout_s:g} s old",
            f"Raise the driver's rate above {1 / stream.timeout_s:.1f} Hz{_or_allow(stream)}.",
        )
    else:
        yield Finding("ok", f"{topic} at {1 / stream.period_s:.1f} Hz, from {_names(right)}")


def _or_allow(stream: Stream) -> str:
    return ", or raise --scan-timeout-s" if stream.setting == "scan_topic" else ""


def clock(stream: Stream, graph: Graph, sim_time: bool) -> Findings:
    if len(set(stream.stamps_s)) < 2:
        return
    # The promptest message says most about the clocks, and least about this computer's load.
    age_s = min(at - stamp for at, stamp in zip(stream.arrivals_s, stream.stamps_s, strict=True))
    way = "behind" if age_s >= 0 else "ahead of"
    size = f"{abs(age_s) / 86400:.1f} days" if abs(age_s) > 86400 else f"{abs(age_s):.2f} s"
    fact = f"stamps on {stream.topic} are {size} {way} this clock"
    # A reading must last until the next one. Too slow a rate is reported as that.
    spare_s = stream.timeout_s - (stream.period_s if stream.period_s <= stream.timeout_s else 0.0)
    if -_CLOCK_LEAD_S <= age_s <= spare_s:
        yield Finding("ok", fact)
    elif sim_time != ("/clock" in graph.publishers):
        yield problem(fact, f"Give --ros-args -p use_sim_time:={str(not sim_time).lower()}.")
    else:
        lag = _or_allow(stream) if 0 < age_s < 1 else ""
        yield problem(fact, f"Synchronise the computers' clocks, for instance with chrony{lag}.")


def mount(
    found: Mount | None,
    base: str,
    lidar: str,
    static_frames: Collection[str],
    static_topic: str,
    graph: Graph,
) -> Findings:
    if found:
        yield Finding("ok", f"in {base}, {lidar} is at {describe(found)}")
    elif not lidar:
        yield problem("the scans name no frame", "Set the lidar driver's frame_id.")
    elif not static_frames:
        others = [t for t in graph.publishers if t.endswith("/tf_static") and t != static_topic]
        yield problem(
            f"no transform came on {static_topic}, so {lidar} cannot be placed in {base}",
            f"Remap it: --ros-args -r /tf_static:={others[0]}."
            if others and static_topic not in graph.publishers
            else "Run robot_state_publisher, or a static_transform_publisher for these frames.",
        )
    elif missing := [frame for frame in (base, lidar) if frame not in static_frames]:
        yield problem(
            f"{static_topic} lacks {' and '.join(missing)}; it has "
            f"{', '.join(sorted(static_frames))}",
            "Make the scan's frame_id and the odometry's child_frame_id match the robot's URDF.",
        )
    else:
        yield problem(
            f"{lidar} is not level, is over {MAX_OFFSET_M:g} m away, or is not joined to {base}",
            "Fix the lidar to the base in the URDF, level or upside down.",
        )


def mount_by_motion(declared: Mount | None, estimate: Estimate) -> Findings:
    """`estimate` presumes the declared mount wherever the motion says nothing."""
    shown = f"by its motion the lidar is at {describe(estimate.mount)}"
    if declared and estimate.contradicts(declared):
        yield problem(
            f"the transform is wrong: {shown}",
            "Correct the URDF, or the lidar driver's flag that inverts or turns its scans. "
            "Odometry that turns or runs the wrong way looks the same.",
        )
    elif not estimate.unknown:
        yield Finding("ok" if declared else "note", shown)
    else:
        yield Finding(
            "note",
            f"no motion has shown {estimate.unknown}",
            "To check that, run the doctor while you drive 2 m and turn a corner by joystick.",
        )


def beams(sweep: Sweep | None) -> Findings:
    share = float((sweep.free_m > 0).mean()) if sweep else 0.0
    if sweep and share >= _LEAST_VALID_SHARE:
        view_deg = min(math.degrees(sweep.step_rad * len(sweep.free_m)), 360)
        yield Finding("ok", f"{len(sweep.free_m)} over {view_deg:.0f} degrees, {share:.0%} valid")
    else:
        yield problem(
            f"{share:.0%} of the beams are valid and end outside the robot",
            "Uncover the lidar, and check its driver's range and angle limits and --robot.",
        )


def base(graph: Graph, topic: str, namespace: str, command_types: Sequence[str]) -> Findings:
    listeners = graph.listeners(topic)
    if kind := next((k for k in command_types if any(e.type == k for e in listeners)), None):
        takers = [end for end in listeners if end.type == kind]
        yield Finding("ok", f"{_names(takers)} takes {kind} on {topic}")
    else:
        fact = f"{topic} takes a {listeners[0].type}" if listeners else f"nothing takes {topic}"
        others = sorted(
            name
            for name in graph.own(graph.subscribers, namespace)
            if any(end.type in command_types for end in graph.listeners(name))
        )
        change = f"Give {_either('cmd_vel_topic', others)}." if others else ""
        yield problem(fact, change or "Start a base driver that takes Twist or TwistStamped there.")
    if rivals := [end for end in graph.publishers.get(topic, ()) if not end.is_ours]:
        fact = f"{_names(rivals)} can also command {topic}"
        yield Finding("note", fact, "Keep it silent during a trip, or put a twist_mux between.")


def qos(mismatches: Sequence[tuple[str, Endpoint, str]]) -> Findings:
    """Each mismatch is a topic, the other party on it, and the middleware's reason."""
    for topic, end, reason in mismatches:
        yield problem(
            f"{end.node} cannot connect to toponav on {topic}: {reason}",
            "Make it reliable and transient-local."
            if topic.endswith("tf_static")
            else "Make it volatile, with no deadline or liveliness lease.",
        )
    if not mismatches:
        yield Finding("ok", "no mismatch on the command and transform topics")


def emergency_stop(graph: Graph, topic: str) -> Findings:
    ends = graph.publishers.get(topic, ())
    if wrong := [end for end in ends if end.type != STOP_TYPE]:
        fact = f"{topic} is a {wrong[0].type}, which cannot stop the robot"
        yield problem(fact, f"Give a --stop-topic that is a {STOP_TYPE}.")
    else:
        yield Finding("ok", f"{_names(ends) or 'nothing'} publishes {topic}")


def stack(
    graph: Graph, settings: RobotSettings, guard: GuardState | None, location: Location | None
) -> Findings:
    servers = graph.publishers.get(full_name(GOAL_STATUS, settings.namespace), ())
    guards = graph.publishers.get(full_name("toponav/guard", settings.namespace), ())
    if len(servers) > 1 or len(guards) > 1 or graph.has_other_navigator(settings.namespace):
        fact = f"another navigator is running: {_names([*servers, *guards])}"
        yield problem(fact, "Stop it. A robot has room for one.")
    elif not guards and servers:
        yield problem("toponav is running without its guard", "Restart it, and read its log.")
    elif not guards:
        yield Finding("ok", "no navigator is running")
    elif guard and guard.paused:
        fact = f"toponav is running, and its guard holds the robot: {guard.reason}"
        yield problem(fact, "Remove that cause; see docs/safety.md.")
    elif location and location.lost:
        fact = f"toponav is running, and is lost: {location.lost}"
        yield problem(fact, "Publish its pose on initialpose; see docs/localisation.md.")
    else:
        reason = guard.reason or "driving" if guard else "nothing yet"
        yield Finding("ok", f"toponav is running, and its guard says: {reason}")


def memory(health: Health, stack_running: bool) -> Findings:
    folder = health.folder
    if health.unusable:
        yield problem(f"{folder}: {health.unusable}", "Give another --memory folder.")
    elif health.in_use and not stack_running:
        fact = f"{folder} is in use by a toponav that is not in this namespace and domain"
        yield problem(fact, "Stop it, or give another --memory folder.")
    elif health.free_bytes < _LEAST_FREE_BYTES + 2 * health.size_bytes:  # a snapshot and its draft
        fact = f"the disk of {folder} has {health.free_bytes / 1e6:.0f} MB free"
        yield problem(fact, "Free some space, or give another --memory folder.")
    elif health.damage:
        then = "load the snapshot" if health.has_snapshot else "begin an empty memory"
        change = f"The next start will set it aside and {then}. If it recurs, replace the disk."
        yield problem(f"{folder} is damaged: {health.damage}", change)
    else:
        held = f"{health.size_bytes / 1e6:.1f} MB" if health.size_bytes else "nothing yet"
        yield Finding("ok", f"{folder} holds {held}")


def inference(runtime: str) -> Findings:
    yield Finding("ok", f"{runtime}; the follower needs no inference back end")
