"""One connected part of a site: keyframes, and the free space and graph that hang on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from toponav.geometry import Array, Pose
from toponav.mapping import itm
from toponav.mapping.graph import Graph
from toponav.mapping.grid import Grid, cell_size_m
from toponav.mapping.lasting import Lasting
from toponav.mapping.map_file import GridMap
from toponav.messages import KeepOut, Sweep
from toponav.robot import Body

ON_PRIOR = -1  # the keyframe of nodes that came from the prior map, which never moves
HAZARD = np.dtype([("x", "f8"), ("y", "f8"), ("keyframe", "i4")])


@dataclass
class View:
    """A keyframe's latest sweep that showed something new."""

    keyframe_from_base: Pose
    sweep: Sweep
    order: int  # later sweeps are drawn over earlier ones


class Site:
    def __init__(self, body: Body, spacing_m: float, prior: GridMap | None) -> None:
        self._body, self.spacing_m = body, spacing_m
        self.prior = prior
        self.grid = Grid(body, cell_size_m(prior))
        self.graph = Graph()
        self.hazards: Array = np.empty(0, HAZARD)
        self.views: list[View] = []
        self.poses: Array = np.empty((0, 3))  # where each keyframe was when last drawn
        self._keepout: KeepOut | None = None
        self.lasting: Lasting | None = None  # once people have been seen
        self._sweeps = 0

    @property
    def is_masked(self) -> bool:
        return self._keepout is not None

    def draw(self) -> None:
        """Draw free space afresh from the prior map and the keyframes."""
        self.grid, self.lasting = Grid(self._body, self.grid.field.cell_m), None
        if self.prior:
            self.grid.add_prior(self.prior)
        for k in sorted(range(len(self.views)), key=lambda k: self.views[k].order):
            view = self.views[k]
            self.grid.add_sweep(view.sweep, Pose(*self.poses[k].tolist()) @ view.keyframe_from_base)
        self.set_keepout(self._keepout)

    def set_keepout(self, mask: KeepOut | None) -> None:
        self._keepout = mask
        self.grid.set_keepout(mask)
        if self.lasting:
            self.lasting.grid.set_keepout(mask)
        self.update_graph(None)

    def expect_people(self) -> None:
        """From now on, grow the graph only around what lasts."""
        if self.grid.tiles.size and not self.lasting:
            self.lasting = Lasting(self.grid)

    def add_sweep(self, sweep: Sweep, map_from_base: Pose, k: int, map_from_k: Pose) -> Array:
        """Learn from a sweep taken near keyframe k, which may be new. Returns the changed tiles."""
        view = View(map_from_k.inverse() @ map_from_base, sweep, self._sweeps)
        if k == len(self.views):
            self.add_keyframes([view], np.array([map_from_k]))
        if self.lasting:
            self.lasting.add_sweep(sweep, map_from_base)
        self.grid.add_sweep(sweep, map_from_base)
        if len(changed := self.update_graph(k)):
            self.views[k], self._sweeps = view, self._sweeps + 1
        return changed

    def add_keyframes(self, views: list[View], poses: Array) -> None:
        self.views += views
        self.poses = np.vstack((self.poses, poses))
        self._sweeps = max([self._sweeps] + [view.order + 1 for view in views])

    def move_keyframes(self, poses: Array) -> None:
        """Apply corrected poses (K, 3). All that hangs on them follows; ids and times stay."""
        nodes, edges = self.graph.node_rows(), self.graph.edge_rows()
        for table in (nodes, self.hazards):
            hung = table["keyframe"] != ON_PRIOR
            old, new = self.poses[table["keyframe"][hung]].T, poses[table["keyframe"][hung]].T
            offset = table["x"][hung] - old[0] + 1j * (table["y"][hung] - old[1])
            offset *= np.exp(1j * (new[2] - old[2]))
            table["x"][hung], table["y"][hung] = new[0] + offset.real, new[1] + offset.imag
        self.poses, self.graph = poses.copy(), Graph()
        self.graph.put(nodes, edges)
        self.draw()

    def absorb(self, other: Site, poses: Array) -> None:
        """Take in another part, with `poses` for these keyframes followed by its own."""
        nodes, edges, hazards = other.graph.node_rows(), other.graph.edge_rows(), other.hazards
        nodes["id"] += len(self.graph.nodes)
        edges["id"] += len(self.graph.edges)
        for ends in (edges["a"], edges["b"]):
            ends += len(self.graph.nodes)
        for table in (nodes, hazards):
            table["keyframe"] += len(self.views)
        for view in other.views:
            view.order += self._sweeps
        self.graph.put(nodes, edges)
        self.hazards = np.concatenate((self.hazards, hazards))
        self.add_keyframes(other.views, other.poses)
        self.move_keyframes(poses)

    def update_graph(self, keyframe: int | None) -> Array:
        """Grow the graph over what changed in the grid; return the changed tiles.

        New nodes hang on `keyframe`, or with None on the prior map or else the nearest keyframe.
        """
        changed, reshaped = self.grid.take_changes()
        if len(reshaped) or self.lasting:
            known, body = len(self.graph.nodes), self._body
            hang_on = ON_PRIOR if keyframe is None else keyframe
            rules = itm.Rules(self.spacing_m, body.passable_m, body.comfortable_m, hang_on)
            if self.lasting:
                itm.grow_on_lasting(self.graph, self.grid.field, reshaped, self.lasting.grid, rules)
            else:
                itm.grow(self.graph, self.grid.field, self.grid.tiles, reshaped, rules)
            if keyframe is None and not self.prior and self.views:
                for node in self.graph.nodes[known:]:
                    gaps_m = np.hypot(self.poses[:, 0] - node["x"], self.poses[:, 1] - node["y"])
                    node["keyframe"] = gaps_m.argmin()
        return changed

    def add_hazard(self, x_m: float, y_m: float, keyframe: int) -> None:
        if not (np.hypot(self.hazards["x"] - x_m, self.hazards["y"] - y_m) < 0.05).any():
            self.hazards = np.append(self.hazards, np.array([(x_m, y_m, keyframe)], HAZARD))

    def forget_hazards_under(self, pose: Pose) -> None:
        """What the robot has driven over is no longer there."""
        if len(self.hazards):
            gaps_m = np.hypot(self.hazards["x"] - pose.x, self.hazards["y"] - pose.y)
            if (under := gaps_m < self._body.passable_m / 2).any():
                self.hazards = self.hazards[~under]
