"""Command-line options, generated from the settings."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Optional

import typer

from toponav.settings import S, resolve

_METAVARS = {
    "record": "BAG",
    "cluster": "ADDRESS",
    "mount": "X,Y,YAW",
    "start": "X,Y,YAW",
    "goal": "X,Y[,YAW]",
    "map": "YAML",
    "memory": "DIR",
    "out": "DIR",
}


def with_settings(model: type[S], run: Callable[[S], int]) -> Callable[..., None]:
    """Return a command that takes an option for each setting. The model does all the checking."""

    def command(settings: Path | None, **options: Any) -> None:
        options["goal"] = ";".join(options.get("goal") or ()) or None
        given = {name: value for name, value in options.items() if value not in (None, False)}
        raise typer.Exit(run(resolve(model, given, settings)))

    parameters = []
    for name, field in model.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        text = (
            f"{field.description} Default: {field.default}." if field.default else field.description
        )
        if field.is_required():
            kind: Any = str
            option = typer.Argument(metavar=name.upper(), help=field.description)
        elif field.annotation is bool:
            kind = bool
            option = typer.Option(False, flag, help=text)
        else:
            kind = Optional[list[str]] if name == "goal" else Optional[str]  # noqa: UP045
            metavar = _METAVARS.get(name, "NAME" if isinstance(field.default, str) else "N")
            option = typer.Option(None, flag, help=text, metavar=metavar, show_default=False)
        parameters.append(_parameter(name, kind, option))
    file = typer.Option(None, metavar="YAML", help="A file of these settings. Options win over it.")
    parameters.append(_parameter("settings", Optional[Path], file))  # noqa: UP045
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = run.__doc__
    return command


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)
