"""The controller stage: drives a route in the odometry frame, and says how that went."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from toponav.control import movers
from toponav.control.blind_spot import BlindSpot
from toponav.control.braking import InFlight, State, can_stop
from toponav.control.follower import MARGIN_M, Follower, can_turn, turn_rate_radps
from toponav.control.giving_way import follow, give_way
from toponav.control.local_path import local_path, look_ahead
from toponav.control.manoeuvre import Manoeuvre
from toponav.control.pilot import Pilot, Situation
from toponav.control.response import Response
from toponav.control.sight import BLIND_SPEED_MPS, top_speed_mps
from toponav.control.stall import Retreat, StallWatch
from toponav.geometry import Array, Pose, wrap
from toponav.messages import (
    GuardState,
    Hazards,
    Hold,
    Location,
    Message,
    Motion,
    Report,
    Route,
    Sweep,
    Wanted,
)
from toponav.polyline import locate
from toponav.robot import Body
from toponav.sensing.obstacles import Obstacles

_AT_GOAL_M, _NEAR_GOAL_M = 0.04, 0.09  # the second will do if the robot cannot get nearer
_AT_HEADING_RAD = 0.04
_MOVED_M = 0.15
_DRIFT_M, _DRIFT_RAD = 0.04, 0.04
_CLEARING_MPS = 0.4
_SEARCH_EVERY_S = 1.0
_PLACE_M = 0.7
_SPARE_M = 0.015  # so that the lidar's noise does not take back the room that it showed
_JUMP_S = 0.5  # between steps
_STOP = (0.0, 0.0)


class Controller:
    INPUTS: ClassVar[tuple[type[Message], ...]] = (
        Sweep,
        Location,
        Hazards,
        Route,
        GuardState,
        Hold,
        Motion,
    )

    def __init__(self, body: Body, pilot: Pilot | None = None) -> None:
        self._body, self._follower = body, Follower(body)
        self.pilot = pilot or self._follower
        self._horizon_points, self._reach_m = look_ahead(body)
        self._obstacles = Obstacles(self._reach_m)
        self._hazards_map: Array = np.empty((0, 2))
        self._solid_odom: Array = np.empty((0, 2))  # obstacles and hazards
        self._map_from_odom: Pose | None = None
        self._trying_hazards = False
        self._dared_goal_id: int | None = None  # once a goal, and not after a fresh stall
        self._blind_spot, self._tracks = BlindSpot(body), movers.no_tracks()
        self._top_mps = body.speed_mps
        self.response, self._in_flight = Response(body), InFlight()
        self._stalls = StallWatch(body)
        self._retreat: Retreat | None = None
        # Long enough to turn right round without getting anywhere.
        self._patience_s = 2.0 + 1.5 * math.pi / body.yaw_rate_radps + self.pilot.patience_s
        self._sweep: Sweep | None = None
        self._motion: Motion | None = None
        self._new_route: Route | None = None
        self._location: Location | None = None
        self._paused = self._held = self._overruled = False
        self._stepped_s = -math.inf
        self._route: Route | None = None
        self._along = 0.0
        self._joins_late: bool | None = None  # a new process may be handed a half-driven route
        self._path: Array | None = None
        self._path_ends = self._at_goal = False
        self._manoeuvre: Manoeuvre | None = None
        self._cut_short_at: Pose | None = None
        self._roomy = Follower(
            body._replace(round_m=body.round_m + _SPARE_M, swept_m=body.swept_m + _SPARE_M)
        )
        self._searched_s = self._moved_s = -math.inf
        self._moved_from = Pose()
        self._wanted = _STOP

    def take(self, message: Message) -> None:
        if isinstance(message, Motion):
            self._motion = message
        elif isinstance(message, Sweep):
            self._sweep = message
        elif isinstance(message, Location):
            self._location = message
        elif isinstance(message, Route):
            self._new_route = message
        elif isinstance(message, GuardState):
            self._paused, self._overruled = message.paused, message.reason not in ("", "idle")
        elif isinstance(message, Hazards):
            self._hazards_map = message.points_map
        elif isinstance(message, Hold):
            self._held = bool(message.reason)

    def step(self, now_s: float) -> list[Message]:
        if self._location:
            self._undo_drift(self._location.map_from_odom)
        if self._sweep:
            self._obstacles.add(self._sweep)
            self._blind_spot.add(self._sweep)
            busy = self._location is not None and self._location.busy
            self._tracks = follow(self._tracks, self._sweep, busy)
            self._top_mps = top_speed_mps(self._body, self._sweep, True)
            self._sweep = self._path = None
        if self._new_route:
            self._adopt(self._new_route, now_s)
        motion, self._motion = self._motion, None
        route, location, out = self._route, self._location, list[Message]()
        if route is None:
            moving, self._wanted = self._wanted != _STOP, _STOP
            self._stepped_s = -math.inf
            return [Wanted(now_s, *_STOP)] if moving else out
        if motion is None or location is None:
            return out
        self._keep_track(motion, location, now_s)
        pose, response = motion.odom_from_base, self.response
        state = (*pose, motion.speed_mps, motion.yaw_rate_radps)
        state = self._in_flight.after_delay(self._body, state, now_s, response.delay_s)
        retreat = self._retreat
        if location.lost:
            command, event = _STOP, ""
        elif retreat is None:
            command, event = self._drive(route, location, state, now_s)
            command = give_way(self._body, self._tracks, state, command, now_s + response.delay_s)
        elif retreat.done(pose, now_s):
            command, event = _STOP, "stalled" if retreat.freed(pose) else "blocked"
        else:
            command, event = (retreat.speed_mps, 0.0), ""
        if event:
            ahead = route.points_map[min(int(self._along) + 5, len(route.points_map) - 1)]
            if event == "stalled":
                self._trying_hazards, self._dared_goal_id = False, route.goal_id
            where = retreat.hit_map if retreat else ahead.tolist()
            out.append(Report(now_s, route.goal_id, event, *where))
            self._route = self._retreat = None
        self._wanted = response.lift(command)
        self._in_flight.add(now_s, _STOP if self._paused else self._wanted)
        return [*out, Wanted(now_s, *self._wanted, response.delay_s, response.dead_band_mps)]

    def _undo_drift(self, map_from_odom: Pose) -> None:
        """Keep what the lidar no longer sees where it is, while odometry drifts from under it."""
        before, self._map_from_odom = self._map_from_odom, map_from_odom
        if before is None or before == map_from_odom or self._motion is None:
            return
        shift, pose = map_from_odom.inverse() @ before, self._motion.odom_from_base
        # More is a loop closing, or a slip, which says nothing of the last few metres.
        if (shift @ pose).distance_m(pose) < _DRIFT_M and abs(shift.yaw) < _DRIFT_RAD:
            for memory in (self._obstacles, self._blind_spot):
                memory.points_odom = shift.apply(memory.points_odom)
            if self._manoeuvre:
                self._manoeuvre.shift(shift)

    def _keep_track(self, motion: Motion, location: Location, now_s: float) -> None:
        """Note what came of the last command. A pause or a jump of the clock says nothing."""
        pose, jumped = motion.odom_from_base, not 0.0 <= now_s - self._stepped_s <= _JUMP_S
        if not jumped:  # patience runs out more slowly on a slow floor
            excused_s = (now_s - self._stepped_s) * (1 - self.response.share)
            self._moved_s += excused_s
            self._searched_s += excused_s
        self._stepped_s, paused = now_s, jumped or self._paused or self._held or location.lost
        if jumped:
            self._in_flight = InFlight()
        if paused or pose.distance_m(self._moved_from) > _MOVED_M:
            self._moved_from, self._moved_s = pose, now_s
        if paused and self._retreat:
            self._retreat.start_s = now_s
        if paused or self._overruled:
            self.response.interrupt()
            self._stalls.interrupt()
            return
        self.response.observe(motion, self._wanted)
        if self._retreat is None:
            delay_s = self.response.delay_s
            self._retreat = self._stalls.check(now_s, pose, location, self._wanted[0], delay_s)

    def _adopt(self, route: Route, now_s: float) -> None:
        if self._route is None or self._route.goal_id != route.goal_id:
            self._moved_s, self._at_goal, self._retreat = now_s, False, None
            self._trying_hazards &= route.goal_id == self._dared_goal_id
            self.response.doubt_dead_band()
        self._route = route if len(route.points_map) else None
        self._new_route = self._path = self._manoeuvre = None
        self._along = 0.0
        self._joins_late = self._joins_late is None and now_s - route.stamp_s > _JUMP_S

    def _look_ahead(self, route: Route, map_from_odom: Pose, pose: Pose) -> Array:
        """Return the local path, and gather what it must keep clear of."""
        here, odom_from_map = map_from_odom @ pose, map_from_odom.inverse()
        if self._joins_late:
            nearest = np.hypot(*(route.points_map - here[:2]).T).argmin()
            self._along, self._joins_late = max(float(nearest) - 1, 0.0), False
        self._along, _ = locate(route.points_map, here.x, here.y, self._along)
        first = min(int(self._along), len(route.points_map) - 2)
        stretch = odom_from_map.apply(route.points_map[first : first + self._horizon_points])
        self._path_ends = first + len(stretch) == len(route.points_map)
        self._solid_odom = self._obstacles.points_odom
        if len(fence := self._blind_spot.points_odom):
            self._solid_odom = np.vstack((self._solid_odom, fence))
        if len(hazards := self._hazards_map):
            near = hazards[np.hypot(*(hazards - here[:2]).T) < self._reach_m]
            if not self._trying_hazards:
                self._solid_odom = np.vstack((self._solid_odom, odom_from_map.apply(near)))
            elif len(near):
                self._top_mps = min(self._top_mps, BLIND_SPEED_MPS)
        return local_path(self._body, stretch, self._solid_odom, self._path_ends)

    def _drive(
        self, route: Route, location: Location, state: State, now_s: float
    ) -> tuple[tuple[float, float], str]:
        """Return the wanted velocity, and the event that ends this route, if any."""
        body, pose = self._body, Pose(*state[:3])
        if self._path is None:
            self._path = self._look_ahead(route, location.map_from_odom, pose)
        path, obstacles, still_s = self._path, self._solid_odom, now_s - self._moved_s
        if self._path_ends and not self._at_goal:
            left_m = math.hypot(path[-1, 0] - pose.x, path[-1, 1] - pose.y)
            self._at_goal = left_m < (_NEAR_GOAL_M if still_s > 2.0 else _AT_GOAL_M)
            if self._at_goal:
                self._moved_s = now_s
        if self._at_goal and route.ends_at_goal:
            return self._finish(route.goal_yaw_rad - location.map_from_odom.yaw, state, now_s)
        self._at_goal = False
        if still_s > 3 * self._patience_s:
            return _STOP, "blocked"
        in_time = min(abs(now_s - self._searched_s), still_s) < self._patience_s
        situation = Situation(
            path,
            obstacles,
            self._tracks,
            state,
            self._wanted,
            self._path_ends,
            self._top_mps,
            now_s,
            self.response.delay_s,
            self.response.share,
        )
        if self._manoeuvre and self._cuts_manoeuvre_short(situation, still_s):
            self._manoeuvre, self._cut_short_at = None, pose
        if self._manoeuvre and in_time and (command := self._manoeuvre.command(pose)):
            return command, ""
        self._manoeuvre = None
        hemmed_in = self._blind_spot.hems_in(pose)
        # A policy is not judged on standing still that is not its doing.
        pilot = self._follower if hemmed_in or self._paused or self._held else self.pilot
        command = pilot.steer(situation)
        if command and still_s < self._patience_s:
            return command, ""
        if hemmed_in:
            straight = (min(self._top_mps, _CLEARING_MPS), 0.0)
            if can_stop(body, obstacles, state, straight, 0.25, MARGIN_M):
                return straight, ""
        if _at_rest(state) and abs(now_s - self._searched_s) >= _SEARCH_EVERY_S:
            self._searched_s = now_s
            targets = np.ascontiguousarray(path[min(6, len(path) - 1) : 11, :2])
            self._manoeuvre = Manoeuvre.towards(body, obstacles, pose, targets)
            stuck = self._manoeuvre is None and not self._dare(route, now_s)
            if stuck and still_s > self._patience_s:
                return _STOP, "blocked"
        return _STOP, ""

    def _cuts_manoeuvre_short(self, situation: Situation, still_s: float) -> bool:
        """A manoeuvre is slow, so it ends once there is room to face the path: once in a place."""
        pose = Pose(*situation.state[:3])
        tried = self._cut_short_at and self._cut_short_at.distance_m(pose) < _PLACE_M
        if tried or still_s > self._patience_s:
            return False
        command = self._roomy.steer(situation)
        return command is not None and not command[0]

    def _dare(self, route: Route, now_s: float) -> bool:
        """With no way on, test what is only feared, not seen. Returns whether anything is."""
        if not self._blind_spot.give_way():
            if not len(self._hazards_map) or route.goal_id == self._dared_goal_id:
                return False
            self._trying_hazards, self._dared_goal_id = True, route.goal_id
        self._path, self._moved_s = None, now_s
        return True

    def _finish(
        self, yaw_rad: float, state: State, now_s: float
    ) -> tuple[tuple[float, float], str]:
        """Turn to the goal's heading, if it has one, and come to rest."""
        error_rad = 0.0 if math.isnan(yaw_rad) else wrap(yaw_rad - state[2])
        if abs(error_rad) < _AT_HEADING_RAD:
            return _STOP, "arrived" if _at_rest(state) else ""
        if now_s - self._moved_s > 3 * self._patience_s:
            return _STOP, "cramped"
        for turn_rad in (error_rad, error_rad - math.copysign(math.tau, error_rad)):
            if can_turn(self._body, self._solid_odom, state, turn_rad):
                return (0.0, turn_rate_radps(self._body, turn_rad, 3.0)), ""
        return _STOP, ""


def _at_rest(state: State) -> bool:
    return abs(state[3]) < 0.02 and abs(state[4]) < 0.1
