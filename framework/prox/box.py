"""Bounds on each entry."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, broadcast, flat, inner, is_masked
from .base import Constraint


class Box(Constraint):
    """The constraint lower ≤ z ≤ upper.

    Parameters
    ----------
    lower, upper : float or array_like
        They may be infinite, and broadcast against z. A `Problem` stores one for each entry.

    Examples
    --------
    >>> Box(0.0, [1.0, np.inf]).prox([[-1.0, 5.0], [3.0, -2.0]], 1.0)
    array([[0., 5.],
           [1., 0.]])
    """

    def __init__(self, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        super().__init__()
        low, high = np.asarray(lower), np.asarray(upper)
        if "c" in (low.dtype.kind, high.dtype.kind) or is_masked(lower) or is_masked(upper):
            raise ValueError("The bounds of a Box must be real, and not masked. Use ±inf for none.")
        self.lower, self.upper = low.astype(float), high.astype(float)
        if not ((self.lower <= self.upper) & (self.lower < np.inf) & (self.upper > -np.inf)).all():
            raise ValueError("The Box is empty: a bound is NaN, or lower is above upper.")

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Spread the bounds over the entries."""
        box = copy(self)
        box.lower = broadcast(self.lower, shape, "The lower bound of the Box")
        box.upper = broadcast(self.upper, shape, "The upper bound of the Box")
        box.n_rows = shape[0]
        return box

    def project(self, x: Array) -> Array:
        """Clip each entry."""
        return np.asarray(np.minimum(np.maximum(x, flat(self.lower)), flat(self.upper)))

    def conjugate(self, y: Array) -> float:
        """Return the largest ⟨y, z⟩ in the box."""
        return inner(y, np.where(y > 0, self.upper, np.where(y < 0, self.lower, 0.0)))
