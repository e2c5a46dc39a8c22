"""Symmetric matrices KᵀWK, stored so that the structure of K is not lost."""

from dataclasses import dataclass, field, replace
from math import lcm
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices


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
        upper = sp.triu(matrix, k=1, format="coo")
        pairs = np.column_stack(upper.coords).astype(np.int32)
        return cls(matrix.diagonal().reshape(-1, 1, 1), pairs, upper.data)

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
            return Gram(
                self._blocks_of_size(size) + other._blocks_of_size(size),
                np.concatenate([self.pairs, other.pairs]),
                np.concatenate([self.couplings, other.couplings]),
            )
        order = lcm(self.order, other.order)
        dense, rest = (self, other) if self.n_nodes == 1 else (other, self)
        if dense.n_nodes == 1 and dense.order == order:
            return Gram(dense.blocks + rest.to_sparse(order).toarray())
        return Gram.of_sparse(self.to_sparse(order) + other.to_sparse(order))

    def to_sparse(self, order: int) -> Any:
        """Spell the matrix out for vectors of length ``order``."""
        nodes = np.arange(self.n_nodes + 1)
        between = sp.coo_array((self.couplings, self.pairs.T), shape=(self.n_nodes,) * 2)
        matrix = sp.bsr_array((self.blocks, nodes[:-1], nodes)).tocsr()
        matrix += sp.kron(between + between.T, sp.eye_array(self.block_size), format="csr")
        return sp.kron(matrix, sp.eye_array(order // self.order), format="csr")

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
