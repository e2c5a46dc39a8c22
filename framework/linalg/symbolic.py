"""Where the Cholesky factor of a sparse matrix has entries, and so what it will cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Indices
from ..threads import compiled

# Columns join a supernode while at most this share of it, or this many entries, are explicit zeros.
_ZERO_SHARE, _FREE_ZEROS = 0.1, 32
_MAX_WIDTH = 64


@dataclass(frozen=True)
class Pattern:
    """The symbolic factorisation of a graph's matrix, which every choice of values shares.

    Nodes are renumbered in their order of elimination. Consecutive nodes whose columns have nearly
    the same rows form a supernode, which is stored as a dense array.
    """

    pairs: Indices
    order: Indices
    """The original number of each node."""
    first_nodes: Indices
    """Where each supernode begins, and where the last one ends."""
    row_starts: Indices
    rows: Indices
    """Each supernode's own nodes, and then the later nodes that it has entries for."""
    places: Indices
    """For each pair: its earlier node, and the later one's place in that supernode's rows."""

    @classmethod
    def of(cls, pairs: Indices, order: Indices, block_size: int, max_entries: float) -> Self | None:
        """Analyse the pairs in this order, giving up if the factor has too many blocks."""
        n_nodes = len(order)
        parent, counts = np.arange(n_nodes), np.ones(n_nodes, np.intp)
        _, earlier, starts = _by_later_node(pairs, order)
        if not _count_fill(earlier, starts, float(max_entries), parent, parent.copy(), counts):
            return None
        renumbered, begins = np.empty(n_nodes, np.intp), np.ones(n_nodes + 1, bool)
        _postorder(parent, np.ones(n_nodes, np.intp), np.empty(n_nodes, np.intp), renumbered)
        old = np.argsort(renumbered)
        order, parent, counts = order[old], renumbered[parent[old]], counts[old]
        _merge_columns(parent, counts, max(_MAX_WIDTH // block_size, 1), begins)

        first_nodes, supernode = np.flatnonzero(begins), np.cumsum(begins[:-1]) - 1
        last_nodes = first_nodes[1:] - 1
        row_starts = _starts(np.diff(first_nodes) - 1 + counts[last_nodes])
        rows, places = np.empty(row_starts[-1], np.uint32), np.empty_like(pairs, np.intp)
        matrix, tree = _by_later_node(pairs, order), (supernode, supernode[parent[last_nodes]])
        _list_rows(matrix, tree, row_starts, row_starts.copy(), rows, places)
        return cls(pairs, order, first_nodes, row_starts, rows, places)

    @property
    def n_entries(self) -> int:
        """Number of blocks in the supernodes."""
        return int((np.diff(self.first_nodes) * np.diff(self.row_starts)).sum())

    @property
    def products(self) -> Indices:
        """For each supernode, about how many products of two blocks its factorisation takes."""
        return np.asarray(np.diff(self.first_nodes) * np.diff(self.row_starts) ** 2 // 2)


def _starts(counts: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(counts)])


def _by_later_node(pairs: Indices, order: Indices) -> tuple[Indices, Indices, Indices]:
    """Sort the pairs by their later node: their numbers, earlier nodes, and each node's start."""
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    first, second = position.take(pairs[:, 0]), position.take(pairs[:, 1])
    later = np.maximum(first, second)
    numbers = np.argsort(later)
    starts = _starts(np.bincount(later, minlength=len(order)))
    return numbers, np.minimum(first, second)[numbers], starts


@compiled
def _count_fill(
    earlier: Indices,
    starts: Indices,
    max_entries: float,
    parent: Indices,
    visited: Indices,
    counts: Indices,
) -> bool:
    """Build the elimination tree: a row has entries on the paths from its neighbours up to it."""
    total = 0
    for row in range(len(parent)):
        for entry in range(starts[row], starts[row + 1]):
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


@compiled
def _postorder(parent: Indices, sizes: Indices, free: Indices, renumbered: Indices) -> None:
    """Renumber the nodes so that each subtree is consecutive, which lets more columns merge."""
    for node in range(len(parent)):
        if parent[node] != node:
            sizes[parent[node]] += sizes[node]
    free_root = len(parent) - 1
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] == node:
            renumbered[node], free_root = free_root, free_root - sizes[node]
        else:
            renumbered[node] = free[parent[node]]
            free[parent[node]] -= sizes[node]
        free[node] = renumbered[node] - 1


@compiled
def _merge_columns(parent: Indices, counts: Indices, max_width: int, begins: Indices) -> None:
    width, needed = 1, counts[0]
    for node in range(1, len(parent)):
        width, needed = width + 1, needed + counts[node]
        stored = width * (width - 1) // 2 + width * counts[node]
        compact = stored - needed <= _ZERO_SHARE * stored + _FREE_ZEROS
        begins[node] = not (parent[node - 1] == node and compact and width <= max_width)
        if begins[node]:
            width, needed = 1, counts[node]


@compiled
def _list_rows(
    matrix: tuple[Indices, Indices, Indices],
    tree: tuple[Indices, Indices],
    row_starts: Indices,
    ends: Indices,
    rows: Indices,
    places: Indices,
) -> None:
    """Walk the same paths as for the counts, a supernode at a time."""
    (numbers, earlier, starts), (supernode_of, parent) = matrix, tree
    for row in range(len(supernode_of)):
        rows[ends[supernode_of[row]]] = row
        ends[supernode_of[row]] += 1
        for entry in range(starts[row], starts[row + 1]):
            supernode = own = supernode_of[earlier[entry]]
            while rows[ends[supernode] - 1] != row:
                rows[ends[supernode]] = row
                ends[supernode] += 1
                supernode = parent[supernode]
            places[numbers[entry], 0] = earlier[entry]
            places[numbers[entry], 1] = ends[own] - 1 - row_starts[own]
