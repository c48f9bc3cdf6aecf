"""Routes from Python, by the same router as the robot's planner."""

from __future__ import annotations

import math
import os
import reprlib
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from toponav.errors import InputError
from toponav.files import refusal, validate
from toponav.geometry import Array, Pose
from toponav.mapping.experience import latest_m
from toponav.mapping.field import OCCUPIED
from toponav.mapping.keepout import load_keepout
from toponav.mapping.map_file import load_map
from toponav.mapping.remembered import read_memory
from toponav.mapping.site import Site
from toponav.mapping.view import update_of
from toponav.planning.failures import START_OCCUPIED, NoRoute
from toponav.planning.learner import PLANNERS
from toponav.planning.legs import plan_leg
from toponav.planning.router import Router
from toponav.planning.terrain import cell_at
from toponav.robot import Body, load_robot
from toponav.settings import Settings

PathLike = str | os.PathLike[str]


class Route(NamedTuple):
    points: Array  # (N, 2) in the map frame, at most 0.1 m apart
    time_s: float  # expected


class RoutePlanner:
    """Plans on a site that does not change. Make one with `from_map` or `from_memory`."""

    def __init__(self, site: Site, body: Body, settings: Settings) -> None:
        if settings.keepout:
            site.set_keepout(load_keepout(settings.keepout))
        self._router = Router(body, site.spacing_m, PLANNERS[settings.planner])
        self._router.driven_m = latest_m(site.graph.edges)
        self._router.apply(update_of(site.graph, site.grid.field))
        hazards = np.column_stack((site.hazards["x"], site.hazards["y"]))
        self._terrain = self._router.terrain(hazards=hazards)
        field = site.grid.field
        self._low_m = field.x_m, field.y_m
        self._size_m = [cells * field.cell_m for cells in field.cells.shape[::-1]]
        self._lock = threading.Lock()  # a question changes costs while it weighs a door

    @classmethod
    def from_map(
        cls,
        path: PathLike,
        robot: PathLike = "turtlebot4",
        *,
        planner: str = "hierarchical",  # with nothing learned, the planners differ only in speed
        keepout: PathLike | None = None,
    ) -> RoutePlanner:
        """Plan on a map_server YAML file. `robot` is a profile's name or file."""
        settings = _settings(map=path, robot=robot, planner=planner, keepout=keepout)
        body = load_robot(settings.robot).body
        site = Site(body, settings.node_spacing_m, load_map(Path(os.path.expanduser(path))))
        site.draw()
        return cls(site, body, settings)

    @classmethod
    def from_memory(
        cls,
        folder: PathLike,
        robot: PathLike | None = None,
        *,
        planner: str | None = None,
        keepout: PathLike | None = None,
    ) -> RoutePlanner:
        """Plan by what a robot has learned. The default robot is the one that last drove there."""
        settings = _settings(memory=folder, robot=robot, planner=planner, keepout=keepout)
        body = None if robot is None else load_robot(settings.robot).body
        remembered = read_memory(Path(os.path.expanduser(folder)), body, refit=True)
        if remembered.masked and not settings.keepout:
            cause = "the robot drove with keep-out zones, which a memory does not hold"
            raise refusal(Path(folder), f"{cause}; pass their file as keepout=")
        return cls(remembered.sites[0], body or remembered.body, settings)

    def route(self, start: Any, goal: Any) -> Route:
        """Return the quickest route between two places (x, y), or raise `NoRoute`."""
        ends = self._place(start, "start"), self._place(goal, "goal")
        # The router would lead out of a wall, since a robot there is only badly localised.
        if cell_at(self._terrain.field, *ends[0][:2]) == OCCUPIED:
            raise NoRoute(START_OCCUPIED)
        with self._lock:
            plan = plan_leg(self._router, self._terrain, *ends)
            return Route(plan.points, float(self._router.left_s(plan)[0]))

    def _place(self, xy: Any, name: str) -> Pose:
        try:
            x_m, y_m = xy
            valid = math.isfinite(x_m) and math.isfinite(y_m)
        except (TypeError, ValueError, OverflowError):
            valid = False
        if not valid:
            raise InputError(f"the {name} should be two numbers, x and y (got {reprlib.repr(xy)})")
        (left_m, bottom_m), (width_m, height_m) = self._low_m, self._size_m
        if not (0 <= x_m - left_m < width_m and 0 <= y_m - bottom_m < height_m):
            raise InputError(f"the {name} ({x_m:g}, {y_m:g}) is off the map")
        return Pose(float(x_m), float(y_m))


def _settings(**given: Any) -> Settings:
    paths = {key: os.fspath(v) for key, v in given.items() if isinstance(v, os.PathLike)}
    given = {key: v for key, v in (given | paths).items() if v is not None}
    return validate(Settings, given, "RoutePlanner")
