"""What a run of several seeds leaves beside their folders: one summary, and a page of links."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toponav.files import Model
from toponav.report import document
from toponav.report.output import REPORT_NAME, replace_file, write_summary


def folder_name(seed: int) -> str:
    return f"seed-{seed}"


def write_seeds(
    out: Path,
    name: str,
    kind: str,
    settings: Model,
    figures: Mapping[int, Mapping[str, float | None]],
    **more: Any,
) -> Path:
    """Return the page's path. Each seed has the same `figures`, and `more` joins the summary."""
    given, seeds = settings.model_dump(mode="json"), sorted(figures)
    listed = [{"seed": seed, "folder": folder_name(seed), **figures[seed]} for seed in seeds]
    write_summary(out, {"settings": given, "seed": given["seed"], "seeds": listed, **more})
    rows = (_row(seed, figures[seed]) for seed in seeds)
    table = document.table(("seed", *figures[seeds[0]]), rows, 'class="figures"')
    body = document.section("Seeds", "Each has a report of its own.", table)
    body += document.settings_table(given)
    replace_file(out / REPORT_NAME, document.document(Path(name).stem, kind, body, {}))
    return out / REPORT_NAME


def _row(seed: int, figures: Mapping[str, float | None]) -> str:
    link = f'<a href="{folder_name(seed)}/{REPORT_NAME}">{seed}</a>'
    cells = ("" if value is None else f"{round(value, 3):,}" for value in figures.values())
    return f"<tr><td>{'</td><td>'.join((link, *cells))}</td></tr>"
