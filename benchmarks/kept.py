"""Results of long runs, kept on disk so that a benchmark resumes where it stopped."""

import json


def kept(path, run):
    """Return what `run` returned, now or the last time."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".draft").write_text(json.dumps(run()))
        path.with_suffix(".draft").replace(path)
    return json.loads(path.read_text())
