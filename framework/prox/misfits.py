"""How far predictions are from their targets: weighted sums over entries."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import (
    Array,
    broadcast,
    finite_array,
    flat,
    inner,
    largest_share,
    non_negative,
    per_entry,
)
from .base import Prox
from .smooth import Smooth


class Misfit(Smooth):
    """Σ wᵢ·ℓ(zᵢ, yᵢ) for predictions z and targets y. A subclass supplies ℓ.

    Parameters
    ----------
    y, weight
        As for `LeastSquares`. A masked target gets the weight zero.

    Attributes
    ----------
    targets : ndarray
        Flat.
    weights : ndarray
        One for all targets, or one for each.

    Examples
    --------
    >>> class Quartic(Misfit):
    ...     def __call__(self, z):
    ...         return self.total((z - self.targets) ** 4)
    >>> Quartic([1.0, 2.0], weight=[1.0, 3.0])(np.zeros(2))
    49.0
    """

    def __init__(self, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        super().__init__()
        weights, present = non_negative(weight, "weight"), None
        if isinstance(y, np.ma.MaskedArray):  # Any target that is present is a valid filling.
            y, present = y.filled(y.compressed()[:1].sum()), ~np.ma.getmaskarray(y).ravel()
        targets = np.atleast_1d(finite_array(y, "y"))
        if weights.ndim and weights.shape == targets.shape[: weights.ndim]:
            weights = np.repeat(weights, targets.size // max(weights.size, 1))
        elif weights.ndim:
            weights = broadcast(weights, targets.shape, "weight")
        self.weights: Array = flat(weights) if present is None else weights * present
        self.targets, self.shape, self.dtype = flat(targets), targets.shape, targets.dtype
        self.n_rows = len(targets)

    def for_shape(self, shape: tuple[int, ...]) -> Prox:
        """Refuse predictions that do not match the targets."""
        check_predictions(shape, self.shape)
        return self

    def total(self, values: Array) -> float:
        """Return the weighted sum of a value for each entry."""
        if len(self.weights) == 1:
            return float(self.weights[0] * values.sum())
        return inner(self.weights, np.where(self.weights > 0, values, 0.0))

    def weighted_steps(self, steps: Array) -> Array:
        """Return w·τ for each entry: the step of the unweighted ℓ."""
        return np.multiply(
            self.weights, per_entry(steps, self.targets.size), out=np.empty(self.targets.size)
        )

    def unweighted(self, y: Array) -> Array | None:
        """Return y / w, or None if y is not zero where w is: (w·ℓ)*(y) = w·ℓ*(y / w)."""
        if self.weights.all():
            return np.asarray(y / self.weights)
        if np.abs(y * (self.weights == 0)).max() > self.rounding * np.abs(y).max():
            return None
        return np.asarray(y / np.where(self.weights > 0, self.weights, np.inf))


def check_predictions(predictions: tuple[int, ...], targets: tuple[int, ...]) -> None:
    """Refuse predictions that are not as many as the targets, or are their transpose."""
    if predictions == targets:
        return
    made, wanted = (tuple(n for n in shape if n > 1) for shape in (predictions, targets))
    if prod(made) != prod(wanted) or (len(made) == len(wanted) and made != wanted):
        raise ValueError(
            f"A makes predictions of shape {predictions}, but y has shape {targets}. "
            "They need the same number of samples."
        )


class SquareMisfit(Misfit):
    """ℓ = (z − y)²."""

    is_quadratic = True

    def __call__(self, z: ArrayLike) -> float:
        """Return the weighted sum."""
        return self.total((flat(z) - self.targets) ** 2)

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return np.asarray(2 * self.weights * (z - self.targets))

    def curvature(self, z: Array) -> Array:
        """Return twice the weights."""
        return 2 * self.weights

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move towards the targets."""
        pull = 2 * self.weighted_steps(steps)
        return np.asarray(self.targets + (x - self.targets) / (1 + pull))

    def conjugate(self, y: Array) -> float:
        """Return Σ w·(u·y + u²/4) for u = y / w."""
        slopes = self.unweighted(y)
        return np.inf if slopes is None else self.total(slopes * (self.targets + slopes / 4))


class HuberMisfit(Misfit):
    """ℓ = r² where the residual r = z − y is within ±δ, and 2δ|r| − δ² beyond."""

    def __init__(self, y: ArrayLike, weight: ArrayLike, delta: float) -> None:
        super().__init__(y, weight)
        if not delta > 0:
            raise ValueError(f"delta must be positive, not {delta}.")
        self.delta = float(delta)

    def __call__(self, z: ArrayLike) -> float:
        """Return the weighted sum."""
        residuals = flat(z) - self.targets
        clipped = residuals.clip(-self.delta, self.delta)
        return self.total(clipped * (2 * residuals - clipped))

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return np.asarray(2 * self.weights * (z - self.targets).clip(-self.delta, self.delta))

    def curvature(self, z: Array) -> Array:
        """Return twice the weights within ±δ, and zero beyond."""
        return np.asarray(2 * self.weights * (np.abs(z - self.targets) <= self.delta))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move towards the targets, by no more than the largest slope allows."""
        pull = 2 * self.weighted_steps(steps)
        residuals = (x - self.targets) / (1 + pull)
        return np.asarray(x - pull * residuals.clip(-self.delta, self.delta))

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the slope over the residual, times ``level``."""
        secants = self.weights / np.maximum(np.abs(z - self.targets) / self.delta, 1)
        return np.asarray(2 * level * secants.reshape(self.n_rows, -1).mean(axis=1))

    def conjugate(self, y: Array) -> float:
        """Return the conjugate of the squares, where no slope is beyond 2δ."""
        slopes = self.unweighted(y)
        if slopes is None or self.gauge(y) > 1 + self.rounding:
            return np.inf
        return self.total(slopes * (self.targets + slopes / 4))

    def gauge(self, y: Array) -> float:
        """Return the largest slope over 2δ."""
        return largest_share(np.abs(y), 2 * self.delta * self.weights)
