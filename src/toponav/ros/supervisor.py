"""Runs a layout's processes, and stops them all when one ends or the user asks."""

from __future__ import annotations

import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from toponav.ros.layout import RECORDER, Layout
from toponav.signals import STOP_SIGNALS, only_noted

_GRACE_S = 15.0  # to save the site memory and write the results


def supervise(layout: Layout, ros_args: Sequence[str] = ()) -> int:
    """Return the exit status of the process that ended the run."""
    with only_noted(STOP_SIGNALS) as asked:
        return _run(layout, ros_args, asked)


def _run(layout: Layout, ros_args: Sequence[str], asked: list[int]) -> int:
    environment = layout.full_environment()
    # Their own sessions keep a terminal's Ctrl-C from reaching one that is still importing.
    processes = {
        name: subprocess.Popen([*command, *ros_args], env=environment, start_new_session=True)
        for name, command in layout.commands.items()
    }
    needed = {name: process for name, process in processes.items() if name != RECORDER}
    recorder = processes.get(RECORDER)
    while not asked and all(process.poll() is None for process in needed.values()):
        if recorder and recorder.poll() is not None:
            print("toponav: the recorder has died; the run goes on without it", file=sys.stderr)
            recorder = None
        time.sleep(0.05)
    ended = [name for name, process in needed.items() if process.poll() is not None]
    for process in processes.values():
        process.terminate()
        process.send_signal(signal.SIGCONT)
    for process in processes.values():
        try:
            process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            process.kill()
    if not ended:
        return max(next(iter(processes.values())).wait(), 0)
    status = processes[ended[0]].returncode
    if status < 0:
        print(f"toponav: the {ended[0]} process died of signal {-status}", file=sys.stderr)
    return status if status >= 0 else 1
