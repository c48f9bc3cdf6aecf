"""`toponav compare --task control`: every motor learner gets the same processor time."""

from __future__ import annotations

from functools import partial

from toponav.errors import InputError
from toponav.experiments.compare import in_parallel
from toponav.experiments.judge import verdict_on
from toponav.experiments.motor import contest
from toponav.experiments.motor.methods import family
from toponav.experiments.parcel import Parcel
from toponav.files import refusal, suggest
from toponav.report.control_comparison import Comparison, Run, heading, line, write
from toponav.report.output import replace_file
from toponav.report.side_by_side import prepare_out
from toponav.robot import load_robot
from toponav.settings import METHODS, ROUTES_ONLY, CompareSettings, TrainSettings

_MOST_COURSES = 100_000


def compare_control(settings: CompareSettings) -> int:
    """Print a line for each learner, and keep those that finished however the run ends."""
    names, out = list(dict.fromkeys(settings.learners or METHODS)), settings.out
    for name in names:
        if name not in METHODS:
            raise InputError(f"unknown motor learner {name!r}; {suggest(name, list(METHODS))}")
    if settings.courses * settings.seeds > _MOST_COURSES:
        raise InputError(f"courses times seeds should be at most {_MOST_COURSES:,}")
    if robot := settings.robot if "robot" in settings.model_fields_set else None:
        load_robot(robot)
    if out:
        prepare_out(out)
        for name in names:
            if (path := out / f"{name}.onnx").exists():
                raise refusal(path, "an earlier policy is here; move it, or choose another --out")
    given = settings.model_dump(mode="json", exclude=set(ROUTES_ONLY)) | {"robot": robot}
    few, families = contest.curve_courses(settings.courses), {n: family(n) for n in names}
    result = Comparison(given, few, {}, families, {})
    shared = settings.model_dump(include={"minutes", "courses"})
    shared |= {"robot": robot, "seed": settings.seed % 2**32, "device": "cpu"}
    job = partial(_contest, Parcel(TrainSettings(**shared), bool(settings.cluster)))
    minutes = settings.minutes * len(names) * settings.seeds
    print(f"Learning takes {minutes:.1f} minutes of processor time.\n{heading()}", flush=True)
    try:
        for name, run in contest.references(robot, settings.courses):
            result.references[name] = [run]
            print(line(result, name), flush=True)
        for name, runs in in_parallel(job, names, settings):
            result.learners[name] = runs
            print(line(result, name), flush=True)
            fit = [run for run in runs if verdict_on(run.courses).beats(None)]
            if out and fit:
                best = max(fit, key=lambda run: run.courses["reward"].mean())
                replace_file(out / f"{name}.onnx", best.policy)
    except KeyboardInterrupt:
        pass
    finally:
        if out and result.learners:
            print(f"Report: {write(result, out).resolve()}")
    return int(len(result.learners) < len(names))


def _contest(parcel: Parcel[TrainSettings], name: str, seed: int) -> Run:
    with parcel.opened() as shared:
        return contest.run(name, seed, shared)
