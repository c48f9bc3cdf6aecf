"""The values of one sweep, and a heap of the nodes that wait to pass theirs on.

It is made once and reused, so a sweep takes time only for the nodes that it reaches. numba's own
heapq is slower, and cannot move a node that is already waiting.
"""

import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.jit import leaf

# A label counts only in the sweep that wrote it. `slot` is its place in the heap, or 0.
_LABEL = np.dtype([("value_m", "f8"), ("sweep", "i8"), ("via", "i4"), ("slot", "i4")], align=True)
_ENTRY = np.dtype([("bound_m", "f8"), ("node", "i8")], align=True)
SWEEP, WAITING = 0, 1


class Agenda(NamedTuple):
    labels: Array  # by node
    heap: Array  # from 1
    counts: Array  # the number of this sweep, and how many nodes wait


def agenda_for(nodes: int) -> Agenda:
    return Agenda(np.zeros(nodes, _LABEL), np.zeros(nodes + 2, _ENTRY), np.zeros(2, np.int64))


@leaf
def restart(agenda: Agenda) -> None:
    agenda.counts[SWEEP] += 1
    agenda.counts[WAITING] = 0


@leaf
def value_of(agenda: Agenda, node: int) -> float:
    label = agenda.labels[node]
    return float(label["value_m"]) if label["sweep"] == agenda.counts[SWEEP] else math.inf


@leaf
def improve(agenda: Agenda, node: int, value_m: float, via: int, bound_m: float) -> None:
    """Give a node a lower value, and queue it by `bound_m`."""
    labels, heap, counts = agenda
    label = labels[node]
    slot = label["slot"] if label["sweep"] == counts[SWEEP] else 0
    label["value_m"], label["sweep"], label["via"] = value_m, counts[SWEEP], via
    if slot == 0:
        counts[WAITING] += 1
        slot = counts[WAITING]
    while slot > 1 and heap[slot >> 1]["bound_m"] > bound_m:
        heap[slot] = heap[slot >> 1]
        labels[heap[slot]["node"]]["slot"] = slot
        slot >>= 1
    heap[slot]["bound_m"], heap[slot]["node"], label["slot"] = bound_m, node, slot


@leaf
def drop_first(agenda: Agenda) -> None:
    """Take `heap[1]`, the node with the least bound, off the heap."""
    labels, heap, counts = agenda
    first, last = heap[1]["node"], counts[WAITING]
    counts[WAITING] -= 1
    bound_m, slot = heap[last]["bound_m"], 1
    while 2 * slot < last:
        child = 2 * slot + (heap[2 * slot + 1]["bound_m"] < heap[2 * slot]["bound_m"])
        if heap[child]["bound_m"] >= bound_m:
            break
        heap[slot] = heap[child]
        labels[heap[slot]["node"]]["slot"] = slot
        slot = child
    heap[slot] = heap[last]
    labels[heap[slot]["node"]]["slot"] = slot
    labels[first]["slot"] = 0
