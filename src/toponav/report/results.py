"""What a run leaves in `--out`: summary.json, trajectory.csv and report.html."""

from __future__ import annotations

import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from toponav.report.output import (
    REPORT_NAME,
    SUMMARY_NAME,
    prepare_folder,
    replace_file,
    write_summary,
    writing,
)
from toponav.report.page import render_page
from toponav.report.records import Results, Trip

__all__ = ["Results", "Trip", "clear_track", "prepare_out", "trip_facts", "write_results"]

_TRAJECTORY = "trajectory.csv"


def prepare_out(out: Path) -> None:
    prepare_folder(out, (SUMMARY_NAME, _TRAJECTORY, REPORT_NAME))


def write_results(results: Results, out: Path) -> Path:
    """Write the three files, the numbers before the picture, and return the report's path."""
    prepare_out(out)
    summary = _summary(results)
    write_summary(out, summary)
    replace_file(out / _TRAJECTORY, _trajectory(results))
    replace_file(out / REPORT_NAME, render_page(results, summary))
    return out / REPORT_NAME


def clear_track(out: Path) -> None:
    """Remove an earlier run's track, which would pass for that of the summary beside it."""
    with writing(out):
        (out / _TRAJECTORY).unlink(missing_ok=True)


def trip_facts(trip: Trip) -> Any:
    return _plain({key: value for key, value in vars(trip).items() if key != "track"})


def _summary(results: Results) -> Any:
    trips = [trip_facts(trip) for trip in results.trips]
    summary = {"settings": results.settings, "seed": results.seed, "trips": trips}
    extras = {"notes": results.notes, "source": results.source}
    return _plain(summary | {key: value for key, value in extras.items() if value})


def _plain(value: Any) -> Any:
    """Return `value` in JSON's types. JSON has no inf or NaN, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def _trajectory(results: Results) -> bytes:
    """Row by row, since hours of them as Python's objects would outweigh the map."""
    text = io.BytesIO()
    text.write(b"trip,t,x,y,yaw\n")
    for index, track in enumerate(results.tracks()):
        np.savetxt(text, track, f"{index},%.6f,%.4f,%.4f,%.4f")
    return text.getvalue()
