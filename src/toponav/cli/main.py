"""The `toponav` command. Heavy modules load inside the commands, so that help is quick."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import signal
import sys
from os.path import expanduser
from pathlib import Path
from typing import Annotated

import typer

from toponav.cli.options import with_settings
from toponav.errors import InputError
from toponav.settings import (
    BASELINES,
    CompareSettings,
    EvalSeeds,
    EvalSettings,
    ReplaySettings,
    RobotSettings,
    Spread,
    TrainSeeds,
    TrainSettings,
    narrowed,
)

_DEFAULT_TRIPS = 3


def sim(settings: EvalSettings) -> int:
    """Run the ROS nodes with a PyBullet robot. Without goals, wait for them in real time."""
    _require_simulator(settings)

    from toponav.ros.layout import for_sim
    from toponav.ros.supervisor import supervise

    return supervise(for_sim(settings))


def robot(settings: RobotSettings) -> int:
    """Run the ROS nodes on a real robot's topics. Anything after --ros-args goes to each node."""
    from toponav.ros.discovery import for_found_robot
    from toponav.ros.supervisor import supervise

    ros_args = _split_arguments()[1]
    return supervise(for_found_robot(settings, ros_args), ros_args)


def doctor(settings: RobotSettings) -> int:
    """Say why the robot is not moving. Takes the options of `robot`, and commands nothing."""
    from toponav.ros import interfaces

    interfaces.ensure()

    from toponav.ros.doctor import examine

    return examine(settings, _split_arguments()[1])


def evaluate(settings: EvalSeeds) -> int:
    """Drive simulated trips without ROS, as fast as the processor allows. Default: 3 trips."""
    _require_simulator(settings)
    _require_cluster(settings)
    if not (settings.goal or settings.trips):
        settings = settings.model_copy(update={"trips": _DEFAULT_TRIPS})
    if settings.apart:
        from toponav.experiments.evaluate_seeds import evaluate_seeds

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return evaluate_seeds(settings)

    from toponav.experiments.scenario import prepare

    scenario = prepare(narrowed(settings, EvalSettings))

    from toponav.experiments.evaluate import Evaluation
    from toponav.experiments.session import run_trips

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        return run_trips(scenario, evaluation.run)


def replay(settings: ReplaySettings) -> int:
    """Put a recording through the stages without ROS, as fast as they go. Changes no bag."""
    if settings.live:
        from toponav.ros.layout import for_replay
        from toponav.ros.supervisor import supervise

        return supervise(for_replay(settings))
    if settings.loop or "rate" in settings.model_fields_set:
        raise InputError("--rate and --loop need --live")
    if settings.check:
        from toponav.experiments.check import check

        return check(settings)
    if settings.out:
        _require("a report", ("plotly",))

    from toponav.experiments.replay import replay

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return replay(settings)


def show(
    memory: Annotated[Path, typer.Argument(metavar="MEMORY", help="A site memory's folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for the report and the exports.")
    ] = None,
) -> None:
    """Say what a robot has learned, and export its map and route graph. Changes no memory."""
    if out:
        _require("a report", ("plotly",))

    from toponav.report.show import show_memory

    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    for line in show_memory(Path(expanduser(memory)), out and Path(expanduser(out))):
        print(line)


def train(settings: TrainSeeds) -> int:
    """Train a controller in PyBullet, and write policy.onnx. Run it again to resume."""
    _require_training((settings.method,))
    _require_cluster(settings)
    if settings.apart:
        from toponav.experiments.train_seeds import train_seeds

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return train_seeds(settings)

    from toponav.experiments.train import train

    return train(narrowed(settings, TrainSettings))


def compare(settings: CompareSettings) -> int:
    """Run learners side by side: on a route of the world's topological map, or at driving."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _require_cluster(settings)
    if settings.task == "control":
        _require_training(settings.learners or BASELINES)

        from toponav.experiments.compare_control import compare_control

        return compare_control(settings)
    if given := sorted(settings.model_fields_set & {"minutes", "courses"}):
        raise InputError(f"--{given[0]} is only for --task control")
    _require("comparing", ("gymnasium", "plotly") if settings.out else ("gymnasium",), "train")

    from toponav.experiments.compare import compare

    return compare(settings)


app = typer.Typer(
    help="Navigation for wheeled robots with a 2D lidar. It needs no map.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("sim")(with_settings(EvalSettings, sim))
app.command("robot")(with_settings(RobotSettings, robot))
app.command("eval")(with_settings(EvalSeeds, evaluate))
app.command("replay")(with_settings(ReplaySettings, replay))
app.command("show")(show)
app.command("train")(with_settings(TrainSeeds, train))
app.command("compare")(with_settings(CompareSettings, compare))
app.command("doctor")(with_settings(RobotSettings, doctor))


def _require_simulator(settings: EvalSettings) -> None:
    _require("simulating", ("pybullet", "plotly") if settings.out else ("pybullet",))


def _require_training(methods: tuple[str, ...]) -> None:
    needed = "torch gymnasium onnx onnxruntime safetensors tensorboardX pybullet plotly"
    needed += " stable_baselines3 sb3_contrib" * any(name in BASELINES for name in methods)
    _require("training", tuple(needed.split()), "train")


def _require_cluster(settings: Spread) -> None:
    if settings.cluster:
        _require("--cluster", ("ray",), "cluster")


def _require(purpose: str, needed: tuple[str, ...], extra: str = "sim") -> None:
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs the {extra} extra. Run: {sys.executable} -m pip install "
            f"{' '.join(missing)}, or see docs/install.md"
        )


def _split_arguments() -> tuple[list[str], list[str]]:
    """Return our arguments, and those for ROS."""
    cut = [*sys.argv, "--ros-args"].index("--ros-args")
    return sys.argv[1:cut], sys.argv[cut:]


class _SayOnce(logging.Filter):
    """One file given as both world and map is read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return new


def main() -> None:
    logging.basicConfig(format="toponav: warning: %(message)s")
    logging.root.handlers[0].addFilter(_SayOnce())
    try:
        app(_split_arguments()[0], prog_name="toponav")
    except InputError as error:
        print(f"toponav: {error}", file=sys.stderr)
        sys.exit(2)
