"""Reading one of our own bags: how the run began, and each stage's journal."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from toponav.bags import baggage, topics
from toponav.bags.journal import Action, Entry
from toponav.bags.reader import Bag
from toponav.bags.standard import CLOUD, STRING
from toponav.files import refusal
from toponav.messages import Message
from toponav.packing import Packed, unpack
from toponav.settings import STAGES, RobotSettings, Settings

_KIND_OF = {name: kind for kind, name in topics.TOPICS.items()}
_MOST_GAPS = 20  # listed, beyond the first of each stage


class Gap(NamedTuple):
    stage: str
    after_s: float | None  # the time of its last entry before the gap, if it has one
    what: str


def is_ours(bag: Bag) -> bool:
    return any(topic.name in (topics.SETTINGS, topics.STEPS) for topic in bag.counts)


class Recording:
    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self.gaps: list[Gap] = []  # found so far by `entries`

    def unpack(self, folder: Path, given: Settings | None = None) -> RobotSettings:
        """Return the settings that the run began with, but for those set in `given`.

        Its robot, maps, policy and memory are written into `folder`, which must be empty.
        """
        headings = (text.data for _, text in self._read([topics.SETTINGS], STRING))
        if (heading := next(headings, None)) is None:
            lost = "its settings are lost" if is_ours(self._bag) else "toponav did not record it"
            raise refusal(self._bag.path, f"this bag cannot be repeated: {lost}")
        clouds = self._read([topics.FILES], CLOUD)
        pieces = (unpack(topics.Piece, Packed.of_cloud("", cloud)) for _, cloud in clouds)
        with self._explaining():
            settings = baggage.unpack_into(folder, self._bag.path, heading, pieces)
        names = given.model_fields_set & Settings.model_fields.keys() if given else ()
        return settings.model_copy(update={name: getattr(given, name) for name in names})

    def messages(self, kinds: Collection[type[Message]]) -> Iterator[Message]:
        """Yield those of some kinds, in the order in which they were first taken or said."""
        for name, cloud in self._read([topics.TOPICS[kind.__name__] for kind in kinds], CLOUD):
            yield self.message(Packed.of_cloud(_KIND_OF[name], cloud))

    def message(self, packed: Packed) -> Message:
        try:
            return unpack(topics.KINDS[packed.kind], packed)
        except Exception:  # entering a context for every message would double the cost
            with self._explaining():
                raise

    def entries(self) -> Iterator[Entry]:
        """Yield the whole entries of all five journals, each stage's in its own order."""
        recent: dict[float, Packed] = {}
        latest: dict[str, topics.Step] = {}
        with self._explaining():
            for name, cloud in self._read([topics.STEPS, *_KIND_OF], CLOUD):
                if name == topics.STEPS:
                    step = unpack(topics.Step, Packed.of_cloud("", cloud))
                    if entry := self._resolve(step, latest.get(step.stage), recent):
                        yield entry
                    latest[step.stage] = step
                else:
                    serial, packed = _numbered(Packed.of_cloud(_KIND_OF[name], cloud))
                    recent[serial] = packed
                    if len(recent) > topics.WINDOW:
                        del recent[next(iter(recent))]
        for stage in STAGES:
            if (last := latest.get(stage)) is None:
                self.gaps.append(Gap(stage, None, "nothing was recorded"))
            elif last.action != "close":
                self.gaps.append(Gap(stage, last.stamp_s, "the record ends before the run did"))

    def _resolve(
        self, step: topics.Step, before: topics.Step | None, recent: dict[float, Packed]
    ) -> Entry | None:
        if step.stage not in STAGES:
            raise ValueError("a step is of no stage")
        serials, what = step.taken.tolist() + step.said.tolist(), ""
        whole = all(serial in recent for serial in serials)
        if skipped := step.number - (before.number + 1 if before else 0):
            what = f"{skipped} steps are missing" if skipped > 0 else "steps are out of order"
        elif not whole:
            what = "a step's messages are missing"
        if what and (len(self.gaps) < _MOST_GAPS or step.stage not in {g.stage for g in self.gaps}):
            self.gaps.append(Gap(step.stage, before.stamp_s if before else None, what))
        if not whole:
            return None
        messages, taken = [recent[serial] for serial in serials], len(step.taken)
        head = (step.stage, step.number, cast(Action, step.action), step.stamp_s)
        return Entry(*head, messages[:taken], messages[taken:])

    def _read(self, names: Iterable[str], type_name: str) -> Iterator[tuple[str, Any]]:
        wanted = set(names)
        chosen = [topic for topic in self._bag.of_type(type_name) if topic.name in wanted]
        if chosen:  # or the whole file would be read for nothing
            yield from ((topic.name, message) for topic, _, message in self._bag.messages(chosen))

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            cause = f"it is damaged, or another release made it ({error!r:.100})"
            raise refusal(self._bag.path, f"cannot read this recording: {cause}") from None
        except OSError as error:
            raise refusal(self._bag.path, f"cannot unpack this recording: {error}") from None


def _numbered(packed: Packed) -> tuple[float, Packed]:
    """Part a message from its serial number, which is its last column."""
    kind, (*fields, last), data = packed
    serial = Packed(kind, (last,), data).columns()[topics.SERIAL].item()
    return serial, Packed(kind, tuple(fields), data[: last[1]])
