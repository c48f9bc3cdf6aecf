import numpy as np

from toponav.geometry import Pose
from toponav.mapping.field import KNOWN, OCCUPIED, Field
from toponav.mapping.grid import Grid
from toponav.mapping.map_file import GridMap
from toponav.mapping.occupancy import occupancy
from toponav.robot import load_robot


def test_what_a_prior_map_leaves_unknown_is_not_occupied():
    free = np.pad(np.ones((20, 20), bool), 10)
    walls = np.pad(np.ones((22, 22), bool), 9) & ~free
    grid = Grid(load_robot("turtlebot4").body, 0.05)
    grid.add_prior(GridMap(free, 0.05, Pose(), walls))
    grid.cover(np.zeros(2), np.full(2, 10.0))  # so that the solid borders on unseen cells too
    cells, cell_m = occupancy(grid.field)
    row, column = round(-grid.field.y_m / cell_m), round(-grid.field.x_m / cell_m)
    expected = np.full(cells.shape, -1)
    expected[row : row + 40, column : column + 40] += free + 101 * walls
    assert cells.dtype == np.int8
    assert (cells == expected).all()


def test_a_wall_seen_from_beyond_the_seen_floor_is_occupied():
    cells = np.zeros((8, 8), np.uint8)
    cells[:, 0], cells[:, 5:7] = KNOWN, OCCUPIED
    row = occupancy(Field(cells, 0.0, 0.0, 0.05, 0.5))[0][4]
    assert row.tolist() == [0, -1, -1, -1, -1, 100, 100, -1]
