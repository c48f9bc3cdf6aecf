"""Writing into `--out`: each file whole or not at all, and one message when that fails."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toponav.files import refusal

REPORT_NAME, SUMMARY_NAME = "report.html", "summary.json"


def prepare_folder(out: Path, names: Iterable[str]) -> None:
    """Make the folder and prove that it can be written, so that long work is not wasted."""
    with writing(out):
        if out.exists() and not out.is_dir():
            raise refusal(out, "cannot write the results: this is a file, not a folder")
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
        for name in names:
            if (out / name).is_dir():
                raise refusal(out, f"cannot write the results: {name} is a folder")


def replace_file(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    if isinstance(content, str):
        # A file name that is not UTF-8 reaches the report as lone surrogates.
        content = content.encode(errors="replace")
    with writing(path):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_summary(out: Path, summary: Mapping[str, Any]) -> None:
    replace_file(out / SUMMARY_NAME, json.dumps(summary, indent=2, allow_nan=False) + "\n")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(path, f"cannot write the results: {error.strerror}") from None
