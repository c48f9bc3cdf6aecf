"""Which processes make up a run. The command and the launch files both start them from here."""

from __future__ import annotations

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from toponav.bags import link
from toponav.bags.place import check_place
from toponav.errors import InputError
from toponav.mapping.prior import load_prior
from toponav.robot import load_robot
from toponav.ros import interfaces
from toponav.settings import (
    EvalSettings,
    ReplaySettings,
    RobotSettings,
    RunSettings,
    Settings,
    TrainSettings,
)

Mode = Literal["robot", "respawned", "sim", "stepped"]
OWN_TF = ("--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")
SIM_CMD_VEL = "sim/cmd_vel"
RECORDER = "recorder"
# One that ends sooner would do so again, and a mapper may not yet have saved where it is.
RESPAWN_AFTER_S = 10.0
# Mapping and planning never delay a command, and nothing else can take the guard down.
GROUPS = {
    "drive": ("sensing", "controller"),
    "navigate": ("mapper", "planner"),
    "guard": ("guard",),
}
_ROUTES_OFF_THIS_HOST = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


@dataclass
class Layout:
    """The run ends when any of the commands does, but for the recorder's and those respawned."""

    commands: dict[str, list[str]]
    unset: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    respawns: dict[str, list[str]] = field(default_factory=dict)

    def successor(self, name: str, status: int, lived_s: float) -> list[str] | None:
        """Return the command to run in place of one that died, and did not stop or refuse."""
        died = status not in (0, 2) and lived_s >= RESPAWN_AFTER_S
        return self.respawns.get(name) if died else None

    def full_environment(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name not in self.unset}
        # Idle threads of a linear algebra library would only spin.
        return {"OPENBLAS_NUM_THREADS": "1", **kept, **self.environment}


def checked(settings: RobotSettings) -> RobotSettings:
    """Refuse bad files now, and fill in the memory folder."""
    load_robot(settings.robot)
    prior = load_prior(settings)
    if settings.record and settings.respawn:
        raise InputError("give either --record or --respawn: a bag holds one life of each node")
    if settings.record:
        check_place(settings.record)
    if settings.memory is None:
        name = Path(settings.robot).stem.lower() + settings.namespace.replace("/", "-")
        if prior:  # each map has a frame of its own
            digest = hashlib.sha256(prior.free.tobytes())
            digest.update(repr((prior.resolution_m, prior.map_from_grid)).encode())
            name += f"-{digest.hexdigest()[:8]}"
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        settings = settings.model_copy(update={"memory": state / "toponav" / name})
    interfaces.ensure()
    return settings


def for_robot(settings: RobotSettings) -> Layout:
    settings = checked(settings)
    layout = Layout(_stack(settings, "robot"))
    if settings.respawn:
        layout.respawns = _stack(settings, "respawned")
    return _recorded(layout, settings)


def for_sim(settings: EvalSettings) -> Layout:
    from toponav.experiments.scenario import prepare  # driving does without the sim extra

    scenario = prepare(settings)
    interfaces.ensure()
    shared = scenario.settings.model_dump(include=set(RunSettings.model_fields))
    stack = RobotSettings.model_validate({**shared, "cmd_vel_topic": SIM_CMD_VEL})
    mode: Mode = "stepped" if scenario.settings.goal else "sim"
    own = settings.model_copy(update={"record": None})  # or it might find the new bag in its way
    commands = {"simulator": _command(("simulator",), mode, own), **_stack(stack, mode)}
    return _recorded(_on_this_host(commands), settings)


def for_replay(settings: ReplaySettings) -> Layout:
    from toponav.bags.reader import Bag
    from toponav.bags.recording import Recording, is_ours
    from toponav.control.policy_file import check_policy

    if settings.check or settings.out:
        raise InputError("--check and --out are for a replay without ROS, and not for a live one")
    begun: Settings = settings
    with Bag(settings.bag) as bag:
        if is_ours(bag):
            scratch = tempfile.mkdtemp(prefix="toponav-")
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            begun = Recording(bag).unpack(Path(scratch), settings)
    check_policy(begun.controller, load_robot(begun.robot).body)
    load_prior(begun)
    interfaces.ensure()
    # The recorded robot's namespace and topics stay behind.
    shared = begun.model_dump(include=set(Settings.model_fields))
    stack = RobotSettings.model_validate({**shared, "cmd_vel_topic": SIM_CMD_VEL})
    player = _command(("player",), "sim", settings.model_copy(update={"robot": begun.robot}))
    return _on_this_host({"player": player, **_stack(stack, "sim")})


def for_training(settings: TrainSettings) -> Layout:
    given = settings.model_dump(mode="json", exclude_defaults=True, exclude={"parts"})
    given["parts"] = ",".join(settings.parts) or "none"
    options = [f"--{name}={value}" for name, value in given.items()]
    return Layout({"train": [sys.executable, "-m", "toponav", "train", *options]})


def _on_this_host(commands: dict[str, list[str]]) -> Layout:
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    if os.environ.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return Layout(commands, _ROUTES_OFF_THIS_HOST, environment)


def _recorded(layout: Layout, settings: RunSettings) -> Layout:
    if settings.record:
        program = [sys.executable, "-m", "toponav.bags.recorder_process"]
        layout.commands[RECORDER] = [*program, str(settings.record)]
        layout.environment |= link.new_key()
    return layout


def _stack(settings: RobotSettings, mode: Mode) -> dict[str, list[str]]:
    groups = GROUPS
    if settings.process_per_node:
        groups = {name: (name,) for names in GROUPS.values() for name in names}
    within = ["--ros-args", "-r", f"__ns:={settings.namespace}"] if settings.namespace else []
    return {group: _command(names, mode, settings) + within for group, names in groups.items()}


def _command(names: tuple[str, ...], mode: Mode, settings: Settings) -> list[str]:
    given = settings.model_dump_json(exclude_defaults=True)
    return [sys.executable, "-m", "toponav.ros.process", ",".join(names), mode, given]
