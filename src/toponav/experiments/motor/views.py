"""The parts of an observation that the smaller learners see, and continuous actions as arcs."""

from __future__ import annotations

import numpy as np

from toponav.control.arcs import ARCS, FORWARD, LANE_M, SHARE
from toponav.control.observation import CONTEXT, FEATURES
from toponav.geometry import Array

# An arc's inputs are its row of the observation, and then the context.
SPEED, SWERVE, LANE, PROGRESS, FREE, ALIGNMENT = 1, 3, 5, 6, 7, 8
SOLID_SOON, PERSON_SOON, PERSON_LATER = 10, 13, 14
MOVING, SIZE_OF_SPEED, FACING = FEATURES + 0, FEATURES + 3, FEATURES + 9
INPUTS = FEATURES + CONTEXT
# Where each arc's inputs stand in an observation.
PLACES = np.array(
    [[*(CONTEXT + arc * FEATURES + np.arange(FEATURES)), *range(CONTEXT)] for arc in range(ARCS)]
)
_SIGNED = np.isin(np.arange(INPUTS), (ALIGNMENT, SIZE_OF_SPEED, FACING))
FASTEST = np.argsort(LANE_M[SHARE == 1.0])  # the arcs at top speed, from right to left


class View:
    """Some of each arc's inputs, within [0, 1]: in numpy, and as ONNX that defines `inputs`."""

    GRAPH = """
        picked = Gather <axis = 1> (observation, places)
        scaled = Mul (picked, scale)
        shifted = Add (scaled, shift)
        zero = Constant <value = float {0}> ()
        one = Constant <value = float {1}> ()
        inputs = Clip (shifted, zero, one)
    """

    def __init__(self, arcs: Array | int, inputs: Array) -> None:
        """`arcs` and `inputs` broadcast to the shape of what one observation gives."""
        shift = _SIGNED[inputs].astype(np.float32) / 2
        self.constants = {"places": PLACES[arcs, inputs], "scale": 1 - shift, "shift": shift}

    def __call__(self, observations: Array) -> Array:
        places, scale, shift = self.constants.values()
        inputs: Array = np.clip(observations.take(places, axis=-1) * scale + shift, 0.0, 1.0)
        return inputs


def of_each_arc(*inputs: int) -> View:
    return View(np.arange(ARCS)[:, None], np.array(inputs))


def of_the_lanes(inputs: tuple[int, ...], context: Array | tuple[int, ...]) -> View:
    """Return one vector: each of `inputs` for each lane at top speed, and then `context`."""
    pairs = [(arc, i) for i in inputs for arc in FASTEST] + [(0, i) for i in context]
    return View(*np.array(pairs).T)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


# Each arc as a point (speed, lane) in [-1, 1]². Those that stay on the spot lie below the slowest.
POINTS = np.zeros((ARCS, 2), np.float32)
POINTS[:FORWARD, 0] = 0.4 * _ranks(SHARE[:FORWARD]) - 0.2
POINTS[:FORWARD, 1] = _ranks(LANE_M[:FORWARD]) / 3 - 1
POINTS[FORWARD:, 0] = -0.55, -0.85, -0.7, -1.0
# `closeness` is affine, so that it can be a network's last layer.
CLOSENESS = 2 * POINTS, -(POINTS**2).sum(1)


def closeness(actions: Array) -> Array:
    """Return values (..., ARCS) that are highest for the arc nearest to each action (..., 2)."""
    values: Array = actions @ CLOSENESS[0].T + CLOSENESS[1]
    return values
