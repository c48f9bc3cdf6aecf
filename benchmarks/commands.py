"""Each command on a usual input, and on one ten times as large.

python -m benchmarks.commands [NAME ...]
"""

import argparse
import os
import tempfile
import time

from benchmarks.show_time import TOPONAV, measure

# Each has its usual N. A later one may read what an earlier one wrote for the same N.
COMMANDS = {
    "eval": ("eval --world warehouse --trips {n} --out e{n} --record bag{n} --memory m{n}", 3),
    "replay": ("replay bag{n} --out r{n}", 3),
    "check": ("replay bag{n} --check", 3),
    "show": ("show m{n} --out s{n}", 3),
    "sim": ("sim --world office --robot jackal --trips {n}", 1),
    "compare": ("compare --world office --trips {n} --out c{n}", 100),
    "train": ("train --robot jackal --courses 10 --steps {n} --out t{n}", 6400),
}


def timed(words):
    """Return wall and processor seconds, and the largest process's peak megabytes."""
    started_s = time.monotonic()
    _, spent_s, peak_mb = measure([*TOPONAV, *words.split()])
    return time.monotonic() - started_s, spent_s, peak_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(COMMANDS))
    names = parser.parse_args().names
    print(f"`--help` takes {sorted(timed('--help')[0] for _ in range(9))[4]:.2f} s.\n")
    print("| Command | N | Seconds | Processor seconds | Peak MB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for words, n in map(COMMANDS.get, names):
            runs = zip(timed(words.format(n=n)), timed(words.format(n=10 * n)), strict=True)
            cells = " | ".join(f"{small:.1f}, {large:.1f}" for small, large in runs)
            print(f"| `{words.format(n='N')}` | {n}, {10 * n} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
