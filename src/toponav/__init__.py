"""Navigation for wheeled robots with a 2D lidar: no map needed."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toponav.errors import InputError
    from toponav.planning.failures import NoRoute
    from toponav.route_planner import RoutePlanner

# Loaded on first use, since numba alone would slow `toponav --help` several times over.
_HOMES = {
    "InputError": "toponav.errors",
    "NoRoute": "toponav.planning.failures",
    "RoutePlanner": "toponav.route_planner",
}
__all__ = ["InputError", "NoRoute", "RoutePlanner"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'toponav' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
