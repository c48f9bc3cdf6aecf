"""The signals that end a run in good order."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterable, Iterator

# Ctrl-Z too: it would freeze a launch's processes all at once, with the wheels still turning.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


@contextlib.contextmanager
def only_noted(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Meanwhile, these signals interrupt nothing, and are added to the list."""
    noted: list[int] = []
    before = {n: signal.signal(n, lambda number, _: noted.append(number)) for n in numbers}
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
