"""Graphs drawn by hand."""

import numpy as np

from toponav.mapping.graph import EDGE_ROW, NODE_ROW, OPEN, Graph


def untried_edges(ends):
    """Return the rows of open edges between pairs of nodes (E, 2)."""
    rows = np.zeros(len(ends), EDGE_ROW)
    rows["id"], rows["state"] = np.arange(len(ends)), OPEN
    rows["a"], rows["b"] = np.reshape(ends, (-1, 2)).T
    rows["slowness_ab"] = rows["slowness_ba"] = 1.0
    return rows


def graph_of(places, pairs):
    graph = Graph()
    nodes = np.array([(k, *xy, 0) for k, xy in enumerate(places)], NODE_ROW)
    graph.put(nodes, untried_edges(np.array(pairs)))
    return graph
