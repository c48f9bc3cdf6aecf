"""Groups of nodes that are joined to one another."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from toponav.geometry import Array


def components(count: int, a: Array, b: Array) -> Array:
    """Return a label for each of `count` nodes, shared by those that the edges a-b join."""
    links = sparse.coo_matrix((np.ones(len(a), np.int8), (a, b)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])
