"""Where the search starts: normalised cuts of affinities, and neighbourhoods of samples."""

from typing import Any

import numpy as np
from scipy import sparse

from proxfuse import Array, Graph, Indices, unit_rows

from ..spectral import embedding_partition, spectral_embedding, spectral_partition
from .family import Family
from .refinement import memberships_of

_MAX_COUNT = 50  # The most subspaces that an eigengap is looked for at.
_EIGENVALUE_FLOOR = 0.01  # Cuts cheaper than this are all as good as free.
_SAME_PARTITION = 0.97  # Partitions that agree on more of the samples refine to the same fit.
_MIN_NEIGHBOURHOOD = 8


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


def merged_by_cut(graph: Graph, groups: Indices, count: int) -> Indices:
    """Merge groups of nodes into ``count`` clusters, by a normalised cut that splits no group."""
    members = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    return np.asarray(spectral_partition(members.T @ graph.to_sparse() @ members, count)[groups])


def neighbourhoods(Z: Array, family: Family, count: int, rng: np.random.RandomState) -> Array:
    """Return the memberships of the samples nearest to random ones, from a few to a third."""
    smallest = max(_MIN_NEIGHBOURHOOD, 2 * family.min_size)
    # Most are small, as only a small one is likely to hold a single subspace.
    sizes = smallest * max(len(Z) / 3 / smallest, 1) ** (np.linspace(0, 1, count) ** 3)
    seeds = rng.randint(len(Z), size=count)
    if family.affine:
        closeness = 2 * Z[seeds] @ Z.T - (Z**2).sum(axis=1)
    else:
        closeness = np.abs(Z[seeds] @ unit_rows(Z).T)
    ranks = np.argsort(np.argsort(-closeness, axis=1), axis=1)
    return np.asarray(ranks < sizes[:, None], float)


def _count_at_gap(values: Array, min_count: int) -> int:
    costs = 1 - values[min_count - 1 :] + _EIGENVALUE_FLOOR
    return min_count + (int(np.argmax(costs[1:] / costs[:-1])) if len(costs) > 1 else 0)


def _agree(first: Array, second: Array) -> bool:
    if len(first) != len(second):
        return False
    shared = first @ second.T
    agreed = min(shared.max(axis=0).sum(), shared.max(axis=1).sum())
    return bool(agreed > _SAME_PARTITION * max(first.sum(), second.sum()))
