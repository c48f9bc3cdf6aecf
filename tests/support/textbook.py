"""The textbooks' problems. Cells are (row, column) from the top left."""

import itertools

from toponav.learning.tabular.environment import MdpEnv
from toponav.learning.tabular.mdp import mdp_of

MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


def grid(shape, walls, start, goal, slip=0.0):
    """The goal pays 1. A move goes each other way with odds of `slip`."""
    cells = list(itertools.product(*map(range, shape)))
    rows, free = [], set(cells) - set(walls)
    for state, (row, column) in enumerate(cells):
        for action, way in itertools.product(range(4), repeat=2):
            to = (row + MOVES[way][0], column + MOVES[way][1])
            to = to if to in free else (row, column)
            if odds := 1 - 3 * slip if way == action else slip:
                rows.append((state, action, cells.index(to), to == goal, odds, to == goal, 0.0))
    return MdpEnv(mdp_of(rows, len(cells), cells.index(start)), 100_000)


def dyna_maze():
    return grid((6, 9), [(1, 2), (2, 2), (3, 2), (0, 7), (1, 7), (2, 7), (4, 5)], (2, 0), (0, 8))


def barrier_maze(first, last):
    return grid((6, 9), [(3, column) for column in range(first, last + 1)], (5, 3), (0, 8))


def four_rooms_walls():
    rim = {cell for n in range(13) for cell in ((0, n), (12, n), (n, 0), (n, 12), (n, 6))}
    inner = {(6, n) for n in range(6)} | {(7, n) for n in range(7, 13)}
    return (rim | inner) - {(3, 6), (10, 6), (6, 2), (7, 9)}


def four_rooms(slip=1 / 9):
    return grid((13, 13), four_rooms_walls(), (1, 1), (7, 9), slip)


def chain():
    """Dearden, Friedman and Russell's: action 0 is forward, and an episode is 1000 steps."""
    rows = []
    for state, action in itertools.product(range(5), range(2)):
        forward = 0.2 if action else 0.8
        rows.append((state, action, min(state + 1, 4), 0, forward, 10.0 * (state == 4), 0.0))
        rows.append((state, action, 0, 0, 1 - forward, 2.0, 0.0))
    return MdpEnv(mdp_of(rows, 5, 0), 1000)
