"""Which of Rainbow's parts pay, when each set gets the same processor time.

python -m benchmarks.ablation [--seconds 20] [--seeds 3] [--parts none rainbow ...]
"""

import argparse

import numpy as np

from benchmarks.timed_training import verdicts, warm_up
from toponav.control.arcs import ARCS
from toponav.experiments.judge import judge
from toponav.settings import PARTS, TrainSettings

COURSES = 200
SETS = ("none", "n-step", *(f"n-step,{part}" for part in PARTS if part != "n-step"), "rainbow")


def row(name, steps, judged):
    rewards = [verdict.reward for verdict in judged]
    arrived, contact, pace = np.mean([(v.arrived, v.contact, v.pace) for v in judged], axis=0)
    reward = f"{np.mean(rewards):.2f} ({min(rewards):.2f} to {max(rewards):.2f})"
    return f"| {name} | {steps:,.0f} | {reward} | {arrived:.1%} | {contact:.1%} | {pace:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", default=SETS)
    arguments = parser.parse_args()
    warm_up()
    print("| Parts | Steps | Reward | Arrived | Contact | Pace |\n" + "|---" * 6 + "|")
    rng = np.random.default_rng(0)
    for name, values in (
        ("No learning: any allowed arc", lambda _: rng.random(ARCS)),
        ("No learning: the fastest allowed arc", lambda _: -np.arange(ARCS)),
    ):
        print(row(name, 0, [judge(values, None, COURSES)]), flush=True)
    for name in arguments.parts:
        parts = TrainSettings(parts=name).parts
        runs = [
            run
            for seed in range(arguments.seeds)
            for run in verdicts(parts, seed, [arguments.seconds], COURSES)
        ]
        steps, judged = zip(*runs, strict=True)
        print(row(name, np.mean(steps), judged), flush=True)


if __name__ == "__main__":
    main()
