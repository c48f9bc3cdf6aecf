"""Q-learning without a neural network. Each rule gives its values in numpy, and again as ONNX."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from toponav.control.arcs import ARCS, FORWARD
from toponav.experiments.judge import best_allowed
from toponav.experiments.motor import views
from toponav.experiments.motor.views import View, of_each_arc, of_the_lanes
from toponav.geometry import Array

_LEAST_RATE = 0.005  # of a table's entry, which until then is the mean of its targets
_NEAREST = """
    products = MatMul (inputs, centres)
    scores = Sub (products, halves)
    nearest = ArgMax <axis = -1, keepdims = 0> (scores)
    values = Gather (table, nearest)
"""


class Rule(ABC):
    """Q has one head or more. Each learns from its own reward, and their sum chooses."""

    GRAPH: str  # from the view's `inputs` and the `constants` to `values`
    RELUCTANCE: Array = np.zeros(ARCS, np.float32)  # taken from each arc's Q when choosing
    view: View
    arrays: dict[str, Array]  # all that is learned

    @abstractmethod
    def rate(self, inputs: Array) -> tuple[Array, Array]:
        """Return Q (B, ARCS, heads), and what `update` needs to know of each arc (B, ARCS, ...)."""

    @abstractmethod
    def update(self, taken: Any, targets: Array) -> None:
        """Move Q of what was taken towards targets (B, heads)."""

    @abstractmethod
    def constants(self) -> dict[str, Array]: ...

    def rewards(self, rewards: Array, harms: Array) -> Array:
        """Return each head's reward. `harms` is the part that is due to solids and people."""
        return rewards[:, None]

    def act(
        self, observations: Array, explores: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Return the arcs to drive, what `update` needs of them, and the states' values."""
        (q, marks), each = self.rate(self.view(observations)), np.arange(len(observations))
        best = best_allowed(observations, q.sum(2) - self.RELUCTANCE)
        at_random = best_allowed(observations, rng.random(q.shape[:2]) - self.RELUCTANCE)
        arcs = np.where(explores, at_random, best)
        return arcs, marks[each, arcs], q[each, best]


def average_in(q: Array, tries: Array, entries: Any, errors: Array) -> None:
    """Watkins's (1989) step, for entries of a table that may repeat."""
    np.add.at(tries, entries, 1)
    np.add.at(q, entries, errors * np.maximum(1 / tries[entries], _LEAST_RATE))


class _Table(Rule):
    def __init__(self, size: int) -> None:
        self._q, self._tries = np.zeros((2, size), np.float32)
        self.arrays = {"q": self._q, "tries": self._tries}

    def update(self, taken: Array, targets: Array) -> None:
        average_in(self._q, self._tries, taken, targets - self._q[taken])


def areas(ranges: Array) -> Array:
    """Return the triangles between neighbouring ranges, as if those were 60 degrees apart."""
    products: Array = ranges[..., :-1] * ranges[..., 1:]
    return products * (math.sin(math.pi / 3) / 2)


class Hexagon(_Table):
    """After Yang et al. (2007): the state is which of six areas is the largest.

    An observation holds no rays, so the spokes are the free ways along the seven lanes. The state
    also says how large that area is.
    """

    GRAPH = """
        right = Gather <axis = 1> (inputs, rights)
        left = Gather <axis = 1> (inputs, lefts)
        areas = Mul (right, left)
        which = ArgMax <axis = 1, keepdims = 0> (areas)
        largest = ReduceMax <axes = [1], keepdims = 0> (areas)
        size = Mul (largest, per_area)
        grade = Cast <to = 7> (size)
        first = Mul (grade, six)
        state = Add (first, which)
        values = Gather (table, state)
    """
    _GRADES = 4

    def __init__(self) -> None:
        super().__init__(self._GRADES * 6 * len(views.POINTS))
        self.view = of_the_lanes((views.FREE,), ())
        self._entries = np.arange(len(self._q)).reshape(self._GRADES * 6, -1, 1)

    def rate(self, inputs: Array) -> tuple[Array, Array]:
        six = areas(inputs)
        grade = (six.max(1) / areas(np.ones(2)) * (self._GRADES - 0.01)).astype(int)
        entries = self._entries[6 * grade + six.argmax(1)]
        return self._q[entries], entries

    def constants(self) -> dict[str, Array]:
        spokes = {"rights": np.arange(6), "lefts": np.arange(1, 7), "six": np.array(6)}
        table = self._q[self._entries[..., 0]]
        return {**spokes, "per_area": np.array(self._GRADES - 0.01), "table": table}


class Modular(_Table):
    """After Park, Kim and Kim (2001): a goal module, an obstacle module and a mediator.

    Each module has a table over its own few inputs, and its own part of the reward. The mediator
    takes the arc with the greatest sum, and both modules bootstrap from that arc.
    """

    GRAPH = """
        stretched = Mul (inputs, bins)
        digits = Floor (stretched)
        offsets = MatMul (digits, strides)
        sums = Add (offsets, firsts)
        entries = Cast <to = 7> (sums)
        modules = Gather (q, entries)
        last = Constant <value = int64[1] {2}> ()
        values = ReduceSum <keepdims = 0> (modules, last)
    """

    def __init__(self) -> None:
        goal = {views.PROGRESS: 8, views.ALIGNMENT: 6, views.SWERVE: 4, views.LANE: 4}
        obstacle = {views.SOLID_SOON: 6, views.PERSON_SOON: 4, views.SPEED: 4}
        sizes = [math.prod(module.values()) for module in (goal, obstacle)]
        super().__init__(sum(sizes))
        self.view = of_each_arc(*goal, *obstacle)
        self._bins = np.array([*goal.values(), *obstacle.values()], np.float32) - 0.01
        self._strides = np.zeros((len(self._bins), 2), np.float32)
        self._strides[: len(goal), 0] = np.cumprod([1, *goal.values()])[:-1]
        self._strides[len(goal) :, 1] = np.cumprod([1, *obstacle.values()])[:-1]
        self._firsts = np.array((0, sizes[0]), np.float32)

    def rate(self, inputs: Array) -> tuple[Array, Array]:
        entries = (np.floor(inputs * self._bins) @ self._strides + self._firsts).astype(int)
        return self._q[entries], entries

    def rewards(self, rewards: Array, harms: Array) -> Array:
        return np.column_stack((rewards - harms, harms))

    def constants(self) -> dict[str, Array]:
        return {"bins": self._bins, "strides": self._strides, "firsts": self._firsts, "q": self._q}


class Linear(Rule):
    """Semi-gradient Q-learning (Sutton and Barto, 2018), with weights that all arcs share.

    Such weights credit a stop with the worth of being far from things, and the robot would never
    leave. So the arcs that make no headway are its last resort.
    """

    GRAPH = """
        unbiased = MatMul (inputs, weights)
        values = Add (unbiased, bias)
    """
    RELUCTANCE = 100 * np.maximum(np.arange(ARCS, dtype=np.float32) - FORWARD + 1, 0)
    _RATE = 0.3  # the share of a batch's mean error that a step corrects, at most

    def __init__(self, features: int = views.INPUTS) -> None:
        self.view = of_each_arc(*range(views.INPUTS))
        self.arrays = {"weights": np.zeros(features, np.float32), "bias": np.zeros(1, np.float32)}
        self._shares = np.ones(features, np.float32)  # of the rate

    def features(self, inputs: Array) -> Array:
        return inputs

    def _q(self, features: Array) -> Array:
        q: Array = features @ self.arrays["weights"] + self.arrays["bias"]
        return q

    def rate(self, inputs: Array) -> tuple[Array, Array]:
        features = self.features(inputs)
        return self._q(features)[..., None], features

    def update(self, taken: Array, targets: Array) -> None:
        errors = targets[:, 0] - self._q(taken)
        steps = self._RATE / len(taken) * errors / (1 + taken**2 @ self._shares)
        self.arrays["weights"] += steps @ taken * self._shares
        self.arrays["bias"] += steps.sum()

    def constants(self) -> dict[str, Array]:
        return {"weights": self.arrays["weights"], "bias": self.arrays["bias"] - self.RELUCTANCE}


class Fourier(Linear):
    """The Fourier basis of Konidaris, Osentoski and Thomas (2011), with its slower high terms.

    The whole basis is far too large. These are each input to the third order, and each paired
    with the arc's speed.
    """

    GRAPH = """
        angles = MatMul (inputs, waves)
        features = Cos (angles)
        unbiased = MatMul (features, weights)
        values = Add (unbiased, bias)
    """

    def __init__(self) -> None:
        alone = np.eye(views.INPUTS, dtype=np.float32)
        others = np.delete(alone, views.SPEED, axis=0)
        terms = np.vstack((alone, 2 * alone, 3 * alone, others + alone[views.SPEED]))
        super().__init__(len(terms))
        self._waves = math.pi * terms.T
        self._shares /= np.linalg.norm(terms, axis=1)

    def features(self, inputs: Array) -> Array:
        return np.cos(inputs @ self._waves)

    def constants(self) -> dict[str, Array]:
        return {**super().constants(), "waves": self._waves}


class _Prototypes(Rule):
    """Q is kept at points of the space of inputs, which are added where none is near."""

    GRAPH = _NEAREST

    def __init__(self, view: View, most: int, *each: int) -> None:
        self.view, width = view, view.constants["places"].shape[-1]
        self._points, self._used = np.zeros((most, width), np.float32), np.ones(1, np.int64)
        self._q, self._tries = np.zeros((2, most, *each), np.float32)
        self.arrays = {"points": self._points, "used": self._used}
        self.arrays |= {"q": self._q, "tries": self._tries}

    def _centres(self) -> dict[str, Array]:
        points = self._points[: max(self._used[0], 1)]
        return {"centres": points.T, "halves": (points**2).sum(1) / 2}

    def _scores(self, inputs: Array) -> Array:
        """Return what is highest for the nearest point."""
        centres, halves = self._centres().values()
        scores: Array = inputs @ centres
        scores -= halves
        return scores

    def _add(self, point: Array, like: int) -> int | None:
        """Return the index of a new point, which begins with another's Q. None when full."""
        if (new := int(self._used[0])) >= len(self._points):
            return None
        self._points[new], self._q[new], self._used[0] = point, self._q[like], new + 1
        return new


class Lazy(_Prototypes):
    """After Touzet (2004): an arc is worth what the nearest remembered case was.

    An experience within the radius of a case is averaged into it, so that memory stays bounded.
    """

    _RADIUS = 0.3

    def __init__(self) -> None:
        goal = (views.SPEED, views.PROGRESS, views.ALIGNMENT, views.SWERVE, views.LANE)
        super().__init__(of_each_arc(*goal, views.SOLID_SOON, views.PERSON_SOON), 2048)

    def rate(self, inputs: Array) -> tuple[Array, Array]:
        return self._q[self._scores(inputs).argmax(-1), None], inputs

    def update(self, taken: Array, targets: Array) -> None:
        cases = self._scores(taken).argmax(-1)
        away = np.linalg.norm(taken - self._points[cases], axis=1)
        if away[i := away.argmax()] > self._RADIUS:  # one a step, so that no two are twins
            cases[i] = self._add(taken[i], cases[i]) or cases[i]
        average_in(self._q, self._tries, cases, targets[:, 0] - self._q[cases])

    def constants(self) -> dict[str, Array]:
        return {**self._centres(), "table": self._q[: self._centres()["halves"].size]}


def blend(q: Array, chosen: Array) -> Array:
    """Return each action's share (..., M): the chosen one's neighbours count if nearly as good."""
    steps = np.abs(np.arange(q.shape[-1]) - chosen[..., None])
    shares = (steps == 1) / (2 + (np.take_along_axis(q, chosen[..., None], -1) - q) ** 2)
    blended: Array = np.where(steps == 0, 1 - shares.sum(-1, keepdims=True), shares)
    return blended


class Continuous(_Prototypes):
    """After Millán, Posenato and Dedieu (2002): blend the discrete actions of the nearest unit.

    Speed and lane are learned side by side, without traces, and the blend drives the nearest
    allowed arc. Units are placed as the nodes of an Instantaneous Topological Map are (Jockusch and
    Ritter, 1999).
    """

    _ACTIONS = np.linspace(-1, 1, 5, dtype=np.float32)
    _SPACING, _UNITS = 0.6, 256
    _Q_UNIT = 0.01  # the blend needs differences of the order of 1

    def __init__(self) -> None:
        view = of_the_lanes((views.FREE,), (views.MOVING, views.FACING))
        super().__init__(view, self._UNITS, 2, len(self._ACTIONS))

    def rate(self, inputs: Array) -> tuple[Array, Array]:
        units = self._scores(inputs).argmax(-1)
        return self._q[units], units

    def act(
        self, observations: Array, explores: Array, rng: np.random.Generator
    ) -> tuple[Array, Any, Array]:
        inputs = self.view(observations)
        self.adapt(inputs[rng.integers(len(inputs))])
        q, units = self.rate(inputs)
        at_random = rng.integers(len(self._ACTIONS), size=q.shape[:2])
        shares = blend(q / self._Q_UNIT, np.where(explores[:, None], at_random, q.argmax(2)))
        arcs = best_allowed(observations, views.closeness(shares @ self._ACTIONS))
        return arcs, np.column_stack((units, shares.reshape(len(q), -1))), q.max(2)

    def update(self, taken: Array, targets: Array) -> None:
        units, shares = taken[:, 0].astype(int), taken[:, 1:].reshape(len(taken), 2, -1)
        errors = targets - (shares * self._q[units]).sum(2)
        np.add.at(self._tries, units, shares)
        rates = np.maximum(1 / np.maximum(self._tries[units], 1), _LEAST_RATE)
        np.add.at(self._q, units, rates * shares * errors[..., None])

    def adapt(self, sample: Array) -> None:
        """The ITM's step. Units neither move nor die, so that each keeps what it has learned."""
        points, order = self._points, np.argsort(-self._scores(sample))
        near, second = order[0], order[:2][-1]
        away = points[near] - sample
        if away @ (points[second] - sample) > 0 and away @ away > self._SPACING**2:
            self._add(sample, near)

    def constants(self) -> dict[str, Array]:
        q = self._q[: self._centres()["halves"].size]
        actions = blend(q / self._Q_UNIT, q.argmax(2)) @ self._ACTIONS
        return {**self._centres(), "table": views.closeness(actions)}
