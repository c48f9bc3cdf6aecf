"""A stage's own account of what it took, in what order, when it stepped, and what it said."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import ClassVar, Literal, NamedTuple

from toponav.messages import Message, Stage
from toponav.packing import Packed, pack

MOST_TAKEN = 256  # in an entry: a stage that is not stepping still takes its inputs
Action = Literal["begin", "take", "step", "close"]


class Entry(NamedTuple):
    stage: str
    number: int  # from 0 for each stage, so that a missing one shows
    action: Action
    now_s: float
    taken: list[Packed]  # since the entry before
    said: list[Packed]

    @property
    def size_bytes(self) -> int:
        return sum(len(packed.data) + 100 * len(packed.fields) for packed in self.taken + self.said)


class Journal:
    def __init__(self, stage: str, write: Callable[[Entry], None]) -> None:
        self._stage, self._write = stage, write
        self._taken: list[Message] = []
        self._number, self._now_s = 0, 0.0

    def took(self, message: Message) -> None:
        """Only note it: the packing waits until the step's commands have gone out."""
        self._taken.append(message)
        if len(self._taken) >= MOST_TAKEN:
            self.end("take")

    def end(self, action: Action, now_s: float | None = None, said: Iterable[Message] = ()) -> None:
        """Finish an entry, by default at the time of the one before."""
        self._now_s = self._now_s if now_s is None else now_s
        taken, self._taken = list(map(pack, self._taken)), []
        number, self._number = self._number, self._number + 1
        self._write(Entry(self._stage, number, action, self._now_s, taken, list(map(pack, said))))


class Journaled:
    """A stage that keeps a journal."""

    INPUTS: ClassVar[tuple[type[Message], ...]] = ()  # those of the stage within

    def __init__(self, stage: Stage, journal: Journal) -> None:
        self._stage, self._journal = stage, journal

    def take(self, message: Message) -> None:
        self._journal.took(message)
        self._stage.take(message)

    def step(self, now_s: float) -> list[Message]:
        said: list[Message] = []
        try:
            said = self._stage.step(now_s)
        finally:  # a step that fails is the one most worth repeating
            self._journal.end("step", now_s, said)
        return said
