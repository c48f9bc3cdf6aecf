"""Which of a bag's topics are the robot's lidar, odometry and transforms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from toponav.bags.reader import Bag, Topic
from toponav.errors import InputError
from toponav.files import refusal
from toponav.sensing.standard import SENSORS, TRANSFORMS
from toponav.settings import ReplaySettings, as_option

_MOST_NAMED = 12


class Inputs(NamedTuple):
    scan: Topic
    odometry: Topic  # a topic of transforms, if the bag has no Odometry
    static_transforms: list[Topic]
    moving_transforms: list[Topic]


def find_inputs(bag: Bag, settings: ReplaySettings) -> Inputs:
    """Find topics by type. Among several, the usual name wins, in the same robot's namespace."""
    scan = _pick(bag, "scan_topic", settings.scan_topic, settings.odom_topic or "")
    trees = bag.of_type(TRANSFORMS)
    static = _beside([t for t in trees if "static" in _leaf(t)], scan.name)
    moving = _beside([t for t in trees if "static" not in _leaf(t)], scan.name)
    if moving and not (settings.odom_topic or bag.of_type(SENSORS["odom_topic"][0])):
        return Inputs(scan, moving[0], static, moving)
    return Inputs(scan, _pick(bag, "odom_topic", settings.odom_topic, scan.name), static, moving)


def _pick(bag: Bag, setting: str, given: str | None, neighbour: str) -> Topic:
    type_name, usual = SENSORS[setting]
    topics = bag.of_type(type_name)
    if given:
        allowed = topics + bag.of_type(TRANSFORMS) * (setting == "odom_topic")
        if named := [topic for topic in allowed if topic.name == f"/{given.strip().strip('/')}"]:
            return named[0]
        if topics:
            raise _choice(bag, f"it has no {type_name} on {given}", setting, topics)
    if not topics:
        raise lacking(bag, type_name, setting)
    by_name, spaces = {topic.name: topic for topic in topics}, _namespaces(neighbour)
    for name in (space + name for space in spaces for name in usual):
        if name in by_name:
            return by_name[name]
    near = next(found for s in spaces if (found := [t for t in topics if t.name.startswith(s)]))
    for name in usual:
        if len(alike := [topic for topic in near if topic.name.endswith(f"/{name}")]) == 1 and all(
            other.name.startswith(alike[0].name.removesuffix(name)) for other in near
        ):
            return alike[0]
    if len(near) > 1:
        raise _choice(bag, f"it has several topics of {type_name}", setting, near)
    return near[0]


def lacking(bag: Bag, type_name: str, setting: str) -> InputError:
    held = [f"{topic.name} ({topic.type})" for topic in sorted(bag.counts)]
    cause = f"replay needs a topic of {type_name} ({as_option(setting, 'NAME')})"
    return refusal(
        bag.path, "; ".join([f"{cause}, and it has only {_some(held, ', ')}", *bag.losses])
    )


def _choice(bag: Bag, cause: str, setting: str, topics: Sequence[Topic]) -> InputError:
    options = [as_option(setting, topic.name) for topic in topics]
    return refusal(bag.path, f"{cause}; give {_some(options, ' or ')}")


def _some(words: list[str], joint: str) -> str:
    more = [f"{len(words) - _MOST_NAMED} more"] * (len(words) > _MOST_NAMED)
    return joint.join(words[:_MOST_NAMED] + more)


def _leaf(topic: Topic) -> str:
    return topic.name.rpartition("/")[2]


def _namespaces(name: str) -> list[str]:
    """Return those that hold a topic, innermost first, each ending in a slash."""
    parts = name.strip("/").split("/")[:-1]
    return ["/".join(["", *parts[:depth], ""]) for depth in range(len(parts), -1, -1)]


def _beside(topics: list[Topic], name: str) -> list[Topic]:
    """Robots may use the same frame names, each on its own tf topics."""
    for space in _namespaces(name):
        if own := [topic for topic in topics if topic.name == space + _leaf(topic)]:
            return own
    return topics if len(topics) == 1 else []
