"""Real time through the ROS nodes on a changing site, while single nodes are killed.

python -m benchmarks.restarts [--minutes 30] [--every-s 60]
"""

import argparse
import itertools
import math
import os
import signal
import tempfile
import time
from collections import Counter, defaultdict

import numpy as np

from tests.support.ros import Base, Peer, children

# isort: split
from action_msgs.msg import GoalStatus

from benchmarks.robot_load import proportional_mb
from toponav.experiments.referee import ARRIVAL_M, DRIFT_SHARE
from toponav.experiments.scenario import prepare
from toponav.settings import STAGES, EvalSettings
from toponav.sim.generators import GENERATORS


class Errands:
    """A client that goes from station to station, and asks again if a goal gets no answer."""

    def __init__(self, peer, base, scenario):
        self._peer, self._base, self._start = peer, base, scenario.start
        self._goals, self.outcomes = iter(scenario.settings.goal), Counter()
        self._goal, self._result, self._feedback = next(self._goals), None, []
        self._heard_s = -math.inf
        peer.make_client()

    def attend(self):
        if self._feedback:
            self._heard_s = time.monotonic()
            self._feedback.clear()
        if self._result and self._result.done():
            self.outcomes[self._judge(self._result.result())] += 1
            self._goal, self._result, self._heard_s = next(self._goals), None, -math.inf
            self._base.sim.trip += 1
        if time.monotonic() - self._heard_s > 10:
            self._heard_s, self._result = time.monotonic(), None
            self.outcomes["goals sent"] += 1
            sent = self._peer.offer_goal(*self._goal, feedback=self._feedback)
            sent.add_done_callback(lambda done: self._await(done.result()))

    def _await(self, handle):
        self._result = handle.get_result_async()

    def _judge(self, answer):
        if answer.status != GoalStatus.STATUS_SUCCEEDED:
            return answer.result.error_msg
        allowed_m = ARRIVAL_M + DRIFT_SHARE * math.dist(self._goal, self._start[:2])
        return "arrived" if math.dist(self._goal, self._base.pose[:2]) <= allowed_m else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--every-s", type=float, default=60)
    parser.add_argument("--seed", type=int, default=5000)
    given = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    world = GENERATORS["site"](people=4).world("site", given.seed)
    scenario = prepare(EvalSettings(trips=1000, seed=given.seed), world)
    start, victims = ",".join(map(str, scenario.start)), itertools.cycle(STAGES)
    still_s, megabytes = defaultdict(list), []
    with Peer() as peer, tempfile.TemporaryDirectory() as memory:
        base = Base(peer.node, scenario)
        options = ("--respawn", "--process-per-node", "--memory", memory, f"--start={start}")
        process, errands = peer.start("robot", *options), Errands(peer, base, scenario)

        def carry_on(until_s):
            while time.monotonic() < until_s:
                peer.wait(lambda before=base.ticks: base.ticks > before)
                errands.attend()

        carry_on(time.monotonic() + given.every_s)
        for _ in range(round(60 * given.minutes / given.every_s) - 1):
            pids, name, killed_s = children(process), next(victims), time.monotonic()
            megabytes.append(sum(map(proportional_mb, pids.values())))
            os.kill(pids[name], signal.SIGKILL)
            carry_on(killed_s + given.every_s)
            moved_s = (t for t, sent in zip(base.heard_s, base.commands, strict=True) if any(sent))
            still_s[name].append(
                next((t for t in moved_s if t > killed_s + 0.6), np.inf) - killed_s
            )
        status, _, said = peer.finish(process, interrupt=True)
    print("| Killed | Times | Moving again after, s: median | Longest |\n" + "|---" * 4 + "|")
    for name, spans_s in still_s.items():
        print(f"| {name} | {len(spans_s)} | {np.median(spans_s):.1f} | {max(spans_s):.1f} |")
    print(f"{dict(errands.outcomes)}; contact: {base.touched}; exit status {status}")
    print(f"Tracebacks: {said.count('Traceback')}; MB before each kill: {np.round(megabytes)}")


if __name__ == "__main__":
    main()
