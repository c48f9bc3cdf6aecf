"""The processor time of a control step, inference included, and how much commands weave.

python -m benchmarks.control_step [--controller follower learned] [--seeds 3]
"""

import argparse
import gc
import logging
import time
from collections import defaultdict

import numpy as np

from benchmarks.driving import Tally, steps
from toponav.experiments.scenario import prepare
from toponav.rehearsal import rehearse
from toponav.settings import STAGES, EvalSettings
from toponav.sim.world import World, wall

ROBOTS = ("turtlebot3_burger", "turtlebot4", "jackal")
TIMED = ("sensing", "controller", "guard")


def timed(step, times_us):
    def step_and_note(now_s):
        started_ns = time.thread_time_ns()
        said = step(now_s)
        times_us.append((time.thread_time_ns() - started_ns) / 1000)
        return said

    return step_and_note


def step_times_us(robot, controller, seeds):
    """Return each stage's time at every step of trips in clutter and in the office."""
    times_us = defaultdict(list)
    for world, seed in ((world, seed) for world in ("clutter", "office") for seed in seeds):
        given = EvalSettings(world=world, robot=robot, controller=controller, trips=4, seed=seed)
        for k, evaluation in enumerate(steps(prepare(given), Tally())):
            if k == 0:
                gc.freeze()  # as a node does
                for name in TIMED:
                    stage = evaluation.navigator.stages[name]
                    stage.step = timed(stage.step, times_us[name])
    return times_us


def weave(robot, controller, seed, length_m=20.0):
    """Return the RMS commanded yaw rate, and the most that the robot strays, down a corridor."""
    sides = [wall(-1, y_m, length_m + 1, y_m, 0.1) for y_m in (-1, 1)]
    ends = [wall(x_m, -1, x_m, 1, 0.1) for x_m in (-1, length_m + 1)]
    trip = {"start": (0, 0, 0), "goal": [(length_m, 0)], "seed": seed}
    scenario = prepare(
        EvalSettings(robot=robot, controller=controller, **trip),
        World.of_shapes("corridor", sides + ends),
    )
    bodies = (evaluation.sim.body for evaluation in steps(scenario, Tally()))
    rows = np.array([(*body.world_from_base[:2], body.command[1]) for body in bodies])
    x_m, y_m, rate_radps = rows[abs(rows[:, 0] - length_m / 2) < length_m / 2 - 2].T
    strayed_m = abs(y_m - np.polyval(np.polyfit(x_m, y_m, 1), x_m)).max()
    return np.sqrt(np.mean(rate_radps**2)), strayed_m


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller", nargs="+", default=["follower", "learned"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    rehearse(STAGES)
    seeds = range(100, 100 + arguments.seeds)
    print(
        "| Controller | Robot | Median, µs | 99th percentile, µs | With sensing and guard, µs "
        "| Yaw rate, rad/s RMS | Strays, cm |\n" + "|---" * 7 + "|"
    )
    for controller, robot in ((c, r) for c in arguments.controller for r in ROBOTS):
        times_us = step_times_us(robot, controller, seeds)
        median_us, worst_us = np.percentile(times_us["controller"], (50, 99))
        whole_us = np.percentile(np.sum([times_us[name] for name in TIMED], axis=0), 99)
        rate_radps, strayed_m = np.max([weave(robot, controller, seed) for seed in seeds], axis=0)
        print(
            f"| {controller} | {robot} | {median_us:.0f} | {worst_us:.0f} | {whole_us:.0f} "
            f"| {rate_radps:.3f} | {100 * strayed_m:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
