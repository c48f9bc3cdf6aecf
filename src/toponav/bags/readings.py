"""Any robot's bag as what the stages take: a mount, then scans and odometry on one clock."""

from __future__ import annotations

import itertools
import math
import statistics
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from toponav.bags.inputs import find_inputs, lacking
from toponav.bags.lidar_mount import find_mount
from toponav.bags.ordering import SET_BACK_S, Reading, in_order
from toponav.bags.reader import Bag, Entry, Topic
from toponav.bags.storage import Record
from toponav.files import refusal
from toponav.geometry import wrap
from toponav.messages import Odometry
from toponav.sensing import standard
from toponav.sensing.standard import ODOMETRY, TRANSFORMS, frame_of, seconds
from toponav.settings import MAX_COORDINATE_M, ReplaySettings

_HEAD = 50  # messages of a topic, from which its frames and clock are learned
_HEAD_OF_TRANSFORMS = 5000
_ODOMETRY_STEP_NS = 30_000_000
_STAMP = struct.Struct("<4xiI")  # after CDR's encapsulation, or ROS 1's sequence number
_FASTEST = 100.0  # m/s or rad/s
_FARTHEST_M = 100 * MAX_COORDINATE_M  # odometry may be in UTM coordinates


class Readings:
    """Can be iterated any number of times. `notes` says what was assumed or worked out."""

    def __init__(self, bag: Bag, settings: ReplaySettings) -> None:
        self._bag, self.notes = bag, list[str]()
        self.inputs = inputs = find_inputs(bag, settings)
        scans = self._head(inputs.scan)
        frames = Counter(frame_of(entry.message) for entry in scans)
        self.lidar_frame = frames.most_common(1)[0][0]
        if len(frames) > 1:
            self.notes.append(f"{inputs.scan.name} has several frames; using {self.lidar_frame}")
        self._link: tuple[str, str] | None = None
        if inputs.odometry.type == TRANSFORMS:
            odometry = self._find_link()
        else:
            odometry = self._head(inputs.odometry)
        self.base_frame = standard.base_frame_of(odometry[0].message)
        self._unstamped = self._find_unstamped(scans, odometry)
        self._odometry_shift_s = 0.0  # while it is sought
        self._odometry_shift_s = self._find_shift_s()
        frames_used = (self.base_frame, self.lidar_frame)
        self.mount, note, is_sure = find_mount(bag, inputs, frames_used, self, settings)
        self.notes += [note] if note else []
        self.mount_doubt = "" if is_sure else note

    def refuse_doubtful_mount(self) -> None:
        if self.mount_doubt:
            raise refusal(self._bag.path, f"--memory might learn a wrong map: {self.mount_doubt}")

    def __iter__(self) -> Iterator[Reading]:
        return in_order(reading for _, reading in self._timed())

    def _timed(self) -> Iterator[tuple[float, Reading]]:
        """Yield the readings as they were recorded, each with the time of that."""
        before: Odometry | None = None
        records = self._bag.raw((self.inputs.odometry, self.inputs.scan))
        for entry in self._bag.decoded(_thinned(records)):
            if entry.topic == self.inputs.scan:
                if frame_of(entry.message) == self.lidar_frame:
                    scan = standard.from_scan(entry.message)
                    scan.stamp_s = self._stamp_s(entry)
                    yield entry.time_ns / 1e9, scan
                continue
            for one in self._links(entry) if self._link else (entry,):
                odometry = (_from_link if self._link else standard.from_odometry)(one.message)
                odometry.stamp_s = self._stamp_s(one) + self._odometry_shift_s
                if math.hypot(*odometry.odom_from_base) < _FARTHEST_M:  # and so no NaN
                    velocity = math.hypot(odometry.speed_mps, odometry.yaw_rate_radps)
                    if self._link or not velocity < _FASTEST:
                        odometry.speed_mps, odometry.yaw_rate_radps = _velocity(before, odometry)
                    yield entry.time_ns / 1e9, (before := odometry)

    def _head(self, topic: Topic) -> list[Entry]:
        if not (head := list(itertools.islice(self._bag.messages([topic]), _HEAD))):
            raise refusal(self._bag.path, f"no message on {topic.name} can be decoded")
        return head

    def _links(self, entry: Entry) -> list[Entry]:
        links = entry.message.transforms
        return [entry._replace(message=link) for link in links if _ends(link) == self._link]

    def _find_link(self) -> list[Entry]:
        """With no Odometry topic, follow the transform that leaves the odometry frame."""
        topic = self.inputs.odometry
        head = list(itertools.islice(self._bag.messages([topic]), _HEAD_OF_TRANSFORMS))
        ends = {_ends(link) for entry in head for link in entry.message.transforms}
        found = [pair for pair in ends if pair[0].rpartition("/")[2].startswith("odom")]
        if len(found) > 1:  # robots that share a topic have a prefix each
            prefix = self.lidar_frame.rpartition("/")[0]
            found = [pair for pair in found if pair[0].rpartition("/")[0] == prefix]
        if len(found) != 1:
            raise lacking(self._bag, ODOMETRY, "odom_topic")
        self._link = parent, child = found[0]
        self.notes.append(f"odometry is the transform from {parent} to {child} on {topic.name}")
        return [link for entry in head for link in self._links(entry)][:_HEAD]

    def _find_unstamped(self, *heads: list[Entry]) -> set[str]:
        found = set()
        for head in heads:
            if len(head) > 1 and len({seconds(e.message.header.stamp) for e in head}) == 1:
                found.add(name := head[0].topic.name)
                self.notes.append(f"the stamps on {name} stand still; using the times of recording")
        return found

    def _stamp_s(self, entry: Entry) -> float:
        if entry.topic.name in self._unstamped:
            return entry.time_ns / 1e9
        return seconds(entry.message.header.stamp)

    def _find_shift_s(self) -> float:
        """Return what puts odometry on the lidar's clock, if the two are on different ones.

        Stamps may be in simulated time, so they are compared where they were recorded together.
        """
        shifts_s, odometry, period_s = list[float](), None, 0.0
        for recorded_s, reading in self._timed():
            if isinstance(reading, Odometry):
                period_s = abs(reading.stamp_s - odometry[1]) if odometry else 0.0
                odometry = (recorded_s, reading.stamp_s)
            elif odometry:
                shifts_s.append(reading.stamp_s - odometry[1] - (recorded_s - odometry[0]))
                if len(shifts_s) == _HEAD:
                    break
        if min(map(abs, shifts_s), default=0.0) < SET_BACK_S + 2 * period_s:
            return 0.0
        shift_s = statistics.median(shifts_s)
        way = "behind" if shift_s > 0 else "ahead of"
        self.notes.append(
            f"stamps on {self.inputs.odometry.name} are {abs(shift_s):.2f} s {way} those on "
            f"{self.inputs.scan.name}; they are moved to match"
        )
        return shift_s


def _thinned(records: Iterable[Record]) -> Iterator[Record]:
    """Pass over fast odometry before it is decoded, which would take longer than the mapping."""
    kept_ns = -math.inf
    for record in records:
        topic, _, data = record
        if topic.type == ODOMETRY and len(data) >= _STAMP.size:
            sec, nanosec = _STAMP.unpack_from(data)
            is_little_endian = topic.encoding == "ros1" or data[1] == 1
            if is_little_endian and 0 < sec * 10**9 + nanosec - kept_ns < _ODOMETRY_STEP_NS:
                continue
            kept_ns = sec * 10**9 + nanosec
        yield record


def _ends(link: Any) -> tuple[str, str]:
    return frame_of(link), standard.base_frame_of(link)


def _from_link(link: Any) -> Odometry:
    return Odometry(0.0, standard.from_transform(link.transform), 0.0, 0.0)


def _velocity(before: Odometry | None, after: Odometry) -> tuple[float, float]:
    if before is None or not (elapsed_s := after.stamp_s - before.stamp_s) > 1e-3:
        return 0.0, 0.0
    step = before.odom_from_base.inverse() @ after.odom_from_base
    return step.x / elapsed_s, wrap(step.yaw) / elapsed_s
