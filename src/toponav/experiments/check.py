"""`toponav replay --check`: each stage again, on the very inputs that it had in a recorded run.

No stage hears what another says now. So a difference belongs to the stage in which it shows, and a
stage is compared only until its first: after that the robot would have been elsewhere.
"""

from __future__ import annotations

import contextlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from toponav import messages as m
from toponav.bags.comparison import TOLERANCE, difference
from toponav.bags.journal import Entry
from toponav.bags.reader import Bag
from toponav.bags.recording import Gap, Recording
from toponav.errors import InputError
from toponav.geometry import Pose
from toponav.mapping.prior import load_prior
from toponav.navigator import Navigator
from toponav.packing import Packed, pack
from toponav.planning.failures import NoRoute
from toponav.planning.planner import Planner
from toponav.robot import load_robot
from toponav.settings import STAGES, ReplaySettings, as_option


class Difference(NamedTuple):
    now_s: float
    stage: str
    map_from_base: Pose | None
    what: str


@dataclass
class Verdict:
    start_s: float | None = None
    steps: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))  # the same
    commands: int = 0  # the same
    differences: list[Difference] = field(default_factory=list)  # each stage's first, in order
    gaps: list[Gap] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


def check(settings: ReplaySettings) -> int:
    verdict = repeat(settings)
    print("\n".join(_lines(verdict)))
    return int(bool(verdict.differences or verdict.gaps))


def repeat(given: ReplaySettings) -> Verdict:
    for name in ("memory", "out", "scan_topic", "odom_topic", "mount", "upside_down"):
        if getattr(given, name):
            option = as_option(name, "").strip()
            raise InputError(
                f"--check takes no {option}: it uses the bag's inputs, and saves nothing"
            )
    with Bag(given.bag) as bag, tempfile.TemporaryDirectory(prefix="toponav-") as scratch:
        recording = Recording(bag)
        settings = recording.unpack(Path(scratch), given)
        navigator = Navigator(load_robot(settings.robot).body, settings, load_prior(settings))
        with contextlib.closing(navigator):
            verdict = _compare(recording, navigator.stages)
        verdict.losses = bag.losses
    return verdict


def _compare(recording: Recording, stages: dict[str, m.Stage]) -> Verdict:
    verdict, running = Verdict(gaps=recording.gaps), dict(stages)
    location: Packed | None = None
    for entry in recording.entries():
        if verdict.start_s is None and entry.action == "step":
            verdict.start_s = entry.now_s
        location = next((p for p in entry.said if p.kind == m.Location.__name__), location)
        for gap in recording.gaps:  # what the stage then held is unknown
            running.pop(gap.stage, None)
        if (stage := running.get(entry.stage)) is None:
            continue
        if what := difference(entry.said, list(map(pack, _perform(stage, entry, recording)))):
            place = location and recording.message(location)
            pose = place.map_from_base if isinstance(place, m.Location) else None
            verdict.differences.append(Difference(entry.now_s, entry.stage, pose, what))
            del running[entry.stage]
        else:
            verdict.steps[entry.stage] += entry.action == "step"
            verdict.commands += sum(p.kind == m.Command.__name__ for p in entry.said)
    verdict.differences.sort(key=lambda found: (found.now_s, STAGES.index(found.stage)))
    return verdict


def _perform(stage: m.Stage, entry: Entry, recording: Recording) -> list[m.Message]:
    said: list[m.Message] = []
    for packed in entry.taken:
        match stage, recording.message(packed):
            case Planner() as planner, m.Abandon(stamp_s=now_s, reason=reason):
                said += planner.abandon(now_s, reason)
            case Planner() as planner, m.PathQuery(map_from_start=start, goals=goals):
                with contextlib.suppress(NoRoute):
                    planner.path(start, goals)
            case Planner() as planner, m.ValueQuery(map_from_goal=goal):
                planner.router.values_s(goal)
            case _, message:
                stage.take(message)
    return said + stage.step(entry.now_s) if entry.action == "step" else said


def _lines(verdict: Verdict) -> list[str]:
    def when(now_s: float | None) -> str:
        return f"{max((now_s or 0.0) - (verdict.start_s or 0.0), 0.0):.2f} s"

    lines = [f"Damage: {loss}." for loss in verdict.losses]
    for gap in verdict.gaps:
        lines.append(f"Gap in the {gap.stage} stage at {when(gap.after_s)}: {gap.what}.")
    for order, (now_s, stage, pose, what) in enumerate(verdict.differences):
        place = f", near ({pose.x:.2f}, {pose.y:.2f})" if pose else ""
        lead = "Also" if order else "First difference:"
        lines.append(f"{lead} the {stage} stage at {when(now_s)}{place}: {what}.")
    steps = ", ".join(f"{stage} {count}" for stage, count in verdict.steps.items())
    lines.append(f"Steps the same to within {TOLERANCE:f}: {steps}.")
    if verdict.gaps and not verdict.differences:
        lines.append(f"Up to the gaps, the run repeats, with the same {verdict.commands} commands.")
    elif not verdict.differences:
        lines.append(f"The run repeats, with the same {verdict.commands} commands.")
    return lines
