"""How far predictions are from their targets: sums over entries, with a gradient and a prox."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..arrays import Array, flat, inner
from ..threads import compiled, in_chunks
from .base import Prox

# The logistic curvature vanishes far from the boundary, where a penalty must still be usable.
_LEAST_LOGISTIC_CURVATURE = 0.01


class Misfit(Prox):
    """weight · Σ ℓ(tᵢ, yᵢ) for predictions t. A subclass supplies ℓ."""

    peak_curvature: float
    """The largest second derivative of ℓ."""

    def __init__(self, targets: Array, weight: float) -> None:
        super().__init__(hasgrad=True)
        self.targets, self.weight, self.n_rows = flat(targets), weight, len(targets)
        self.vanishes = weight == 0

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse predictions that are not as many as the targets."""
        if np.prod(shape) != len(self.targets):
            raise ValueError(f"y has {len(self.targets)} values for predictions of shape {shape}.")
        return self

    def _entry_steps(self, steps: Array) -> Array:
        return np.repeat(steps * self.weight, len(self.targets) // len(steps))

    def _row_means(self, values: Array) -> Array:
        return np.asarray(values.reshape(self.n_rows, -1).mean(axis=1))


class SquareMisfit(Misfit):
    """ℓ = (t − y)²."""

    peak_curvature = 2.0

    def __call__(self, t: ArrayLike) -> float:
        """Return the weighted sum."""
        residuals = flat(t) - self.targets
        return self.weight * inner(residuals, residuals)

    def grad(self, t: Array) -> Array:
        """Return the gradient."""
        return np.asarray(2 * self.weight * (t - self.targets))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move towards the targets."""
        return np.asarray(self.targets + (x - self.targets) / (1 + 2 * self._entry_steps(steps)))

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the curvature times ``level``."""
        return np.array([2 * self.weight * level])


class HuberMisfit(Misfit):
    """ℓ = r² where the residual r = t − y is within ±δ, and 2δ|r| − δ² beyond."""

    peak_curvature = 2.0

    def __init__(self, targets: Array, weight: float, delta: float) -> None:
        super().__init__(targets, weight)
        self.delta = delta

    def __call__(self, t: ArrayLike) -> float:
        """Return the weighted sum."""
        residuals = flat(t) - self.targets
        clipped = residuals.clip(-self.delta, self.delta)
        return self.weight * inner(clipped, 2 * residuals - clipped)

    def grad(self, t: Array) -> Array:
        """Return the gradient."""
        return np.asarray(2 * self.weight * (t - self.targets).clip(-self.delta, self.delta))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move towards the targets, by no more than the largest slope allows."""
        pull = 2 * self._entry_steps(steps)
        residuals = (x - self.targets) / (1 + pull)
        return np.asarray(x - pull * residuals.clip(-self.delta, self.delta))

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the slope over the residual, times ``level``."""
        secants = self.delta / np.maximum(np.abs(z - self.targets), self.delta)
        return 2 * self.weight * level * self._row_means(secants)


class LogisticMisfit(Misfit):
    """ℓ = log(1 + exp(−yt)) for labels y = ±1."""

    peak_curvature = 0.25

    def __call__(self, t: ArrayLike) -> float:
        """Return the weighted sum."""
        return float(self.weight * np.logaddexp(0, -self.targets * flat(t)).sum())

    def grad(self, t: Array) -> Array:
        """Return the gradient."""
        return np.asarray(-self.weight * self.targets * expit(-self.targets * t))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Widen each margin, by Newton's method."""
        margins = self.targets * x
        in_chunks(_widen_margins, len(margins), margins, self._entry_steps(steps), cost=200)
        return np.asarray(self.targets * margins)

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the curvature times ``level``."""
        curvatures = np.maximum(expit(z) * expit(-z), _LEAST_LOGISTIC_CURVATURE)
        return self.weight * level * self._row_means(curvatures)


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
