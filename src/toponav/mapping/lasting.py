"""A second grid that holds only what has lasted, so that the graph does not grow around people."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from toponav.geometry import Array, Pose
from toponav.mapping.evidence import FAINT, FREE, SIGHT_M
from toponav.mapping.grid import Grid
from toponav.messages import Sweep

LASTING_S = 4.5  # in sight; longer than people pause, and shorter than the planner waits
_LONGEST_LOOK_S = 0.7
_AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]).T[..., None]


class Lasting:
    """Starts as a copy of the live grid, and must be given every sweep before that is."""

    def __init__(self, live: Grid) -> None:
        self._live, self.grid = live, copy.deepcopy(live)
        self._hit_s: dict[tuple[int, int], float] = {}  # each cell, since it was last free
        self._stamp_s = 0.0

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
        elapsed_s = min(abs(sweep.stamp_s - self._stamp_s), _LONGEST_LOOK_S)
        self._stamp_s = sweep.stamp_s
        for place, was_there in dict(zip(places, stayed.tolist(), strict=True)).items():
            self._hit_s[place] = was_there * (self._hit_s.get(place, 0.0) + elapsed_s)
        return np.compress([self._hit_s[place] < LASTING_S for place in places], beams[new])
