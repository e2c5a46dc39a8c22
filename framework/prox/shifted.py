"""A function of z − b."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, inner
from .base import Prox
from .smooth import Smooth


class Shifted(Prox):
    """g(z − offset): what a `Problem` makes of a term with an offset.

    Attributes
    ----------
    function : Prox
    offset : ndarray
        Flat, with a value for each entry.

    Examples
    --------
    >>> from proxfuse import L1
    >>> Shifted(L1(), np.array([5.0])).prox([0.0], 1.0)
    array([1.])
    """

    def __init__(self, function: Prox, offset: Array) -> None:
        super().__init__()
        self.function, self.offset, self.n_rows = function, offset, function.n_rows
        self.convex, self.is_constraint = function.convex, function.is_constraint

    def __call__(self, z: ArrayLike) -> float:
        """Return the value."""
        return float(self.function(flat(z) - self.offset))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Apply the prox about the offset."""
        moved = self.function.minimise(centred := x - self.offset, steps)
        # An entry that stays is not rounded, so that its dual is exactly zero.
        return np.where(moved == centred, x, moved + self.offset)

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the function's penalties."""
        return self.function.stiffness(z - self.offset, level)

    def conjugate(self, y: Array) -> float | None:
        """Return g*(y) + ⟨y, offset⟩."""
        value = self.function.conjugate(y)
        return None if value is None else value + inner(y, self.offset)

    def gauge(self, y: Array) -> float:
        """Return the function's gauge, since a shift leaves the conjugate's domain alone."""
        return self.function.gauge(y)


class ShiftedSmooth(Shifted, Smooth):
    """g(z − offset) for a smooth g."""

    function: Smooth

    def __init__(self, function: Smooth, offset: Array) -> None:
        super().__init__(function, offset)
        self.is_quadratic = function.is_quadratic

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return self.function.grad(z - self.offset)

    def curvature(self, z: Array) -> Array | None:
        """Return the function's curvature."""
        return self.function.curvature(z - self.offset)


def shifted(function: Prox, offset: Array) -> Shifted:
    """Shift a function, which stays `Smooth` if it was."""
    if isinstance(function, Smooth):
        return ShiftedSmooth(function, offset)
    return Shifted(function, offset)
