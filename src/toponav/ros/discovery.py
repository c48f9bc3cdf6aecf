"""Finds a robot's namespace and sensor topics by their types, where the usual names are not in use.

A name that the user gave is never replaced: the only other lidar may be the wrong one.
"""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toponav.errors import InputError
from toponav.robot import load_robot
from toponav.ros.layout import OWN_TF, Layout, checked, for_robot
from toponav.sensing.standard import ODOMETRY, SCAN, SENSORS
from toponav.settings import RobotSettings, as_option

GOAL_STATUS = "navigate_to_pose/_action/status"  # published by whoever serves goals
# DDS never says that discovery is complete, and a missed announcement comes again after 3 s.
_SETTLE_S, SEARCH_S = 3.0, 7.0
# A plain client of a Fast DDS discovery server learns only of the topics that it already uses.
_WHOLE_GRAPH = {"ROS_SUPER_CLIENT": "true"}
_log = logging.getLogger(__name__)


class Endpoint(NamedTuple):
    node: str
    type: str
    qos: Any = None

    @property
    def is_ours(self) -> bool:
        return self.node.startswith("toponav_")


@dataclass
class Graph:
    """Who is on each topic, by its full name."""

    publishers: Mapping[str, Sequence[Endpoint]] = field(default_factory=dict)
    subscribers: Mapping[str, Sequence[Endpoint]] = field(default_factory=dict)

    def published(self, type_name: str, namespace: str = "") -> list[str]:
        return sorted(
            topic
            for topic, ends in self.publishers.items()
            if topic.startswith(f"{namespace}/") and any(end.type == type_name for end in ends)
        )

    def listeners(self, topic: str) -> list[Endpoint]:
        return [end for end in self.subscribers.get(topic, ()) if not end.is_ours]

    def has_other_navigator(self, namespace: str) -> bool:
        """Told by topics, since a node's name can arrive seconds after they do."""
        served, planned = (f"{namespace}/{topic}" for topic in (GOAL_STATUS, "toponav/route"))
        return served in self.publishers and planned not in self.publishers

    def robots(self) -> list[str]:
        """The namespaces that have a base listening, a lidar and odometry."""
        commanded = (t for t in self.subscribers if t.endswith("/cmd_vel") and self.listeners(t))
        spaces = sorted(topic.removesuffix("/cmd_vel") for topic in commanded)
        return [s for s in spaces if self.published(SCAN, s) and self.published(ODOMETRY, s)]

    def candidates(self, type_name: str, namespace: str) -> list[str]:
        return self.own(self.published(type_name), namespace)

    def own(self, topics: Iterable[str], namespace: str) -> list[str]:
        """Those in a namespace, less those of any other robot beneath it."""
        trees = [t.removesuffix("/tf_static") for t in self.publishers if t.endswith("/tf_static")]
        others = tuple(f"{s}/" for s in (*self.robots(), *trees) if s.startswith(f"{namespace}/"))
        return [t for t in topics if t.startswith(f"{namespace}/") and not t.startswith(others)]


def full_name(topic: str, namespace: str) -> str:
    return topic if topic.startswith("/") else f"{namespace}/{topic}"


def pick_namespace(graph: Graph, settings: RobotSettings) -> str:
    """The only robot in sight, if nothing answers to the names as set and nobody navigates it."""
    topics = (settings.scan_topic, settings.odom_topic)
    if (
        "namespace" in settings.model_fields_set
        or any(full_name(topic, "") in graph.publishers for topic in topics)
        or graph.listeners(full_name(settings.cmd_vel_topic, ""))
        or len(robots := graph.robots()) != 1
    ):
        return settings.namespace
    return "" if graph.has_other_navigator(robots[0]) else robots[0]


def pick_topic(graph: Graph, setting: str, namespace: str) -> str | None:
    """The name within the namespace, or None if there is no candidate or no telling."""
    type_name, usual = SENSORS[setting]
    names = [topic[len(namespace) + 1 :] for topic in graph.candidates(type_name, namespace)]
    return next((name for name in usual if name in names), names[0] if len(names) == 1 else None)


def pick(graph: Graph, settings: RobotSettings) -> RobotSettings:
    """Fill in the namespace and the sensor topics, but for those given."""
    namespace = pick_namespace(graph, settings)
    found = {"namespace": namespace}
    for setting in SENSORS.keys() - settings.model_fields_set:
        if topic := pick_topic(graph, setting, namespace):
            found[setting] = topic
    changed = {name: value for name, value in found.items() if value != getattr(settings, name)}
    return settings.model_copy(update=changed)


def ambiguities(graph: Graph, settings: RobotSettings) -> Iterator[str]:
    """What `pick` had to leave open."""
    for setting, (type_name, _) in SENSORS.items():
        if full_name(getattr(settings, setting), settings.namespace) not in graph.publishers:
            topics = graph.candidates(type_name, settings.namespace)
            if topics:
                yield f"choose {' or '.join(as_option(setting, topic) for topic in topics)}"
    robots = graph.robots()
    if robots and settings.namespace not in robots:
        yield f"choose {' or '.join(as_option('namespace', name or '/') for name in robots)}"


def changes(before: RobotSettings, after: RobotSettings) -> str:
    """The options that turn one into the other."""
    names = (n for n in ("namespace", *SENSORS) if getattr(before, n) != getattr(after, n))
    return " ".join(as_option(name, getattr(after, name)) for name in names)


def survey(node: Any) -> Graph:
    def by_topic(ask: Any) -> dict[str, list[Endpoint]]:
        infos = ((topic, ask(topic)) for topic, _ in node.get_topic_names_and_types())
        return {
            topic: [Endpoint(end.node_name, end.topic_type, end.qos_profile) for end in ends]
            for topic, ends in infos
            if ends
        }

    asks = (node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic)
    return Graph(*map(by_topic, asks))


def search(node: Any, settings: RobotSettings) -> tuple[RobotSettings, Graph]:
    """Watch the graph until the topics as set have publishers, or else a while, and pick."""
    space = node.get_namespace().rstrip("/")
    topics = {name: getattr(settings, name) for name in SENSORS}
    resolved = {name: node.resolve_topic_name(topic) for name, topic in topics.items()}
    remapped = {n: full for n, full in resolved.items() if full != full_name(topics[n], space)}
    if space != settings.namespace:
        remapped["namespace"] = space
    settings = settings.model_copy(update=remapped)
    began_s = time.monotonic()
    while not all(map(node.count_publishers, resolved.values())):
        waited_s = time.monotonic() - began_s
        if waited_s > SEARCH_S or (waited_s > _SETTLE_S and survey(node).robots()):
            break
        time.sleep(0.05)
    graph = survey(node)
    return pick(graph, settings), graph


@contextmanager
def listening_node(name: str, settings: RobotSettings) -> Iterator[Any]:
    """A node with the robot's namespace and remappings. Call it between init and shutdown."""
    import rclpy

    node = rclpy.create_node(name, namespace=settings.namespace, start_parameter_services=False)
    try:
        for topic in (settings.scan_topic, settings.odom_topic, settings.cmd_vel_topic):
            try:
                node.resolve_topic_name(topic)
            except (RuntimeError, ValueError):
                raise InputError(f"{topic!r} is not a valid topic name") from None
        yield node
    finally:
        node.destroy_node()


@contextmanager
def ros(ros_args: Sequence[str]) -> Iterator[None]:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    os.environ.update(_WHOLE_GRAPH)
    try:
        rclpy.init(args=[*ros_args, *OWN_TF], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS cannot start: {str(error).strip().splitlines()[0]}") from None
    try:
        yield
    finally:
        rclpy.shutdown()


def for_found_robot(settings: RobotSettings, ros_args: Sequence[str] = ()) -> Layout:
    """The layout for the robot that is in sight now, or for the names as set if none is."""
    checked(settings)  # bad input should not wait for the search
    layout = for_robot(_locate(settings, ros_args))
    layout.environment.update(_WHOLE_GRAPH)  # the guard looks for the base before it publishes
    return layout


def _locate(settings: RobotSettings, ros_args: Sequence[str]) -> RobotSettings:
    """Search in a process of its own, so that whoever starts the stack need not load ROS."""
    given = settings.model_dump_json(exclude_unset=True)
    command = [sys.executable, "-m", "toponav.ros.discovery", given, *ros_args]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise InputError(done.stdout.strip() or "the search for the robot's topics failed")
    # The middleware may print there too.
    answer = next(line for line in done.stdout.splitlines() if line.startswith("{"))
    return RobotSettings.model_validate_json(answer)


def main() -> int:
    logging.basicConfig(format="toponav: %(message)s")
    given = RobotSettings.model_validate_json(sys.argv[1])
    try:
        if given.controller != "follower":  # here, so that the supervisor need not hold its runtime
            from toponav.control.policy_file import check_policy

            check_policy(given.controller, load_robot(given.robot).body)
        with ros(sys.argv[2:]), listening_node("toponav_discovery", given) as node:
            found, graph = search(node, given)
    except InputError as error:
        print(error)
        return 2
    except KeyboardInterrupt:
        return 1
    if options := changes(given, found):
        _log.warning("using %s", options)
    for advice in ambiguities(graph, found):
        _log.warning("cannot tell which is this robot's: %s", advice)
    print(found.model_dump_json(exclude_unset=True))
    return 0


if __name__ == "__main__":
    sys.exit(main())
