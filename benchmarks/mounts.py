"""How well a lidar's mount is worked out from 40 s of driving, with random mounts and lidars.

python -m benchmarks.mounts [--drives 100]
"""

import argparse
import itertools
import math

import numpy as np

from tests.support.bags import sense, wander
from toponav.geometry import Pose, wrap
from toponav.localisation.mounting import MountStudy
from toponav.messages import Mount, Scan
from toponav.robot import load_robot
from toponav.sim.generators import GENERATORS

WORLDS = ("office", "warehouse", "maze", "clutter")


def trial(seed, world=None):
    """Return the true mount and the estimate."""
    rng, name = np.random.default_rng(seed), WORLDS[seed % len(WORLDS)]
    world = world or GENERATORS[name]().world(name, 1000 + seed)
    pose = Pose(*rng.uniform(-0.15, 0.15, 2), rng.uniform(-math.pi, math.pi))
    mount, study = (
        Mount(0.0, pose, bool(rng.integers(2))),
        MountStudy(load_robot("turtlebot4").body),
    )
    lidar = {
        "field_of_view_deg": int(rng.choice((180, 270, 360))),
        "beams": int(rng.choice((180, 360, 720))),
        "range_max_m": rng.choice((3.5, 8, 25)),
        "noise_m": rng.uniform(0.005, 0.03),
    }
    dropped, late_s = rng.uniform(0, 0.4), rng.uniform(0, 0.05)
    ticks = itertools.islice(wander(world, seed), 800)
    for reading, _ in sense(world, ticks, mount, seed, **lidar):
        if isinstance(reading, Scan):
            reading.ranges_m[rng.random(len(reading.ranges_m)) < dropped] = 0.0
            reading.stamp_s += late_s
        study.take(reading)
    return mount, study.estimate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drives", type=int, default=100)
    trials = [trial(seed) for seed in range(parser.parse_args().drives)]
    settled = [(true, found.mount) for true, found in trials if not found.unknown]
    pairs = [(true.base_from_lidar, found.base_from_lidar) for true, found in settled]
    off_deg = [math.degrees(abs(wrap(a.yaw - b.yaw))) for a, b in pairs]
    off_m = [a.distance_m(b) for a, b in pairs]
    print(f"settled: {len(settled)} of {len(trials)}")
    print(f"wrong way up: {sum(a.upside_down != b.upside_down for a, b in settled)}")
    print(f"yaw: median {np.median(off_deg):.1f} degrees off, at most {max(off_deg):.1f}")
    print(f"place: median {np.median(off_m):.3f} m off, at most {max(off_m):.3f}")


if __name__ == "__main__":
    main()
