"""Puts scans and odometry in the order of their stamps, which is not that of their arrival."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator

from toponav.geometry import Pose, arc, wrap
from toponav.mapping.atlas import LEAP_M
from toponav.messages import Odometry, Scan
from toponav.sensing.sensing import ODOMETRY_TIMEOUT_S

SET_BACK_S = 1.0  # a stamp that goes back less is only out of order
_LONGEST_GAP_S = 2.5  # in odometry, across which a pose is interpolated
_LATEST_SCAN_S = 10.0  # behind the odometry
_MOST_SCANS, _MOST_ODOMETRY = 400, 20_000  # kept waiting

Reading = Scan | Odometry


def in_order(readings: Iterable[Reading]) -> Iterator[Reading]:
    """Each scan comes just after odometry of its own stamp. One that none is near is left out.

    Where the clock was set back, the stamps go back too.
    """
    scans: deque[Scan] = deque(maxlen=_MOST_SCANS)
    track: deque[Odometry] = deque()  # of which the first has been yielded, once there are two
    given_s = -math.inf  # the stamp of the last odometry yielded

    def give(odometry: Odometry) -> Iterator[Reading]:
        nonlocal given_s
        if odometry.stamp_s > given_s:
            given_s = odometry.stamp_s
            yield odometry

    def place(beyond_s: float) -> Iterator[Reading]:
        """Yield the scans that the track has reached. The others may be from another pass."""
        first_s, last_s = track[0].stamp_s - ODOMETRY_TIMEOUT_S, track[-1].stamp_s + beyond_s
        due = [k for k, scan in enumerate(scans) if first_s <= scan.stamp_s <= last_s]
        waiting = [scans.popleft() for _ in range(due[-1] + 1)] if due else []
        for scan in sorted((waiting[k] for k in due), key=lambda scan: scan.stamp_s):
            while len(track) > 1 and track[1].stamp_s <= scan.stamp_s:
                yield from give(track.popleft())
            if track[0].stamp_s <= scan.stamp_s:
                yield from give(track[0])
            after = track[len(track) > 1]
            if scan.stamp_s >= given_s and (odometry := _between(track[0], after, scan.stamp_s)):
                yield from give(odometry)
                yield scan

    for reading in readings:
        if isinstance(reading, Scan):
            scans.append(reading)
        elif track and reading.stamp_s < track[-1].stamp_s - SET_BACK_S:
            yield from place(ODOMETRY_TIMEOUT_S)
            track, given_s = deque([reading]), -math.inf
        elif not track or reading.stamp_s > track[-1].stamp_s:
            track.append(reading)
        if scans and track:
            yield from place(0.0)
        while len(track) > _MOST_ODOMETRY or (
            len(track) > 2 and track[1].stamp_s < track[-2].stamp_s - _LATEST_SCAN_S
        ):
            yield from give(track.popleft())
    if track:
        yield from place(ODOMETRY_TIMEOUT_S)


def _between(before: Odometry, after: Odometry, stamp_s: float) -> Odometry | None:
    a, b = before.odom_from_base, after.odom_from_base
    gap_s, since_s = after.stamp_s - before.stamp_s, stamp_s - before.stamp_s
    near = before if abs(since_s) <= abs(after.stamp_s - stamp_s) else after
    velocity = (near.speed_mps, near.yaw_rate_radps)
    # Some bases say nothing while they stand, however long.
    bridged = a == b or (gap_s <= _LONGEST_GAP_S and a.distance_m(b) <= LEAP_M)
    if 0 < since_s < gap_s and bridged:
        share = since_s / gap_s
        yaw_rad = wrap(a.yaw + share * wrap(b.yaw - a.yaw))
        pose = Pose(a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), yaw_rad)
    elif abs(stamp_s - near.stamp_s) <= ODOMETRY_TIMEOUT_S:
        pose = near.odom_from_base @ arc(*velocity, stamp_s - near.stamp_s)
    else:
        return None
    return Odometry(stamp_s, pose, *velocity)
