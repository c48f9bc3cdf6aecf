"""The parts of a site, and which of them the robot is in, and where; or that it is lost."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable

import numpy as np

from toponav.geometry import Array, Pose
from toponav.localisation.matching import TELLING_POINTS, Fit, is_near
from toponav.localisation.odometer import Odometer
from toponav.localisation.tracker import SLIP_M, SLIP_RAD
from toponav.mapping.part import Part
from toponav.messages import MAP_FRAME

_FEWEST_POINTS = 4
LEAP_M = 3.0  # odometry that moves further between two looks has been reset
# Counted in looks, of which a standing robot takes about five in three seconds.
_CONFIRM_LOOKS, _SEARCH_LOOKS, _GIVE_UP_LOOKS = 2, 8, 17
_CERTAIN = np.diag((1e4, 1e4, 1e5))
_LOST = "the scan contradicts the map, so the robot may have been moved"
_log = logging.getLogger(__name__)


def frame_of(part: int) -> str:
    return f"{MAP_FRAME}_part_{part}" if part else MAP_FRAME


class Atlas:
    """Part 0 is the `map` frame. The others are places that have not yet been found in it."""

    def __init__(self, parts: list[Part], new_part: Callable[[], Part], start: Pose | None) -> None:
        self.parts, self._new_part, self._start = parts, new_part, start
        self.index = 0
        self.map_from_odom: Pose | None = None
        self.lost = ""
        self.revision = 0  # changes when parts are started, moved or joined
        self.last_known: tuple[int, Pose, Pose] | None = None  # part, map_from_odom, map_from_base
        self.external: Pose | None = None  # another localiser's map_from_odom
        self.busy = False  # whether people are about
        self.told: Pose | None = None  # a pose given by hand, not yet weighed
        self._odometer = Odometer()
        self._lost_looks = self._looks = self._searched_look = 0
        self._join_at = 0  # keyframes

    @property
    def part(self) -> Part:
        return self.parts[self.index]

    @property
    def frame(self) -> str:
        return frame_of(self.index)

    def look(self, surfaces: Array, odom_from_base: Pose, view_rad: float) -> Pose | None:
        """Return the pose in the current part, now with a keyframe near it; or None if lost."""
        self._looks += 1
        step, sigma_m, sigma_rad = self._odometer.step_to(odom_from_base)
        if self.external:
            fit: Fit | None = self._obey(self.external @ odom_from_base, surfaces, odom_from_base)
        elif self.map_from_odom is None:
            fit = self._begin(surfaces, odom_from_base)
        elif self.lost:
            fit = self._recover(surfaces, self.map_from_odom @ odom_from_base)
        else:
            assert self.last_known
            fit = self._follow(surfaces, self.last_known[2], step, sigma_m, sigma_rad)
        if self.told and not self.external:
            fit, self.told = self._weigh(self.told, surfaces, fit), None
        if fit is None:
            return None
        pose = self.part.tracker.settle(surfaces, fit, view_rad, free=not self.external)
        self.lost = ""
        self._place(pose, odom_from_base)
        return pose

    def resume(self) -> None:
        """Carry on a run: if the memory holds a pose, the robot may have left its start."""
        if self.last_known:
            self._start = None

    def start_from(self, part: Part) -> None:
        """Make a prior map the `map` frame. What was learned so far becomes parts to be joined."""
        part.site.draw()
        if self.map_from_odom and self.last_known and self._start:  # given in this map's frame
            self._start = self.last_known[2]
        self.parts[:] = [part, *(old for old in self.parts if not old.is_trivial)]
        self.index, self._join_at, self.revision = 0, 0, self.revision + 1
        self.map_from_odom = self.last_known = None
        self.lost = ""

    def join_parts(self, odom_from_base: Pose) -> None:
        """Now and then, look for the robot's surroundings in the other parts."""
        count = len(self.part.site.views)
        if len(self.parts) == 1 or count < self._join_at or not self.last_known:
            return
        self._join_at = count + max(2, count // 10)
        pose = self.last_known[2]
        surfaces = self.part.tracker.recent_surfaces(pose)
        for index, other in enumerate(self.parts):
            if other is not self.part and (fit := other.tracker.recognise(surfaces, [])):
                self._place(self._join(index, pose, fit), odom_from_base)
                return

    def _place(self, pose: Pose, odom_from_base: Pose) -> None:
        self.map_from_odom = pose @ odom_from_base.inverse()
        self.last_known = (self.index, self.map_from_odom, pose)

    def _follow(
        self, surfaces: Array, before: Pose, step: Pose, sigma_m: float, sigma_rad: float
    ) -> Fit | None:
        guess, tracker = before @ step, self.part.tracker
        if math.hypot(step.x, step.y) > LEAP_M:
            return self._lose(before, "odometry has jumped")
        if len(surfaces) < _FEWEST_POINTS:
            return Fit(
                guess, 1.0, 0.0, 0.0, np.diag(np.array((sigma_m, sigma_m, sigma_rad)) ** -2), True
            )
        fit = tracker.follow(surfaces, guess, sigma_m, sigma_rad, self.busy)
        if not is_near(fit.pose, guess, SLIP_M, SLIP_RAD + 0.1):
            return self._lose(fit.pose)
        surprised = tracker.is_surprised
        if surprised and fit.is_contradicted and len(surfaces) >= TELLING_POINTS:
            return self._lose(guess)
        due = self._looks >= self._searched_look + 4 * _SEARCH_LOOKS
        if surprised and fit.conflict > 0.25 and due:
            self._searched_look = self._looks
            elsewhere = tracker.recognise(surfaces, [])
            if elsewhere and elsewhere.score > max(0.8, fit.score + 0.4):
                return self._lose(elsewhere.pose)
        self._odometer.calibrate(before.inverse() @ fit.pose, fit.information, fit.slides)
        return fit

    def _lose(self, best_guess: Pose, reason: str = _LOST) -> Fit | None:
        self.lost, self._lost_looks = reason, 0
        self.map_from_odom = best_guess @ self._odometer.odom_from_base.inverse()
        return None

    def _recover(self, surfaces: Array, guess: Pose) -> Fit | None:
        self._lost_looks += 1
        if self._lost_looks < _CONFIRM_LOOKS:
            return None
        fit = self.part.tracker.fit_near(surfaces, guess)
        if fit.score > 0.75 or (fit.on_walls > 0.4 and fit.through_walls < 0.02):
            return self._enter(self.index, fit)
        if self._lost_looks % _SEARCH_LOOKS == _CONFIRM_LOOKS and (
            found := self._find(surfaces, {})
        ):
            return found
        return self._start_part() if self._lost_looks >= _GIVE_UP_LOOKS else None

    def _begin(self, surfaces: Array, odom_from_base: Pose) -> Fit | None:
        if self.part.tracker.is_empty:
            return _given(self._start or odom_from_base)
        if self._start:
            self.part.tracker.enter(self._start, doubt_m=0.0)
            self._searched_look = self._looks
            return self._follow(surfaces, self._start, Pose(), 0.05, 0.03)
        hints = {0: [odom_from_base]}
        if self.last_known:  # not moved since, or moved with the same odometry running
            index, map_from_odom, pose = self.last_known
            hints[index] = [pose, map_from_odom @ odom_from_base, odom_from_base]
        return self._find(surfaces, hints) or self._start_part()

    def _find(self, surfaces: Array, hints: dict[int, list[Pose]]) -> Fit | None:
        if len(surfaces) >= 3 * _FEWEST_POINTS:
            for index, part in enumerate(self.parts):
                if fit := part.tracker.recognise(surfaces, hints.get(index, [])):
                    return self._enter(index, fit)
        return None

    def _enter(self, index: int, fit: Fit) -> Fit:
        if index != self.index:
            self.index, self._join_at, self.revision = index, 0, self.revision + 1
        self.part.tracker.enter(fit.pose)
        return fit

    def _start_part(self) -> Fit:
        self.parts[:] = [part for part in self.parts if not part.is_trivial]
        self.parts.append(self._new_part())
        self.index, self._join_at, self.revision = len(self.parts) - 1, 2, self.revision + 1
        if self.index:
            _log.warning("this place is not recognised: mapping it as %s for now", self.frame)
        return _given(self._odometer.odom_from_base)

    def _join(self, index: int, pose: Pose, fit: Fit) -> Pose:
        """Join the current part, where the robot is at `pose`, with one where it is at `fit`."""
        there_from_here = fit.pose @ pose.inverse()
        kept, merged = sorted((index, self.index))
        if kept == self.index:
            there_from_here, fit = there_from_here.inverse(), fit._replace(pose=pose)
        self.parts[kept].absorb(self.parts.pop(merged), there_from_here, fit)
        self.index, self._join_at, self.revision = kept, 0, self.revision + 1
        return fit.pose

    def _go_to_map(self, before: Fit | None, fit: Fit) -> Fit:
        """Carry on in part 0 from a pose given from outside."""
        if before and self.index and self.part.site.views:
            self._join(0, before.pose, fit)
        elif self.index and not self.part.site.views:
            self.parts.pop(self.index)
        return self._enter(0, fit)

    def _weigh(self, told: Pose, surfaces: Array, own: Fit | None) -> Fit | None:
        """Take a pose given by hand, unless the scan shows that ours is better."""
        main = self.parts[0]
        by_default = told == Pose()  # what Nav2's scripts send when they were given no pose
        if own and not self.index and by_default:
            return own
        if own and not self.index and not self._start and main.is_trivial:
            # Nothing is known yet, so this only says where the map frame is.
            if main.site.views:
                main.move(told @ own.pose.inverse())
                self.revision += 1
            return self._enter(0, _given(told))
        fit = main.tracker.fit_near(surfaces, told)
        if own and not self.index:
            if fit.on_walls > 0.5 and fit.score > own.score - 0.02:
                return self._enter(0, fit)
        elif fit.score > 0.8 or (fit.through_walls < 0.1 and fit.on_floor < 0.6 and not by_default):
            return self._go_to_map(own, fit)
        _log.warning("the initial pose (%.2f, %.2f) does not fit the scan; ignored", told.x, told.y)
        return own

    def _obey(self, pose: Pose, surfaces: Array, odom_from_base: Pose) -> Fit:
        """Take another localiser's pose. Where its frame is not our map's, move our map to it."""
        main, fit = self.parts[0], _given(pose)
        ours = self.map_from_odom and _given(self.map_from_odom @ odom_from_base)
        if ours and not self.index and is_near(ours.pose, pose):
            return fit
        there = main.tracker.fit_near(surfaces, pose)
        agrees = there.score > 0.5 and is_near(there.pose, pose)
        if agrees or main.site.prior or main.tracker.is_empty:
            return self._go_to_map(ours, fit)
        ours = ours or self._begin(surfaces, odom_from_base) or self._start_part()
        if self.part.site.views:
            self.part.move(pose @ ours.pose.inverse())
        self.parts.insert(0, self.parts.pop(self.index))
        self.index, self.revision = 0, self.revision + 1
        return self._enter(0, fit)


def _given(pose: Pose) -> Fit:
    return Fit(pose, 1.0, 0.0, 0.0, _CERTAIN, False)
