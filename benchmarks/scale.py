"""A million nodes: `hierarchical` beside scipy's Dijkstra and the flat sweep.

python -m benchmarks.scale [--nodes 1000000] [--seeds 3] [--goals 40]
"""

import argparse
import mmap
import time
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy import ndimage, sparse, spatial
from scipy.sparse import csgraph

from toponav.mapping.graph import EDGE_ROW, NODE_ROW, OPEN, Graph
from toponav.planning.hierarchical import Hierarchical
from toponav.planning.propagation import Propagation
from toponav.planning.risks import at


def gabriel_edges(points):
    """Return the pairs that the ITM's Thales rule keeps: no point lies in the circle on them."""
    triangles = spatial.Delaunay(points).simplices.astype(np.int64)
    a, b, c = (np.roll(triangles, k, 1).ravel() for k in range(3))
    keys = np.minimum(a, b) * len(points) + np.maximum(a, b)
    cut = ((points[a] - points[c]) * (points[b] - points[c])).sum(axis=1) <= 0
    pairs = np.column_stack(np.divmod(np.setdiff1d(keys, keys[cut]), len(points)))
    return pairs[np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T) < 2.5]


def scattered(side, rng):
    """Return about one point for each square metre, unevenly spaced."""
    return np.indices((side, side)).reshape(2, -1).T + rng.uniform(0.1, 0.9, (side * side, 2))


def patches(points, size_m, rng):
    """Return a smooth random field at the points, with unit spread."""
    noise = rng.normal(size=(int(points.max() / size_m) + 4,) * 2)
    field = ndimage.map_coordinates(noise, points.T / size_m + 1, order=2)
    return field / field.std()


def building(nodes, rng):
    """Rooms of 4-12 m and halls of up to 90 m, with a door in most walls, turned off the axes."""
    side = round(nodes**0.5)
    rooms, boxes = np.zeros((side, side), int), [(0, 0, side, side)]
    while boxes:
        x0, y0, x1, y1 = boxes.pop()
        longest = max(x1 - x0, y1 - y0)
        if longest <= 12 or (30 < longest <= 90 and rng.random() < 0.12):
            rooms[x0:x1, y0:y1] = x0 * side + y0
        elif x1 - x0 == longest:
            x = rng.integers(x0 + 4, x1 - 3)
            boxes += [(x0, y0, x, y1), (x, y0, x1, y1)]
        else:
            y = rng.integers(y0 + 4, y1 - 3)
            boxes += [(x0, y0, x1, y), (x0, y, x1, y1)]
    points = scattered(side, rng)
    pairs = rng.permutation(gabriel_edges(points))
    sides = np.sort(rooms.ravel()[pairs], axis=1)
    kept = sides[:, 0] == sides[:, 1]
    doors = np.unique(sides[:, 0] * side**2 + sides[:, 1], return_index=True)[1]
    kept[doors[rng.random(len(doors)) < 0.6]] = True
    narrow = sides[:, 0] != sides[:, 1]
    slow = 1 + 2.0 * (patches(points, 15.0, rng) > 1.0)
    return points @ np.array(((0.94, 0.34), (-0.34, 0.94))), pairs[kept], narrow[kept], slow


def outdoors(nodes, rng):
    """Open ground with thickets, ponds and rough ground, and no door anywhere."""
    points = scattered(round((nodes / 0.72) ** 0.5), rng)
    points = points[patches(points, 6.0, rng) + patches(points, 50.0, rng) < 0.83]
    pairs = gabriel_edges(points)
    return points, pairs, np.zeros(len(pairs), bool), 1 + np.exp(patches(points, 30.0, rng)) / 2


def graph_of(points, pairs, clearance_m=0.5):
    nodes, edges = np.zeros(len(points), NODE_ROW), np.zeros(len(pairs), EDGE_ROW)
    nodes["id"], edges["id"], edges["state"] = range(len(nodes)), range(len(edges)), OPEN
    (nodes["x"], nodes["y"]), (edges["a"], edges["b"]) = points.T, pairs.T
    edges["clearance_m"] = clearance_m
    graph = Graph()
    graph.put(nodes, edges)
    return graph


def make(kind, nodes, rng):
    """Return a graph, and costs that differ by direction."""
    points, pairs, narrow, slow = kind(nodes, rng)
    pairs, narrow = (x[np.argsort(pairs[:, 0], kind="stable")] for x in (pairs, narrow))
    length_m = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
    factor = slow[pairs].mean(axis=1) * np.where(narrow, rng.uniform(1, 6, len(pairs)), 1)
    cost_m = (length_m * factor)[:, None] * rng.uniform(1, 1.3, (len(pairs), 2))
    return graph_of(points, pairs, np.where(narrow, 0.4, 0.5)), cost_m


def matrix_of(graph, cost_m):
    """Return the graph as scipy takes it, with 32-bit indices, which it would otherwise convert."""
    a, b = graph.edges["a"], graph.edges["b"]
    ends, count = (np.append(a, b), np.append(b, a)), len(graph.nodes)
    return sparse.csr_matrix((cost_m.T.ravel(), ends), (count, count))


def timed(function, *arguments, **keywords):
    started_s = time.process_time()
    return function(*arguments, **keywords), time.process_time() - started_s


def detour(search, way):
    """Block the middle of a way, and ask again. Returns the new way and the edge."""
    edge = way.edges[[len(way.edges) // 2]]
    search.set_costs(edge, np.full((1, 2), np.inf))
    return search.way(at(way.nodes[0]), at(way.nodes[-1])), edge


def built(graph, cost_m):
    search = Hierarchical(graph)
    search.set_costs(np.arange(len(cost_m)), cost_m)
    return search, search.learn()


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def measure(kind, nodes, seed, goals):
    """Return one seed's figures by name."""
    rng = np.random.default_rng(seed)
    graph, cost_m = make(kind, nodes, rng)
    matrix, flat = matrix_of(graph, cost_m), Propagation(graph)
    flat.set_costs(np.arange(len(cost_m)), cost_m)
    part = csgraph.connected_components(matrix)[1]
    joined = np.flatnonzero(part == np.bincount(part).argmax())
    before_mb = resident_mb()
    (search, landmarks), build_s = timed(built, graph, cost_m)
    spent_s, excess, blocked_excess = [], [], []
    for start, goal in (rng.choice(joined, 2, replace=False) for _ in range(goals)):
        best_m, scipy_s = timed(csgraph.dijkstra, matrix, indices=start, return_predecessors=True)
        way, way_s = timed(search.way, at(start), at(goal))
        if not spent_s:
            memory_mb = resident_mb() - before_mb
        flat_s = timed(flat.way, at(start), at(goal))[1]
        (around, edge), blocked_s = timed(detour, search, way)
        flat.set_costs(edge, np.full((1, 2), np.inf))
        best = flat.way(at(start), at(goal))
        assert (around is None) == (best is None)
        for each in (search, flat):
            each.set_costs(edge, cost_m[edge])
        spent_s.append((scipy_s, flat_s, way_s, blocked_s))
        excess.append(100 * (way.cost_m / best_m[0][goal] - 1))
        blocked_excess += [100 * (around.cost_m / best.cost_m - 1)] if best else []
    scipy_s, flat_s, way_s, blocked_s = np.mean(spent_s, axis=0)
    return {
        "Nodes, thousands": len(graph.nodes) / 1e3,
        "Landmarks, thousands": len(landmarks) / 1e3,
        "Learning every option, s": build_s,
        "Memory beside the graph, MB": memory_mb,
        "scipy's Dijkstra, ms": 1e3 * scipy_s,
        "Flat sweep, ms": 1e3 * flat_s,
        "`hierarchical`, ms": 1e3 * way_s,
        "Times faster than scipy": scipy_s / way_s,
        "Times faster than the flat sweep": flat_s / way_s,
        "Over the optimum, mean %": np.mean(excess),
        "Over the optimum, worst %": max(excess),
        "Blocking an edge and asking again, ms": 1e3 * blocked_s,
        "That, times faster than scipy": scipy_s / blocked_s,
        "That, over the optimum, worst %": max(blocked_excess),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--goals", type=int, default=40)
    arguments = parser.parse_args()
    measure(building, 3000, 0, 2)  # compiles
    seeds = range(100, 100 + arguments.seeds)
    columns = [
        [measure(kind, arguments.nodes, seed, arguments.goals) for seed in track(seeds)]
        for kind in (building, outdoors)
    ]
    print("| | Building | Outdoors |\n|---|---|---|")
    for name in columns[0][0]:
        values = [[run[name] for run in runs] for runs in columns]
        cells = [f"{np.mean(v):.4g} ({min(v):.4g}-{max(v):.4g})" for v in np.round(values, 2)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
