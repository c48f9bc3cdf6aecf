"""Columns of numbers as short text, which `assets/unpack.js` reads back."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MISSING = -(2**31)  # stands for NaN and infinity


def packed(column: ArrayLike, unit: float) -> dict[str, Any]:
    """Round to `unit`. Differences are small, and their bytes of one rank compress well."""
    values = np.asarray(column, float).ravel()
    finite = np.isfinite(values)
    unit = max(unit, np.abs(values[finite]).max(initial=0.0) / 2**30)
    counts = np.where(finite, np.round(values / unit), MISSING).astype(np.int32)
    steps = np.diff(counts, prepend=np.int32(0))  # these wrap, as the reader's sums do
    unsigned = ((steps << 1) ^ (steps >> 31)).astype("<i4")
    ranks = unsigned.view(np.uint8).reshape(-1, 4).T.tobytes()
    return {"unit": unit, "bytes": base64.b64encode(zlib.compress(ranks, 4)).decode()}
