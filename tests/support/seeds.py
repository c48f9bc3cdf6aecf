"""Small runs of several seeds, through the command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.worlds import write_map
from toponav.robot import load_robot

EVAL = ("eval", "--world=map.yaml", "--map=map.yaml", "--robot=my robot.yaml", "--trips=2")
TRAIN = ("train", "--robot=my robot.yaml", "--steps=1200", "--courses=5")


def write_site(folder):
    """Write the files that `EVAL` and `TRAIN` name."""
    write_map(folder, np.pad(np.full((70, 90), 254), 5))
    (folder / "my robot.yaml").write_text(load_robot("jackal").model_dump_json())


def start(folder, *words):
    command = [sys.executable, "-m", "toponav", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, text=True, **pipes)


def summary(out):
    return json.loads((Path(out) / "summary.json").read_text())
