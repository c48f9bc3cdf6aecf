"""Graphs drawn by hand."""

import numpy as np

from toponav.mapping.graph import NODE_ROW, Graph, untried_edges


def graph_of(places, pairs):
    graph = Graph()
    nodes = np.array([(k, *xy, 0) for k, xy in enumerate(places)], NODE_ROW)
    graph.put(nodes, untried_edges(np.array(pairs)))
    return graph
