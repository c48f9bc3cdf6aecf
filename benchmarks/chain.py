"""Total reward on the Chain, beside Dearden, Friedman and Russell's (1998) table.

python -m benchmarks.chain
"""

import numpy as np

from tests.support.textbook import chain
from toponav.learning.tabular.learner import Tabular

RUNS = 200
TUNING = {"discount": 0.99, "learning_rate": 0.2, "scale": 10.0, "best_reward": 10.0}
HOPEFUL = 400.0  # about what the best policy is worth
ROWS = (
    ("q", "epsilon", "Uniform: 1519 (37), 1611 (35)"),
    ("q", "softmax", "Boltzmann: 1606 (78), 1623 (67)"),
    ("q", "interval", "Interval: 1523 (180), 1543 (198)"),
    ("bayesian-q-sampling", None, "QS + moment: 1481 (206), 1894 (365)"),
    ("bayesian-q", None, "VPI + moment: 1875 (479), 2234 (444)"),
    ("q", "glie", ""),
    ("q", "ucb1", ""),
    ("q", "internal", ""),
    ("value-iteration", None, ""),
    ("r-max", None, ""),
)


def totals(name, explore, initial, **more):
    env = chain()
    learners = (
        Tabular(name, env, seed, explore, initial, **TUNING, **more) for seed in range(RUNS)
    )
    phases = np.array([learner.run(env.mdp, 2, env.most_steps)["reward"] for learner in learners])
    return ", ".join(f"{phase.mean():.0f} ({phase.std(ddof=1):.0f})" for phase in phases.T)


def main():
    print(f"| Learner | From Q = 0 | From Q = {HOPEFUL:.0f} | Published |\n|---|---|---|---|")
    for name, explore, published in ROWS:
        label = f"`{name}`" + (f", `{explore}`" if explore else "")
        ours = (totals(name, explore, initial) for initial in (0.0, HOPEFUL))
        print(f"| {label} | {' | '.join(ours)} | {published} |")
    wide = (totals("bayesian-q", None, initial, confidence=10) for initial in (0.0, HOPEFUL))
    print(f"| `bayesian-q`, prior 10 times as wide | {' | '.join(wide)} |  |")


if __name__ == "__main__":
    main()
