import math
from itertools import pairwise

import numpy as np
import pytest

from toponav.geometry import Pose, arc_lengths_m, resample
from toponav.mapping.field import TILE, probe
from toponav.mapping.grid import Grid
from toponav.mapping.map_file import GridMap
from toponav.planning.paint import EVEN
from toponav.planning.smoothing import smooth
from toponav.planning.terrain import Terrain, cost_up_to_m, line_cost_m, survey
from toponav.robot import load_robot

BODY = load_robot("turtlebot4").body
NOWHERE = np.empty((0, 2))


def posts(rng, slow=False, share=0.002):
    """A floor 12 m square with thin posts, and perhaps slow patches."""
    grid = Grid(BODY, 0.05)
    grid.add_prior(GridMap(rng.random((120, 120)) > share, 0.1, Pose()))
    floor = np.where(rng.random(grid.tiles.shape) < 0.1, 3.0, 1.0) if slow else EVEN
    return Terrain(
        grid.field, floor, NOWHERE, NOWHERE, 0.4, BODY.passable_m, BODY.comfortable_m, 1.0
    )


def sampled(terrain, a, b):
    """Return a line's least clearance and its cost, looking at every point."""
    field = terrain.field
    points = np.linspace(a, b, int(math.dist(a, b) / field.cell_m) + 2)
    clearance_m = np.array([probe(field, *point)[0] for point in points.tolist()])
    room_m = terrain.comfortable_m - terrain.passable_m
    squeeze = ((terrain.comfortable_m - clearance_m) / room_m).clip(0, 1.2)
    columns, rows = ((points - (field.x_m, field.y_m)) / field.cell_m).astype(int).T // TILE
    factor = terrain.slowness[rows, columns] if terrain.slowness.size else 1.0
    factor = factor + squeeze + 6 * squeeze**6
    return clearance_m.min(), (factor[1:] + factor[:-1]).mean() / 2 * math.dist(a, b)


@pytest.mark.parametrize("slow", [False, True])
def test_striding_over_open_floor_misses_nothing(slow):
    rng = np.random.default_rng(0)
    terrain = posts(rng, slow)
    for a, b in rng.uniform(0.2, 11.8, (150, 2, 2)).tolist():
        least_m, cost_m = sampled(terrain, a, b)
        assert line_cost_m(terrain, *a, *b, -math.inf) == pytest.approx(cost_m, rel=1e-6)
        passable = line_cost_m(terrain, *a, *b, BODY.passable_m) < math.inf
        assert passable == (least_m >= BODY.passable_m)
        assert cost_up_to_m(terrain, *a, *b, -math.inf, cost_m * 1.001) < math.inf
        assert cost_up_to_m(terrain, *a, *b, -math.inf, cost_m * 0.999) == math.inf


@pytest.mark.parametrize("slow", [False, True])
def test_a_smoothed_route_keeps_its_ends_and_its_clearance_and_costs_no_more(slow):
    rng = np.random.default_rng(1)
    terrain = posts(rng, slow)
    for _ in range(60):
        points = [rng.uniform(1, 11, 2)]
        for step in rng.normal(rng.normal(0, 0.4, 2), 0.6, (60, 2)):
            to = (points[-1] + step).clip(0.3, 11.7)
            if line_cost_m(terrain, *points[-1], *to, BODY.passable_m) < math.inf:
                points.append(to)
        points = np.array([points[0], *points])
        corners = smooth(terrain, points)
        assert np.array_equal(corners[[0, -1]], points[[0, -1]])
        assert survey(terrain, corners)[0] <= survey(terrain, points)[0] * 1.01
        for a, b in pairwise(corners.tolist()):
            assert len(points) == 2 or sampled(terrain, a, b)[0] > BODY.passable_m - 0.01


def test_a_finely_drawn_bend_on_open_floor_becomes_one_line():
    terrain = posts(np.random.default_rng(2), share=0.0)
    bend = resample(np.array([(1.0, 1.0), (11.0, 1.0), (11.0, 11.0), (1.0, 11.0)]), 0.1)
    assert arc_lengths_m(smooth(terrain, bend))[-1] == pytest.approx(10)
