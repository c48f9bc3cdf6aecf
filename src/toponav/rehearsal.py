"""Runs each stage on a made-up room, so that nothing compiles or loads while the robot moves.

`python -m toponav.rehearsal` does so for all stages, which fills numba's cache after an install.
"""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from toponav.geometry import Pose
from toponav.mapping.map_file import GridMap
from toponav.messages import Goal, Location, Message, Mount, Odometry, Route, Scan, Wanted
from toponav.navigator import Navigator
from toponav.robot import load_robot
from toponav.settings import STAGES, PlannerName, Settings


def rehearse(names: Collection[str], planner: PlannerName | None = None) -> None:
    needed = {*names, "mapper"} if "planner" in names else set(names)
    if needed - {"guard"}:
        needed.add("sensing")
    prior = GridMap(np.ones((40, 40), bool), 0.1, Pose(-2.0, -2.0, 0.0))
    body = load_robot("turtlebot4").body
    settings = Settings.model_validate({"planner": planner} if planner else {})
    navigator = Navigator(body, settings, prior, sorted(needed, key=STAGES.index))
    angles = np.arange(360) * math.tau / 360
    ranges_m = (2.0 / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))).astype(np.float32)
    ranges_m[:10] = ranges_m[-10:] = 0.19  # in the way, so that the controller must manoeuvre
    ahead = np.linspace((0.0, 0.0), (1.0, 0.0), 11)
    navigator.tell([Mount(0.0, Pose(), False), Goal(0.0, 0, Pose(-1.0, 1.0, 0.0))])
    for now_s, route in enumerate((ahead, ahead[:2] * 0.1, ahead)):
        inputs: list[Message] = [
            Odometry(float(now_s), Pose(), 0.0, 0.0),
            Scan(float(now_s), 0.0, math.tau / 360, 0.1, 10.0, ranges_m),
            Wanted(float(now_s), 0.1, 0.0),
        ]
        navigator.step(float(now_s), inputs)
        if controller := navigator.stages.get("controller"):
            controller.take(Location(0.0, Pose(), Pose(), 0, ""))
            controller.take(Route(0.0, now_s + 1, route, True, 1.0))
            navigator.tell(navigator.stages["sensing"].step(float(now_s)))
            controller.step(now_s + 2.0)
    # At a lidar's pace and with changing turns, which the guard and the sweep's timing wait for.
    for tick in range(10):
        stamp_s = 5.0 + tick / 10
        inputs = [
            Odometry(stamp_s, Pose(), 0.0, float(tick % 2)),
            Scan(stamp_s, 0.0, math.tau / 360, 0.1, 10.0, ranges_m + np.float32(tick / 1000)),
            Wanted(stamp_s, 0.1, 0.0),
        ]
        navigator.step(stamp_s, inputs)
    if "mapper" in needed:
        _rehearse_learning(navigator)


def _rehearse_learning(navigator: Navigator) -> None:
    """Call what only a slow floor, a door or a dead end would. Only a mapper imports these."""
    from toponav.learning.estimates import failure_odds
    from toponav.mapping import experience
    from toponav.mapping.field import line_clearance_m
    from toponav.mapping.mapper import Mapper
    from toponav.planning import unseen
    from toponav.planning.costs import NO_EDGES
    from toponav.planning.dead_ends import best_dead_end
    from toponav.planning.paint import paint
    from toponav.planning.planner import Planner
    from toponav.planning.risks import at
    from toponav.polyline import segment_gap_m

    mapper, planner = navigator.stages["mapper"], navigator.stages.get("planner")
    assert isinstance(mapper, Mapper)
    net, field, nowhere = mapper.site.graph.net, mapper.site.grid.field, (0.0, 0.0)
    experience.add_stretch(net, np.zeros((2, 2)), 1.0, 0.0, 0.5)
    experience.add_refusal(net, *nowhere, 0.1, 0.0)
    if isinstance(planner, Planner):
        terrain, ways = planner.router.terrain(), unseen.Ways(net, mapper.site.grid.tiles, 1.0)
        unseen.short_of(terrain, ways, nowhere, at(0), NO_EDGES)
        unseen.frontiers(terrain, ways)
        paint(field, net.nodes[:0], net.edges[:0], np.ones((0, 2)), NO_EDGES, NO_EDGES)
        best_dead_end(field, net, np.ones(len(net.nodes)), np.ones(len(net.nodes)), 0.0)
        line_clearance_m(field, *nowhere, *nowhere, 0.0)
        segment_gap_m(*nowhere, *nowhere, *nowhere)
        failure_odds(0)


if __name__ == "__main__":
    from toponav.control.policy_file import sample_observation

    rehearse(STAGES)
    sample_observation(load_robot("turtlebot4").body)  # as loading a policy does
