"""A training run on disk: tensors and plain JSON in one safetensors file."""

from __future__ import annotations

from pathlib import Path

import pydantic
import safetensors.torch

from toponav.control.observation import VERSION
from toponav.experiments.judge import Verdict
from toponav.experiments.motor.method import Method
from toponav.files import Model, check_file, refusal
from toponav.report.output import replace_file

_MAX_BYTES = 50_000_000
_AFRESH = "delete it, or choose another --out"


class Judged(Verdict):
    steps: int
    minutes: float
    level: float
    promoted: bool


class Progress(Model):
    """All of a run but its weights."""

    model_config = pydantic.ConfigDict(frozen=False)

    recipe: dict[str, str]  # what must not change on resuming
    observation_version: int = VERSION
    steps: int = pydantic.Field(default=0, ge=0)
    minutes: float = pydantic.Field(default=0.0, ge=0)
    level: float = pydantic.Field(default=0.0, ge=0, le=1)
    history: list[Judged] = pydantic.Field(default_factory=list)


def save(path: Path, learner: Method, progress: Progress) -> None:
    metadata = {"progress": progress.model_dump_json()}
    replace_file(path, safetensors.torch.save(learner.state(), metadata))


def restore(path: Path, learner: Method, recipe: dict[str, str]) -> Progress:
    check_file(path, "checkpoint", _MAX_BYTES)
    try:
        with safetensors.safe_open(path, "pt") as file:
            progress = Progress.model_validate_json((file.metadata() or {})["progress"])
        if progress.observation_version != VERSION:
            raise refusal(path, f"the checkpoint is of another observation version; {_AFRESH}")
        for name, value in recipe.items():
            if progress.recipe.get(name) != value:
                raise refusal(path, f"this run was begun with another --{name}; {_AFRESH}")
        learner.restore(safetensors.torch.load(path.read_bytes()))
    except (OSError, KeyError, ValueError, RuntimeError, safetensors.SafetensorError):
        raise refusal(path, f"the checkpoint is damaged or cannot be read; {_AFRESH}") from None
    return progress
