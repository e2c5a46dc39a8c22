"""Where the Cholesky factor of a sparse matrix has entries, and so what it will cost."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from ...arrays import Indices
from ...threads import compiled


@dataclass(frozen=True)
class Pattern:
    """The symbolic factorisation of a graph's matrix, which every choice of values shares.

    Nodes are renumbered in their order of elimination.
    """

    pairs: Indices
    order: Indices
    """The original number of each node."""
    sorted_pairs: Indices
    """The pairs' positions, sorted by their later node."""
    earlier: Indices
    """The earlier node of each sorted pair."""
    row_starts: Indices
    parent: Indices
    """The elimination tree."""
    column_starts: Indices

    @classmethod
    def of(cls, pairs: Indices, order: Indices, max_entries: float = np.inf) -> Self | None:
        """Analyse the pairs in this order, giving up if the factor has too many entries."""
        n_nodes = len(order)
        position = np.empty(n_nodes, np.uint32)
        position[order] = np.arange(n_nodes)
        first, second = position[pairs[:, 0]], position[pairs[:, 1]]
        later = np.maximum(first, second)
        sorted_pairs = np.argsort(later)
        earlier = np.minimum(first, second)[sorted_pairs]
        row_starts = _starts(np.bincount(later, minlength=n_nodes))
        parent, visited = np.tile(np.arange(n_nodes, dtype=np.uint32), (2, 1))
        counts = np.zeros(n_nodes, np.intp)
        if _count_fill(earlier, row_starts, float(max_entries), parent, visited, counts):
            return cls(pairs, order, sorted_pairs, earlier, row_starts, parent, _starts(counts))
        return None

    @property
    def n_entries(self) -> int:
        """Number of blocks below the factor's diagonal."""
        return int(self.column_starts[-1])

    @property
    def n_products(self) -> float:
        """Number of products of two blocks in one factorisation."""
        return float(((np.diff(self.column_starts) + 1.0) ** 2).sum() / 2)


def adjacency(n_nodes: int, pairs: Indices) -> Any:
    """Return a diagonally dominant matrix with entries at the pairs."""
    half = sp.coo_array((np.ones(len(pairs)), pairs.T), shape=(n_nodes, n_nodes)).tocsr()
    return half + half.T + (2.0 * len(pairs) + 1) * sp.eye_array(n_nodes, format="csr")


def bandwidth(matrix: Any) -> int:
    """Measure the widest cross-section of a graph, at far less cost than ordering it."""
    position = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    first = np.minimum.reduceat(position[matrix.indices], matrix.indptr[:-1])
    return int((position - first).max()) + 1


def minimum_degree(matrix: Any) -> Indices:
    """Order the nodes for little fill.

    SciPy reveals its ordering only through a factorisation, so ask for one that keeps nothing.
    """
    options = {"SymmetricMode": True}
    factor = spilu(matrix.T, 1e30, 1, "basic", "MMD_AT_PLUS_A", 0, 1, 1, options)
    return np.argsort(factor.perm_c)


def _starts(counts: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.uintp)


@compiled
def _count_fill(
    earlier: Indices,
    row_starts: Indices,
    max_entries: float,
    parent: Indices,
    visited: Indices,
    counts: Indices,
) -> bool:
    """Build the elimination tree: a row has entries on the paths from its neighbours up to it."""
    total = 0
    for row in range(len(parent)):
        for entry in range(row_starts[row], row_starts[row + 1]):
            node = earlier[entry]
            while visited[node] != row:
                if parent[node] == node:
                    parent[node] = row
                visited[node] = row
                counts[node] += 1
                total += 1
                node = parent[node]
        if total > max_entries:
            return False
    return True
