"""Works out how the lidar is mounted, from how it and the base move: hand-eye calibration.

Matching one scan to the next gives the lidar's own motion. It turns against the odometry if it is
upside down. With places as complex numbers, a base that moves by t and turns by θ moves a lidar at
p, facing φ, by a·t + b·(e^iθ - 1) in its own frame, where a = e^-iφ and b = a·p. That is linear in
a and b, so least squares gives them, and how well the motion has fixed them.
"""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array, Pose, wrap
from toponav.localisation.matching import refine
from toponav.localisation.reference import build
from toponav.localisation.surfaces import of_sweep
from toponav.messages import Message, Mount, Scan, Sweep
from toponav.robot import Body
from toponav.sensing.sensing import Sensing
from toponav.sensing.transforms import MAX_OFFSET_M

CENTRED = Mount(0.0, Pose(), False)
_STEP_M, _STEP_RAD = 0.2, 0.2  # between two scans that are compared
_LONGEST_M, _LONGEST_RAD = 1.2, 0.7
_TURN_RAD = 0.06  # more than odometry makes up on a straight
_STEPS_OF_A_KIND, _MOST_ATTEMPTS, _FEWEST_STEPS = 40, 400, 3
_FEWEST_POINTS, _LEAST_OVERLAP = 15, 0.4
_SEED_SPACING_M = 0.3
_OFFSET_M = 0.3  # how far from the axle a lidar typically is
_SURE_RAD = 0.07
_WRONG_RAD = math.radians(10)


class Estimate(NamedTuple):
    mount: Mount  # what the motion does not show is as presumed
    knows_side: bool  # which way up it is. That takes a turn,
    knows_yaw: bool  # and this some way forward or back

    @property
    def unknown(self) -> str:
        """Say what the motion has not shown, if anything."""
        points = ["which way the lidar faces"] * (not self.knows_yaw)
        return " or ".join(points + ["which way up the lidar is"] * (not self.knows_side))

    def contradicts(self, mount: Mount) -> bool:
        off_rad = abs(wrap(self.mount.base_from_lidar.yaw - mount.base_from_lidar.yaw))
        return self.mount.upside_down != mount.upside_down or off_rad > _WRONG_RAD


class _Step(NamedTuple):
    base: Pose
    lidar: Pose  # as if it were upright
    whitening: Array  # (2, 2): turns an error in the lidar's x and y into standard deviations


class MountStudy:
    """Give it scans and odometry in the order of their stamps."""

    def __init__(self, body: Body) -> None:
        self._sensing = Sensing(body)
        self._sensing.timing.leave_alone()  # it would be judged on a mount that may be wrong
        self._sensing.take(CENTRED)
        self._before: Sweep | None = None
        self._steps: list[_Step] = []
        self._turns = self._straights = self._attempts = 0

    @property
    def has_enough(self) -> bool:
        full = min(self._turns, self._straights) >= _STEPS_OF_A_KIND
        return full or self._attempts >= _MOST_ATTEMPTS

    def take(self, reading: Message) -> None:
        self._sensing.take(reading)
        if not isinstance(reading, Scan) or not (motion := self._sensing.motion(reading.stamp_s)):
            return
        before = self._before
        moved = before.odom_from_base.inverse() @ motion.odom_from_base if before else Pose()
        length_m, turn_rad = math.hypot(moved.x, moved.y), abs(moved.yaw)
        if before and length_m < _STEP_M and turn_rad < _STEP_RAD:
            return
        if not (sweep := self._sensing.new_sweep()):
            return
        self._before = sweep
        turns, straight = turn_rad > _TURN_RAD, length_m > 2 * _OFFSET_M * turn_rad
        wanted = (turns and self._turns < _STEPS_OF_A_KIND) or (
            straight and self._straights < _STEPS_OF_A_KIND
        )
        if before and wanted and length_m < _LONGEST_M and turn_rad < _LONGEST_RAD:
            self._attempts += 1
            if step := _match(before, sweep, moved):
                self._steps.append(step)
                self._turns, self._straights = self._turns + turns, self._straights + straight

    def estimate(self, presumed: Mount = CENTRED) -> Estimate:
        votes = [
            sum(
                abs(step.lidar.yaw - sign * step.base.yaw) < 0.5 * abs(step.base.yaw)
                for step in self._steps
                if abs(step.base.yaw) > _TURN_RAD
            )
            for sign in (1, -1)
        ]
        knows_side = max(votes) >= _FEWEST_STEPS + 3 * min(votes)
        upside_down = votes[1] > votes[0] if knows_side else presumed.upside_down
        pose = _solve(*self._equations(upside_down)) if len(self._steps) >= _FEWEST_STEPS else None
        mount = Mount(0.0, pose or presumed.base_from_lidar, upside_down)
        return Estimate(mount, knows_side, pose is not None)

    def misfit(self, mount: Mount) -> float:
        """Return how badly a mount explains the motion, to compare it with another."""
        if not self._steps:
            return 0.0
        x_m, y_m, yaw_rad = mount.base_from_lidar
        a = cmath.exp(-1j * yaw_rad)
        b = a * complex(x_m, y_m)
        unknowns = np.array((a.real, a.imag, b.real, b.imag))
        return float(np.log1p(_errors(*self._equations(mount.upside_down), unknowns)).sum())

    def _equations(self, upside_down: bool) -> tuple[Array, Array]:
        """Return whitened rows (N, 2, 4) and targets (N, 2), for the parts of a and b."""
        side = -1.0 if upside_down else 1.0
        rows, targets = [], []
        for (x_m, y_m, _), lidar, whitening in self._steps:
            swing = cmath.exp(1j * side * lidar.yaw) - 1  # the lidar knows the turn better
            row = ((x_m, -y_m, swing.real, -swing.imag), (y_m, x_m, swing.imag, swing.real))
            rows.append(whitening * (1.0, side) @ row)
            targets.append(whitening @ lidar[:2])
        return np.array(rows), np.array(targets)


def _match(before: Sweep, after: Sweep, moved: Pose) -> _Step | None:
    """Odometry says how far the lidar went and turned, but not which way."""
    old, new = of_sweep(before), of_sweep(after)
    if min(len(old), len(new)) < _FEWEST_POINTS:
        return None
    reference, length_m = build([old]), math.hypot(moved.x, moved.y)
    ways = math.ceil(math.tau * length_m / _SEED_SPACING_M)
    places = [0j, *(cmath.rect(length_m, math.tau * k / ways) for k in range(ways))]
    turns = (moved.yaw, -moved.yaw) if abs(moved.yaw) > _TURN_RAD / 2 else (0.0,)
    seeds = (Pose(place.real, place.imag, turn) for place in places for turn in turns)
    fit = max((refine(reference, new, seed, 10.0, 1.0) for seed in seeds), key=lambda f: f.score)
    covariance = np.linalg.inv(fit.information)
    if fit.on_walls < _LEAST_OVERLAP or not 0 < covariance[2, 2] < (_TURN_RAD / 3) ** 2:
        return None
    odometry_m = 0.01 + 0.05 * length_m
    spread = covariance[:2, :2] + odometry_m**2 * np.eye(2)
    return _Step(moved, fit.pose, np.linalg.inv(np.linalg.cholesky(spread)))


def _errors(rows: Array, targets: Array, unknowns: Array) -> Array:
    """Return each step's squared error, in units of two standard deviations."""
    return np.asarray(((rows @ unknowns - targets) ** 2).sum(axis=1) / 4)


def _solve(rows: Array, targets: Array) -> Pose | None:
    """Return `base_from_lidar`, or None if the steps do not fix its yaw."""
    starts = [np.array((math.cos(k), math.sin(k), 0, 0)) for k in np.arange(0, math.tau, 0.1)]
    unknowns = min(starts, key=lambda start: np.log1p(_errors(rows, targets, start)).sum())
    prior = np.diag((0.01, 0.01, _OFFSET_M**-2, _OFFSET_M**-2))
    for _ in range(20):  # reweighted, so that false matches lose their say
        weights = 1 / (1 + _errors(rows, targets, unknowns))
        normal = prior + np.einsum("n,nij,nik->jk", weights, rows, rows)
        unknowns = np.linalg.solve(normal, np.einsum("n,nij,ni->j", weights, rows, targets))
    a, b = complex(*unknowns[:2]), complex(*unknowns[2:])
    doubt = math.sqrt(np.linalg.eigvalsh(np.linalg.inv(normal)[:2, :2])[-1])
    # The length of a is the odometry's scale, which nothing here has pushed towards 1.
    if doubt > _SURE_RAD or not 0.75 < abs(a) < 1.33 or np.median(weights) < 0.4:
        return None
    place = b / a
    return Pose(place.real, place.imag, -cmath.phase(a)) if abs(place) < MAX_OFFSET_M else None
