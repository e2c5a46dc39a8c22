"""The operator of a term that has none."""

from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array
from .base import Operator
from .gram import Gram


class Identity(Operator):
    """x ↦ x. Products are the input itself, not a copy."""

    block_size = 1
    row_energies = np.ones(1)

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape, shape)
        self.key = "identity", self.shape

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return x

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return y

    def for_shape(self, shape: tuple[int, ...]) -> "Identity":
        """Take any shape of the same size."""
        return Identity(shape) if shape != self.dims and prod(shape) == self.shape[1] else self

    def tosparse(self) -> Any:
        """Return the matrix."""
        return sp.eye_array(self.shape[0], format="csr")

    def weighs(self, n_weights: int) -> bool:
        """Take a weight for each slice of any size."""
        return True

    def gram(self, weights: Array) -> Gram:
        """Return W."""
        return Gram.of_diagonal(weights)
