"""Time and memory of `toponav replay` on a long bag, and its error against the true track.

python -m benchmarks.replay_speed [--hours 1] [--world warehouse] [--bag FOLDER] [REPLAY OPTIONS]
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.bags import FORMATS, on_topics, sense, wander, write_bag
from toponav.messages import Scan
from toponav.sim.world_file import load_world

ODOMETRY_HZ, SCAN_HZ = 50, 10


def make_bag(path, world_name, hours, form):
    """Drive between random places at 0.5 m/s without a pause. Returns the true track (N, 2)."""
    world, period_s, truth = load_world(world_name, 0), 1 / ODOMETRY_HZ, []
    ticks = itertools.islice(wander(world, 0, period_s), round(hours * 3600 * ODOMETRY_HZ))
    every = ODOMETRY_HZ // SCAN_HZ

    def readings():
        for reading, pose in sense(
            world, ticks, period_s=period_s, scan_every=every, beams=720, range_max_m=12
        ):
            truth.extend(pose[:2] * isinstance(reading, Scan))
            yield reading

    write_bag(path, on_topics(readings()), form, "storage" if form == "mcap" else None)
    return np.reshape(truth, (-1, 2))


def timed(*arguments):
    """Return the command's processor and wall seconds, and its peak memory in MB."""
    began_s = time.perf_counter()
    # Started by a small process, since a child's peak memory counts that of its parent.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "u = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "toponav", *map(str, arguments)]
    *said, last = subprocess.check_output(command, text=True).splitlines()
    print(*said[:1])
    return float(last.split()[0]), time.perf_counter() - began_s, float(last.split()[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=1.0)
    parser.add_argument("--world", default="warehouse")
    parser.add_argument("--form", choices=FORMATS, default="mcap")
    parser.add_argument("--bag", type=Path, help="Keep the bag here, or use the one that is here.")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        bag, out = arguments.bag or Path(scratch, "bag"), Path(scratch, "out")
        truth_file = bag.with_name(f"{bag.name}.npy")
        if not bag.exists():
            np.save(truth_file, make_bag(bag, arguments.world, arguments.hours, arguments.form))
        truth = np.load(truth_file)
        spent_s, wall_s, peak_mb = timed("replay", bag, "--out", out, *options)
        track = np.loadtxt(out / "trajectory.csv", delimiter=",", skiprows=1)[:, 2:4]
    error_m = np.hypot(*(track - truth).T)
    print(
        f"{len(truth) / SCAN_HZ / 3600:g} h in {spent_s:.1f} s of processor time ({wall_s:.1f} s "
        f"wall): {len(truth) / SCAN_HZ / spent_s:.0f} times real time, {peak_mb:.0f} MB; "
        f"error {np.sqrt(np.mean(error_m**2)):.3f} m RMS, {error_m.max():.3f} m at most"
    )


if __name__ == "__main__":
    main()
