"""Made-up runs for the report, told to a collector as the stages would."""

import math

import numpy as np

from tests.support.graphs import untried_edges
from toponav import messages as m
from toponav.geometry import Pose
from toponav.mapping.field import KNOWN, Field
from toponav.mapping.graph import CLOSED, NODE_ROW, Graph
from toponav.mapping.view import update_of
from toponav.report.collector import Collector
from toponav.robot import load_robot
from toponav.settings import Settings

BODY = load_robot("turtlebot4").body
OPEN_FLOOR = Field(np.full((160, 320), KNOWN, np.uint8), -2.0, -4.0, 0.05, 1.0)


def new_collector():
    return Collector(BODY, Settings(planner="topological"))


def sensed(now_s, pose, range_m=2.0, beams=360, speed_mps=0.25):
    """What is said of a robot in the middle of a round room."""
    ranges_m, hit = np.full(beams, range_m, np.float32), np.ones(beams, np.uint8)
    return [
        m.Sweep(now_s, pose, Pose(), math.tau / beams, ranges_m, hit),
        m.Motion(now_s, pose, speed_mps, 0.0),
        m.Location(now_s, Pose(), pose, 0, ""),
    ]


def whole_map(node_xy, ends, closed=()):
    nodes, edges, graph = np.zeros(len(node_xy), NODE_ROW), untried_edges(ends), Graph()
    nodes["id"], (nodes["x"], nodes["y"]) = range(len(nodes)), np.transpose(node_xy)
    edges["state"][list(closed)] = CLOSED
    graph.put(nodes, edges)
    return update_of(graph, OPEN_FLOOR, version=len(nodes))


def story_of_a_graph(node_xy, ends, closed=()):
    collector = new_collector()
    collector.hear(0.0, [whole_map(node_xy, ends, closed)])
    return collector.story()


def corridor(text="the door was shut"):
    """Return the story and the track of 40 s along x at 0.25 m/s, from the stamp 1,000."""
    line = [(x_m, 1.0) for x_m in range(11)]
    joins = [(k, k + 1) for k in range(10)]
    said_at = {
        0: [whole_map(line[:4], joins[:3])],
        10: [
            m.Goal(0.0, 7, Pose(10.0, 0.0, math.nan)),
            m.Route(0.0, 7, np.linspace((0, 0), (10, 0), 101), True, math.nan, "a new goal"),
        ],
        100: [whole_map(line, joins)],
        200: [m.GuardState(0.0, text, True)],
        220: [m.GuardState(0.0, "", False)],
        390: [m.Route(0.0, 7, np.empty((0, 2)), False, math.nan), m.Outcome(0.0, 7, "lost", text)],
    }
    collector, track = new_collector(), []
    for tick in range(401):
        now_s, pose = 1000 + tick / 10, Pose(tick / 40)
        collector.hear(now_s, [*sensed(now_s, pose), *said_at.get(tick, ())])
        track.append((now_s, *pose))
    collector.note(text)
    return collector.story(), np.array(track)
