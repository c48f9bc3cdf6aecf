"""The planners, on the graph alone: what each believes of the edges, and how it finds a way."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from toponav.geometry import Array
from toponav.learning.selection import softmax
from toponav.mapping.graph import Graph
from toponav.planning.costs import NO_EDGES, Costs
from toponav.planning.exploration import Explorer, Hope
from toponav.planning.hierarchical import Hierarchical
from toponav.planning.multiscale import SharedCosts
from toponav.planning.propagation import Propagation
from toponav.planning.risks import Choice, Outlook, choose, edges_of, last_resort
from toponav.planning.search import Ends, Way

PLANNERS: dict[str, Callable[[Graph], Costs]] = {
    "topological": lambda graph: Costs(graph, Propagation(graph)),
    "multiscale": lambda graph: SharedCosts(graph, Propagation(graph)),
    "hierarchical": lambda graph: Costs(graph, Hierarchical(graph)),
}
_TEMPERATURE = 0.02  # as a share of the trip


@dataclass
class Quest:
    """What a learner keeps for the length of one trip."""

    since_m: float  # the site's clock when it began
    explorer: Explorer
    banned: Array = field(default_factory=NO_EDGES.copy)  # closed edges that it has given up on
    searched: bool = False  # it has been to see whether there is really no way
    viewpoint: int = -1  # a node to pass first, to see a dead end
    hope: Hope | None = None  # until the first way is found
    pace: tuple[Array, Array | float] = field(default=(NO_EDGES, 1.0))  # edges, supposed slowness

    @property
    def explores(self) -> bool:
        return bool(len(self.pace[0]) or (self.hope and len(self.hope.open)))


def decide(outlook: Outlook, starts: Ends, quest: Quest | None) -> Choice | None:
    """Return the way to take now. The first call of a trip settles what the trip explores."""
    if quest is None:
        return choose(outlook, starts)
    costs, explorer = outlook.costs, quest.explorer
    if quest.hope is None:
        if (greedy := choose(outlook, starts)) is None:
            return last_resort(outlook, starts)
        quest.hope = explorer.pick(outlook, starts, greedy)
        if len(quest.hope.fast):
            quest.pace = (quest.hope.fast, 1.0)
        elif not len(quest.hope.open):
            quest.pace = _draw_scale(outlook, starts, greedy, explorer)
        if not quest.explores:
            return greedy
    if quest.hope.is_dashed(costs, quest.since_m):
        quest.hope, quest.pace = Hope(), (NO_EDGES, 1.0)
    with costs.paced(*quest.pace):
        hopeful = replace(outlook, trusted=quest.hope.open)
        return choose(hopeful, starts) or last_resort(outlook, starts)


def _draw_scale(
    outlook: Outlook, starts: Ends, greedy: Choice, explorer: Explorer
) -> tuple[Array, Array | float]:
    """Multi-scale softmax: each scale proposes its best way, and the blend of all values them.

    What a way would save, if its scale were right, counts in its favour.
    """
    costs, options = outlook.costs, list[tuple[Array, Array | float]]([(NO_EDGES, 1.0)])
    shares, savings = [0.0], [0.0]
    with costs.tolled(edges_of(greedy.avoided)):
        for opinion in costs.opinions():
            with costs.paced(*opinion):
                way = outlook.way(starts)
                supposed_m = _along_m(costs, way) if way else 0.0
                usual_m = _along_m(costs, greedy.way)
            if way and not np.array_equal(way.edges, greedy.way.edges):
                cost_m = way.cost_m - supposed_m + _along_m(costs, way)
                options.append(opinion)
                share = cost_m / greedy.way.cost_m - 1
                usual_m += greedy.way.cost_m - _along_m(costs, greedy.way)
                shares.append(share if share < explorer.bound else math.inf)
                savings.append(max(usual_m - way.cost_m, 0.0) / greedy.way.cost_m)
    if len(options) == 1:
        return options[0]
    rng = np.random.default_rng(round(abs(outlook.since_m) * 1000))
    values = explorer.curiosity * np.array(savings) - shares
    drawn = rng.choice(len(options), p=softmax(values, _TEMPERATURE))
    explorer.indulge(shares[drawn])
    return options[drawn]


def _along_m(costs: Costs, way: Way) -> float:
    known = way.edges >= 0
    backwards = costs.graph.edges["a"][way.edges[known]] != way.nodes[:-1][known]
    return float(costs.cost_m[way.edges[known], backwards.astype(int)].sum())
