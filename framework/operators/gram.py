"""Symmetric matrices KᵀWK, stored so that the structure of K is not lost."""

from dataclasses import dataclass, field, replace
from math import lcm
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, flat, inner, unsigned
from ..threads import compiled


@dataclass(frozen=True)
class Gram:
    """A dense block for each node, and a multiple of the identity between some pairs of nodes.

    The matrix acts on an array of shape (n_nodes, block_size, any), alike on each slice of the
    last axis. One node makes a dense matrix, and blocks of size one make a sparse one.
    """

    blocks: Array
    pairs: Indices = field(default_factory=lambda: np.empty((0, 2), np.int32))
    couplings: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of_diagonal(cls, diagonal: Array) -> Self:
        """Store a diagonal matrix; a single entry stands for that multiple of any identity."""
        return cls(diagonal.reshape(-1, 1, 1))

    @classmethod
    def of_sparse(cls, matrix: Any) -> Self:
        """Store a symmetric SciPy matrix."""
        matrix = matrix.tocsr()
        rows = entry_rows(matrix)
        upper = np.flatnonzero(matrix.indices > rows)
        pairs = np.column_stack([rows[upper], matrix.indices[upper].astype(np.int32)])
        return cls(matrix.diagonal().reshape(-1, 1, 1), pairs, matrix.data[upper])

    @classmethod
    def of_rows(cls, matrix: Any, transpose: Any, weights: Array) -> Self:
        """Form AᵀWA from A and Aᵀ in sorted CSR form, with a weight for each row.

        The pairs depend only on where A has entries, so that one analysis serves all weights.
        """
        n_columns, counts = matrix.shape[1], (matrix.indptr[1:] - matrix.indptr[:-1]).astype(float)
        most = int(min(inner(counts, counts) - len(matrix.data), n_columns**2)) // 2
        diagonal, couplings = np.zeros(n_columns), np.empty(most)
        pairs = np.empty((most, 2), np.int32)
        rows, columns = (
            (unsigned(a.indptr), unsigned(a.indices), a.data) for a in (matrix, transpose)
        )
        places = np.full(n_columns, -1)
        count = _multiply_columns(rows, columns, flat(weights), places, diagonal, pairs, couplings)
        return cls(diagonal.reshape(-1, 1, 1), pairs[:count], couplings[:count])

    @property
    def n_nodes(self) -> int:
        """Number of diagonal blocks."""
        return len(self.blocks)

    @property
    def block_size(self) -> int:
        """Side of each block."""
        return int(self.blocks.shape[1])

    @property
    def order(self) -> int:
        """Side of the whole matrix."""
        return self.n_nodes * self.block_size

    def __add__(self, other: "Gram") -> "Gram":
        if self.n_nodes == other.n_nodes or 1 in (self.order, other.order):
            size = lcm(self.block_size, other.block_size)
            blocks = self._blocks_of_size(size) + other._blocks_of_size(size)
            if not len(self.pairs) or not len(other.pairs):
                linked = self if len(self.pairs) else other
                return Gram(blocks, linked.pairs, linked.couplings)
            return Gram(
                blocks,
                np.concatenate([self.pairs, other.pairs]),
                np.concatenate([self.couplings, other.couplings]),
            )
        order = lcm(self.order, other.order)
        dense, rest = (self, other) if self.n_nodes == 1 else (other, self)
        if dense.n_nodes == 1 and dense.order == order:
            return Gram(dense.blocks + rest.to_dense(order))
        return self.entrywise(order) + other.entrywise(order)

    def diagonal(self, order: int) -> Array:
        """Return the diagonal for vectors of length ``order``."""
        return np.repeat(np.einsum("nii->ni", self.blocks), order // self.order)

    def node_sums(self, values: Array) -> Array:
        """Sum a value for each pair over the pairs of each node."""
        first, second = (np.bincount(ends, values, self.n_nodes) for ends in self.pairs.T)
        return np.asarray(first + second)

    def entrywise(self, order: int) -> "Gram":
        """Spell the matrix out for vectors of length ``order``, with a node for each entry."""
        if self.n_nodes == order:
            return self
        if self.block_size == 1 and not len(self.pairs):
            return Gram.of_diagonal(self.blocks.repeat(order // self.n_nodes))
        entries = np.arange(order, dtype=np.int32).reshape(self.n_nodes, self.block_size, -1)
        width, (first, second) = entries.shape[2], np.triu_indices(self.block_size, 1)
        ends = (
            np.concatenate([entries[:, within].ravel(), entries[between].ravel()])
            for within, between in zip((first, second), self.pairs.T, strict=True)
        )
        couplings = [
            np.repeat(self.blocks[:, first, second], width),
            np.repeat(self.couplings, self.block_size * width),
        ]
        diagonal = self.diagonal(order).reshape(-1, 1, 1)
        return Gram(diagonal, np.column_stack(tuple(ends)), np.concatenate(couplings))

    def placed(self, columns: slice, size: int) -> "Gram":
        """Return the matrix that acts as this one on a slice of a vector of length ``size``."""
        inner, diagonal = self.entrywise(columns.stop - columns.start), np.zeros((size, 1, 1))
        diagonal[columns] = inner.blocks
        return Gram(diagonal, inner.pairs + np.int32(columns.start), inner.couplings)

    def to_sparse(self, order: int) -> Any:
        """Return the SciPy matrix for vectors of length ``order``."""
        gram = self.entrywise(order)
        half = sp.coo_array((gram.couplings, gram.pairs.T), shape=(order, order)).tocsr()
        return half + half.T + sp.diags_array(gram.blocks.ravel(), format="csr")

    def to_dense(self, order: int) -> Array:
        """Return the array for vectors of length ``order``."""
        gram = self.entrywise(order)
        places = gram.pairs[:, 0] * np.int64(order) + gram.pairs[:, 1]
        half = np.bincount(places, gram.couplings, order**2).reshape(order, order)
        return np.asarray(half + half.T + np.diag(gram.blocks.ravel()))

    def decoupled(self, normals: Array, n_rows: int) -> "Gram":
        """Cut every link between the span of ``normals`` and its complement, in each row of x.

        Solving with the result gives the minimiser within that complement.
        """
        width = normals.shape[1]
        if self.block_size == 1 and self.n_nodes in (1, n_rows):
            return self
        across = normals.T @ normals
        parts = (across, np.eye(width) - across)
        if self.n_nodes == n_rows:
            blocks = self._blocks_of_size(width)
            return replace(self, blocks=np.add(*(part @ blocks @ part for part in parts)))
        matrix = self.to_sparse(n_rows * width)
        first, second = (sp.kron(sp.eye_array(n_rows), part, format="csr") for part in parts)
        return Gram.of_sparse(first @ matrix @ first + second @ matrix @ second)

    def _blocks_of_size(self, size: int) -> Array:
        if size == self.block_size:
            return self.blocks
        spread = np.einsum("nij,kl->nikjl", self.blocks, np.eye(size // self.block_size))
        return np.asarray(spread.reshape(-1, size, size))


def entry_rows(matrix: Any) -> Indices:
    """Return the row of each stored entry of a CSR matrix."""
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


@compiled
def _multiply_columns(
    rows: tuple[Indices, Indices, Array],
    columns: tuple[Indices, Indices, Array],
    weights: Array,
    places: Indices,
    diagonal: Array,
    pairs: Indices,
    couplings: Array,
) -> int:
    """Fill in the upper triangle by Gustavson's sparse product, and count its pairs."""
    (row_starts, column_of, by_row), (column_starts, row_of, by_column) = rows, columns
    count = 0
    for j in range(len(diagonal)):
        first = count
        for entry in range(column_starts[j], column_starts[j + 1]):
            i = row_of[entry]
            factor = weights[i] * by_column[entry]
            diagonal[j] += factor * by_column[entry]
            for other in range(row_starts[i + 1] - 1, -1, -1):
                k = column_of[np.uintp(other)]
                if k == j:
                    break
                if places[k] < first:
                    places[k], pairs[count, 0], pairs[count, 1], couplings[count] = count, j, k, 0.0
                    count += 1
                couplings[np.uintp(places[k])] += factor * by_row[np.uintp(other)]
    return count
