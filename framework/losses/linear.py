"""A linear cost."""

from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat
from .base import Loss


class Linear(Loss):
    """⟨c, x⟩, summed over all entries. The problem's terms must keep it bounded below.

    Parameters
    ----------
    c : array_like
        Of the unknown's shape.

    Examples
    --------
    >>> loss = Linear([1.0, -2.0])
    >>> loss([3.0, 1.0]), loss.grad([3.0, 1.0])
    (1.0, array([ 1., -2.]))
    """

    non_negative = False

    def __init__(self, c: ArrayLike) -> None:
        super().__init__()
        costs = finite_array(c, "c")
        self.shape, self.costs = costs.shape, flat(costs)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return float(self.costs @ flat(x))

    def grad(self, x: ArrayLike) -> Array:
        """Return c."""
        return self.costs.copy()

    def prox(self, x: ArrayLike, tau: float) -> Array:
        """Return x − τc."""
        return (flat(x) - tau * self.costs).reshape(np.shape(x))

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an unknown whose shape is not that of c, unless c is flat."""
        if self.shape not in {shape, (prod(shape),)}:
            raise ValueError(f"c has shape {self.shape}, but the unknown has shape {shape}.")
        return self
