"""The negative log-likelihood of two classes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit

from ..arrays import Array, flat, largest_share
from ..operators.foreign import OperatorLike
from ..prox.misfits import Misfit
from ..threads import compiled, in_chunks
from .base import DataFit


class Logistic(DataFit):
    """Σ weight·log(1 + exp(−yᵢ(Ax)ᵢ)) for labels y = ±1.

    Parameters
    ----------
    A, weight
        As for `LeastSquares`.
    y : array_like
        Labels −1 and 1, or 0 and 1.

    Examples
    --------
    >>> round(Logistic(None, [1, 0])([0.0, 0.0]), 3)
    1.386
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        super().__init__(LogisticMisfit(y, weight), A)


def signs(labels: Array) -> Array:
    """Turn the labels of two classes into −1 and 1."""
    classes = set(np.unique(labels).tolist())
    if not (classes <= {-1, 1} or classes <= {0, 1}):
        raise ValueError(f"y must hold −1 and 1, or 0 and 1, but holds {sorted(classes)[:5]}.")
    return np.where(labels > 0, 1.0, -1.0)


class LogisticMisfit(Misfit):
    """ℓ = log(1 + exp(−yz)) for labels y = ±1."""

    def __init__(self, y: ArrayLike, weight: ArrayLike) -> None:
        super().__init__(y, weight)
        self.targets = signs(self.targets)

    def __call__(self, z: ArrayLike) -> float:
        """Return the weighted sum."""
        margins = self.targets * flat(z)
        return self.total(np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0))

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return np.asarray(-self.weights * self.targets * expit(-self.targets * z))

    def curvature(self, z: Array) -> Array:
        """Return w·p·(1 − p)."""
        unlikely = expit(-np.abs(z))
        return np.asarray(self.weights * unlikely * (1 - unlikely))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Widen each margin, by Newton's method."""
        margins, pulls = self.targets * x, self.weighted_steps(steps)
        in_chunks(_widen_margins, len(margins), margins, pulls, cost=200)
        return np.asarray(self.targets * margins)

    def conjugate(self, y: Array) -> float:
        """Return the negative entropy of the probabilities −y·target / w."""
        slopes = self.unweighted(y)
        if slopes is None or np.abs(self.targets * slopes + 0.5).max() > 0.5 + self.rounding:
            return np.inf
        wrong = (-self.targets * slopes).clip(0, 1)
        return -self.total(entr(wrong) + entr(1 - wrong))

    def gauge(self, y: Array) -> float:
        """Return the largest of those probabilities."""
        return largest_share(-self.targets * y, self.weights)


@compiled
def _widen_margins(start: int, stop: int, margins: Array, steps: Array) -> None:
    """Solve m − v = τ / (1 + eᵐ) in place.

    The equation is convex below zero and concave above, so Newton's method converges from any
    point between zero and the root.
    """
    for i in range(max(start, 0), stop):
        given, step = margins[i], steps[i]
        margin = min(max(given, 0.0), given + step)
        for _ in range(100):
            slope = 1 / (1 + np.exp(margin))
            change = (given + step * slope - margin) / (1 + step * slope * (1 - slope))
            margin += change
            if abs(change) <= 1e-8:
                break
        margins[i] = margin
