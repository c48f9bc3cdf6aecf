"""Processor time until 90% of unseen courses are driven, against Stable-Baselines3's DQN.

python -m benchmarks.time_to_drive [--seeds 3]

Its DQN has its default settings and the plain environment, and is stopped at ten times our time.
It learns without the mask, which it cannot take, but is judged with it.
"""

import argparse
import time

import torch
from stable_baselines3 import DQN

from benchmarks.plain_env import PlainEnv
from benchmarks.timed_training import verdicts, warm_up
from toponav.experiments.judge import judge
from toponav.settings import TrainSettings

COURSES, WANTED = 100, 0.9
MOST_STEPS_PER_S = 600  # only to schedule its exploration: raise it if runs end before their time
TIMES_S = (2, 3, 4, 6, 8, 11, 15, 20, 30, 45, 60, 90, 120)


def ours(seed):
    judged = verdicts(TrainSettings().parts, seed, TIMES_S, COURSES)
    for time_s, (steps, verdict) in zip(TIMES_S, judged, strict=True):
        if verdict.arrived >= WANTED:
            judged.close()
            return time_s, steps
    raise SystemExit(f"seed {seed} did not reach {WANTED:.0%} in {time_s} s")


def theirs(seed, limit_s):
    """Return the steps taken, and the share of arrivals after each quarter of the time."""
    env, arrived = PlainEnv(), []
    model = DQN("MlpPolicy", env, seed=seed, device="cpu")
    started_s = time.process_time()

    def values(observation):
        with torch.no_grad():
            return model.q_net(torch.from_numpy(observation)[None])[0].numpy()

    def goes_on(*_):
        nonlocal started_s
        if (paused_s := time.process_time()) - started_s > limit_s * (len(arrived) + 1) / 4:
            arrived.append(judge(values, None, COURSES).arrived)
            started_s += time.process_time() - paused_s
        return len(arrived) < 4

    model.learn(round(MOST_STEPS_PER_S * limit_s), goes_on)
    env.close()
    return model.num_timesteps, arrived


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    warm_up()
    print("| Seed | Ours at 90% | Its steps in ten times that | It arrived, by quarters |")
    print("|---" * 4 + "|")
    for seed in seeds:
        time_s, steps = ours(seed)
        their_steps, arrived = theirs(seed, 10 * time_s)
        shares = ", ".join(f"{share:.0%}" for share in arrived)
        print(f"| {seed} | {time_s} s, {steps:,} steps | {their_steps:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
