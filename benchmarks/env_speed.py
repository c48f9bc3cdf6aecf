"""Steps a second of processor time, rewards and resets included, against a plain environment.

python -m benchmarks.env_speed [--rounds 5]
"""

import argparse
import time

import numpy as np

from benchmarks.plain_env import PlainVectorEnv
from toponav.experiments.trainer import ROBOTS
from toponav.sim.environment import DriveVectorEnv


def drive(env, mask, steps):
    """Take the first allowed arc at each step. Return the last mask, and steps a second."""
    started_s = time.process_time()
    for _ in range(steps):
        mask = env.step(mask.argmax(1))[4]["action_mask"]
    return mask, steps * env.num_envs / (time.process_time() - started_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="of 1,500 steps of each in turn")
    rounds = parser.parse_args().rounds
    envs = (DriveVectorEnv(ROBOTS), PlainVectorEnv(1))
    masks = [drive(env, env.reset(seed=0)[1]["action_mask"], 100)[0] for env in envs]
    rates = np.empty((rounds, 2))
    for row in rates:
        for k, env in enumerate(envs):
            masks[k], row[k] = drive(env, masks[k], 1500)
    ours, plain = 1 / np.mean(1 / rates, axis=0)
    ratios = rates[:, 0] / rates[:, 1]
    print("| Ours, steps/s | Plain, steps/s | Ratio |\n|---|---|---|")
    spread = f"{ratios.min():.1f}-{ratios.max():.1f}"
    print(f"| {ours:,.0f} | {plain:,.0f} | {ours / plain:.1f} ({spread}) |")


if __name__ == "__main__":
    main()
