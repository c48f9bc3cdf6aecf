"""The one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, cache on disk, and release the GIL while running."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def leaf(function: F) -> F:
    """Like `kernel`, for one that inner loops call, and that neither makes nor returns an array.

    It counts no references to its arguments, which can take longer than its own work.
    """
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function)
    return cast(F, compiled)


def inner(function: F) -> F:
    """Compile into each kernel that calls it, so a call costs nothing. It makes no array.

    Called from Python, it runs as plain Python.
    """
    return cast(F, register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function))
