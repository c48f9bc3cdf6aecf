"""What our own bags hold, and under which names.

No running node listens under /recorded, so playing a bag cannot give a robot a route or a command.
"""

from __future__ import annotations

from dataclasses import dataclass

from toponav import messages as m
from toponav.geometry import Array
from toponav.planning.trip import Tour

FORMAT_VERSION = 1
SETTINGS = "/recorded/settings"  # a String of JSON
STEPS = "/recorded/steps"
FILES = "/recorded/files"
SERIAL = "serial"  # a column added to each message, by which steps name it
# A step names only messages written this recently, so a reader need keep no more.
WINDOW = 1024


@dataclass(slots=True)
class Step(m.Message):
    """A journal's entry, with serial numbers in place of its messages."""

    stage: str
    number: int
    action: str
    taken: Array
    said: Array


@dataclass(slots=True)
class Piece(m.Message):
    """The next bytes of a file that the run began with."""

    name: str
    data: Array  # uint8


@dataclass(slots=True)
class Heading(m.Message):
    """Goes to SETTINGS."""

    json: str


_NAMES: dict[type[m.Message], str] = {
    m.Scan: "scans",
    m.Mount: "mounts",
    m.Odometry: "odometry",
    m.Motion: "motion",
    m.Sweep: "sweeps",
    m.Location: "locations",
    m.InitialPose: "initial_poses",
    m.Correction: "corrections",
    m.KeepOut: "keepouts",
    m.ServedMap: "served_maps",
    m.Hazards: "hazards",
    m.MapUpdate: "map_updates",
    m.MapRequest: "map_requests",
    m.Experience: "experience",
    m.Goal: "goals",
    Tour: "tours",
    m.Cancel: "cancels",
    m.Abandon: "abandons",
    m.PathQuery: "path_queries",
    m.ValueQuery: "value_queries",
    m.Outcome: "outcomes",
    m.Route: "routes",
    m.Report: "reports",
    m.Wanted: "wanted",
    m.Hold: "holds",
    m.Command: "commands",
    m.GuardState: "guard",
}
# Both by the name of the kind, as a packed message gives it.
KINDS = {kind.__name__: kind for kind in _NAMES}
TOPICS = {kind.__name__: f"/recorded/{name}" for kind, name in _NAMES.items()}
