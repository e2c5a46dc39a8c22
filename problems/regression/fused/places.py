"""Samples at coordinates: their nodes, a graph on those, and laws in between."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from proxfuse import Array, Graph, Indices, knn_graph

from ...pipeline.scaling import Scaling

_BATCH = 10_000


@dataclass(frozen=True)
class Places:
    """Distinct points, each a node, and the scaling under which distances are taken.

    Attributes
    ----------
    points : ndarray of shape (n_nodes, n_coordinates)
        In the user's units.
    scaling : Scaling
    """

    points: Array
    scaling: Scaling

    @classmethod
    def of(cls, coordinates: Array) -> tuple[Self, Indices]:
        """Return the distinct rows in the order that they first occur, and each row's node."""
        _, first, nodes = np.unique(coordinates, axis=0, return_index=True, return_inverse=True)
        order = np.argsort(first)
        points = coordinates[first[order]]
        return cls(points, Scaling.fit(points)), np.argsort(order)[nodes]

    def graph(self, n_neighbors: int) -> Graph:
        """Join nearest neighbours, and then nearest components, so that none stands alone."""
        points = self.scaling.apply(self.points)
        graph = knn_graph(points, n_neighbors)
        while len(leaders := np.unique(graph.components(), return_index=True)[1]) > 1:
            bridges = leaders[knn_graph(points[leaders], n_neighbors).edges]
            graph = Graph(len(points), np.vstack([graph.edges, bridges]))
        return graph

    def interpolated(
        self, laws: Array, coordinates: Array, regressors: Array, counts: Sequence[int]
    ) -> Array:
        """Apply to each row the inverse-distance mean of the laws of its nearest nodes.

        The result has a row for each of ``counts``. At a node itself, that node's law applies.
        """
        tree, most = KDTree(self.scaling.apply(self.points)), min(max(counts), len(laws))
        outputs, last = np.empty((len(counts), len(regressors))), np.minimum(counts, most) - 1
        for rows in gen_batches(len(regressors), _BATCH):
            distances, near = tree.query(self.scaling.apply(coordinates[rows]), range(1, most + 1))
            weights = 1 / np.maximum(distances, 1e-100)
            votes = weights * np.einsum("nkp,np->nk", laws[near], regressors[rows])
            outputs[:, rows] = (votes.cumsum(axis=1) / weights.cumsum(axis=1)).T[last]
        return outputs
