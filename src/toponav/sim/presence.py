"""When a door is shut, or an obstacle, slow floor or crowd is there."""

from __future__ import annotations

import functools
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator, model_validator

from toponav.files import Model

_Trip = Annotated[int, Field(ge=0)]
_Seconds = Annotated[float, Field(ge=0.1, le=1e9)]


class Presence(Model):
    """A thing is there when all the rules given agree. With none, it always is."""

    odds: Annotated[float, Field(ge=0.0, le=1.0)] = 1.0
    every_s: _Seconds | None = None  # between draws; otherwise there is one a trip
    trips: tuple[tuple[_Trip, _Trip | None], ...] = ((0, None),)  # first and last, from 0
    cycle_s: tuple[_Seconds, _Seconds] | None = None  # there for so long, then away for so long

    @field_validator("trips", mode="before")
    @classmethod
    def _one_range_needs_no_list(cls, trips: Any) -> Any:
        listed = isinstance(trips, list | tuple) and len(trips) > 0
        bare = listed and not isinstance(trips[0], list | tuple)
        if not listed or (bare and len(trips) != 2):
            raise ValueError("should be [first, last], or a list of such ranges")
        return [trips] if bare else trips

    @model_validator(mode="after")
    def _check(self) -> Presence:
        for first, last in self.trips:
            if last is not None and last < first:
                raise ValueError(f"trips: [{first}, {last}] ends before it begins")
        if self.every_s and self.odds == 1.0:
            raise ValueError("every_s says how often odds are drawn, so give odds below 1")
        return self

    @property
    def timed(self) -> bool:
        """Whether the thing can come or go during a trip."""
        return bool(self.every_s or self.cycle_s)

    def odds_in(self, trip: int) -> float:
        """Return the chance that the thing is there at a random moment of a trip."""
        if not any(a <= trip and (b is None or trip <= b) for a, b in self.trips):
            return 0.0
        return self.odds * (self.cycle_s[0] / sum(self.cycle_s) if self.cycle_s else 1.0)

    def holds(self, key: tuple[int, ...], trip: int, elapsed_s: float) -> bool:
        """Return whether the thing is there. `key` is the run's seed and the thing's own number."""
        if self.cycle_s and elapsed_s % sum(self.cycle_s) >= self.cycle_s[0]:
            return False
        period = int(elapsed_s / self.every_s) if self.every_s else trip
        return self.odds_in(trip) > 0.0 and _draw((*key, period)) < self.odds


ALWAYS = Presence()


@functools.lru_cache(maxsize=4096)
def _draw(key: tuple[int, ...]) -> float:
    return float(np.random.default_rng(key).random())
