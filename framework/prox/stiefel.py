"""Matrices with orthonormal columns."""

from math import prod
from typing import Self

import numpy as np

from ..arrays import Array, flat
from .base import Constraint


class Stiefel(Constraint):
    """The constraint XᵀX = I, which is not convex. The projection of UΣVᵀ is UVᵀ.

    Parameters
    ----------
    shape : tuple of int
        (n, k) with n ≥ k. Leading axes make a stack of such matrices.

    Examples
    --------
    >>> Stiefel((2, 1)).prox([3.0, 4.0], 1.0)
    array([0.6, 0.8])
    """

    convex = False

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        if len(shape) < 2 or not shape[-2] >= shape[-1] >= 1:
            raise ValueError(f"Stiefel needs a shape (n, k) with n ≥ k ≥ 1, not {shape}.")
        self.shape = tuple(shape)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an array that is neither of this shape nor its flattening."""
        size = prod(self.shape)
        if shape not in {self.shape, (size,), (size, 1)}:
            raise ValueError(f"Stiefel({self.shape}) cannot constrain an array of shape {shape}.")
        return self

    def project(self, x: Array) -> Array:
        """Return the polar factor."""
        left, _, right = np.linalg.svd(x.reshape(self.shape), full_matrices=False)
        return flat(left @ right)
