"""Dense and sparse matrices as operators."""

from collections.abc import Sized
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, flat
from ..threads import compiled, in_chunks, unrolled
from .base import Operator
from .gram import Gram

# A sparse matrix has no usable Gram matrix if forming it takes more products than this.
_MAX_GRAM_PRODUCTS = 30_000_000


class Dense(Operator):
    """X ↦ AX for a dense A, where X has ``width`` columns."""

    def __init__(self, matrix: Array, width: int = 1) -> None:
        self.matrix, self.width, self.block_size = matrix, width, matrix.shape[1]
        super().__init__((matrix.shape[1], width), (len(matrix), width))

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return flat(self.matrix @ x.reshape(self.dims))

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return flat(self.matrix.T @ y.reshape(self.dimsd))

    def for_shape(self, shape: tuple[int, ...]) -> "Dense":
        """Act on each column of an unknown that has as many rows as A has columns."""
        return Dense(self.matrix, prod(shape[1:])) if shape[0] == self.dims[0] else self

    def gram(self, weights: Array) -> Gram:
        """Return AᵀWA."""
        weighted = self.matrix * np.sqrt(weights)[:, None]
        return Gram((weighted.T @ weighted)[None])

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of AᵀWA."""
        if len(weights) == 1:
            return np.asarray(weights * np.einsum("ij,ij->j", self.matrix, self.matrix))
        return np.asarray(np.einsum("i,ij,ij->j", weights, self.matrix, self.matrix))


class Sparse(Operator):
    """X ↦ AX for a sparse A, where X has ``width`` columns."""

    def __init__(self, matrix: Any, width: int = 1, dimsd: tuple[int, ...] | None = None) -> None:
        self.matrix, self.transpose, self.width = matrix.tocsr(), matrix.T.tocsr(), width
        self.matrix.sum_duplicates()  # Also sorts each row, so that a pair has one spelling.
        self.transpose.sum_duplicates()
        if (np.diff(self.matrix.indptr).astype(float) ** 2).sum() <= _MAX_GRAM_PRODUCTS:
            self.block_size = 1
        super().__init__((matrix.shape[1], width), dimsd or (matrix.shape[0], width))

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return sparse_times(self.matrix, x, self.width)

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return sparse_times(self.transpose, y, self.width)

    def for_shape(self, shape: tuple[int, ...]) -> "Sparse":
        """Act on each column of the unknown, also when the matrix spells that out as A ⊗ I."""
        width = prod(shape[1:])
        if shape[0] == self.dims[0]:
            return self if width == self.width else Sparse(self.matrix, width)
        if self.matrix.shape[1] == prod(shape) and self.matrix.shape[0] % width == 0:
            factor = self.matrix[::width, ::width]
            if (sp.kron(factor, sp.eye_array(width), format="csr") != self.matrix).nnz == 0:
                return Sparse(factor, width, self.dimsd)
        return self

    def weighs(self, n_weights: int) -> bool:
        """Take a weight for each row of A, or for each run of rows."""
        return bool(self.matrix.shape[0] % n_weights == 0)

    def gram(self, weights: Array) -> Gram:
        """Return AᵀWA."""
        pairs, products = self._pair_products
        couplings = products @ self._per_row(weights)
        return Gram(self.gram_diagonal(weights).reshape(-1, 1, 1), pairs, couplings)

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of AᵀWA."""
        layout = self.transpose.data**2, self.transpose.indices, self.transpose.indptr
        return np.asarray(sp.csr_array(layout, shape=self.transpose.shape) @ self._per_row(weights))

    def _per_row(self, weights: Array) -> Array:
        return np.repeat(weights, self.matrix.shape[0] // len(weights))

    @cached_property
    def _pair_products(self) -> tuple[Indices, Any]:
        """The pairs of columns that share a row, and the map from W to their entries of AᵀWA."""
        entries, (n_rows, n_columns) = self.matrix.tocoo(), self.matrix.shape
        numbers = np.arange(entries.nnz)
        n_partners = self.matrix.indptr[entries.row + 1] - numbers - 1
        first = np.repeat(numbers, n_partners)
        second = np.arange(1, len(first) + 1) + np.repeat(
            numbers + n_partners - n_partners.cumsum(), n_partners
        )
        keys = entries.col[first].astype(np.int64) * n_columns + entries.col[second]
        keys, places = np.unique(keys, return_inverse=True)
        products = entries.data[first] * entries.data[second], (places, entries.row[first])
        pairs = np.column_stack(np.divmod(keys, n_columns)).astype(np.int32)
        return pairs, sp.csr_array(products, shape=(len(keys), n_rows))


def sparse_times(matrix: Any, x: Array, width: int) -> Array:
    """Multiply a CSR matrix by a flattened array of ``width`` columns."""
    n_rows = matrix.shape[0]
    product = np.empty(n_rows * width)
    offsets, columns = (a.view(f"u{a.itemsize}") for a in (matrix.indptr, matrix.indices))
    arguments = offsets, columns, matrix.data, flat(x), unrolled(width), product
    in_chunks(_gather, n_rows, *arguments, cost=2 * width * (1 + matrix.nnz // max(n_rows, 1)))
    return product


@compiled
def _gather(
    start: int,
    stop: int,
    offsets: Indices,
    columns: Indices,
    values: Array,
    x: Array,
    row: Sized,
    product: Array,
) -> None:
    width = len(row)
    totals = np.zeros(width)
    for i in range(max(start, 0), stop):
        for entry in range(offsets[i], offsets[i + 1]):
            value, first = values[entry], columns[entry] * width
            for c in range(width):
                totals[c] += value * x[np.uintp(first + c)]
        for c in range(width):
            product[np.uintp(i * width + c)], totals[c] = totals[c], 0.0
