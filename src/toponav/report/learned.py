"""What is known of one part of a site, as the arrays that its report and exports are made from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toponav.geometry import Array
from toponav.learning.estimates import has_recovered
from toponav.mapping import experience
from toponav.mapping.graph import OPEN, RETIRED
from toponav.mapping.map_file import GridMap
from toponav.mapping.site import Site
from toponav.planning.clusters import components
from toponav.planning.risks import LONGEST_WAIT_S
from toponav.report.seen_map import seen_map
from toponav.robot import Body

SLOW_SHARE = 0.7  # of top speed
DOUBTFUL_ODDS = 0.1
_MOST_PLACES = 5


def wait_text(wait_s: float) -> str:
    return f"{wait_s:.0f}{'+' if wait_s >= LONGEST_WAIT_S else ''} s"


class Place(NamedTuple):
    """Edges that join up and share a fault."""

    xy: Array  # the middle of the edge nearest to their centre
    value: float  # speed in m/s, or failure odds
    across_m: float
    edges: Array


@dataclass(frozen=True)
class Learned:
    """Arrays of shape (E, 2) are from an edge's first node to its second, and back."""

    body: Body
    floor: GridMap
    node_xy: Array  # (N, 2)
    ends: Array  # (E, 2) nodes
    is_open: Array  # (E,)
    slowness: Array  # (E, 2) time over that at top speed
    crossings: Array  # (E, 2), fewer than were made, since old ones fade
    failure_odds: Array  # (E,)
    wait_s: Array  # (E,) how long a blockage lasts, up to the longest that is waited out
    stalls_xy: Array  # (H, 2)

    @classmethod
    def of(cls, site: Site, body: Body) -> Learned:
        edges = site.graph.edges[site.graph.edges["state"] != RETIRED]
        ids = np.arange(len(edges))
        slowness, odds, wait_s = experience.believe(edges, ids, experience.latest_m(edges))
        # Most others were drawn before the wall beside them was seen, and would pass for doors.
        may_open = (edges["state"] == OPEN) | (edges["cleared"] > 0)
        may_open[~may_open] = [has_recovered(h) for h in edges["sightings"][~may_open].tolist()]
        return cls(
            body,
            seen_map(site),
            site.graph.node_xy,
            np.column_stack((edges["a"], edges["b"])),
            edges["state"] == OPEN,
            slowness,
            np.column_stack((edges["crossings_ab"], edges["crossings_ba"])),
            odds * may_open,
            np.minimum(wait_s, LONGEST_WAIT_S),
            np.column_stack((site.hazards["x"], site.hazards["y"])),
        )

    @property
    def lines(self) -> Array:
        """Return the edges' ends (E, 2, 2)."""
        return np.asarray(self.node_xy[self.ends])

    @property
    def lengths_m(self) -> Array:
        return np.asarray(np.hypot(*np.diff(self.lines, axis=1)[:, 0].T))

    @property
    def is_driven(self) -> Array:
        return np.asarray(self.crossings.any(axis=1))

    @property
    def speed_mps(self) -> Array:
        """Return each edge's speed over its crossings both ways, or NaN where it has none."""
        with np.errstate(invalid="ignore"):
            slowness = (self.slowness * self.crossings).sum(axis=1) / self.crossings.sum(axis=1)
        return np.asarray(self.body.speed_mps / slowness)

    def slowest_places(self) -> list[Place]:
        """Return the slow places that cost most time to cross."""
        speed_mps, top_mps = self.speed_mps, self.body.speed_mps
        places = self._places(speed_mps < SLOW_SHARE * top_mps, speed_mps)
        places.sort(key=lambda place: place.across_m * (1 / top_mps - 1 / place.value))
        return places[:_MOST_PLACES]

    def least_reliable_places(self) -> list[Place]:
        """Return the places that are often shut, longest expected wait first."""
        places = self._places(self.failure_odds >= DOUBTFUL_ODDS, self.failure_odds)
        places.sort(key=lambda place: -place.value * np.median(self.wait_s[place.edges]))
        return places[:_MOST_PLACES]

    def _places(self, chosen: Array, values: Array) -> list[Place]:
        if not len(edges := np.flatnonzero(chosen)):
            return []
        a, b = self.ends[edges].T
        group = components(len(self.node_xy), a, b)[a]
        order, lines, places = np.argsort(group, kind="stable"), self.lines, []
        for own in np.split(edges[order], np.flatnonzero(np.diff(group[order])) + 1):
            middles = lines[own].mean(axis=1)
            central = np.hypot(*(middles - middles.mean(axis=0)).T).argmin()
            across_m = float(np.ptp(lines[own].reshape(-1, 2), axis=0).max())
            places.append(Place(middles[central], float(np.median(values[own])), across_m, own))
        return places
