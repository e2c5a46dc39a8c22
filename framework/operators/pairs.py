"""Operators on complex numbers, which the engines see as pairs of real ones."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, flat
from .base import Operator
from .differences import Differences
from .gram import Gram
from .matrix import Dense, Matrix, Sparse, on_columns

_TIMES_I = np.array([[0.0, -1.0], [1.0, 0.0]])


class OnPairs(Operator):
    """K ⊗ I: a real operator, applied to the real parts and to the imaginary parts."""

    def __init__(self, operator: Operator) -> None:
        self.real, self.block_size = operator, operator.block_size
        super().__init__((*operator.dims, 2), (*operator.dimsd, 2))
        self.key = "pairs", operator.key

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return flat(np.column_stack([self.real.times(flat(x[part::2])) for part in (0, 1)]))

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        parts = [self.real.transpose_times(flat(y[part::2])) for part in (0, 1)]
        return flat(np.column_stack(parts))

    def tosparse(self) -> Any:
        """Return the matrix."""
        return on_columns(self.real.tosparse(), 2)

    def weighs(self, n_weights: int) -> bool:
        """Take the weights that the real operator takes."""
        return self.real.shape[0] % n_weights == 0 and self.real.weighs(n_weights)

    def gram(self, weights: Array) -> Gram:
        """Return the real operator's KᵀWK, which acts alike on both parts."""
        return self.real.gram(weights)

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the real operator's."""
        return self.real.gram_diagonal(weights)

    def snap(self, x: Array, target: Array) -> Array:
        """Snap both parts."""
        parts = [self.real.snap(flat(x[part::2]), flat(target[part::2])) for part in (0, 1)]
        return flat(np.column_stack(parts))


def on_both_parts(operator: Operator) -> Operator:
    """Return K ⊗ I. Differences stay what they are, so that engines still see the graph."""
    if not isinstance(operator, Differences):
        return OnPairs(operator)
    paired = Differences(operator.graph, 2 * operator.width)
    paired.dimsd = (*operator.dimsd, 2)
    return paired


def real_form(operator: Matrix, on_complex: bool) -> Matrix:
    """Write a complex matrix A + iB as the real one with blocks [[a, −b], [b, a]].

    On a real unknown, only the first column of each block is left.
    """
    dense = isinstance(operator, Dense) and operator.width == 1
    matrix, kron = (operator.matrix, np.kron) if dense else (operator.tosparse(), sp.kron)
    kept = slice(1 + on_complex)
    real = kron(matrix.real, np.eye(2)[:, kept]) + kron(matrix.imag, _TIMES_I[:, kept])
    return (Dense if dense else Sparse)(real, dimsd=(*operator.dimsd, 2))
