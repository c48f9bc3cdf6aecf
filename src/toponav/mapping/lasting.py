"""A second grid that holds only what has lasted, so that the graph does not grow around people."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from toponav.geometry import Array, Pose
from toponav.mapping.evidence import FAINT, FREE, SIGHT_M
from toponav.mapping.grid import Grid
from toponav.messages import Sweep

LASTING_LOOKS = 10  # a robot takes one at least every 0.6 s
_AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]).T[..., None]


class Lasting:
    """Starts as a copy of the live grid, and must be given every sweep before that is."""

    def __init__(self, live: Grid) -> None:
        self._live, self.grid = live, copy.deepcopy(live)
        self._looks: dict[tuple[int, int], int] = {}  # that hit a cell since it was last free

    def add_sweep(self, sweep: Sweep, map_from_base: Pose) -> None:
        hit = sweep.hit.copy()
        hit[self._newcomers(sweep, map_from_base @ sweep.base_from_fan)] = False
        self.grid.add_sweep(replace(sweep, hit=hit), map_from_base)

    def _newcomers(self, sweep: Sweep, fan: Pose) -> Array:
        """Return the beams that end on known floor, on something not yet seen there for long."""
        field, state = self.grid.field, self.grid.state
        beams = np.flatnonzero(sweep.hit * (sweep.free_m < SIGHT_M))
        ends = fan.x + 1j * fan.y
        ends += sweep.free_m[beams] * np.exp(1j * (fan.yaw + beams * sweep.step_rad))
        in_map = np.floor(np.array((ends.imag, ends.real)) / field.cell_m).astype(int)
        origin = np.round(np.array(((field.y_m,), (field.x_m,))) / field.cell_m).astype(int)
        cells = (in_map - origin).clip(1, np.array(state.shape)[:, None] - 2)
        # A hit next to something that has lasted is its noise, or more of its outline.
        alone = state[tuple(cells[:, None] + _AROUND)].max(axis=0, initial=0) < FAINT
        new = alone & (state[tuple(cells)] == FREE)
        places = list(zip(*in_map[:, new].tolist(), strict=True))
        stayed = self._live.state[tuple(cells[:, new])] >= FAINT
        for place, was_there in dict(zip(places, stayed.tolist(), strict=True)).items():
            self._looks[place] = 1 + was_there * self._looks.get(place, 0)
        return beams[new][[self._looks[place] < LASTING_LOOKS for place in places]]
