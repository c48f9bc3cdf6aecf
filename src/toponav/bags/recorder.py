"""Turns the stages' journals into a bag. A disk that fails ends the recording, and nothing else."""

from __future__ import annotations

import contextlib
import logging
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from toponav import messages as m
from toponav.bags import standard, topics
from toponav.bags.journal import Entry
from toponav.bags.standard import CLOUD, STRING, Topic
from toponav.bags.writer import BagWriter
from toponav.clouds import cloud_of
from toponav.packing import Packed, pack, unpack

FLUSH_EVERY_S = 1.0
_SETTINGS = Topic(topics.SETTINGS, STRING, 1, latched=True)
_TABLES = {kind: Topic(name, CLOUD) for kind, name in topics.TOPICS.items()}
_STEPS, _FILES = Topic(topics.STEPS, CLOUD), Topic(topics.FILES, CLOUD)
_SHOWN = ("Location", "Route", "Command", "GuardState")
_FLOAT64 = 8  # as a PointField's type
_log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bag: BagWriter | None = BagWriter(folder)
        self._serials: dict[Packed, int] = {}  # of the latest messages, oldest first
        self._serial = 0
        self._log_ns = 0
        self._clocks_s: dict[str, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
        self._untimed: list[Entry] = []
        self._begun = False
        self._frame = m.MAP_FRAME
        self._flushed_s = time.monotonic()

    def write(self, entry: Entry) -> None:
        self._begun |= entry.action == "begin"
        if entry.action == "begin" and not self._log_ns:  # dated with the first that has a time
            self._untimed.append(entry)
        elif self._bag:
            with self._ending_on_failure():
                self._advance(entry)
                self._write_untimed()
                self._write(entry)
            self.flush_if_due()

    def flush_if_due(self) -> None:
        if self._bag and (now_s := time.monotonic()) - self._flushed_s >= FLUSH_EVERY_S:
            self._flushed_s = now_s
            with self._ending_on_failure():
                self._bag.flush()

    def close(self) -> None:
        if self._bag:
            with self._ending_on_failure():
                self._write_untimed()
                # A run that never began would only stand in the way of the next try.
                self._bag.close() if self._begun else self._bag.discard()
        self._bag = None

    @contextlib.contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            bag, self._bag = self._bag, None
            _log.error("%s: the recording ends here: %s", self._folder, error.strerror)
            assert bag
            with contextlib.suppress(OSError):
                bag.close()

    def _advance(self, entry: Entry) -> None:
        """The bag's time is the stages', but for never running backwards."""
        before_s, offset_s = self._clocks_s[entry.stage]
        offset_s += max(before_s - entry.now_s, 0.0)
        self._clocks_s[entry.stage] = (entry.now_s, offset_s)
        self._log_ns = max(self._log_ns, round((entry.now_s + offset_s) * 1e9))

    def _write_untimed(self) -> None:
        while self._untimed:
            self._write(self._untimed.pop())

    def _write(self, entry: Entry) -> None:
        taken, said = entry.taken, entry.said
        if entry.action == "begin":
            heading, *pieces = said
            self._put(_SETTINGS, standard.text(unpack(topics.Heading, heading).json))
            for piece in pieces:
                self._put(_FILES, cloud_of(entry.now_s, piece))
            said = []
        inputs, outputs = (
            np.array([self._number(packed, entry.now_s) for packed in messages], float)
            for messages in (taken, said)
        )
        step = topics.Step(entry.now_s, entry.stage, entry.number, entry.action, inputs, outputs)
        shown = [packed for packed in said if packed.kind in _SHOWN]
        for packed in taken if entry.stage == "sensing" else shown:
            message = unpack(topics.KINDS[packed.kind], packed)
            if isinstance(message, m.Location):
                self._frame = message.frame
            for topic, data in standard.render(message, self._frame):
                self._put(topic, data)
        self._put(_STEPS, cloud_of(entry.now_s, pack(step)))

    def _number(self, packed: Packed, now_s: float) -> int:
        """Return a message's serial number. One that several stages saw is written once."""
        serials = self._serials
        if packed not in serials:
            serials[packed] = self._serial = self._serial + 1
            if len(serials) > topics.WINDOW // 2:  # the other half is room for one entry
                del serials[next(iter(serials))]
            kind, fields, data = packed
            fields += ((topics.SERIAL, len(data), _FLOAT64, 1),)
            numbered = Packed(kind, fields, data + struct.pack("<d", self._serial))
            self._put(_TABLES[kind], cloud_of(now_s, numbered))
        return serials[packed]

    def _put(self, topic: Topic, data: bytes) -> None:
        assert self._bag
        self._log_ns += 1  # so that the order of time and that of the file are one
        self._bag.write(topic, self._log_ns, data)
