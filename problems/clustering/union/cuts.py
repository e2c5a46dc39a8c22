"""Normalised cuts of affinities, as starts for the search."""

from typing import Any

import numpy as np

from proxfuse import Array, Indices

from ...pipeline.labels import memberships_of
from ..spectral import embedding_partition, spectral_embedding

_MAX_COUNT = 50  # The most subspaces that an eigengap is looked for at.
_EIGENVALUE_FLOOR = 0.01  # Cuts cheaper than this are all as good as free.
_SAME_PARTITION = 0.97  # Partitions that agree on more of the samples refine to the same fit.


class Cuts:
    """Hands out partitions of the samples as starts, each only once."""

    def __init__(self, n_clusters: int | None) -> None:
        self._n_clusters = n_clusters
        self._spectra: list[tuple[Array, Array]] = []
        self._seen: list[Array] = []

    def add(self, affinity: Any, max_count: int = _MAX_COUNT) -> None:
        """Include an affinity matrix, dense or sparse, which may be cut in ``max_count`` parts."""
        self._spectra.append(spectral_embedding(affinity, (self._n_clusters or max_count) + 1))

    def suggested(self, min_count: int = 1) -> list[Indices]:
        """Cut each affinity in ``n_clusters`` parts, or else at its widest eigengap."""
        return [
            embedding_partition(vectors[:, : self._n_clusters or _count_at_gap(values, min_count)])
            for values, vectors in self._spectra
        ]

    def into(self, count: int) -> list[Array]:
        """Return the new starts that cutting each affinity in ``count`` parts gives."""
        wide_enough = [vectors for _, vectors in self._spectra if vectors.shape[1] > count]
        return self.unseen([embedding_partition(vectors[:, :count]) for vectors in wide_enough])

    def unseen(self, partitions: list[Indices]) -> list[Array]:
        """Return the memberships of those partitions that differ from all before."""
        known = len(self._seen)
        for start in map(memberships_of, partitions):
            if len(start) and not any(_agree(start, other) for other in self._seen):
                self._seen.append(start)
        return self._seen[known:]


def _count_at_gap(values: Array, min_count: int) -> int:
    costs = 1 - values[min_count - 1 :] + _EIGENVALUE_FLOOR
    return min_count + (int(np.argmax(costs[1:] / costs[:-1])) if len(costs) > 1 else 0)


def _agree(first: Array, second: Array) -> bool:
    if len(first) != len(second):
        return False
    shared = first @ second.T
    agreed = min(shared.max(axis=0).sum(), shared.max(axis=1).sum())
    return bool(agreed > _SAME_PARTITION * max(first.sum(), second.sum()))
