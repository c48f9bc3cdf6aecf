"""Follows the robot through one connected set of keyframes, adds to them, and closes loops."""

from __future__ import annotations

import math

import numpy as np

from toponav.geometry import Array, Pose
from toponav.localisation import reference as references
from toponav.localisation.matching import Fit, is_near, refine, search
from toponav.localisation.pose_graph import PoseGraph
from toponav.localisation.reference import Plan, Reference
from toponav.localisation.surfaces import moved

KEYFRAME_SPACING_M = 0.75
SLIP_M, SLIP_RAD = 1.7, 0.6  # the largest error in odometry that is put right without a pause
_NEIGHBOURS, _NEIGHBOURHOOD_M = 14, 8.0  # keyframes in a reference, and their chain's length
_LOOP_REACH_M = 2.5
_FIRM_GRIP, _LEAST_OVERLAP = 0.03, 0.35
_SHIFTED = 0.02  # walls both gone and astray, in this share, seem to have moved
_DRIFT_SHARE = 0.04  # of the way along which the scan does not fix the robot
_NUDGE_M, _NUDGE_RAD = 0.35, 0.2  # how far any fit may be from the best
_MOST_STRAIN = 25.0  # that one true loop adds


class Tracker:
    def __init__(self, plan: Plan | None) -> None:
        self.plan = plan
        self.graph = PoseGraph()
        self.surfaces: list[Array] = []  # of each keyframe, in its own frame
        self.anchor = -1  # the keyframe that the robot is at
        self.doubt_m = 0.0  # how far off it may be; infinite after a surprise
        self._chain_m: Array = np.empty(0)  # from the anchor to each keyframe
        self._pose = Pose()  # at the last look
        self._reference: Reference | None = None
        self.joined: tuple[Tracker, int] | None = None  # which took it in, and from what keyframe
        self._tried: set[tuple[int, int]] = set()

    @property
    def is_empty(self) -> bool:
        return not (self.surfaces or self.plan)

    @property
    def is_surprised(self) -> bool:
        """Whether anything since the last good fit suggests that the robot was moved."""
        return math.isinf(self.doubt_m)

    def follow(
        self, surfaces: Array, guess: Pose, sigma_m: float, sigma_rad: float, busy: bool
    ) -> Fit:
        """Fit near a guess from odometry, and look wider if what is seen contradicts it.

        Where it is `busy` with people, they are no reason to slide along a corridor.
        """
        reference = self._reference = self._reference or self._around(self._chain_m, guess)
        fit = refine(reference, surfaces, guess, sigma_m, sigma_rad)
        self._weigh_doubt(fit, guess, sigma_m, sigma_rad)
        reach_m = self.doubt_m + _NUDGE_M
        reach_rad = math.inf if self.is_surprised else _NUDGE_RAD
        if fit.conflict > 0.06 or fit.on_walls < 0.4:
            window = (min(reach_m, SLIP_M + 0.8), min(reach_rad, SLIP_RAD))
            for other in search(reference, surfaces, guess, *window, 5):
                # A better overlap alone is no reason: standing still would always give one.
                needed = 0.05 + 0.05 * other.pose.distance_m(guess)
                explains = other.conflict < 0.7 * fit.conflict or fit.on_walls < 0.2
                overlaps = other.on_walls > max(0.3, fit.on_walls)
                pinned = not other.slides or (other.pose.distance_m(guess) < SLIP_M and not busy)
                # People move together as a corridor would. Only walls say that the robot slid.
                blind = fit.slides and other.misplaced >= 0.7 * fit.misplaced
                within_m = self.doubt_m if blind else reach_m
                possible = pinned and is_near(other.pose, guess, within_m, reach_rad)
                # At a door that has opened, the least bad of some bad fits may be anywhere.
                credible = other.score > 0 or other.pose.distance_m(guess) < _NUDGE_M
                better = explains and overlaps and other.score > fit.score + needed
                if better and possible and credible:
                    fit = other
        agrees = fit.overlap > 0.8 or (fit.overlap > 0.5 and fit.misplaced < 0.03)
        if agrees and self.is_surprised and min(fit.gone, fit.astray) < _SHIFTED:
            self.doubt_m = 0.0
        self._pose = fit.pose
        return fit

    def _weigh_doubt(self, fit: Fit, guess: Pose, sigma_m: float, sigma_rad: float) -> None:
        """A robot that was moved does not find walls that fix it just where it expected them.

        While it does, all that conflicts is change, however well it would fit somewhere else.
        """
        expected = is_near(fit.pose, guess, 0.05 + 3 * sigma_m, 0.03 + 3 * sigma_rad)
        gripped, shifted = fit.grip > _FIRM_GRIP, min(fit.gone, fit.astray) > _SHIFTED
        if not expected or fit.overlap < _LEAST_OVERLAP or (shifted and not gripped):
            self.doubt_m = math.inf
        elif not gripped:
            self.doubt_m += _DRIFT_SHARE * self._pose.distance_m(guess)
        elif not self.is_surprised:
            self.doubt_m = 0.0

    def recognise(self, surfaces: Array, hints: list[Pose]) -> Fit | None:
        """Return the one place in all that is known where the surfaces fit. A hint breaks a tie."""
        everything = references.build(
            [self._placed(k) for k in range(len(self.surfaces))], self.plan
        )
        fits = search(everything, surfaces, Pose(), math.inf, math.pi, 24)
        hinted = (refine(everything, surfaces, hint) for hint in hints)
        to_beat = max([0.4] + [fit.on_walls - 0.1 for fit in fits if fit.score > 0.5])
        for fit in hinted:
            if fit.on_walls > to_beat and min(fit.through_walls, fit.on_floor) < 0.05:
                return fit
        sure = fits and fits[0].score > 0.6 and fits[0].through_walls < 0.05
        return fits[0] if sure and _is_unique(fits, 0.15) else None

    def fit_near(self, surfaces: Array, pose: Pose) -> Fit:
        """Fit around a pose given by hand, which may be a metre off."""
        reference = self._around(self._gaps_m(pose), pose)
        given = refine(reference, surfaces, pose)
        best = max(
            search(reference, surfaces, pose, 1.0, 0.5, 5), key=lambda f: f.score, default=given
        )
        return best if best.score > given.score + 0.05 else given

    def enter(self, pose: Pose, doubt_m: float = math.inf) -> None:
        """Carry on from a pose that was not reached by driving."""
        self.doubt_m, self._pose = doubt_m, pose
        self._anchor_at(int(self._gaps_m(pose).argmin()) if self.surfaces else -1)

    def settle(self, surfaces: Array, fit: Fit, view_rad: float, free: bool = True) -> Pose:
        """Move to the nearest keyframe, or make one. Returns the pose, which a loop may correct.

        No loop is closed unless keyframes are `free` to move; in another's map they are not.
        """
        pose, before = fit.pose, self.anchor
        gaps_m = self._gaps_m(pose)
        if view_rad < 5.8:  # a keyframe that faces another way shows another scene
            turns = np.abs((self.graph.poses[:, 2] - pose.yaw + math.pi) % math.tau - math.pi)
            gaps_m = np.maximum(gaps_m, turns / (view_rad / 5) * KEYFRAME_SPACING_M)
        free = free and not self.plan
        if free:
            gaps_m[self._chain_m > _NEIGHBOURHOOD_M] = math.inf
        nearest_m = gaps_m.min(initial=math.inf)
        unseen = 1 - fit.on_walls - fit.on_floor - fit.through_walls
        # Nearer still, what lies beyond an opened door would be all that a lidar sees ahead.
        opened = nearest_m > 0.1 and fit.gone > 0.5 and fit.astray < _SHIFTED
        if nearest_m > KEYFRAME_SPACING_M or (nearest_m > 0.25 and unseen > 0.3) or opened:
            k = self.graph.add(pose)
            self.surfaces.append(surfaces.astype(np.float32))
            if before >= 0:
                self.graph.link(before, k, pose, fit.information)
            self._anchor_at(k)
        elif gaps_m[before] > max(KEYFRAME_SPACING_M, nearest_m + 0.2):
            self._anchor_at(int(gaps_m.argmin()))
        if free and self.anchor != before:
            anchor_from_base = self.graph.pose(self.anchor).inverse() @ pose
            if self._close_loop(surfaces, pose):
                self._anchor_at(self.anchor)
                return self.graph.pose(self.anchor) @ anchor_from_base
        return pose

    def recent_surfaces(self, pose: Pose) -> Array:
        """Return what the keyframes around the robot saw, in the frame of `pose`."""
        seen = np.concatenate([self._placed(k) for k in self._neighbours(self._chain_m, pose)])
        return moved(seen[:: len(seen) // 600 + 1].copy(), pose.inverse())

    def absorb(self, other: Tracker, own_from_other: Pose, fit: Fit) -> None:
        """Take in another set of keyframes, tied to these where the robot is."""
        first, links = len(self.surfaces), other.graph.links.copy()
        nearest = int(self._gaps_m(fit.pose).argmin()) if first else -1
        for k in range(len(other.surfaces)):
            self.graph.add(own_from_other @ other.graph.pose(k))
        self.surfaces += other.surfaces
        other.joined = (self, first)
        links["a"] += first
        links["b"] += first
        self.graph.links = np.concatenate((self.graph.links, links))
        met = first + int(self._gaps_m(fit.pose)[first:].argmin())
        if first:
            self.graph.link(nearest, met, self.graph.pose(met), fit.information)
        self._anchor_at(met)

    def _gaps_m(self, pose: Pose) -> Array:
        return np.asarray(
            np.hypot(self.graph.poses[:, 0] - pose.x, self.graph.poses[:, 1] - pose.y)
        )

    def _placed(self, k: int) -> Array:
        return moved(self.surfaces[k], self.graph.pose(k))

    def _anchor_at(self, k: int) -> None:
        self.anchor, self._reference = k, None
        if k >= 0:
            self._chain_m = (
                self._gaps_m(self.graph.pose(k)) if self.plan else self.graph.distances_m(k)
            )

    def _neighbours(self, chain_m: Array, pose: Pose) -> list[int]:
        near = np.flatnonzero(chain_m <= _NEIGHBOURHOOD_M)
        return sorted(
            near[np.argsort(self._gaps_m(pose)[near], kind="stable")[:_NEIGHBOURS]].tolist()
        )

    def _around(self, chain_m: Array, pose: Pose) -> Reference:
        """Use only keyframes that a short chain joins: the rest may be off by a loop's drift."""
        seen = [self._placed(k) for k in self._neighbours(chain_m, pose)]
        return references.build(seen, self.plan, pose)

    def _close_loop(self, surfaces: Array, pose: Pose) -> bool:
        gaps_m, chain_m = self._gaps_m(pose), np.minimum(self._chain_m, 200.0)
        drift_m = 0.2 + 0.012 * chain_m
        gaps_m[(chain_m < _NEIGHBOURHOOD_M + gaps_m) | (gaps_m > _LOOP_REACH_M + drift_m)] = (
            math.inf
        )
        old = int(gaps_m.argmin())
        if gaps_m[old] == math.inf or (self.anchor, old) in self._tried:
            return False
        self._tried.add((self.anchor, old))
        far_side_m = self.graph.distances_m(old)
        far_side_m[chain_m < far_side_m] = math.inf
        reference = self._around(far_side_m, pose)
        fits = search(reference, surfaces, pose, drift_m[old], 0.05 + 0.0015 * chain_m[old], 4)
        if not (
            fits and fits[0].score > 0.45 and fits[0].conflict < 0.15 and _is_unique(fits, 0.1)
        ):
            return False
        poses, strain = self.graph.poses, self.graph.strain()
        measured = fits[0].pose @ pose.inverse() @ self.graph.pose(self.anchor)
        self.graph.link(old, self.anchor, measured, fits[0].information)
        if not is_near(fits[0].pose, pose, 0.03, 0.006):
            self.graph.solve()
            if self.graph.strain() > strain + _MOST_STRAIN:
                self.graph.poses, self.graph.links = poses, self.graph.links[:-1]
                return False
        return True


def _is_unique(fits: list[Fit], lead: float) -> bool:
    return not fits[0].slides and (len(fits) == 1 or fits[0].score > fits[1].score + lead)
