"""The negative log-likelihood of several classes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, log_softmax, softmax, wrightomega

from ..arrays import Array, flat, largest_share
from ..operators.foreign import OperatorLike
from ..prox.base import Prox
from ..prox.misfits import Misfit
from .base import DataFit

_NEWTON_STEPS = 50


class Multinomial(DataFit):
    """Σ weight·(log Σₖ exp(zᵢₖ) − zᵢ,yᵢ) for the scores z = Ax: softmax cross-entropy.

    x has a column for each class.

    Parameters
    ----------
    A
        As for `LeastSquares`.
    y : array_like, shape (n_samples,) or (n_samples, n_classes)
        The classes' numbers from 0, or a row of probabilities for each sample.
    weight : float or array_like, shape (n_samples,), default 1

    Examples
    --------
    >>> round(Multinomial([[1.0]], [2])(np.zeros((1, 3))), 3)
    1.099
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        super().__init__(MultinomialMisfit(y, weight), A)


class MultinomialMisfit(Misfit):
    """Σ wᵢ·⟨yᵢ, −log softmax(zᵢ)⟩. Labels become rows of probabilities once z has a shape."""

    def __init__(self, y: ArrayLike, weight: ArrayLike) -> None:
        super().__init__(y, weight)
        targets = self._rows(self.targets)
        weights = self._rows(self.weights * np.ones(self.targets.size))
        if targets.shape[1] == 1:
            if (targets < 0).any() or (targets % 1).any():
                raise ValueError("Multinomial takes the classes' numbers in y: 0, 1, 2 and so on.")
        elif (targets < 0).any() or not np.allclose(targets.sum(axis=1), 1):
            raise ValueError("Multinomial takes rows of y that are probabilities, with the sum 1.")
        elif np.ptp(weights, axis=1).any():
            raise ValueError("Multinomial takes one weight for each sample, not for each class.")
        else:
            self.targets = flat(targets / targets.sum(axis=1, keepdims=True))

    def _rows(self, z: Array) -> Array:
        return z.reshape(self.n_rows, -1)

    def for_shape(self, shape: tuple[int, ...]) -> Prox:
        """Take the number of classes from the scores."""
        if self.targets.size > self.n_rows:
            return super().for_shape(shape)
        n_classes = max(int(self.targets.max()) + 1, 2)
        if len(shape) != 2 or shape[0] != self.n_rows or shape[1] < n_classes:
            raise ValueError(
                f"Multinomial needs scores for {self.n_rows} samples and at least {n_classes} "
                f"classes, but Ax has shape {shape}. Give x a column for each class."
            )
        indicators = (self.targets[:, None] == np.arange(shape[1])).astype(self.dtype)
        return MultinomialMisfit(
            indicators, self.weights[0] if len(self.weights) == 1 else self.weights
        )

    def __call__(self, z: ArrayLike) -> float:
        """Return the weighted sum."""
        return -self.total(self.targets * log_softmax(self._rows(flat(z)), axis=1).ravel())

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        return np.asarray(self.weights * (softmax(self._rows(z), axis=1).ravel() - self.targets))

    def curvature(self, z: Array) -> Array:
        """Return 2w·p·(1 − p), which is above w·(diag p − ppᵀ) by Gershgorin's theorem."""
        chances = softmax(self._rows(z), axis=1).ravel()
        return np.asarray(2 * self.weights * chances * (1 - chances))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Solve z + τ·softmax(z) = x + τy, with one τ for each row.

        With Wright's function ω, τ·softmax(z) = ω(x + τy − s) for the s at which that sums to τ.
        The sum is convex in s, so Newton's method rises to s from where one class has all of τ.
        """
        pulls = self._rows(self.weighted_steps(steps))[:, :1]
        pulls = np.maximum(pulls, 1e-200)
        right = self._rows(x) + pulls * self._rows(self.targets)
        shift = right.max(axis=1, keepdims=True) - pulls - np.log(pulls)
        for _ in range(_NEWTON_STEPS):
            moves = wrightomega(right - shift)
            change = (moves.sum(axis=1) - pulls[:, 0]) / (moves / (1 + moves)).sum(axis=1)
            shift += change[:, None]
            if not (np.abs(change) > 1e-7 * (1 + pulls[:, 0])).any():
                break
        return flat(right - moves * (1 - change[:, None] / (1 + moves)))

    def conjugate(self, y: Array) -> float:
        """Return the negative entropy of target + y / w, if each of its rows is a distribution."""
        slopes = self.unweighted(y)
        if slopes is None or np.abs(self._rows(slopes).sum(axis=1)).max() > self.rounding:
            return np.inf
        chances = self.targets + slopes
        return (
            np.inf if chances.min() < -self.rounding else -self.total(entr(np.maximum(chances, 0)))
        )

    def gauge(self, y: Array) -> float:
        """Return the least factor that keeps those probabilities from being negative."""
        return largest_share(-y, self.weights * self.targets)
