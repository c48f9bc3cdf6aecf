"""Training against the processor's clock, for the benchmarks that compare learners."""

import time

import torch

from toponav.control.backends import Network
from toponav.experiments.export import export
from toponav.experiments.judge import judge
from toponav.experiments.trainer import LAYOUT, ROBOTS, Trainer
from toponav.learning.dqn import DQN, Config
from toponav.sim.variety import ANY_ROBOT


def verdicts(parts, seed, times_s, courses):
    """Train from scratch, and yield steps and a verdict at each time. Judging is not timed."""
    torch.set_num_threads(1)
    started_s, steps = time.process_time(), 0
    learner = DQN(LAYOUT, Config(parts), ROBOTS, seed, "cpu")
    trainer = Trainer(learner, None, 0.0, seed)
    try:
        for time_s in times_s:
            while time.process_time() - started_s < time_s:
                trainer.step()
                steps += ROBOTS
            paused_s = time.process_time()
            yield (
                steps,
                judge(Network(export(learner.average, ANY_ROBOT, {})).values, None, courses),
            )
            started_s += time.process_time() - paused_s
    finally:
        trainer.env.close()


def warm_up():
    """Compile and import all that training needs."""
    list(verdicts(("prioritised",), 0, [0.1], 1))
    list(verdicts(("prioritised",), 0, [1.0], 1))
