"""Operators on several unknowns, which lie one after another in the engines' vector."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, per_entry
from .base import Operator
from .foreign import MatrixFree
from .gram import Gram
from .matrix import Dense, Matrix, Sparse, column_factor

# A matrix with more than this share of its entries set is faster as a dense one.
_DENSE_SHARE = 0.2
# A larger dense block is too slow to store among the entries of a sparse matrix.
_MAX_BLOCK = 2000


class Part(Operator):
    """x ↦ K·x[columns]: an operator on one unknown, which keeps its structure.

    Attributes
    ----------
    operator : Operator
    columns : slice
        Where the unknown lies among the ``size`` entries of x.
    """

    def __init__(self, operator: Operator, columns: slice, size: int) -> None:
        self.operator, self.columns, self.row_energies = operator, columns, operator.row_energies
        self.block_size = 1 if operator.block_size <= _MAX_BLOCK else np.inf
        self.pieces = ((operator, columns),)
        super().__init__((size,), operator.dimsd)

    @cached_property
    def key(self) -> Hashable:
        """The operator's key and its place."""
        return self.operator.key, self.columns.start, self.shape

    def _placed(self, values: Array) -> Array:
        """Spread values over the unknown's entries, with zeros for the other unknowns."""
        whole = np.zeros(self.shape[1])
        whole[self.columns] = per_entry(values, self.operator.shape[1])
        return whole

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return self.operator.times(x[self.columns])

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return self._placed(self.operator.transpose_times(y))

    def tosparse(self) -> Any:
        """Return the matrix."""
        matrix = sp.csr_array(self.operator.tosparse())
        layout = matrix.data, matrix.indices + self.columns.start, matrix.indptr
        return sp.csr_array(layout, shape=self.shape)

    def weighs(self, n_weights: int) -> bool:
        """Take the weights that the operator takes."""
        return self.operator.weighs(n_weights)

    def gram(self, weights: Array) -> Gram:
        """Return KᵀWK."""
        return self._placed_gram(self.operator.gram(weights))

    def gram_bound(self, weights: Array) -> Gram:
        """Return a diagonal matrix that is at least KᵀWK."""
        return self._placed_gram(self.operator.gram_bound(weights))

    def _placed_gram(self, gram: Gram) -> Gram:
        return gram.placed(self.columns, self.shape[1])

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of KᵀWK, up to a common factor."""
        return self._placed(self.operator.gram_diagonal(weights))

    def snap(self, x: Array, target: Array) -> Array:
        """Snap the one unknown."""
        snapped = x.copy()
        snapped[self.columns] = self.operator.snap(x[self.columns], target)
        return snapped


class Sum(Operator):
    """x ↦ Σ Kⱼxⱼ, where some Kⱼ has no matrix."""

    def __init__(self, parts: Sequence[Part], dimsd: tuple[int, ...]) -> None:
        self.parts = parts
        super().__init__(parts[0].dims, dimsd)

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return np.asarray(sum(part.times(x) for part in self.parts))

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        back = np.zeros(self.shape[1])
        for part in self.parts:
            back[part.columns] = part.operator.transpose_times(y)
        return back


def summed(parts: Sequence[Part], dimsd: tuple[int, ...]) -> Operator:
    """Return Σ Kⱼxⱼ: as one matrix if each Kⱼ has one, on columns if all act alike on them."""
    has_matrix = (p.block_size < np.inf or isinstance(p.operator, Matrix) for p in parts)
    total = _merged(parts, dimsd) if all(has_matrix) else Sum(parts, dimsd)
    total.pieces = tuple(part.pieces[0] for part in parts)
    return total


def _merged(parts: Sequence[Part], dimsd: tuple[int, ...]) -> Matrix:
    width = max(getattr(part.operator, "width", 1) for part in parts)
    blocks = [_block(part, width) for part in parts]
    if any(block is None for block in blocks):
        width, blocks = 1, [_block(part, 1) for part in parts]
    shape = blocks[0].shape[0], parts[0].shape[1] // width
    starts = [part.columns.start // width for part in parts]
    if sum(block.size for block in blocks) > _DENSE_SHARE * shape[0] * shape[1]:
        matrix = np.zeros(shape)
        for block, start in zip(blocks, starts, strict=True):
            dense = block.toarray() if sp.issparse(block) else block
            matrix[:, start : start + block.shape[1]] = dense
        return Dense(matrix, width, dimsd)
    placed = (
        Part(Sparse(sp.csr_array(block)), slice(start, start + block.shape[1]), shape[1]).tosparse()
        for block, start in zip(blocks, starts, strict=True)
    )
    return Sparse(sum(placed), width, dimsd)


def _block(part: Part, width: int) -> Any:
    """Return A if the part is A ⊗ I on whole rows of this width, and otherwise None."""
    if part.columns.start % width or part.shape[1] % width:
        return None
    if isinstance(part.operator, Matrix) and part.operator.width == width:
        return part.operator.matrix
    return column_factor(sp.csr_array(part.operator.tosparse()), width)


def selected(operator: Operator, entries: Indices) -> Operator:
    """Return x ↦ (Kx)[entries], in which an entry may appear more than once."""
    if isinstance(operator, Part):
        return Part(selected(operator.operator, entries), operator.columns, operator.shape[1])
    selection = Sparse(sp.eye_array(operator.shape[0], format="csr")[entries])
    if operator.block_size == np.inf:
        return MatrixFree(selection @ operator, False, False)
    return Sparse(selection.matrix @ operator.tosparse())
