"""How soon each action answers over DDS, on maps that the robot knows.

python -m benchmarks.actions MAP.yaml [MAP.yaml ...]
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np

from tests.support.nav2 import Client, at, several

# isort: split
from action_msgs.msg import GoalStatus
from nav2_msgs import action

from toponav.experiments.scenario import prepare
from toponav.settings import EvalSettings

REPEATS = 5
# Each action's name and type, and its request for some poses.
QUERIES = {
    "compute_path_to_pose": (action.ComputePathToPose, lambda p: {"goal": p[0]}),
    "compute_path_through_poses": (
        action.ComputePathThroughPoses,
        lambda p: {"goals": several(*p)},
    ),
}
TRIPS = {
    "navigate_to_pose": (action.NavigateToPose, lambda p: {"pose": p[0]}),
    "navigate_through_poses": (action.NavigateThroughPoses, lambda p: {"poses": several(*p)}),
    "follow_waypoints": (action.FollowWaypoints, lambda p: {"poses": p}),
}


def answer_ms(client, name, poses):
    """Return the time to a query's result, or to a trip's first feedback."""
    (kind, request), feedback = (QUERIES | TRIPS)[name], []
    fields, started_s = request(poses), time.monotonic()
    handle = client.ask(kind, name, feedback, **fields)
    if name in QUERIES:
        status, result = client.end_of(handle)
        assert status == GoalStatus.STATUS_SUCCEEDED, result.error_msg
        return 1e3 * (time.monotonic() - started_s)
    client.wait(lambda: feedback)
    took_s = time.monotonic() - started_s
    handle.cancel_goal_async()
    client.end_of(handle)
    return 1e3 * took_s


def rows(path):
    scenario = prepare(EvalSettings(world=str(path), map=path, trips=30 * REPEATS))
    poses = [at(*goal[:2]) for goal in scenario.settings.goal]
    with Client() as client:
        start = "--start={},{},{}".format(*scenario.start)
        client.start("sim", "--world", path, "--map", path, start)
        client.wait(lambda: client.state_of("bt_navigator") == "active")
        for name in QUERIES | TRIPS:
            answer_ms(client, name, poses[:1])  # finds the server
            for count in (1,) if name.endswith("to_pose") else (3, 30):
                asked = (poses[k * count : (k + 1) * count] for k in range(REPEATS))
                yield name, count, np.median([answer_ms(client, name, some) for some in asked])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, nargs="+")
    maps = parser.parse_args().maps
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    print("| Action | Poses | " + " | ".join(f"{path.parent.name}, ms" for path in maps) + " |")
    print("|---" * (2 + len(maps)) + "|")
    for row in zip(*(list(rows(path)) for path in maps), strict=True):
        print(f"| `{row[0][0]}` | {row[0][1]} | " + " | ".join(f"{r[2]:.0f}" for r in row) + " |")


if __name__ == "__main__":
    main()
