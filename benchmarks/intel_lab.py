"""Localisation on the Intel Research Lab log, against its reference track.

python -m benchmarks.intel_lab BAG REFERENCE.csv
"""

import argparse
import contextlib
import time
from pathlib import Path

import numpy as np

from toponav.bags.reader import Bag
from toponav.bags.readings import Readings
from toponav.experiments.replay_run import Run
from toponav.messages import Odometry
from toponav.rehearsal import rehearse
from toponav.settings import ReplaySettings


def localise(path):
    """Return the final estimate (N, 2) at each scan, as `replay` gives it, and the odometry."""
    settings = ReplaySettings(bag=path)
    with Bag(path) as bag:
        readings = Readings(bag, settings)
        with contextlib.closing(Run(settings, readings.mount, keeps_story=True)) as run:
            run.play(readings)
        odometry = [one.odom_from_base[:2] for one in readings if isinstance(one, Odometry)]
    return run.track.poses()[:, 1:3], np.array(odometry)


def rms_after_alignment_m(track, reference):
    a, b = ((xy - xy.mean(axis=0)) @ (1, 1j) for xy in (track, reference))
    return float(np.sqrt(np.mean(np.abs(a * np.exp(1j * np.angle(np.vdot(a, b))) - b) ** 2)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("reference", type=Path)
    arguments = parser.parse_args()
    rehearse(["mapper"])
    started_s = time.process_time()
    track, odometry = localise(arguments.bag)
    spent_s = time.process_time() - started_s
    reference = np.loadtxt(arguments.reference, delimiter=",", skiprows=1)[:, 1:3]
    print(f"odometry: {rms_after_alignment_m(odometry, reference):.1f} m RMS")
    print(f"toponav: {rms_after_alignment_m(track, reference):.3f} m RMS, in {spent_s:.1f} s")


if __name__ == "__main__":
    main()
