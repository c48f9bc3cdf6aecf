"""The robot's past poses, hung on keyframes so that later loops and joins correct them."""

from __future__ import annotations

import array

import numpy as np

from toponav.geometry import Array, Pose, wrap
from toponav.localisation.tracker import Tracker
from toponav.mapping.atlas import Atlas


class Track:
    """Takes 48 bytes a pose."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._trackers: list[Tracker] = []
        self._rows = array.array("d")  # stamp, tracker, keyframe, and the pose from that keyframe
        self._hook: tuple[Pose, tuple[int, int], Pose] | None = None
        self._lost: list[tuple[float, Pose]] = []  # stamp and `odom_from_base`

    def add(self, stamp_s: float, odom_from_base: Pose) -> None:
        """Call it after the mapper's step. A lost robot is placed from where it is next found."""
        self._lost.append((stamp_s, odom_from_base))
        if not self._atlas.lost:
            self._hang()

    def poses(self) -> Array:
        """Return stamp, x, y and yaw (T, 4), each in the frame of the part that it ended up in."""
        self._hang()
        rows = np.frombuffer(self._rows).reshape(-1, 6)
        keyframes = [_keyframes(tracker) for tracker in self._trackers]
        firsts = np.cumsum([0, *map(len, keyframes)])
        index = firsts[rows[:, 1].astype(int)] + rows[:, 2].astype(int)
        hooks = np.concatenate([np.empty((0, 3)), *keyframes])[index]
        offsets = (rows[:, 3] + 1j * rows[:, 4]) * np.exp(1j * hooks[:, 2])
        yaws = np.vectorize(wrap, otypes=[float])(hooks[:, 2] + rows[:, 5])
        xy = (hooks[:, 0] + offsets.real, hooks[:, 1] + offsets.imag)
        return np.column_stack((rows[:, 0], *xy, yaws))

    def _hang(self) -> None:
        tracker, map_from_odom = self._atlas.part.tracker, self._atlas.map_from_odom
        if map_from_odom is None or tracker.anchor < 0:
            return
        if self._hook is None or self._hook[0] is not map_from_odom:  # after each look
            if tracker not in self._trackers:
                self._trackers.append(tracker)
            pose = tracker.graph.pose(tracker.anchor).inverse() @ map_from_odom
            self._hook = (map_from_odom, (self._trackers.index(tracker), tracker.anchor), pose)
        _, hook, keyframe_from_odom = self._hook
        for stamp_s, odom_from_base in self._lost:
            self._rows.extend((stamp_s, *hook, *(keyframe_from_odom @ odom_from_base)))
        self._lost.clear()


def _keyframes(tracker: Tracker) -> Array:
    count, first = len(tracker.graph.poses), 0
    while joined := tracker.joined:
        tracker, first = joined[0], first + joined[1]
    return tracker.graph.poses[first : first + count]
