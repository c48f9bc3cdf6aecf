"""`toponav show`: a site memory as a summary, a report, and files for Nav2."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from toponav.mapping.atlas import frame_of
from toponav.mapping.remembered import read_memory
from toponav.report.learned import Learned
from toponav.report.memory_page import memory_totals, render_memory_page
from toponav.report.output import REPORT_NAME, prepare_folder, replace_file, writing
from toponav.report.route_graph import LARGEST_MESSAGE_ID, id_count, route_geojson
from toponav.report.seen_map import map_files

# The prefix keeps `--out .` from replacing the user's own map.yaml.
_PREFIX = "learned_"
_EXPORT = re.compile(rf"{_PREFIX}map(_part_\d+)?\.(pgm|yaml|geojson)")
_log = logging.getLogger(__name__)


def show_memory(folder: Path, out: Path | None) -> Iterator[str]:
    """Yield the lines to print, writing the files on the way."""
    remembered = read_memory(folder)
    if out:
        prepare_folder(out, [REPORT_NAME])
    every = {frame_of(k): Learned.of(s, remembered.body) for k, s in enumerate(remembered.sites)}
    parts = {frame: part for frame, part in every.items() if part.floor.free.any()}
    notes = []
    if len(parts) > 1:
        notes.append(f"The site is in {len(parts)} parts that have not been joined.")
    if remembered.masked:
        notes.append("Keep-out zones have closed edges, but are not themselves in the memory.")
    yield from (f"{key}: {value}" for key, value in memory_totals(list(parts.values())).items())
    yield from notes
    for frame, part in parts.items():
        yield from _worst_places(part, f" in {frame}" if len(parts) > 1 else "")
    if out is None:
        yield "Add --out DIR for a report, a map and a route graph."
        return
    yield from _export(parts, out)
    notes = [note for note in (remembered.warning, *notes) if note]
    replace_file(out / REPORT_NAME, render_memory_page(folder.resolve().name, parts, notes))
    yield f"Report: {out.resolve() / REPORT_NAME}"


def _worst_places(part: Learned, where: str) -> Iterator[str]:
    for title, places, figure in (
        ("Slowest", part.slowest_places(), "{:.2f} m/s"),
        ("Least reliable", part.least_reliable_places(), "{:.0%} shut"),
    ):
        if places:
            told = (
                f"{figure.format(p.value)} at ({p.xy[0]:.1f}, {p.xy[1]:.1f})" for p in places[:3]
            )
            yield f"{title}{where}: {'; '.join(told)}"


def _export(parts: dict[str, Learned], out: Path) -> Iterator[str]:
    written: set[str] = set()
    for frame, part in parts.items():
        stem = f"{_PREFIX}{frame}"
        files = map_files(part.floor, stem)
        if ids := id_count(part):  # Nav2 refuses a graph with no edge
            files[f"{stem}.geojson"] = route_geojson(part, frame).encode()
        if ids > LARGEST_MESSAGE_ID + 1:
            limit = f"Nav2's messages cannot name those above {LARGEST_MESSAGE_ID:,}"
            _log.warning("%s.geojson needs %s ids, and %s", stem, f"{ids:,}", limit)
        for name, content in files.items():
            replace_file(out / name, content)
        written.update(files)
        yield f"Map: {out.resolve() / stem}.yaml"
        if ids:
            yield f"Route graph: {out.resolve() / stem}.geojson"
    with writing(out):
        for path in out.iterdir():  # such as those of a part that has since been joined
            if _EXPORT.fullmatch(path.name) and path.name not in written:
                path.unlink()
