"""Linear equations on each row of the unknown."""

from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from ..arrays import Array, finite_array, flat, norm
from .base import Constraint


class AffineSet(Constraint):
    """The constraint A·xₖ = b on every row xₖ. The engines keep it exactly at each step.

    Parameters
    ----------
    A : array_like, shape (width,) or (n_equations, width)
        If ``width`` is the size of the whole unknown, that is the one row.
    b : float or array_like, shape (n_equations,)

    Examples
    --------
    >>> AffineSet([1.0, 1.0], 1.0).prox([[0.0, 0.0], [3.0, 1.0]], 1.0)
    array([[ 0.5,  0.5],
           [ 1.5, -0.5]])
    """

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        super().__init__()
        matrix = np.atleast_2d(finite_array(A, "A", ndim=(1, 2))).astype(np.float64)
        values = flat(finite_array(b, "b", ndim=(0, 1)))
        if len(values) not in (1, len(matrix)):
            raise ValueError(f"A has {len(matrix)} equations, but b has {len(values)} values.")
        lengths = np.linalg.norm(matrix, axis=1)
        lengths[lengths == 0] = 1
        matrix, values = matrix / lengths[:, None], values / lengths
        self.normals: Array = np.ascontiguousarray(orth(matrix.T).T)
        self.anchor: Array = np.linalg.lstsq(matrix, values)[0]
        if norm(matrix @ self.anchor - values) > 1e-9 * norm(values):
            raise ValueError("A·x = b has no solution: an equation is zero or contradicts another.")

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an array whose rows have another length."""
        if len(self.anchor) not in {prod(shape[axis:]) for axis in range(len(shape))}:
            raise ValueError(
                f"A has {len(self.anchor)} columns, which does not match the rows of shape {shape}."
            )
        return self

    def project(self, x: Array) -> Array:
        """Return the nearest point at which every row solves the equations."""
        return flat(self.tangent(x).reshape(-1, len(self.anchor)) + self.anchor)

    def conjugate(self, y: Array) -> float:
        """Return ⟨y, x⟩ for any x of the set if y is normal to it, and otherwise infinity."""
        if norm(self.tangent(y)) > self.rounding * norm(y):
            return np.inf
        return float((y.reshape(-1, len(self.anchor)) @ self.anchor).sum())

    def tangent(self, x: Array) -> Array:
        """Return the part of a step that keeps the equations true."""
        rows = x.reshape(-1, len(self.anchor))
        return flat(rows - np.dot(np.dot(rows, self.normals.T), self.normals))
