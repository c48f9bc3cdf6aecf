"""Recorded readings through sensing and the mapper."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from toponav import messages as m
from toponav.bags.ordering import SET_BACK_S
from toponav.geometry import Pose
from toponav.localisation.matching import is_near
from toponav.mapping.atlas import LEAP_M
from toponav.mapping.mapper import Mapper
from toponav.mapping.prior import load_prior
from toponav.mapping.track import Track
from toponav.navigator import Navigator
from toponav.report.collector import Collector
from toponav.report.records import LONGEST_PAUSE_S
from toponav.robot import load_robot
from toponav.sensing.sensing import Sensing
from toponav.settings import Settings

_SAME_M, _SAME_RAD = 0.5, 0.2
_SAVE_EVERY_S = 300.0  # of the bag's time, which is a few seconds of ours


class Run:
    """Close it to save the site memory. Only with `keeps_story` does it remember the way driven."""

    def __init__(self, settings: Settings, mount: m.Mount, keeps_story: bool) -> None:
        body = load_robot(settings.robot).body
        self._navigator = Navigator(body, settings, load_prior(settings), ("sensing", "mapper"))
        sensing, mapper = self._navigator.stages.values()
        assert isinstance(sensing, Sensing) and isinstance(mapper, Mapper)
        self._sensing, self.mapper = sensing, mapper
        mapper.save_every_s = _SAVE_EVERY_S
        self._navigator.tell([mount])
        self.track = Track(mapper.atlas) if keeps_story else None
        self.collector = Collector(body, settings) if keeps_story else None
        self.scans = self.set_backs = self.leaps = 0
        # Scans that sensing could not use, and those taken while lost, by the reason.
        self.refusals, self.lost = Counter[str](), Counter[str]()
        self.duration_s = self.length_m = 0.0
        self._began: tuple[Pose, Pose] | None = None  # odom_from_base and map_from_odom
        self._before: m.Motion | None = None
        self._map_from_recorded: Pose | None = None
        self.is_elsewhere = False  # whether the recorded robot last had another map frame

    def play(self, messages: Iterable[m.Message]) -> None:
        """Step at each scan. What is neither scan nor odometry was said on the robot."""
        for message in messages:
            if type(message) is m.Location:
                self._align(message)
                continue
            self._carry_over(message)
            self._navigator.tell((message,))
            if type(message) is m.Scan:
                self._step(message.stamp_s)
            elif self.collector and type(message) is not m.Odometry:
                motion = self._sensing.motion(message.stamp_s)
                self.collector.hear(message.stamp_s, [motion, message] if motion else [message])

    def close(self) -> None:
        self._navigator.close()

    def _align(self, recorded: m.Location) -> None:
        """Another memory, map or start can give the site another frame than the robot had."""
        atlas = self.mapper.atlas
        if atlas.map_from_odom and not (atlas.lost or recorded.lost):
            self._map_from_recorded = atlas.map_from_odom @ recorded.map_from_odom.inverse()
            pose = self._map_from_recorded @ recorded.map_from_base
            self.is_elsewhere = not is_near(pose, recorded.map_from_base, _SAME_M, _SAME_RAD)

    def _carry_over(self, message: m.Message) -> None:
        """Move a recorded lesson to the same place in this map."""
        if (move := self._map_from_recorded) is None:
            return
        if type(message) is m.Experience:
            message.ends_map, message.frame = move.apply(message.ends_map), self.mapper.atlas.frame
        elif type(message) is m.Report:
            message.x_map_m, message.y_map_m, _ = move @ Pose(message.x_map_m, message.y_map_m)

    def _step(self, now_s: float) -> None:
        motion, atlas = self._sensing.motion(now_s), self.mapper.atlas
        assert motion  # each scan comes with odometry
        self._advance(motion)
        said = self._navigator.step(now_s, ())
        if why := self._sensing.refusal:
            self.refusals[why] += 1
        elif isinstance(location := said[-1], m.Location) and location.lost:
            self.lost[location.lost] += 1
        self.scans += 1
        if self._began is None and atlas.map_from_odom and not atlas.index:
            self._began = (motion.odom_from_base, atlas.map_from_odom)
        if self.track and self.collector:
            self.track.add(now_s, motion.odom_from_base)
            self.collector.hear(now_s, said)

    def _advance(self, motion: m.Motion) -> None:
        before, self._before, pose = self._before or motion, motion, motion.odom_from_base
        if (elapsed_s := motion.stamp_s - before.stamp_s) >= -SET_BACK_S:
            if elapsed_s > LONGEST_PAUSE_S:
                self.leaps += 1
            else:
                self.duration_s += elapsed_s
            step_m = pose.distance_m(before.odom_from_base)
            self.length_m += step_m if step_m <= LEAP_M else 0.0
            return
        self.set_backs += 1
        # A looped bag or a reset simulator begins again. The mapper checks that against the scan.
        if self._began and pose.distance_m(self._began[0]) < _SAME_M:
            self._navigator.tell([m.InitialPose(motion.stamp_s, self._began[1] @ pose)])
