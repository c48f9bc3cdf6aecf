"""Records of a run that stay within a size however long it lasts, by growing evenly coarser."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from toponav.geometry import Array

_ROUNDING_S = 1e-4  # so that a step at 0.3 s falls in the fourth tenth
_ROOM = 0.75  # of the limit is left in use after thinning, so that it is rare


class Timed(Protocol):
    @property
    def t_s(self) -> float: ...


T = TypeVar("T", bound=Timed)


class Thinned(Generic[T]):
    """About one item a period. The period doubles when their weight passes `limit`."""

    def __init__(
        self,
        period_s: float,
        limit: int,
        weigh: Callable[[T], int] = lambda item: 1,
        merge: Callable[[T, T], T] = lambda earlier, later: earlier,
    ) -> None:
        self.items: list[T] = []
        self.period_s = period_s
        self.due_s = 0.0  # when the next period begins
        self._limit, self._weigh, self._merge, self._weight = limit, weigh, merge, 0

    def add(self, item: T) -> None:
        self.items.append(item)
        self._weight += self._weigh(item)
        if self._weight > self._limit:
            self._thin()
            while self._weight > _ROOM * self._limit and len(self.items) > 1:
                self.period_s *= 2
                self._thin()
        self.due_s = (self._slot(item) + 1) * self.period_s - _ROUNDING_S

    def _slot(self, item: T) -> int:
        return math.floor((item.t_s + _ROUNDING_S) / self.period_s)

    def _thin(self) -> None:
        slots = itertools.groupby(self.items, self._slot)
        self.items = [functools.reduce(self._merge, own) for _, own in slots]
        self._weight = sum(map(self._weigh, self.items))


class Changes(NamedTuple):
    """Writes to a table, in order of time."""

    t_s: Array  # (C,)
    ids: Array  # (C,) which row
    rows: Array  # (C, W), all NaN for one that is gone


class History:
    """A table over time. Past `limit` changes, those of a row within one period become one."""

    def __init__(self, width: int, limit: int) -> None:
        self.period_s = 0.0  # until changes are merged
        self._limit, self._count, self._rows = limit, 0, 0
        self._table: Array = np.empty((0, width))
        self._log = [Changes(np.empty(0), np.empty(0, np.int64), self._table)]

    def note(self, t_s: float, table: Array) -> None:
        before, shared = self._table, min(len(self._table), len(table))
        differs = np.flatnonzero((before[:shared] != table[:shared]).any(axis=1))
        if not len(differs) and len(before) == len(table):
            return
        ids = np.concatenate((differs, np.arange(shared, max(len(before), len(table)))))
        rows, kept = np.full((len(ids), table.shape[1]), np.nan), ids < len(table)
        rows[kept] = table[ids[kept]]
        self._table, self._count = table, self._count + len(ids)
        self._log.append(Changes(np.full(len(ids), t_s), ids, rows))
        if len(self._log) > 1_000:  # small arrays take more room than their rows
            self._log = [self.changes()]
        self._rows = max(self._rows, len(table))  # each of which is written once at least
        if self._count > self._limit + 2 * self._rows:
            self.period_s = self.period_s or 0.5
            self._merge()
            while self._count > _ROOM * self._limit + self._rows:
                self.period_s *= 2
                self._merge()

    def changes(self) -> Changes:
        return Changes(*map(np.concatenate, zip(*self._log, strict=True)))

    def _merge(self) -> None:
        t_s, ids, rows = self.changes()
        slot = (t_s // self.period_s).astype(np.int64)
        keys = slot * (ids.max() + 1) + ids
        last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        first_s = t_s[np.searchsorted(slot, slot[last])]
        self._log, self._count = [Changes(first_s, ids[last], rows[last])], len(last)
