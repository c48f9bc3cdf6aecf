"""Whether a stage said the same again."""

from __future__ import annotations

import numpy as np

from toponav.bags.topics import KINDS
from toponav.geometry import Array
from toponav.packing import Packed, forms

TOLERANCE = 1e-6  # in metres, radians and seconds. Counts and text must be equal.


def difference(recorded: list[Packed], repeated: list[Packed]) -> str:
    """Return the first way in which a step's messages differ, or nothing."""
    if recorded == repeated:
        return ""
    before, now = (" and ".join(p.kind for p in said) or "nothing" for said in (recorded, repeated))
    if before != now:
        return f"it says {now}, and in the recording {before}"
    for old, new in zip(recorded, repeated, strict=True):
        were, form_of = old.columns(), forms(KINDS[new.kind])
        for name, values in new.columns().items():
            if name not in were:
                return f"{new.kind}.{name} is not in the recording"
            if how := _how(were[name], values, form_of.get(name, "")):
                return f"{new.kind}.{name} {how}"
    return ""


def _how(was: Array, now: Array, form: str) -> str:
    if form == "str":
        old, new = (values.tobytes().decode(errors="replace") for values in (was, now))
        return "" if old == new else f"is {new!r:.120}, and was {old!r:.120}"
    if len(was) != len(now):
        share, unit = (2, "points") if form == "Points" else (1, "values")
        return f"has {len(now) // share} {unit}, and had {len(was) // share}"
    apart = ~np.isclose(was, now, rtol=0.0, atol=TOLERANCE, equal_nan=True)
    if not apart.any():
        return ""
    first = int(apart.argmax())
    where = f"differs in {apart.sum()} of {len(now)} values: the first " if len(now) > 1 else ""
    return f"{where}is {round(now[first].item(), 7)}, and was {round(was[first].item(), 7)}"
