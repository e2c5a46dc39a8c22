"""Sums of functions with one kink each: absolute values, hinges and the pinball loss."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat, inner, largest_share, per_entry
from .base import Prox
from .group_norm import kink_stiffness
from .misfits import check_predictions


class PiecewiseLinear(Prox):
    """Σ max(lower·r, upper·r) with r = z − centre: the slope is ``lower`` below the kink.

    Parameters
    ----------
    lower, upper, centre : float or array_like
        Numbers, or arrays of the shape of z. No lower slope may exceed its upper one. A `Problem`
        stores them flat, with a value for each entry.

    Examples
    --------
    >>> PiecewiseLinear(0.0, 1.0).prox([-2.0, 0.5, 3.0], 1.0)
    array([-2.,  0.,  2.])
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike, centre: ArrayLike = 0.0) -> None:
        super().__init__()
        named = {"lower": lower, "upper": upper, "centre": centre}
        given = np.broadcast_arrays(*(finite_array(v, name) for name, v in named.items()))
        self.lower, self.upper, self.centre = map(flat, given)
        self.shape, self.dtype = given[2].shape, given[2].dtype
        self.n_rows = (*self.shape, 1)[0]
        if (self.lower > self.upper).any():
            raise ValueError("PiecewiseLinear needs lower ≤ upper to be convex.")

    def for_shape(self, shape: tuple[int, ...]) -> Prox:
        """Spread the slopes and the centre over the entries."""
        if self.shape:
            check_predictions(shape, self.shape)
            return self
        return PiecewiseLinear(self.lower[0], self.upper[0], np.full(shape, self.centre[0]))

    def __call__(self, z: ArrayLike) -> float:
        """Return the sum."""
        residuals = flat(z) - self.centre
        return float(np.maximum(self.lower * residuals, self.upper * residuals).sum())

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move each entry towards its kink, by no more than its slope times its step."""
        steps, residuals = per_entry(steps, x.size), x - self.centre
        moves = np.minimum(np.maximum(residuals, steps * self.lower), steps * self.upper)
        return np.asarray(self.centre + (residuals - moves))

    def stiffness(self, z: Array, level: float) -> Array:
        """Return a penalty for each row that is stiff at a kink and falls with the distance."""
        slopes = ((self.upper - self.lower) / 2).reshape(self.n_rows, -1).mean(axis=1)
        distances = np.abs(z - self.centre).reshape(self.n_rows, -1).min(axis=1)
        return kink_stiffness(slopes, distances, level)

    def conjugate(self, y: Array) -> float:
        """Return ⟨y, centre⟩ if y lies between the slopes, and otherwise infinity."""
        slack = self.rounding * np.abs(y).max()
        inside = (self.lower - slack <= y).all() and (y <= self.upper + slack).all()
        return inner(y, np.broadcast_to(self.centre, y.shape)) if inside else np.inf

    def gauge(self, y: Array) -> float:
        """Return the largest share that y has of the slope on its side."""
        return max(largest_share(y, self.upper), largest_share(-y, -self.lower))
