"""What a planner's values answer: the best way across the graph, given what each edge costs."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from toponav.geometry import Array
from toponav.mapping.graph import Graph

Ends = tuple[Array, Array]  # int64 nodes, and the cost of joining each


class Way(NamedTuple):
    cost_m: float  # with the cost of joining both ends
    nodes: Array  # int64, from a start to a goal
    edges: Array  # int64, from each of those to the next


class Search(Protocol):
    """Made for one `Graph`, which may grow. Costs are in metres of open, even floor."""

    def __init__(self, graph: Graph) -> None: ...

    def set_costs(self, edge_ids: Array, cost_m: Array) -> None:
        """Take costs (K, 2), from a to b and back, of new or changed edges.

        A cost is at least the edge's length, and infinite where there is no way.
        """

    def way(self, starts: Ends, goals: Ends) -> Way | None: ...
