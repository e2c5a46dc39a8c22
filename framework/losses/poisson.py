"""The negative log-likelihood of counts."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, wrightomega

from ..arrays import Array, flat, largest_share
from ..operators.foreign import OperatorLike
from ..prox.misfits import Misfit
from .base import DataFit


class Poisson(DataFit):
    """Σ weight·(exp(Ax) − y·Ax), for counts y whose log-means are Ax.

    For an exposure t, give the rates y / t with the weight t.

    Parameters
    ----------
    A, weight
        As for `LeastSquares`.
    y : array_like
        Not negative.

    Examples
    --------
    >>> Poisson(None, [3, 0]).grad([0.0, 0.0])
    array([-2.,  1.])
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        misfit = PoissonMisfit(y, weight)
        if (least := misfit.targets.min(initial=0)) < 0:
            raise ValueError(f"Poisson takes counts, but y is negative: its least is {least:g}.")
        super().__init__(misfit, A)


class PoissonMisfit(Misfit):
    """ℓ = exp(z) − yz."""

    def __call__(self, z: ArrayLike) -> float:
        """Return the weighted sum."""
        return self.total(np.exp(flat(z)) - self.targets * flat(z))

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return np.asarray(self.curvature(z) - self.weights * self.targets)

    def curvature(self, z: Array) -> Array:
        """Return the weighted means."""
        return np.asarray(self.weights * np.exp(z * (self.weights > 0)))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Solve z + τ·eᶻ = x + τy. With Wright's function ω, τ·eᶻ = ω(x + τy + log τ)."""
        pulls = np.maximum(self.weighted_steps(steps), np.finfo(float).tiny)
        right = x + pulls * self.targets
        omega = wrightomega(right + np.log(pulls))
        logs = np.log(np.maximum(omega, 1)) - np.log(pulls)
        return np.asarray(np.where(omega > 1, logs, right - omega))

    def conjugate(self, y: Array) -> float:
        """Return Σ w·(μ·log μ − μ) for the means μ = target + y / w."""
        slopes = self.unweighted(y)
        if slopes is None or (self.targets + slopes).min() < -self.rounding * np.abs(slopes).max():
            return np.inf
        means = np.maximum(self.targets + slopes, 0)
        return -self.total(entr(means) + means)

    def gauge(self, y: Array) -> float:
        """Return the least factor that keeps those means from being negative."""
        return largest_share(-y, self.weights * self.targets)
