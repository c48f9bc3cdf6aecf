"""Q-learning in the shared compiled loop, against the same rule in plain Python.

python -m benchmarks.tabular_speed WORLD
"""

import argparse
import random
import time

import numpy as np

from toponav.learning.tabular.learner import Tabular
from toponav.settings import RouteSettings
from toponav.sim.route_environment import route_env

RATE, EPSILON = 0.5, 0.1


def compiled(env, trips):
    learner = Tabular("q", env, learning_rate=RATE, epsilon=EPSILON, discount=1.0)
    return learner.run(env.mdp, trips, env.most_steps)["steps"].sum()


def moves_of(env):
    moves = [[] for _ in env.mdp.actions]
    for state, _, to, ends, _, reward, noise in env.mdp.outcomes.tolist():
        moves[state].append((to, ends, reward, noise))
    return moves


def with_lists(env, trips):
    """As lean as Python gets: this one rule, with no numpy and no call of our own."""
    moves, rng, steps = moves_of(env), random.Random(0), 0
    q = [[0.0] * len(row) for row in moves]
    for _ in range(trips):
        state, ends = env.start, False
        while not ends:
            row = q[state]
            if rng.random() < EPSILON:
                action = rng.randrange(len(row))
            else:
                highest = max(row)
                action = rng.choice([a for a, value in enumerate(row) if value == highest])
            state, ends, reward, noise = moves[state][action]
            target = rng.gauss(reward, noise) + (0.0 if ends else max(q[state]))
            row[action] += RATE * (target - row[action])
            steps += 1
    return steps


def with_numpy(env, trips):
    """As textbooks' code has it."""
    moves, rng, steps = moves_of(env), np.random.default_rng(0), 0
    q = [np.zeros(len(row)) for row in moves]
    for _ in range(trips):
        state, ends = env.start, False
        while not ends:
            row = q[state]
            if rng.random() < EPSILON:
                action = rng.integers(len(row))
            else:
                action = rng.choice(np.flatnonzero(row == row.max()))
            state, ends, reward, noise = moves[state][action]
            target = rng.normal(reward, noise) + (0.0 if ends else q[state].max())
            row[action] += RATE * (target - row[action])
            steps += 1
    return steps


def step_ns(run, env, trips):
    began_s = time.process_time()
    steps = run(env, trips)
    return (time.process_time() - began_s) / steps * 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world")
    env = route_env(RouteSettings(world=parser.parse_args().world))
    compiled(env, 1)
    print("| Loop | ns a step | Times the compiled loop's |\n|---|---|---|")
    fast_ns = None
    for run, trips in ((compiled, 2000), (with_numpy, 5), (with_lists, 2000)):
        ns = np.median([step_ns(run, env, trips) for _ in range(3)])
        fast_ns = fast_ns or ns
        print(f"| {run.__name__} | {ns:.0f} | {ns / fast_ns:.0f} |", flush=True)


if __name__ == "__main__":
    main()
