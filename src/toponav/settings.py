"""Every setting, declared once. Options, launch arguments and ROS parameters come from here."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from toponav.errors import InputError
from toponav.files import Model, read_yaml, suggest, validate
from toponav.ros_args import parameters_in

STAGES = ("sensing", "mapper", "planner", "controller", "guard")
CONTROL_PERIOD_S = 0.05
MAX_COORDINATE_M = 100_000.0
_NAME_OR_PATH = ("robot", "world", "controller", "initial")
PARTS = ("double", "duelling", "prioritised", "n-step", "distributional", "noisy")  # of Rainbow


def _pose_reader(form: str, lengths: tuple[int, ...]) -> BeforeValidator:
    def read(value: Any) -> tuple[float, ...]:
        parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
        try:
            numbers = tuple(float(part) for part in parts)
        except (TypeError, ValueError):
            numbers = (math.nan,)
        if len(numbers) not in lengths or not all(abs(n) <= MAX_COORDINATE_M for n in numbers):
            raise ValueError(f"expected {form} in metres and radians, not {value!r}")
        return numbers

    return BeforeValidator(read)


def _goal_list(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], int | float):
        return [value]  # one goal
    return value.split(";") if isinstance(value, str) else value


def _path(value: Path) -> Path:
    return Path(os.path.expanduser(value))


def _cluster(value: str) -> str:
    address = value.strip().lower()
    port = re.fullmatch(r"(?:ray://)?(?:[\w.-]+|\[[\da-f:]+\]):(\d{1,5})", address, re.ASCII)
    if address != "auto" and not (port and 0 < int(port[1]) < 2**16):
        raise ValueError(f"expected HOST:PORT, ray://HOST:PORT or auto, not {value!r}")
    return address


def _namespace(value: str) -> str:
    """Return "" for none, or else a name with one slash in front."""
    name = value.strip("/")
    if name and not all(re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) for part in name.split("/")):
        raise ValueError(f"expected a ROS name such as robot1 or fleet/robot1, not {value!r}")
    return name and f"/{name}"


def _controller(value: str) -> str:
    if (name := value.strip().lower()) in ("follower", "learned"):
        return name
    if not name.endswith(".onnx"):
        raise ValueError(f"expected follower, learned or the path of an .onnx file, not {value!r}")
    return os.path.expanduser(value.strip())


def _initial(value: str) -> str:
    if (name := value.strip().lower()) in ("scratch", "learned"):
        return name
    if not name.endswith(".onnx"):
        raise ValueError(f"expected scratch, learned or the path of an .onnx file, not {value!r}")
    return _controller(value)


def _parts(value: Any) -> tuple[str, ...]:
    words = value if isinstance(value, list | tuple) else str(value).split(",")
    names = {str(word).strip().lower().replace("_", "-") for word in words} - {"none", ""}
    if unknown := sorted(names - {*PARTS, "rainbow"}):
        raise ValueError(f"unknown part {unknown[0]!r}; {suggest(unknown[0], [*PARTS, 'rainbow'])}")
    return tuple(part for part in PARTS if names & {part, "rainbow"})


Namespace = Annotated[str, AfterValidator(_namespace)]
PlannerName = Literal["topological", "multiscale", "hierarchical"]
UserPath = Annotated[Path, AfterValidator(_path)]
Start = Annotated[tuple[float, float, float], _pose_reader("X,Y,YAW", (3,))]
Target = Annotated[tuple[float, ...], _pose_reader("X,Y or X,Y,YAW", (2, 3))]


class Settings(Model):
    """What the five stages need, on any robot."""

    robot: str = Field("turtlebot4", description="A profile's name, or a YAML file.")
    map: UserPath | None = Field(None, description="A map_server YAML known beforehand.")
    memory: UserPath | None = Field(
        None, description="Folder that keeps what is known of the site."
    )
    keepout: UserPath | None = Field(None, description="A map_server YAML of forbidden places.")
    start: Start | None = Field(None, description="X,Y,YAW of the robot in the map frame.")
    planner: PlannerName = Field("multiscale", description="Who chooses the route.")
    controller: Annotated[str, AfterValidator(_controller)] = Field(
        "follower", description="Who drives along it: follower, learned, or an .onnx file."
    )
    node_spacing_m: float = Field(
        0.8, ge=0.4, le=1.5, description="Least distance between graph nodes in open space."
    )
    learning_rate: float = Field(
        0.2, ge=0, le=1, description="Least share of an edge's error that a crossing corrects."
    )
    exploration: float = Field(
        0.6, ge=0, le=5, description="Most that checking on a better way may add to a trip's time."
    )
    patience_s: float = Field(
        5.0, ge=0, le=3600, description="Wait for a way to open before calling a goal unreachable."
    )
    scan_timeout_s: float = Field(
        0.45, ge=0.05, le=2, description="Age of the latest scan at which the robot stops."
    )
    process_per_node: bool = Field(False, description="Run five ROS processes instead of three.")


class RunSettings(Settings):
    """A run that drives, on a real or a simulated robot."""

    record: UserPath | None = Field(None, description="A new folder, to record a rosbag2 in.")


class EvalSettings(RunSettings):
    """A simulated run."""

    world: str = Field(
        "office", description="A world's name, or a world YAML, map YAML or Gazebo .world file."
    )
    goal: Annotated[tuple[Target, ...], BeforeValidator(_goal_list)] = Field(
        (), description="X,Y[,YAW] of a trip's goal. Repeat it, or join goals with ';'."
    )
    trips: int = Field(0, ge=0, le=100_000, description="Number of random reachable goals.")
    seed: int = Field(0, ge=0, description="Seed of goals, noise and generated worlds.")
    out: UserPath | None = Field(None, description="Folder for the summary, track and report.")
    odometry_scale_error: float = Field(
        0.03, ge=-0.2, le=0.2, description="Share by which simulated odometry overstates motion."
    )
    odometry_drift_radpm: float = Field(
        0.03, ge=-0.2, le=0.2, description="Heading that simulated odometry gains in each metre."
    )
    gui: bool = Field(False, description="Open PyBullet's window, and run in real time.")
    trip_timeout_s: float | None = Field(
        None, gt=0, description="Time allowed for a trip. Default: enough to search the world."
    )


class RobotSettings(RunSettings):
    """A run on a real robot's topics."""

    namespace: Namespace = Field(
        "", description="The robot's ROS namespace. Its tf and tf_static are read there too."
    )
    scan_topic: str = Field("scan", description="The lidar's LaserScan topic.")
    odom_topic: str = Field("odom", description="The base's Odometry topic.")
    stop_topic: str = Field(
        "emergency_stop", description="A Bool topic: true holds the robot still."
    )
    cmd_vel_topic: str = Field("cmd_vel", description="The base's velocity command topic.")
    respawn: bool = Field(False, description="Start a process that dies again, and drive on.")


class ReplaySettings(Settings):
    """A run on a recording."""

    bag: UserPath = Field(description="A rosbag2 folder, or an .mcap, .db3 or ROS 1 .bag file.")
    scan_topic: str | None = Field(None, description="The LaserScan topic. Default: by type.")
    odom_topic: str | None = Field(None, description="The Odometry topic. Default: by type.")
    mount: Start | None = Field(
        None, description="X,Y,YAW of the lidar on the base. Default: by tf, or else by the motion."
    )
    upside_down: bool = Field(False, description="With --mount: the lidar hangs upside down.")
    out: UserPath | None = Field(None, description="Folder for the summary, track and report.")
    check: bool = Field(
        False, description="Repeat a run that toponav recorded, and name the first difference."
    )
    live: bool = Field(False, description="Play it through the ROS nodes, on the bag's clock.")
    rate: float = Field(1.0, ge=0.1, le=20, description="Live: speed as a multiple of real time.")
    loop: bool = Field(False, description="Live: start again at the end, until stopped.")


def _only_for(settings: Model, names: Sequence[str], owner: str) -> None:
    """Refuse settings that would have no effect."""
    usual = type(settings)()
    for name in names:
        if getattr(settings, name) != getattr(usual, name):
            raise ValueError(f"--{name.replace('_', '-')} is only for {owner}")


MethodName = Literal[
    "dqn", "a2c", "trpo", "ddpg",
    "hexagon-q", "continuous-q", "lazy-q", "modular-q", "linear-q", "fourier-q",
    "evolution", "genetic", "novelty",
]  # fmt: skip
METHODS: tuple[MethodName, ...] = get_args(MethodName)
BASELINES = ("a2c", "trpo", "ddpg")  # which need Stable-Baselines3


class TrainSettings(Model):
    """A run that trains a policy."""

    method: MethodName = Field("dqn", description=f"How to learn: {', '.join(METHODS)}.")
    minutes: float = Field(
        10.0, gt=0, le=10_000, description="Processor time to train for, resumed runs included."
    )
    steps: int | None = Field(
        None, gt=0, le=10**9, description="Steps to train for, instead: this reproduces exactly."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the weights, robots and courses.")
    robot: str | None = Field(
        None, description="A profile's name, or a YAML file, to fine-tune for. Default: any robot."
    )
    initial: Annotated[str, AfterValidator(_initial)] | None = Field(
        None, description="scratch, learned, or an .onnx file. Default: learned with --robot."
    )
    parts: Annotated[tuple[str, ...], BeforeValidator(_parts)] = Field(
        "rainbow",
        validate_default=True,
        description=f"none, rainbow, or some of {', '.join(PARTS)}, joined by commas.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto, cpu or cuda.")
    courses: int = Field(200, ge=1, le=10_000, description="Unseen courses to judge a policy on.")
    out: UserPath = Field(Path("out/train"), description="Folder for the policy and the report.")

    @model_validator(mode="after")
    def _fits_the_method(self) -> TrainSettings:
        if self.method != "dqn":
            harmless = {"initial": "scratch", "device": "cpu"}
            names = [name for name, value in harmless.items() if getattr(self, name) != value]
            _only_for(self, ["parts", *names], "--method dqn")
        return self


class Spread(Model):
    """Where independent runs are done."""

    jobs: int | None = Field(
        None, ge=1, description="Most runs at once. Default: one for each core."
    )
    cluster: Annotated[str, AfterValidator(_cluster)] | None = Field(
        None, description="A running Ray cluster to use: HOST:PORT, ray://HOST:PORT or auto."
    )


class Seeds(Spread):
    """A run repeated with other seeds."""

    seeds: int = Field(
        1, ge=1, le=1000, description="Runs, from --seed upwards, each in a folder of its own."
    )

    @property
    def apart(self) -> bool:
        """Whether workers do the runs, and not this process."""
        return self.seeds > 1 or bool(self.cluster)


class EvalSeeds(Seeds, EvalSettings):
    """What `toponav eval` takes."""

    @model_validator(mode="after")
    def _shares_nothing(self) -> EvalSeeds:
        for name in ("memory", "record", "gui"):
            if self.apart and getattr(self, name):
                raise ValueError(f"--{name} is for one run here, and not for --seeds or --cluster")
        return self


class TrainSeeds(Seeds, TrainSettings):
    """What `toponav train` takes."""

    @model_validator(mode="after")
    def _can_be_spread(self) -> TrainSeeds:
        if self.seed + self.seeds > 2**32:
            raise ValueError(f"--seed plus --seeds should be at most {2**32}")
        if self.cluster and self.device == "cuda":
            raise ValueError("--device cuda is not for --cluster, whose jobs reserve no GPU")
        return self


def _one_goal(value: Any) -> Any:
    if isinstance(value, str) and ";" in value:
        raise ValueError("give one goal, which every trip repeats")
    return value


def _names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Prior = Literal["none", "line", "map"]
Explore = Literal["greedy", "epsilon", "glie", "softmax", "ucb1", "interval", "internal"]


class RouteSettings(Model):
    """One start and goal on a world's topological map."""

    world: str = EvalSettings.model_fields["world"]  # type: ignore[assignment]
    robot: str = Settings.model_fields["robot"]  # type: ignore[assignment]
    start: Target | None = Field(None, description="X,Y[,YAW]. Default: the world's, or by seed.")
    goal: Annotated[Target | None, BeforeValidator(_one_goal)] = Field(
        None, description="X,Y of the goal. Default: the farthest station, or the farthest place."
    )
    seed: int = Field(0, ge=0, description="Seed of the start, noise and generated worlds.")
    prior: Prior = Field(
        "none", description="What learners know at first: none, line (to the goal), or map."
    )


ROUTES_ONLY = ("world", "start", "goal", "prior", "trips", "explore", "learning_rate", "epsilon")


class CompareSettings(Spread, RouteSettings):
    """Learners side by side."""

    task: Literal["route", "control"] = Field(
        "route", description="route, on the world's map, or control, on generated courses."
    )
    learners: Annotated[tuple[str, ...], BeforeValidator(_names)] = Field(
        (), description="Names, joined by commas. Default: all, yours included."
    )
    trips: int = Field(100, ge=1, le=10_000, description="Trips for each learner and seed.")
    seeds: int = Field(5, ge=1, le=100, description="Runs of each learner.")
    explore: Explore | None = Field(
        None, description=f"For all tabular learners: {', '.join(get_args(Explore))}."
    )
    learning_rate: float = Field(0.5, gt=0, le=1, description="The tabular learners' step size.")
    epsilon: float = Field(0.1, ge=0, le=1, description="Share of random moves, for `epsilon`.")
    minutes: float = Field(
        0.5, gt=0, le=600, description="Control: processor time for each learner and seed."
    )
    courses: int = Field(100, ge=2, le=10_000, description="Control: unseen courses to judge on.")
    out: UserPath | None = Field(None, description="Folder for the summary and the report.")

    @model_validator(mode="after")
    def _fits_the_task(self) -> CompareSettings:
        if self.task == "control":
            _only_for(self, ROUTES_ONLY, "--task route")
        return self


S = TypeVar("S", bound=Model)


def narrowed(settings: Model, model: type[S]) -> S:
    """Return the part of `settings` that one of its bases declares."""
    return model.model_validate({name: getattr(settings, name) for name in model.model_fields})


def as_option(setting: str, value: str) -> str:
    return f"--{setting.replace('_', '-')} {value}"


def resolve(
    model: type[S],
    given: Mapping[str, Any],
    file: Path | None = None,
    argv: Sequence[str] | None = None,
) -> S:
    """Return settings from a YAML file, and from `given` and ROS parameters, which win over it.

    Like rclpy, it reads parameters after `--ros-args` in `argv`, by default this process's own.
    """
    from_ros = parameters_in(sys.argv if argv is None else argv, list(model.model_fields))
    # Each source is also checked alone, and need not repeat what the model cannot do without.
    needed = [name for name, field in model.model_fields.items() if field.is_required()]
    base = {name: value for name, value in {**from_ros, **given}.items() if name in needed}
    for name in sorted(from_ros.keys() & given.keys()):
        one, other = (
            validate(model, base | {name: way[name]}, "settings") for way in (given, from_ros)
        )
        if one != other:
            both = f"{given[name]}, and as a ROS parameter {from_ros[name]}"
            raise InputError(f"{name} is given twice: as {both}")
    from_file = {}
    if file:
        from_file = read_yaml(file, "settings")
        checked = validate(model, base | from_file, str(file))
        for name in from_file:  # as in a map's YAML, a path is relative to the file that holds it
            value = getattr(checked, name)
            if isinstance(value, Path) or (name in _NAME_OR_PATH and Path(value or "").suffix):
                from_file[name] = str(file.parent / _path(value))
    return validate(model, {**from_file, **from_ros, **given}, "settings")
