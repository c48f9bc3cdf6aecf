"""What the stages say to one another, whether by function call or by topic."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from toponav.geometry import Array, Pose

MAP_FRAME = "map"

Points = Array  # (N, 2) float64
Table = Array  # with named columns
Grid = Array  # [row, column]


@dataclass(slots=True)
class Message:
    stamp_s: float


class Stage(Protocol):
    """Output depends only on the messages taken and the times of the steps: it reads no clock."""

    INPUTS: ClassVar[tuple[type[Message], ...]]

    def take(self, message: Message) -> None:
        """Only note the message, so that the order between topics does not matter."""

    def step(self, now_s: float) -> list[Message]:
        """Do the work, and return what there is to say."""


@dataclass(slots=True)
class Scan(Message):
    """A LaserScan as the driver sent it."""

    angle_min_rad: float
    angle_step_rad: float
    range_min_m: float
    range_max_m: float
    ranges_m: Array


@dataclass(slots=True)
class Mount(Message):
    base_from_lidar: Pose  # NaN withdraws the one before
    upside_down: bool


@dataclass(slots=True)
class Odometry(Message):
    """As the base sent it."""

    odom_from_base: Pose
    speed_mps: float
    yaw_rate_radps: float


@dataclass(slots=True)
class Motion(Odometry):
    """Odometry carried forward to the time of a step."""


@dataclass(slots=True)
class Sweep(Message):
    """A cleaned scan. Beam i leaves `base_from_fan` at i * `step_rad`, anticlockwise."""

    odom_from_base: Pose
    base_from_fan: Pose
    step_rad: float
    free_m: Array  # float32: how far each beam saw free space, 0 for an invalid one
    hit: Array  # uint8: whether it ended on something
    # uint8: whether its free space is only the lack of a return. Empty if none is.
    guessed: Array = field(default_factory=lambda: np.empty(0, np.uint8))


@dataclass(slots=True)
class Location(Message):
    map_from_odom: Pose
    map_from_base: Pose
    map_version: int
    lost: str  # why the pose cannot be trusted; empty when it can
    frame: str = MAP_FRAME  # has another name in a part of the site that is not yet joined to it
    driven_m: float = 0.0  # on this site, in all runs: the clock by which experience ages
    busy: bool = False  # people have lately been about


@dataclass(slots=True)
class InitialPose(Message):
    """Someone's word on where the robot is."""

    map_from_base: Pose


@dataclass(slots=True)
class Correction(Message):
    """From another localiser, such as AMCL, which then takes the place of ours."""

    map_from_odom: Pose


@dataclass(slots=True)
class KeepOut(Message):
    """A mask of forbidden cells. It replaces the one before."""

    map_from_grid: Pose
    resolution_m: float
    columns: int
    forbidden: Array  # uint8, row-major from the grid's origin


@dataclass(slots=True)
class ServedMap(Message):
    """A finished map from a map server."""

    map_from_grid: Pose
    resolution_m: float
    cells: Grid  # int8, as in an OccupancyGrid


@dataclass(slots=True)
class Hazards(Message):
    """Every remembered place where the robot stalled against something that the lidar misses."""

    points_map: Points


@dataclass(slots=True)
class MapUpdate(Message):
    """The rows that changed since `version` - 1, or with `whole` all of them."""

    version: int
    whole: bool
    nodes: Table
    edges: Table
    origin_x_m: float
    origin_y_m: float
    cell_m: float
    reach_m: float
    tile_rows: int
    tile_columns: int
    tile_index: Array  # int32, row-major
    tile_cells: Array  # uint8, 64 for each tile


@dataclass(slots=True)
class MapRequest(Message):
    """Asks the mapper for a whole map, on joining late or after a missed update."""


@dataclass(slots=True)
class Experience(Message):
    """A stretch that the robot drove, with its time over that on an empty, even floor."""

    ends_map: Points
    slowness: float
    frame: str = MAP_FRAME


@dataclass(slots=True)
class Goal(Message):
    goal_id: int
    map_from_goal: Pose  # a yaw of NaN accepts any heading
    frame: str = MAP_FRAME


@dataclass(slots=True)
class Cancel(Message):
    goal_id: int


@dataclass(slots=True)
class Abandon(Message):
    """The planner was told to end its trip between steps. Only a recording holds this."""

    reason: str


@dataclass(slots=True)
class PathQuery(Message):
    """The planner was asked for a path. What it keeps of that search may shape a later one."""

    map_from_start: Pose
    goals: tuple[Pose, ...]


@dataclass(slots=True)
class ValueQuery(Message):
    """Likewise, for every node's time to a goal."""

    map_from_goal: Pose


@dataclass(slots=True)
class Outcome(Message):
    goal_id: int
    outcome: str  # arrived, unreachable, lost, canceled or replaced
    reason: str


@dataclass(slots=True)
class Route(Message):
    goal_id: int
    points_map: Points  # evenly spaced; none means stop
    ends_at_goal: bool
    goal_yaw_rad: float
    reason: str = ""  # why it replaces the one before


@dataclass(slots=True)
class Report(Message):
    """From the controller: `arrived`, `cramped` (no room to turn), `blocked` or `stalled`."""

    goal_id: int
    event: str
    x_map_m: float
    y_map_m: float


@dataclass(slots=True)
class Wanted(Message):
    """With how the base has been answering. That can only make the guard more careful."""

    speed_mps: float
    yaw_rate_radps: float
    delay_s: float = 0.0
    dead_band_mps: float = 0.0


@dataclass(slots=True)
class Hold(Message):
    """Keeps the robot still, until the same source sends one with no reason."""

    source: str
    reason: str


@dataclass(slots=True)
class Command(Message):
    speed_mps: float
    yaw_rate_radps: float


@dataclass(slots=True)
class GuardState(Message):
    """Sent when it changes. `reason` is empty while commands pass untouched."""

    reason: str
    paused: bool  # stopped by a fault or a hold, so the route is not to blame
