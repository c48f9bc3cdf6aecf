"""Small things that move, such as people, tracked from one sweep to the next."""

import math

import numpy as np

from toponav.geometry import Array
from toponav.jit import kernel, leaf

X, Y, VX, VY, RADIUS, SIGHTINGS, SEEN_S = range(7)  # columns, in the odometry frame
# A spot on its surface, when that was seen, and whether the spot before it had been left.
MARK_X, MARK_Y, MARKED_S, LEFT = range(7, 11)
WALKED_M = 11  # without a break
_COLUMNS = 12
# From then on it counts as a person. Odometry's error in a fast turn moves a post by less.
_PERSON_M, _LIKELY_PERSON_M = 0.7, 0.2
_MARK_S, _SAME_SPOT_M = 0.29, 0.04
_MAX_TRACKS = 48
_REACH_M = 6.0
_EDGE_M = 0.15  # a step in range that parts two things
_LEAST_RADIUS_M, _MOST_RADIUS_M = 0.04, 0.45
_FASTEST_MPS, _BRISK_MPS, _SLOWEST_MPS = 2.0, 0.5, 0.25
_SETTLED = 4  # sightings
_COAST_S = 0.45
_WARY_S = 10.0  # for which the last person seen is kept, as a sign that people are about
_PERIOD_S = 0.09  # a faster lidar is thinned to this, so that the filter's gains hold for all


@kernel
def no_tracks() -> Array:
    return np.empty((0, _COLUMNS))


@kernel
def track(
    tracks: Array,
    now_s: float,
    free_m: Array,
    hit: Array,
    fan: tuple[float, float, float],
    step_rad: float,
) -> Array:
    """Return the tracks after a sweep whose first beam leaves the pose `fan`."""
    for k in range(len(tracks)):
        if 0.0 <= now_s - tracks[k, SEEN_S] < _PERIOD_S:
            return tracks
    discs, last_person = _discs(free_m, hit, fan, step_rad), _last_person(tracks)
    after, count = np.zeros((len(tracks) + len(discs), _COLUMNS)), 0
    for k in range(len(tracks)):
        gap_s = now_s - tracks[k, SEEN_S]
        if not 0.0 < gap_s < (_WARY_S if k == last_person else _COAST_S):
            continue
        for column in range(_COLUMNS):
            after[count, column] = tracks[k, column]
        row = after[count]
        i = _correct(row, discs, now_s) if gap_s < _COAST_S else -1
        if i >= 0 and now_s - row[MARKED_S] > _MARK_S:
            row[LEFT] = not _still_there(row[MARK_X], row[MARK_Y], free_m, fan, step_rad)
            row[MARK_X], row[MARK_Y], row[MARKED_S] = discs[i, 3], discs[i, 4], now_s
        if i >= 0 and row[WALKED_M] < _PERSON_M:
            row[WALKED_M] = (row[WALKED_M] + math.hypot(row[VX], row[VY]) * gap_s) * _walks(row)
        count += 1
    for i in range(len(discs)):
        if discs[i, 2] > 0.0 and count < _MAX_TRACKS:
            after[count, X], after[count, Y] = discs[i, 0], discs[i, 1]
            after[count, RADIUS], after[count, SIGHTINGS] = discs[i, 2], 1.0
            after[count, MARK_X], after[count, MARK_Y] = discs[i, 3], discs[i, 4]
            after[count, SEEN_S] = after[count, MARKED_S] = now_s
            count += 1
    return after[:count]


def believe_sooner(tracks: Array) -> None:
    """Take a short walk for a person's: among clutter, few are in view for a long one."""
    tracks[tracks[:, WALKED_M] >= _LIKELY_PERSON_M, WALKED_M] = _PERSON_M


@kernel
def moving(tracks: Array, at_s: float) -> Array:
    """Return x, y, velocity and radius (N, 5) of walkers and known people, expected at a time."""
    return _expected(tracks, at_s, False)


@kernel
def may_move(tracks: Array, at_s: float) -> Array:
    """Return the same of every track if people are about, since any may be one who sets off."""
    return _expected(tracks, at_s, True) if _last_person(tracks) >= 0 else np.empty((0, 5))


@leaf
def _last_person(tracks: Array) -> int:
    """Return the row of the person seen last, or -1."""
    last = -1
    for k in range(len(tracks)):
        later = last < 0 or tracks[k, SEEN_S] > tracks[last, SEEN_S]
        if later and tracks[k, WALKED_M] >= _PERSON_M:
            last = k
    return last


@kernel
def _expected(tracks: Array, at_s: float, every: bool) -> Array:
    movers, count = np.empty((len(tracks), 5)), 0
    for k in range(len(tracks)):
        vx, vy, ahead_s = tracks[k, VX], tracks[k, VY], at_s - tracks[k, SEEN_S]
        counts = every or tracks[k, WALKED_M] >= _PERSON_M or _walks(tracks[k])
        if counts and 0.0 <= ahead_s < 1.0:
            movers[count, X] = tracks[k, X] + vx * ahead_s
            movers[count, Y] = tracks[k, Y] + vy * ahead_s
            movers[count, VX], movers[count, VY], movers[count, RADIUS] = vx, vy, tracks[k, RADIUS]
            count += 1
    return movers[:count]


@leaf
def _walks(row: Array) -> bool:
    """One who crosses the beams may still cover the last spot, so a brisk walk goes on anyway."""
    speed_mps = math.sqrt(row[VX] ** 2 + row[VY] ** 2)
    if row[WALKED_M] > 0.0 and speed_mps > _BRISK_MPS:
        return True
    return bool(row[SIGHTINGS] >= _SETTLED and row[LEFT] > 0.0 and speed_mps > _SLOWEST_MPS)


@leaf
def _correct(row: Array, discs: Array, now_s: float) -> int:
    """Update a track by the disc nearest to where it should be. Return that, now used, or -1."""
    gap_s = now_s - row[SEEN_S]
    x_m, y_m = row[X] + row[VX] * gap_s, row[Y] + row[VY] * gap_s
    best, best_m2 = -1, (0.1 + _FASTEST_MPS * gap_s / min(row[SIGHTINGS], 2.0)) ** 2
    for i in range(len(discs)):
        miss_m2 = (discs[i, 0] - x_m) ** 2 + (discs[i, 1] - y_m) ** 2
        if miss_m2 < best_m2 and discs[i, 2] > 0.0 and abs(discs[i, 2] - row[RADIUS]) < 0.08:
            best, best_m2 = i, miss_m2
    if best < 0:
        return best
    # An alpha-beta filter, whose gains are at first those of a least-squares line.
    row[SIGHTINGS] += 1.0
    n = min(row[SIGHTINGS], 6.0)
    alpha, beta = (4 * n - 2) / (n * n + n), 6 / (n * n + n)
    miss_x_m, miss_y_m = discs[best, 0] - x_m, discs[best, 1] - y_m
    row[X], row[Y] = x_m + alpha * miss_x_m, y_m + alpha * miss_y_m
    row[VX] += beta * miss_x_m / gap_s
    row[VY] += beta * miss_y_m / gap_s
    row[RADIUS] += 0.3 * (discs[best, 2] - row[RADIUS])
    row[SEEN_S], discs[best, 2] = now_s, 0.0
    return best


@leaf
def _still_there(
    x_m: float, y_m: float, free_m: Array, fan: tuple[float, float, float], step_rad: float
) -> bool:
    """Return whether beams end on a spot. A crate seems to move as its outline turns, but stays."""
    range_m = math.hypot(x_m - fan[0], y_m - fan[1])
    beam = (math.atan2(y_m - fan[1], x_m - fan[0]) - fan[2]) % math.tau / step_rad
    i = int(beam)
    if i >= len(free_m):
        return False
    before_m, after_m = free_m[i] - range_m, free_m[(i + 1) % len(free_m)] - range_m
    if abs(before_m - after_m) < 2 * _EDGE_M:
        return bool(abs(before_m + (after_m - before_m) * (beam - i)) < _SAME_SPOT_M)
    return bool(min(abs(before_m), abs(after_m)) < _SAME_SPOT_M)


@kernel
def _discs(free_m: Array, hit: Array, fan: tuple[float, float, float], step_rad: float) -> Array:
    """Return x, y, radius and a spot on each small thing that stands clear of what is behind."""
    beams = len(free_m)
    discs, count = np.empty((_MAX_TRACKS, 5)), 0
    # All round, go on far enough to finish a thing that lies across the first beam.
    end = beams + beams // 4 if beams * step_rad > math.tau - step_rad / 2 else beams
    first, last, last_m, nearest_m = -1, -1, 0.0, 0.0
    for k in range(end):
        i = k if k < beams else k - beams
        if free_m[i] == 0.0:
            continue
        range_m = float(free_m[i]) if hit[i] else 1e3
        if range_m < last_m - _EDGE_M:
            first, nearest_m = (k if k <= beams else -1), range_m
        elif range_m > last_m + _EDGE_M:
            sine = math.sin(min((last - first + 1) * step_rad / 2, 1.2))
            radius_m = nearest_m * sine / (1 - sine)
            whole = 0 <= first < last and nearest_m < _REACH_M and count < _MAX_TRACKS
            if whole and _LEAST_RADIUS_M < radius_m < _MOST_RADIUS_M:
                bearing_rad = fan[2] + (first + last) * step_rad / 2
                discs[count, 0] = fan[0] + (nearest_m + radius_m) * math.cos(bearing_rad)
                discs[count, 1] = fan[1] + (nearest_m + radius_m) * math.sin(bearing_rad)
                middle = (first + last) // 2
                bearing_rad, spot_m = fan[2] + middle * step_rad, float(free_m[middle % beams])
                discs[count, 2] = radius_m
                discs[count, 3] = fan[0] + spot_m * math.cos(bearing_rad)
                discs[count, 4] = fan[1] + spot_m * math.sin(bearing_rad)
                count += 1
            first = -1
        last, last_m, nearest_m = k, range_m, min(nearest_m, range_m)
    return discs[:count]
