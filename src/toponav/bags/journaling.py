"""Recording a navigator in its own process, where time is simulated and nothing can be late."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from toponav.bags import baggage
from toponav.bags.journal import Journal, Journaled
from toponav.bags.recorder import Recorder
from toponav.navigator import Navigator
from toponav.settings import Settings


@contextlib.contextmanager
def recording(navigator: Navigator, settings: Settings, folder: Path) -> Iterator[None]:
    """Enter it before the navigator is told anything."""
    with contextlib.closing(Recorder(folder)) as recorder:
        journals = {name: Journal(name, recorder.write) for name in navigator.stages}
        baggage.begin(journals["mapper"], settings)
        navigator.join({n: Journaled(navigator.stages[n], own) for n, own in journals.items()})
        yield
        for journal in journals.values():
            journal.end("close")
