"""`toponav replay`: a recording through the stages, as fast as they go."""

from __future__ import annotations

import contextlib
import itertools
import logging
import signal
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from toponav.bags.reader import Bag
from toponav.bags.readings import Readings
from toponav.bags.recording import is_ours
from toponav.experiments.replay_own import as_recorded, with_decisions
from toponav.experiments.replay_run import Run
from toponav.files import refusal
from toponav.mapping.prior import load_prior
from toponav.messages import Message
from toponav.report.records import LONGEST_PAUSE_S
from toponav.report.results import Results, prepare_out, write_results
from toponav.report.seen_map import seen_map
from toponav.robot import load_robot
from toponav.sensing.transforms import describe
from toponav.settings import ReplaySettings, as_option
from toponav.signals import only_noted

_BATCH = 500  # messages between looks at the progress bar
_OF_DRIVING = {"planner", "controller", "exploration", "patience_s", "scan_timeout_s"}
_SUMMARY = (
    "Replayed {scans} scans of {scan_topic} with {odom_topic}: {duration_s} s and {length_m} m. "
    "The map has {keyframes} keyframes and {nodes} nodes."
)
_log = logging.getLogger(__name__)


def replay(given: ReplaySettings) -> int:
    """Return the exit status: 1 if it was stopped early, when what was done is still kept."""
    load_robot(given.robot), load_prior(given)  # bad input should not wait for a long bag
    console = Console(markup=False, highlight=False, soft_wrap=True)
    with Bag(given.bag) as bag, tempfile.TemporaryDirectory(prefix="toponav-") as scratch:
        settings = as_recorded(bag, given, Path(scratch)) if is_ours(bag) else given
        readings = Readings(bag, settings)
        if given.memory:
            readings.refuse_doubtful_mount()
        if given.out:
            prepare_out(given.out)
        _warn(notes := [*bag.losses, *readings.notes, *_idle_options(given)])
        messages = with_decisions(bag, readings, given) if is_ours(bag) else readings
        scans = bag.counts[readings.inputs.scan]
        with contextlib.closing(Run(settings, readings.mount, bool(given.out))) as run:
            stopped = _play(run, messages, scans, console)
    late = [loss for loss in bag.losses if loss not in notes]
    late += _shortfalls(run, readings, None if stopped else scans)
    if not stopped and run.scans == sum(run.refusals.values()):
        raise refusal(given.bag, f"no scan can be used: {'; '.join(late)}")
    _warn(late)
    source = _source(run, readings)
    console.print(_SUMMARY.format(**source))
    if given.out:
        used = {
            name: "as recorded" if str(value).startswith(scratch) else value
            for name, value in settings.model_dump(mode="json").items()
        }
        results = _results(run, given.bag.resolve().name, used, notes + late, source)
        console.print(f"Report: {write_results(results, given.out).resolve()}")
    return int(stopped)


def _idle_options(given: ReplaySettings) -> Iterator[str]:
    for name in sorted(given.model_fields_set & _OF_DRIVING):
        option = as_option(name, getattr(given, name))
        yield f"{option} changes no recorded motion; --check shows what it would have decided"


def _results(
    run: Run, name: str, settings: dict[str, Any], notes: list[str], source: dict[str, Any]
) -> Results:
    assert run.collector and run.track
    story, track, floor = run.collector.story(), run.track.poses(), seen_map(run.mapper.site)
    trips = story.trips(track)
    return Results(
        name, settings, 0, trips, story, floor=floor, track=track, notes=notes, source=source
    )


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        _log.warning("%s", note)


def _play(run: Run, messages: Iterable[Message], scans: int, console: Console) -> bool:
    """Return whether a signal stopped it. That waits for the step, lest half of one be saved."""
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with only_noted((signal.SIGINT, signal.SIGTERM)) as signals, bar:
        messages = itertools.takewhile(lambda _: not signals, messages)
        task = bar.add_task("Replaying", total=scans)
        for first in messages:
            run.play(itertools.chain([first], itertools.islice(messages, _BATCH)))
            bar.update(task, completed=run.scans)
    return bool(signals)


def _shortfalls(run: Run, readings: Readings, recorded: int | None) -> Iterator[str]:
    """`recorded` is the number of scans in the bag, or None if the replay was stopped early."""
    if recorded is None:
        yield f"the replay was stopped after {run.duration_s:.1f} s of the bag"
    elif left_out := recorded - run.scans:
        cause = f"no odometry on {readings.inputs.odometry.name} is near their stamps"
        yield f"{left_out} of {recorded} scans are left out: {cause}, or they are of another frame"
    for why, count in run.refusals.items():
        yield f"nothing is learned from a scan that {why} ({_scans(count)})"
    if run.set_backs:
        yield f"the stamps go back in time at {run.set_backs} of the scans; the map carries on"
    if run.leaps:
        leap = f"the stamps leap by over {LONGEST_PAUSE_S:g} s at {run.leaps} of the scans"
        yield f"{leap}; that time is not counted"
    if run.is_elsewhere:
        yield (
            "this map's frame is not the one that the robot had, so the recorded goals and routes "
            "do not lie where they belong on it"
        )
    for why, count in run.lost.items():
        yield f"the robot was lost, and learned nothing, because {why} ({_scans(count)})"
    if len((atlas := run.mapper.atlas).parts) > 1:
        yield (
            f"the site is in {len(atlas.parts)} parts that could not be joined, each with its own "
            f"frame. The replay ended in {atlas.frame}, which is the one drawn"
        )


def _scans(count: int) -> str:
    return f"{count} scan{'s' * (count > 1)}"


def _source(run: Run, readings: Readings) -> dict[str, Any]:
    site = run.mapper.site
    return {
        "scan_topic": readings.inputs.scan.name,
        "odom_topic": readings.inputs.odometry.name,
        "base_frame": readings.base_frame,
        "lidar_frame": readings.lidar_frame,
        "mount": describe(readings.mount),
        "scans": run.scans,
        "duration_s": round(run.duration_s, 1),
        "length_m": round(run.length_m, 1),
        "keyframes": len(site.views),
        "nodes": len(site.graph.nodes),
    }
