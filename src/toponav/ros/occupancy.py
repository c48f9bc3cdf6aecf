"""The site as a latched OccupancyGrid on `map`, unless another node provides one."""

from __future__ import annotations

import array
import math
import time
from typing import Any

from nav_msgs.msg import OccupancyGrid

from toponav.geometry import Pose
from toponav.mapping.field import Field
from toponav.mapping.occupancy import occupancy
from toponav.planning.planner import Planner
from toponav.ros import convert
from toponav.ros.vacancy import Vacancy

# AMCL takes any map that it hears, so it must not hear ours while its own is on the way.
_OWNERS = ("map_server", "slam_toolbox", "amcl")
_EVERY_S = 5.0


class MapPublisher:
    def __init__(self, node: Any, planner: Planner) -> None:
        self._planner = planner
        self._vacancy = Vacancy(node, _OWNERS, topic=(OccupancyGrid, "map"))
        self._sent: tuple[int, str] | None = None  # version and frame
        self._sent_s = -math.inf

    def refresh(self, now_s: float) -> None:
        self._vacancy.review()
        view, frame = self._planner.router.view, self._planner.whereabouts.frame
        news = (view.version, frame) != self._sent and time.monotonic() - self._sent_s >= _EVERY_S
        if self._vacancy.publisher is None:
            self._sent = None
        elif news and view.tiles.size:
            self._sent, self._sent_s = (view.version, frame), time.monotonic()
            self._vacancy.publisher.publish(to_grid(now_s, frame, view.field))


def to_grid(stamp_s: float, frame: str, field: Field) -> Any:
    cells, cell_m = occupancy(field)
    grid = OccupancyGrid(header=convert.header(stamp_s, frame))
    grid.info.map_load_time, grid.info.resolution = grid.header.stamp, cell_m
    grid.info.height, grid.info.width = cells.shape
    grid.info.origin = convert.to_pose(Pose(field.x_m, field.y_m))
    grid.data = array.array("b", cells.tobytes())
    return grid
