"""`RoutePlanner` beside scikit-image's grid search, on public maps.

python -m benchmarks.routes MAPS_FOLDER [--seeds 3] [--routes 30] [--planner NAME]
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy import ndimage
from skimage.graph import MCP_Geometric

from benchmarks.scale import timed
from toponav import RoutePlanner
from toponav.geometry import arc_lengths_m
from toponav.mapping.map_file import load_map
from toponav.robot import load_robot
from toponav.sim.floor import GOAL_CLEARANCE_M, WAY_MARGIN_M

ROBOT = "turtlebot4"


def far_pairs(clearance_m, way_m, count, rng):
    """Return pairs of joined cells that are at least half of the floor's diagonal apart."""
    parts = ndimage.label(clearance_m >= way_m)[0]
    main = parts == np.bincount(parts[parts > 0]).argmax()
    cells = np.argwhere(main & (clearance_m >= GOAL_CLEARANCE_M))
    pairs = cells[rng.integers(len(cells), size=(2000 * count, 2))]
    far = np.hypot(*(pairs[:, 0] - pairs[:, 1]).T) >= np.hypot(*np.ptp(cells, axis=0)) / 2
    return pairs[far][:count]


def grid_route(search, start, goal):
    search.find_costs([start], [goal])
    return np.array(search.traceback(goal))


def measure(path, planner_name, seeds, count):
    """Return the time to load, and a row of figures for each seed."""
    planner, load_s = timed(RoutePlanner.from_map, path, ROBOT, planner=planner_name)
    grid, radius_m = load_map(path), load_robot(ROBOT).body.round_m
    clearance_m = (ndimage.distance_transform_edt(np.pad(grid.free, 1)) - 0.5)[1:-1, 1:-1]
    clearance_m *= grid.resolution_m
    # Inflating the map and setting the search up are not timed, just as loading is not.
    search = MCP_Geometric(np.where(clearance_m >= radius_m, 1.0, np.inf))
    rows = []
    for seed in seeds:
        pairs = far_pairs(clearance_m, radius_m + WAY_MARGIN_M, count, np.random.default_rng(seed))
        places = [grid.map_from_grid.apply((p[:, ::-1] + 0.5) * grid.resolution_m) for p in pairs]
        cells, grid_s = timed(list, (grid_route(search, *map(tuple, pair)) for pair in pairs))
        routes, own_s = timed(list, (planner.route(*ends.tolist()) for ends in places))
        lengths_m = np.array([arc_lengths_m(route.points)[-1] for route in routes])
        ratios = lengths_m / [arc_lengths_m(way)[-1] * grid.resolution_m for way in cells]
        times = (1e3 * grid_s / len(pairs), 1e3 * own_s / len(pairs), grid_s / own_s)
        rows.append((lengths_m.mean(), *times, ratios.mean(), ratios.max()))
    return load_s, np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, help="a folder with one folder for each map")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--routes", type=int, default=30)
    parser.add_argument("--planner", default="hierarchical")
    parser.add_argument("--only", default="", help="part of a map's name")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    paths = sorted(arguments.maps.glob("*/*.yaml"))
    measure(paths[0], arguments.planner, [0], 2)  # compiles
    print(
        "| Map | Load, s | Route, m | `MCP_Geometric`, ms | `route`, ms | Times faster "
        "| Length / grid optimum, mean and worst |\n|---|---|---|---|---|---|---|"
    )
    for path in track([path for path in paths if arguments.only in path.parent.name]):
        seeds = range(100, 100 + arguments.seeds)
        load_s, rows = measure(path, arguments.planner, seeds, arguments.routes)
        length_m, grid_ms, own_ms, faster, ratio, _ = rows.mean(axis=0)
        print(
            f"| {path.parent.name} | {load_s:.2f} | {length_m:.0f} | {grid_ms:.0f} | {own_ms:.3f} "
            f"| {faster:.0f} ({rows[:, 3].min():.0f}-{rows[:, 3].max():.0f}) "
            f"| {ratio:.3f}, {rows[:, 5].max():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
