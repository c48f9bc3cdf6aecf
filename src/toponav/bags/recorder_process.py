"""The recorder of a run's nodes: `python -m toponav.bags.recorder_process BAG`."""

from __future__ import annotations

import logging
import math
import os
import sys
import time
from pathlib import Path

from toponav.bags.link import Receiver
from toponav.signals import STOP_SIGNALS, only_noted

_LAST_WORDS_S = 10.0  # that the nodes have to finish, once the run is stopping


def record(folder: Path, asked: list[int]) -> None:
    parent, receiver, deadline_s = os.getppid(), Receiver(), math.inf

    from toponav.bags.recorder import Recorder  # slow, and a short run may end meanwhile

    recorder = Recorder(folder)
    while time.monotonic() < deadline_s:
        if entry := receiver.next(0.1):
            recorder.write(entry)
        recorder.flush_if_due()
        if asked or os.getppid() != parent:
            deadline_s = min(deadline_s, time.monotonic() + _LAST_WORDS_S)
            if receiver.idle:
                break
    recorder.close()


if __name__ == "__main__":
    logging.basicConfig(format="toponav: %(message)s")
    with only_noted(STOP_SIGNALS) as signals:
        record(Path(sys.argv[1]), signals)
