"""Dense and sparse matrices as operators."""

from collections.abc import Hashable, Sized
from functools import cached_property
from math import prod
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, digest, flat, unsigned
from ..graphs.components import connected_components
from ..threads import compiled, in_chunks, unrolled
from .base import Operator
from .gram import Gram, entry_rows

# A sparse matrix has no usable Gram matrix if forming it takes more time or memory than this.
_MAX_GRAM_PRODUCTS, _MAX_GRAM_ENTRIES = 1e9, 3e7
# Below this share of the columns, picking them out is faster than the whole product.
_FEW_COLUMNS = 0.03


class Matrix(Operator):
    """X ↦ AX, where X has ``width`` columns. The product is seen in the shape ``dimsd``."""

    matrix: Any

    def __init__(self, matrix: Any, width: int = 1, dimsd: tuple[int, ...] | None = None) -> None:
        self._stored, self.width, (self.n_rows, n_columns) = matrix, width, matrix.shape
        self.n_entries = matrix.size
        self.is_complex = matrix.dtype.kind == "c"
        super().__init__((n_columns, width), dimsd or (self.n_rows, width)[: 1 + (width > 1)])

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Act on each column of an unknown that has as many rows as A has columns."""
        width = prod(shape[1:])
        if shape[0] != self.dims[0] or len(shape) == 1 or width == self.width > 1:
            return self
        return self.widened(width, (self.n_rows, *shape[1:]))

    def widened(self, width: int, dimsd: tuple[int, ...]) -> Self:
        """Return the same matrix, acting on this many columns."""
        return type(self)(self._stored, width, dimsd)

    def tosparse(self) -> Any:
        """Return the matrix that acts on the flattened X."""
        return on_columns(self.matrix, self.width)

    def weighs(self, n_weights: int) -> bool:
        """Take a weight for each row of A, or for each run of rows."""
        return bool(self.n_rows % n_weights == 0)

    def _per_row(self, weights: Array) -> Array:
        return weights.repeat(self.n_rows // len(weights))


class Dense(Matrix):
    """X ↦ AX for a dense A."""

    def __init__(self, matrix: Array, width: int = 1, dimsd: tuple[int, ...] | None = None) -> None:
        self.matrix, self.block_size = matrix, matrix.shape[1]
        super().__init__(matrix, width, dimsd)

    @cached_property
    def key(self) -> Hashable:
        """The matrix and the width."""
        return self.width, digest(self.matrix)

    def times(self, x: Array) -> Array:
        """Return Kx, from only the columns that it needs if those are few."""
        columns = x.reshape(self.dims)
        if np.count_nonzero(x) < _FEW_COLUMNS * len(columns):
            used = np.flatnonzero(columns.any(axis=1))
            return flat(self.matrix[:, used] @ columns[used])
        return flat(self.matrix @ columns)

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return flat(self.matrix.T @ y.reshape(self.n_rows, self.width))

    def gram(self, weights: Array) -> Gram:
        """Return AᵀWA."""
        weighted = self.matrix * np.sqrt(self._per_row(weights))[:, None]
        return Gram((weighted.T @ weighted)[None])

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of AᵀWA."""
        matrix = self.matrix
        if len(weights) == 1:
            return np.asarray(weights * np.einsum("ij,ij->j", matrix, matrix))
        return np.asarray(np.einsum("i,ij,ij->j", self._per_row(weights), matrix, matrix))


class Sparse(Matrix):
    """X ↦ AX for a sparse A, which is converted between CSR and CSC only when that is needed."""

    def __init__(self, matrix: Any, width: int = 1, dimsd: tuple[int, ...] | None = None) -> None:
        matrix = matrix if matrix.format == "csc" else matrix.tocsr()
        if not matrix.has_canonical_format:  # Sorted rows give a pair of columns one spelling.
            matrix = matrix.copy()
            matrix.sum_duplicates()
        super().__init__(matrix, width, dimsd)

    @cached_property
    def matrix(self) -> Any:
        """A, in CSR format."""
        return self._stored.tocsr()

    @cached_property
    def transpose(self) -> Any:
        """Aᵀ, in CSR format."""
        return self._stored.T.tocsr()

    @cached_property
    def block_size(self) -> float:  # type: ignore[override]
        """One, unless forming AᵀWA would take too long."""
        stored = self._stored
        counts = np.diff(stored.indptr) if stored.format == "csr" else np.bincount(stored.indices)
        products = (counts.astype(float) ** 2).sum()
        entries = min(products, self.dims[0] ** 2) / 2
        return 1 if products <= _MAX_GRAM_PRODUCTS and entries <= _MAX_GRAM_ENTRIES else np.inf

    @cached_property
    def key(self) -> Hashable:
        """The matrix and the width."""
        stored = self._stored
        return self.dims, self.n_rows, stored.format, digest(*sparse_arrays(stored))

    def times(self, x: Array) -> Array:
        """Return Kx."""
        if self._stored.format == "csr":
            return sparse_times(self.matrix, x, self.width)
        return flat(self._stored @ x.reshape(self.dims)) if x.any() else np.zeros(self.shape[0])

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return sparse_times(self.transpose, y, self.width)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Act on each column of the unknown, also when the matrix spells that out as A ⊗ I."""
        width = prod(shape[1:])
        if width > 1 and self.dims == (prod(shape), 1):
            factor = column_factor(self.matrix, width)
            return self if factor is None else type(self)(factor, width, self.dimsd)
        return super().for_shape(shape)

    def gram(self, weights: Array) -> Gram:
        """Return AᵀWA."""
        return Gram.of_rows(self.matrix, self.transpose, self._per_row(weights))

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of AᵀWA."""
        matrix = self.matrix
        squares = matrix.data**2 * self._per_row(weights)[entry_rows(matrix)]
        return np.bincount(matrix.indices, squares, self.dims[0]).astype(float, copy=False)

    @cached_property
    def _links(self) -> Indices | None:
        """The two columns of each row, if every row is a multiple of xᵢ − xⱼ or of xᵢ − 0.

        The number after the last column stands for zero.
        """
        matrix, counts = self.matrix, np.diff(self.matrix.indptr)
        if counts.max(initial=0) > 2 or matrix.sum(axis=1)[counts == 2].any():
            return None
        links = np.full((self.n_rows, 2), self.dims[0], np.int32)
        links[counts[:, None] > np.arange(2)] = matrix.indices
        return links

    def snap(self, x: Array, target: Array) -> Array:
        """If the rows pick entries or their differences, make those zero where ``target`` is."""
        if self._links is None:
            return x
        fused = np.asarray(~target.reshape(-1, self.width).any(axis=1))
        labels = connected_components(self.dims[0] + 1, self._links, fused)
        return flat(
            group_means(x.reshape(self.dims), labels[:-1]) * (labels[:-1, None] != labels[-1])
        )


def group_means(rows: Array, labels: Indices) -> Array:
    """Replace each row by the mean of those with its label."""
    sums = [np.bincount(labels, column) for column in rows.T]
    return np.asarray(np.take((sums / np.bincount(labels)).T, labels, axis=0))


def on_columns(matrix: Any, width: int) -> Any:
    """Return A ⊗ I in CSR format: A acting on each column of a flattened matrix."""
    matrix = matrix if isinstance(matrix, sp.csr_array) else sp.csr_array(matrix)
    return matrix if width == 1 else sp.kron(matrix, sp.eye_array(width), format="csr")


def column_factor(matrix: Any, width: int) -> Any:
    """Return A if a CSR matrix is A ⊗ I for this many columns, and otherwise None."""
    if matrix.shape[0] % width or matrix.shape[1] % width:
        return None
    factor = matrix[::width, ::width]
    return None if (on_columns(factor, width) != matrix).nnz else factor


def sparse_arrays(matrix: Any) -> tuple[Array, ...]:
    """Return the arrays that hold a CSR or CSC matrix."""
    return matrix.data, matrix.indices, matrix.indptr


def sparse_times(matrix: Any, x: Array, width: int) -> Array:
    """Multiply a CSR matrix by a flattened array of ``width`` columns."""
    offsets, columns = unsigned(matrix.indptr), unsigned(matrix.indices)
    n_rows = len(offsets) - 1
    product = np.empty(n_rows * width)
    arguments = offsets, columns, matrix.data, flat(x), unrolled(width), product
    in_chunks(_gather, n_rows, *arguments, cost=2 * width * (1 + len(columns) // (n_rows or 1)))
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
