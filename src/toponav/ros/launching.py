"""Launch descriptions that take the command's options as arguments, and start its processes."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node

from toponav.errors import InputError
from toponav.files import suggest
from toponav.paths import shipped
from toponav.ros.layout import RECORDER, Layout
from toponav.settings import EvalSettings, ReplaySettings, S, resolve

_OWN_ARGUMENTS = {
    "settings": "A YAML file of settings.",
    "params_file": "A ROS parameter file, of which the parts for toponav's nodes are read.",
    "rviz": "true or false. Default: true in a simulation or replay, given RViz and a display.",
}


def describe(model: type[S], lay_out: Callable[[S], Layout]) -> Any:
    descriptions = {name: field.description for name, field in model.model_fields.items()}
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in {**descriptions, **_OWN_ARGUMENTS}.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_start, args=(model, lay_out))])


def _start(context: Any, model: type[S], lay_out: Callable[[S], Layout]) -> list[Any]:
    values, known = context.launch_configurations, [*model.model_fields, *_OWN_ARGUMENTS]
    # Someone else's launch file that includes ours may have arguments of its own.
    for name in (argument.partition(":=")[0] for argument in context.argv):
        if name not in known and "toponav" in sys.argv:
            raise InputError(f"unknown launch argument {name!r}; {suggest(name, known)}")
    given = {name: values[name] for name in model.model_fields if values[name]}
    file = Path(os.path.expanduser(values["settings"])) if values["settings"] else None
    argv = ["--ros-args", "--params-file", values["params_file"]] if values["params_file"] else []
    settings, simulated = resolve(model, given, file, argv), model in (EvalSettings, ReplaySettings)
    layout = lay_out(settings)
    actions = [_process(layout, name, command) for name, command in layout.commands.items()]
    at_hand = "DISPLAY" in os.environ and "rviz2" in get_packages_with_prefixes()
    if values["rviz"].lower() == "true" or (not values["rviz"] and simulated and at_hand):
        config = ["-d", str(shipped("config") / "toponav.rviz")]
        clock = [{"use_sim_time": simulated}]
        namespace = getattr(settings, "namespace", "")
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=namespace or None,
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                arguments=config,
                parameters=clock,
                env=layout.full_environment(),
            )
        )
    return actions


def _process(layout: Layout, name: str, command: list[str]) -> Any:
    started_s = time.monotonic()

    def on_exit(ending: Any, context: Any) -> Any:
        again = layout.successor(name, ending.returncode, time.monotonic() - started_s)
        if again and not context.is_shutdown:
            return _process(layout, name, again)
        if ending.returncode and not context.is_shutdown:  # or `ros2 launch` would exit with 0
            raise RuntimeError(f"{name} ended with status {ending.returncode}")
        return Shutdown(reason=f"{name} ended")

    return ExecuteProcess(
        cmd=[TextSubstitution(text=word) for word in command],
        name=name,
        env=layout.full_environment(),
        output="screen",
        sigterm_timeout="15",
        on_exit=None if name == RECORDER else on_exit,
    )
