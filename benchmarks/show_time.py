"""Processor time and memory of `toponav show --out`, on memories made from maps.

python -m benchmarks.show_time MAP.yaml [MAP.yaml ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOPONAV = [sys.executable, "-m", "toponav"]


def measure(command):
    """Return what a command prints, its processor seconds and its peak megabytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{said}")
    return said, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def row(path, trips):
    with tempfile.TemporaryDirectory() as scratch:
        memory, out = Path(scratch, "memory"), Path(scratch, "out")
        known = ["--world", path, "--map", path, "--memory", memory]
        measure([*TOPONAV, "eval", *known, "--trips", str(trips)])
        show = [*TOPONAV, "show", memory, "--out", out]
        measure(show)  # compiles what has not been cached
        said, spent_s, peak_mb = measure(show)
        page_mb = (out / "report.html").stat().st_size / 1e6
    told = dict(line.split(": ", 1) for line in said.splitlines() if ": " in line)
    return (
        f"| {path.parent.name} | {told['Floor seen']} | {told['Edges']} | {spent_s:.1f} "
        f"| {peak_mb:.0f} | {page_mb:.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, nargs="+")
    parser.add_argument("--trips", type=int, default=3)
    arguments = parser.parse_args()
    print("| Map | Floor | Edges | Seconds | Peak MB | Report, MB |\n|---|---|---|---|---|---|")
    for path in arguments.maps:
        print(row(path, arguments.trips), flush=True)


if __name__ == "__main__":
    main()
