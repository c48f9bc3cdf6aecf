"""One drive along a course: what the robot senses, what it is offered, and what it earns.

It calls the stages' kernels from a few of its own, since each call from Python costs time.
"""

from __future__ import annotations

import math

import numpy as np

from toponav.control import movers
from toponav.control.arcs import CREEP, LANE_M
from toponav.control.braking import InFlight, State, after_delay, can_stop
from toponav.control.follower import Follower, Weights
from toponav.control.giving_way import give_way
from toponav.control.guard import MARGIN_M
from toponav.control.local_path import local_path, look_ahead
from toponav.control.observation import DECISION_PERIOD_S, HANDOVER_M, observe
from toponav.control.pilot import Situation, Velocity
from toponav.geometry import Array, Pose
from toponav.jit import kernel
from toponav.polyline import locate
from toponav.robot import Body, Robot
from toponav.sensing.beams import clean
from toponav.sensing.obstacles import merge
from toponav.sim.courses import Course
from toponav.sim.lidar import SimLidar
from toponav.sim.touch import FAR_M, person_gap_m, solid_gap_m
from toponav.sim.walking import Walls, step_people

_STOP = (0.0, 0.0)
_NO_SCAN = np.empty(0, np.float32)
_CLOSE_M = 0.12
_SCALE = 0.1  # of rewards, so that values are of the order of 1
_CONTACT = -60.0
# Late in a long episode a bare chassis can tumble, and its rewards would then wreck a learner.
_WILD_RADPS = 6.0
_LANE_COSTS = (0.1 * np.sqrt(np.abs(LANE_M))).tolist()

Known = tuple[Array, Array, Array]  # obstacle points, when each was seen, and tracks


class Episode:
    def __init__(
        self, robot: Robot, course: Course, lidar: SimLidar, rng: np.random.Generator
    ) -> None:
        self._body = body = robot.body
        self._course, self._lidar, self._in_flight = course, lidar, InFlight()
        self._steps_per_scan = max(round(1 / (robot.lidar.rate_hz * DECISION_PERIOD_S)), 1)
        self._horizon_points, reach_m = look_ahead(body)
        self._sensor = (*lidar.mount.base_from_lidar, *lidar.header, reach_m)
        self._known: Known = (np.empty((0, 2)), np.empty(0), movers.no_tracks())
        # As when the lidar cannot vouch for what is ahead.
        self._top_mps = body.speed_mps * (1.0 if rng.random() < 0.93 else rng.uniform(0.3, 1.0))
        self._length_m = self._left_m = _left_m(course.route, 0.0, *course.start[:2])
        sluggish = max(1.0, 0.8 / body.yaw_rate_radps, body.speed_mps / body.accel_mps2 / 1.2)
        self._limit_s = (2.5 * self._length_m / self._top_mps + 6.0) * sluggish
        self._steps = self._guarded = 0
        self._now_s = self._along = self._cost = 0.0
        self._command = _STOP
        self.harm = 0.0  # the part of the last reward that is due to contact and risk
        self.outcome = ""  # then arrived, contact or timeout
        self._look((*course.start, 0.0, 0.0))

    def summary(self) -> dict[str, float]:
        return {
            "arrived": float(self.outcome == "arrived"),
            "contact": float(self.outcome == "contact"),
            "time_s": self._now_s,
            "pace": (self._length_m - self._left_m) / self._top_mps / self._now_s,
            "guarded": self._guarded / self._steps,
        }

    def follow(self, weights: Weights) -> int:
        """Put the follower's command in the place of an arc with no lane, and return that arc."""
        body, (points, _, tracks) = self._body, self._known
        seen = (self._path, points, tracks, self._delayed, self._command, self._ends, self._top_mps)
        situation = Situation(*seen, self._now_s, body.delay_s, 1.0)
        self._commands[CREEP] = Follower(body, weights).steer(situation) or _STOP
        return CREEP

    def command(self, arc: int) -> Velocity:
        """Return what becomes of an arc's command on its way to the wheels."""
        body, before, (points, _, tracks) = self._body, self._command, self._known
        commands = self._commands
        speed_mps, rate_radps = wanted = (commands.item(arc, 0), commands.item(arc, 1))
        at_s = self._now_s + body.delay_s
        command, stopped = _vet(body, points, tracks, self._delayed, wanted, at_s)
        self._guarded += stopped
        self._cost = (
            0.4 * abs(speed_mps - before[0]) / body.speed_mps
            + abs(rate_radps - before[1]) / body.yaw_rate_radps
            + _LANE_COSTS[arc]
            + stopped
        )
        self._command = command
        self._in_flight.add(self._now_s, command)
        return command

    def arrive_at(self, state: State) -> float:
        """Take the robot's true state a step later, and return the step's reward."""
        (_, _, route, people, people_routes), before_m = self._course, self._left_m
        self._steps += 1
        self._now_s = self._steps * DECISION_PERIOD_S
        self._along, self._left_m, risk, touches = _play_out(
            self._body,
            state,
            route,
            self._along,
            self._lidar.outlines.tables,
            people,
            people_routes,
        )
        progress = min((before_m - self._left_m) / (self._top_mps * DECISION_PERIOD_S), 2.0)
        if touches:
            self.outcome = "contact"
        elif self._left_m < HANDOVER_M:
            self.outcome = "arrived"
        elif self._now_s > self._limit_s or abs(state[4]) > self._body.yaw_rate_radps + _WILD_RADPS:
            self.outcome = "timeout"
        self._look(state)
        self.harm = _SCALE * (_CONTACT if touches else -risk)
        return _SCALE * (_CONTACT if touches else progress - 1.0 - self._cost - risk)

    def _look(self, state: State) -> None:
        lidar, ranges_m = self._lidar, _NO_SCAN
        if self._steps % self._steps_per_scan == 0:
            ranges_m = lidar.ranges_m(Pose(*state[:3]), self._course.people)
            first, route = min(int(self._along), len(self._course.route) - 2), self._course.route
            self._ends = first + self._horizon_points >= len(route)
            self._path = route[first : first + self._horizon_points]
        self._known, self._path, self._delayed, (self.observation, self._commands) = _perceive(
            self._body,
            state,
            (ranges_m, self._sensor),
            self._known,
            (self._path, self._ends, self._top_mps),
            (self._in_flight.rows, self._in_flight.count, self._command),
            self._now_s,
        )


@kernel
def _perceive(
    body: Body,
    state: State,
    scan: tuple[Array, tuple[float, ...]],
    known: Known,
    way: tuple[Array, bool, float],
    sent: tuple[Array, int, Velocity],
    now_s: float,
) -> tuple[Known, Array, State, tuple[Array, Array]]:
    """Observe. With a scan, `way` begins with a stretch of the route, and else with its path."""
    path, ends, top_mps = way
    if len(scan[0]):
        known, path = _sense(body, state, scan[0], scan[1], known, path, ends, now_s)
    state = after_delay(body, state, sent[0], sent[1], now_s, body.delay_s)
    points, _, tracks = known
    seen = observe(body, path, points, tracks, state, sent[2], ends, top_mps, now_s, body.delay_s)
    return known, path, state, seen


@kernel
def _vet(
    body: Body, points: Array, tracks: Array, state: State, wanted: Velocity, at_s: float
) -> tuple[Velocity, bool]:
    """Give way to people. Return the command, and whether the guard has made a stop of it."""
    command = give_way(body, tracks, state, wanted, at_s)
    if command == _STOP or can_stop(body, points, state, command, DECISION_PERIOD_S, MARGIN_M):
        return command, False
    return _STOP, True


@kernel
def _sense(
    body: Body,
    state: State,
    ranges_m: Array,
    sensor: tuple[float, ...],
    known: Known,
    stretch: Array,
    ends: bool,
    now_s: float,
) -> tuple[Known, Array]:
    """Do with a scan what sensing and the controller do. Returns the local path as well."""
    x_m, y_m, yaw_rad, first_rad, step_rad, min_m, max_m, reach_m = sensor
    free_m, hit, guessed, _, _ = clean(
        body, ranges_m, min_m, max_m, x_m, y_m, yaw_rad + first_rad, step_rad
    )
    cos, sin = math.cos(state[2]), math.sin(state[2])
    x_m, y_m = state[0] + cos * x_m - sin * y_m, state[1] + sin * x_m + cos * y_m
    yaw_rad += state[2] + first_rad
    points, seen_s = merge(
        known[0], known[1], now_s, free_m, hit, guessed, x_m, y_m, yaw_rad, step_rad, reach_m
    )
    tracks = movers.track(known[2], now_s, free_m, hit, (x_m, y_m, yaw_rad), step_rad)
    return (points, seen_s, tracks), local_path(body, stretch, points, ends)


@kernel
def _play_out(
    body: Body,
    state: State,
    route: Array,
    along: float,
    walls: Walls,
    people: Array,
    people_routes: Array,
) -> tuple[float, float, float, bool]:
    """Move the people. Return the place on the route, the way left, the risk, and any touch."""
    x_m, y_m, yaw_rad, speed_mps, _ = state
    solid_m = solid_gap_m(body, walls[0], state)
    person_m, closing_mps = person_gap_m(body, people, state)
    risk = max(1 - solid_m / _CLOSE_M, 0.0) ** 2
    risk += 3.0 * (1 - person_m / FAR_M) ** 4 * max(closing_mps, 0.0)
    way_m = speed_mps * (2 * body.delay_s + 0.2 + abs(speed_mps) / body.accel_mps2)
    way = (x_m, y_m, x_m + way_m * math.cos(yaw_rad), y_m + way_m * math.sin(yaw_rad), body.swept_m)
    step_people(people, people_routes, walls, way, DECISION_PERIOD_S)
    along, beside_m = locate(route, x_m, y_m, along)
    risk += 0.5 * min(max(beside_m - 0.4, 0.0), 1.0)
    touches = solid_m <= 0.0 or (person_m <= 0.0 and closing_mps > 0.01)
    return along, _left_m(route, along, x_m, y_m), risk, touches


@kernel
def _left_m(route: Array, along: float, x_m: float, y_m: float) -> float:
    """Return the way to the goal: along the route, or straight from beside or beyond its end."""
    spacing_m = math.hypot(route[1, 0] - route[0, 0], route[1, 1] - route[0, 1])
    straight_m = math.hypot(route[-1, 0] - x_m, route[-1, 1] - y_m)
    return max((len(route) - 1 - along) * spacing_m, straight_m)
