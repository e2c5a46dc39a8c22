"""A linear cost."""

from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat, inner, per_entry
from ..prox.smooth import Smooth


class Linear(Smooth):
    """⟨c, x⟩, summed over all entries. The problem's terms must keep it bounded below.

    On a named unknown, or after an operator, it is ``Term(Linear(c), operator)``.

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

    is_quadratic = True

    def __init__(self, c: ArrayLike) -> None:
        super().__init__()
        costs = finite_array(c, "c")
        self.shape, self.costs = costs.shape, flat(costs)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an unknown whose shape is not that of c, unless one of them is flat."""
        size = self.costs.size
        if self.shape != shape and not (prod(shape) == size and size in shape + self.shape + (1,)):
            raise ValueError(f"c has shape {self.shape}, but the unknown has shape {shape}.")
        return self

    def __call__(self, z: ArrayLike) -> float:
        """Return the value."""
        return inner(self.costs, flat(z))

    def grad(self, z: Array) -> Array:
        """Return c."""
        return self.costs.copy()

    def curvature(self, z: Array) -> Array:
        """Return zero."""
        return np.zeros(1)

    def minimise(self, x: Array, steps: Array) -> Array:
        """Return x − τc."""
        return np.asarray(x - per_entry(steps, x.size) * self.costs)

    def conjugate(self, y: Array) -> float:
        """Return zero at c, and infinity elsewhere."""
        return (
            0.0 if (np.abs(y - self.costs) <= self.rounding * np.abs(self.costs)).all() else np.inf
        )
