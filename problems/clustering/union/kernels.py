"""Kernels for subspace clustering: which samples are likely to share a subspace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxfuse import Array, CosineKernel, Graph, as_graph, kernel_graph, knn_graph, unit_rows

from ..self_expression import low_rank_representation, sparse_representation

#: In up to so many dimensions, subspaces cross and neighbours in space are the best guide.
FEW_AXES = 3
_NEIGHBOURS = 8
_MAX_SHAPE_RANK = 12  # That of three rigid motions.
# Whitening stops at the singular values numbered these multiples of √rank. No one level suits all
# images, while the neighbours that several levels agree on are reliable.
_RIDGE_LEVELS = (1, 2, 3, 5)
_NEIGHBOURS_PER_LEVEL = 5


@dataclass(frozen=True)
class Geometry:
    """Samples in principal coordinates ``Z``, and the graphs that can be built on them."""

    Z: Array
    affine: bool
    dim: int | None

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """Left singular vectors and values; a constant column makes affine subspaces linear."""
        vectors, values, _ = np.linalg.svd(
            self.Z if self.affine else unit_rows(self.Z), full_matrices=False
        )
        if not self.affine:
            return vectors, values
        constant = np.full(len(vectors), len(vectors) ** -0.5)
        return np.column_stack([constant, vectors]), np.append(values[0], values)

    def whitened(self, rank: int) -> Array:
        """Return unit rows of the leading singular vectors, on which subspaces move apart."""
        return unit_rows(self._spectrum[0][:, :rank])

    def shape_affinities(self, min_rank: int) -> Iterator[tuple[int, Array]]:
        """Yield each small rank, and its shape-interaction matrix: cos⁴ between the rows."""
        for rank in range(max(min_rank, 2), min(len(self._spectrum[1]), _MAX_SHAPE_RANK) + 1):
            rows = self.whitened(rank)
            yield rank, np.square(np.square(rows @ rows.T))

    def plain_graph(self) -> Graph:
        """Join neighbours: by distance for affine subspaces, and by angle for linear ones."""
        return knn_graph(self.Z, _NEIGHBOURS, metric="euclidean" if self.affine else "angle")

    def consensus_graph(self) -> Graph:
        """Weigh each edge by the share of whitening levels at which it joins neighbours."""
        vectors, values = self._spectrum
        ranks = np.minimum(np.multiply(_RIDGE_LEVELS, len(values) ** 0.5), len(values) - 1)
        graphs = [
            knn_graph(
                vectors * values / np.hypot(values, ridge), _NEIGHBOURS_PER_LEVEL, metric="angle"
            )
            for ridge in np.maximum(values[ranks.astype(int)], np.finfo(float).tiny)
        ]
        return as_graph(sum(graph.to_sparse() for graph in graphs) / len(graphs))

    def auto_graph(self) -> Graph:
        """Return the graph that suits the number of dimensions."""
        return self.plain_graph() if self.Z.shape[1] <= FEW_AXES else self.consensus_graph()

    def shape_interaction_graph(self) -> Graph:
        """Join neighbours by the cosine between rows of the singular vectors that hold signal."""
        rows = self.whitened(self._signal_rank)
        return knn_graph(rows, _NEIGHBOURS, CosineKernel(4), metric="angle")

    def local_subspace_graph(self) -> Graph:
        """Join the samples whose neighbourhoods span nearly the same subspace."""
        rows = self.whitened(self._signal_rank)
        dim = min((self.dim or 1) + self.affine, max(rows.shape[1] - 1, 1))
        nearest = np.argsort(-np.abs(rows @ rows.T), axis=1)[:, : max(_NEIGHBOURS, 2 * dim)]
        bases = np.linalg.svd(rows[nearest], full_matrices=False).Vh[:, :dim]
        # The squared distance between projectors is twice Σ sin² of the principal angles.
        return knn_graph((bases.mT @ bases).reshape(len(rows), -1), _NEIGHBOURS)

    def sparse_representation_graph(self) -> Graph:
        """Join each sample to those that its sparsest representation uses."""
        return self._representation_graph(sparse_representation)

    def low_rank_graph(self) -> Graph:
        """Join each sample to those that weigh most in the lowest-rank representation."""
        return self._representation_graph(low_rank_representation)

    def _representation_graph(self, represent: Callable[[Array], Array]) -> Graph:
        vectors, values = self._spectrum
        weights = np.abs(represent(vectors * values))
        weights = weights + weights.T

        def kernel(left: Array, right: Array) -> Array:
            return np.asarray(weights[np.ix_(left[:, 0].astype(int), right[:, 0].astype(int))])

        return kernel_graph(np.arange(len(weights))[:, None], kernel, n_neighbors=_NEIGHBOURS)

    @property
    def _signal_rank(self) -> int:
        """The number of singular values that stand clear of the noise, or all of a few."""
        values = self._spectrum[1]
        clear = int(np.sum(values > 2 * np.median(values)))
        return len(values) if len(values) <= _MAX_SHAPE_RANK or clear < 2 else clear


KERNELS: dict[str, Callable[[Geometry], Graph]] = {
    "auto": Geometry.auto_graph,
    "neighbours": Geometry.plain_graph,
    "local-subspace": Geometry.local_subspace_graph,
    "shape-interaction": Geometry.shape_interaction_graph,
    "sparse-representation": Geometry.sparse_representation_graph,
    "low-rank": Geometry.low_rank_graph,
}
