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
    environment, started_s = layout.full_environment(), {}

    def start(name: str, command: list[str]) -> subprocess.Popen[bytes]:
        started_s[name] = time.monotonic()
        # Their own sessions keep a terminal's Ctrl-C from reaching one that is still importing.
        return subprocess.Popen([*command, *ros_args], env=environment, start_new_session=True)

    processes = {name: start(name, command) for name, command in layout.commands.items()}
    ended: list[str] = []
    while not (asked or ended):
        time.sleep(0.05)
        for name in [name for name, process in processes.items() if process.poll() is not None]:
            status, lived_s = processes[name].returncode, time.monotonic() - started_s[name]
            if name == RECORDER:
                del processes[name]
                if not (asked or ended):
                    _say("the recorder has died; the run goes on without it")
            elif not asked and (again := layout.successor(name, status, lived_s)):
                _say(f"the {name} process has died; starting it again")
                processes[name] = start(name, again)
            else:
                ended.append(name)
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
        _say(f"the {ended[0]} process died of signal {-status}")
    return status if status >= 0 else 1


def _say(news: str) -> None:
    print(f"toponav: {news}", file=sys.stderr)
