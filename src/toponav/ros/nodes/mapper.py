"""The mapper node."""

from __future__ import annotations

import math
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from tf2_msgs.msg import TFMessage

from toponav import messages as m
from toponav.mapping.mapper import Mapper
from toponav.ros import convert, keepout
from toponav.ros.nodes.base import StageNode
from toponav.ros.other_localiser import OtherLocaliser
from toponav.ros.served_map import MapListener
from toponav.sensing.standard import frame_of

_TRANSFORM_VALID_S = 0.5  # dated ahead, so that others can look it up at the present time


class MapperNode(StageNode):
    NAME, TRIGGERS = "mapper", (m.Sweep,)
    stage: Mapper

    def set_up(self) -> None:
        self._transforms = self.create_publisher(TFMessage, "/tf", 100)
        self._other = OtherLocaliser(self, lambda: self.frames.odom, self.take)
        if not self._stepped:  # nobody else could keep in step
            self._other.poll()
            self.every(0.5, self._other.poll)
            self.every(0.5, MapListener(self, self.take).poll)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._hear_pose, 10)
        keepout.listen(self, self.take)
        self._lost, self._taught_until_s = "", -math.inf
        if self.respawned:
            self.stage.atlas.resume()
            self._taught_until_s = self.get_clock().now().nanoseconds / 1e9

    def take(self, message: m.Message) -> None:
        # Lessons are latched, so those of the last life come again.
        lesson = isinstance(message, m.Experience | m.Report)
        if not (lesson and message.stamp_s < self._taught_until_s):
            super().take(message)

    def send(self, message: m.Message) -> None:
        self.port.send(message)
        if not isinstance(message, m.Location):
            return
        if message.lost and message.lost != self._lost:
            self.get_logger().error(f"lost: {message.lost}")
        self._lost = message.lost
        if not (message.lost or self.stage.atlas.external):
            stamp_s, odom_frame = message.stamp_s + _TRANSFORM_VALID_S, self.frames.odom
            link = convert.to_transform(stamp_s, message.frame, odom_frame, message.map_from_odom)
            self._other.note_own(link)
            self._transforms.publish(TFMessage(transforms=[link]))

    def close(self) -> None:
        super().close()
        self.stage.close()

    def _hear_pose(self, stamped: Any) -> None:
        if (frame := frame_of(stamped)) in ("", m.MAP_FRAME):
            pose = convert.from_pose(stamped.pose.pose)
            self.take(m.InitialPose(convert.seconds(stamped.header.stamp), pose))
        else:
            self.get_logger().error(f"initial pose refused: its frame is {frame!r}, not map")
