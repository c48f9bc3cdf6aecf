"""Keyframe poses tied by measured offsets, solved by Gauss-Newton on SciPy's sparse LU."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from toponav.geometry import Array, Pose

# Keyframe b in a's frame, and the information of that offset, row by row.
LINK = np.dtype([("a", "i4"), ("b", "i4"), ("offset", "f8", 3), ("information", "f8", (3, 3))])
# Points of one scan do not err independently, so a match is less sure than it claims.
_LEAST_VARIANCE = np.diag((0.01**2, 0.01**2, 0.003**2))
_ITERATIONS = 8


class PoseGraph:
    """Keyframe 0 is fixed."""

    def __init__(self) -> None:
        self.poses: Array = np.empty((0, 3))
        self.links: Array = np.empty(0, LINK)
        self._lengths: tuple[Array, Any] | None = None  # the links, and their lengths as a matrix

    def pose(self, k: int) -> Pose:
        return Pose(*self.poses[k].tolist())

    def add(self, pose: Pose) -> int:
        self.poses = np.vstack((self.poses, pose))
        return len(self.poses) - 1

    def link(self, a: int, b: int, map_from_b: Pose, information_map: Array) -> None:
        """Record that b was measured at a pose, given where a now is."""
        map_from_a = self.pose(a)
        turn = _rotations(np.array([map_from_a.yaw]))[0]
        covariance = turn.T @ np.linalg.inv(information_map) @ turn + _LEAST_VARIANCE
        row = (a, b, map_from_a.inverse() @ map_from_b, np.linalg.inv(covariance))
        self.links = np.concatenate((self.links, np.array([row], LINK)))

    def distances_m(self, k: int) -> Array:
        """Return the length of the shortest chain of links from k to each keyframe."""
        links, shape, known = self.links, (len(self.poses),) * 2, self._lengths
        if not (known and known[0] is links and known[1].shape == shape):
            lengths_m = np.hypot(*links["offset"][:, :2].T) + 0.05
            matrix = sparse.csr_matrix((lengths_m, (links["a"], links["b"])), shape)
            known = self._lengths = (links, matrix.maximum(matrix.T))
        return np.asarray(csgraph.dijkstra(known[1], indices=k))

    def strain(self) -> float:
        """Return the sum of the links' squared errors, each in its own standard deviations."""
        error = self._linearise()[0]
        return float(np.einsum("ni,nij,nj->", error, self.links["information"], error))

    def solve(self) -> None:
        if not len(self.links):
            return
        size = self.poses.size
        ends = np.column_stack((self.links["a"], self.links["b"]))
        slots = (3 * ends[:, :, None] + np.arange(3)).reshape(-1, 6)
        rows, columns = np.repeat(slots, 6, axis=1).ravel(), np.tile(slots, 6).ravel()
        # The damping also holds keyframes that no chain ties to the first.
        held = sparse.diags(np.where(np.arange(size) < 3, 1e12, 1e-6))
        for _ in range(_ITERATIONS):
            error, jacobian = self._linearise()
            weighted = jacobian.swapaxes(1, 2) @ self.links["information"]
            normal = sparse.csc_matrix(
                ((weighted @ jacobian).ravel(), (rows, columns)), (size, size)
            )
            gradient = np.bincount(slots.ravel(), (weighted @ error[:, :, None]).ravel(), size)
            step = linalg.spsolve((normal + held).tocsc(), -gradient, permc_spec="MMD_AT_PLUS_A")
            self.poses = self.poses + step.reshape(-1, 3)
            if np.abs(step).max() < 0.01:
                break

    def _linearise(self) -> tuple[Array, Array]:
        """Return each link's error (N, 3), and its derivative by both poses (N, 3, 6)."""
        a, b = self.poses[self.links["a"]], self.poses[self.links["b"]]
        into_a = _rotations(-a[:, 2])
        offset = (into_a @ (b - a)[:, :, None])[:, :, 0]
        error = offset - self.links["offset"]
        error[:, 2] = (error[:, 2] + np.pi) % (2 * np.pi) - np.pi
        jacobian = np.concatenate((-into_a, into_a), axis=2)
        jacobian[:, 0, 2], jacobian[:, 1, 2] = offset[:, 1], -offset[:, 0]
        return error, jacobian


def _rotations(yaw_rad: Array) -> Array:
    turn = np.zeros((len(yaw_rad), 3, 3))
    turn[:, 0, 0] = turn[:, 1, 1] = np.cos(yaw_rad)
    turn[:, 1, 0] = np.sin(yaw_rad)
    turn[:, 0, 1], turn[:, 2, 2] = -turn[:, 1, 0], 1.0
    return turn
