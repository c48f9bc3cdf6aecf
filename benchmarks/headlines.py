"""A sample of each headline benchmark, printed beside its aim. `make bench` runs it.

python -m benchmarks.headlines DATA [NAME ...]

DATA holds `maps`, `barn`, and in `bags`, `intel_lab` and `intel_lab_reference.csv`.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Each name's aim, and its commands. These count processor time. The longest are first.
TWO_AT_A_TIME = {
    "learning": (
        "85% of the gap closed, 3% over with no troubles, and 10% after a change",
        "benchmarks.learning --sites 1 --compare-on 1 --planners --jobs 1 --runs {scratch}",
    ),
    "trips": (
        "Every trip arrives, with no contact",
        "benchmarks.trips {data}/maps --seeds 1 --trips 8",
    ),
    "barn": (
        "0.498 for the follower and 0.49 for the policy, with no contact",
        "benchmarks.barn {data}/barn --runs 1",
        "benchmarks.barn {data}/barn --runs 1 --controller learned",
    ),
    "training": (
        "0.45 on BARN, within ten minutes from scratch",
        "toponav train --minutes 1 --courses 100 --out {scratch}",
        "benchmarks.barn {data}/barn --runs 1 --controller {scratch}/policy.onnx",
        "benchmarks.env_speed",
    ),
    "people": ("98% arrive, with no contact", "benchmarks.people --seeds 1 --robot jackal"),
    "routes": (
        "1,000 times the grid search on nav2_warehouse, and 20 times Dijkstra on a million nodes",
        "benchmarks.routes {data}/maps --only nav2_warehouse",
        "benchmarks.scale --seeds 1",
    ),
    "replay": (
        "100 times real time",
        "benchmarks.replay_speed",
        "benchmarks.intel_lab {data}/bags/intel_lab {data}/bags/intel_lab_reference.csv",
    ),
    "graph": ("20 times less driving than plain Q", "benchmarks.graph_learning --seeds 2"),
    "step": ("0.5 ms at the 99th percentile", "benchmarks.control_step --seeds 1"),
}
IN_REAL_TIME = {
    "weight": ("15% of a core, 450 MB, 5 ms and 3 s", "benchmarks.robot_load --seconds 40"),
    "stops": ("0.5 s from any fault to a zero", "benchmarks.stops --repeats 1"),
}


def run(name, data):
    """Print a benchmark's figures, and return whether it ran to its end."""
    aim, *commands = (TWO_AT_A_TIME | IN_REAL_TIME)[name]
    started_s, said, ran = time.monotonic(), "", True
    with tempfile.TemporaryDirectory() as scratch:
        for command in commands:
            words = [word.format(data=data, scratch=scratch) for word in command.split()]
            done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
            said += f"\n`{' '.join(words)}`\n\n{done.stdout.strip()}\n"
            if done.returncode:
                said, ran = f"{said}FAILED: {done.stderr}", False
    print(f"## {name}, in {time.monotonic() - started_s:.0f} s\n\nAim: {aim}.\n{said}", flush=True)
    return ran


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=[*TWO_AT_A_TIME, *IN_REAL_TIME])
    given = parser.parse_args()
    if missing := [name for name in ("maps", "barn", "bags") if not (given.data / name).is_dir()]:
        parser.error(f"{given.data} has no {' or '.join(missing)}; see docs/benchmarks.md")
    if unknown := set(given.names) - {*TWO_AT_A_TIME, *IN_REAL_TIME}:
        parser.error(f"no benchmark is named {min(unknown)}")
    job, ran = functools.partial(run, data=given.data), []
    for group, at_once in ((TWO_AT_A_TIME, 2), (IN_REAL_TIME, 1)):
        with ThreadPoolExecutor(at_once) as pool:
            ran += pool.map(job, [name for name in group if name in given.names])
    sys.exit(not all(ran))


if __name__ == "__main__":
    main()
