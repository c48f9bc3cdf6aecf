"""What a bag that toponav recorded adds to a replay: its settings, goals and decisions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from toponav import messages as m
from toponav.bags.ordering import SET_BACK_S
from toponav.bags.reader import Bag
from toponav.bags.recording import Recording
from toponav.bags.standard import CLOUD
from toponav.bags.topics import TOPICS
from toponav.mapping.mapper import Mapper
from toponav.packing import Packed
from toponav.planning.trip import Tour
from toponav.settings import ReplaySettings, Settings

# What the mapper was told, and what the report shows of the stages that are not run again.
_TOLD = tuple(kind for kind in Mapper.INPUTS if kind not in (m.Sweep, m.MapRequest))
_SHOWN = (m.Goal, Tour, m.Outcome, m.Route, m.Wanted, m.GuardState)


def as_recorded(bag: Bag, given: ReplaySettings, folder: Path) -> ReplaySettings:
    """Return the run's settings, but for those given. Its files are unpacked into `folder`."""
    recorded = Recording(bag).unpack(folder, given)
    return given.model_copy(
        update={name: getattr(recorded, name) for name in Settings.model_fields}
    )


def with_decisions(
    bag: Bag, readings: Iterable[m.Message], given: ReplaySettings
) -> Iterator[m.Message]:
    """Yield among the readings what was said on the robot, stamped with when it was said."""
    may_be_elsewhere = bool(given.memory or given.map or given.start)
    said = _said(bag, _TOLD + _SHOWN * bool(given.out) + (m.Location,) * may_be_elsewhere)
    due = next(said, None)
    before_s, offset_s = -math.inf, 0.0  # the bag's own time never goes back

    def until(stamp_s: float) -> Iterator[m.Message]:
        nonlocal due
        while due and due.stamp_s - offset_s <= stamp_s:
            due.stamp_s = max(due.stamp_s - offset_s, before_s)
            yield due
            due = next(said, None)

    for reading in readings:
        if reading.stamp_s < before_s - SET_BACK_S:
            offset_s, before_s = offset_s + before_s - reading.stamp_s, reading.stamp_s
        yield from until(reading.stamp_s)
        before_s = reading.stamp_s
        yield reading
    yield from until(math.inf)


def _said(bag: Bag, kinds: Iterable[type[m.Message]]) -> Iterator[m.Message]:
    recording, kind_on = Recording(bag), {TOPICS[kind.__name__]: kind.__name__ for kind in kinds}
    for topic, time_ns, cloud in bag.messages(t for t in bag.of_type(CLOUD) if t.name in kind_on):
        message = recording.message(Packed.of_cloud(kind_on[topic.name], cloud))
        if isinstance(message, Tour):
            message = m.Goal(0.0, message.goal_id, message.map_from_goal, message.frame)
        message.stamp_s = time_ns / 1e9
        yield message
