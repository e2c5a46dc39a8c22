"""The operator of a term that has none."""

import numpy as np

from ..arrays import Array
from .base import Operator
from .gram import Gram


class Identity(Operator):
    """x ↦ x. Products are the input itself, not a copy."""

    block_size = 1
    row_energies = np.ones(1)

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape, shape)

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return x

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return y

    def weighs(self, n_weights: int) -> bool:
        """Take a weight for each slice of any size."""
        return True

    def gram(self, weights: Array) -> Gram:
        """Return W."""
        return Gram.of_diagonal(weights)
