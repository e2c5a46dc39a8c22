"""Polynomials that vanish on samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from proxfuse import Array, unit_rows

_RIDGE = 1e-12  # Keeps the fit defined where the samples do not span the space.


@dataclass(frozen=True)
class Lifted:
    """Features φ(x) of N samples, shape (N, M), and their gradients, shape (N, D, M)."""

    values: Array
    gradients: Array

    @classmethod
    def monomials(cls, Z: Array, degree: int) -> Self:
        """Lift samples to all the monomials of exactly this degree."""
        powers = PolynomialFeatures((degree, degree), include_bias=False).fit(Z).powers_
        table = Z[:, :, None] ** np.arange(degree + 1)
        axes = np.arange(Z.shape[1])
        gradients = [
            powers[:, axis] * table[:, axes, (powers - (axes == axis)).clip(0)].prod(axis=2)
            for axis in axes
        ]
        return cls(table[:, axes, powers].prod(axis=2), np.stack(gradients, axis=1))

    @classmethod
    def quadratic(cls, Z: Array, features: Callable[[Array], Array]) -> Self:
        """Lift samples by a map of degree two, for which central differences are exact."""
        slopes = [(features(Z + step) - features(Z - step)) / 2 for step in np.eye(Z.shape[1])]
        return cls(features(Z), np.stack(slopes, axis=1))

    def moments(self, weights: Array) -> Array:
        """Return Σ w·φφᵀ and Σ w·∇φᵀ∇φ for each row of weights: shape (n_rows, 2, M, M)."""
        slopes = self.gradients.reshape(-1, self.values.shape[1])
        repeated = weights.repeat(self.gradients.shape[1], axis=1)
        return np.array(
            [
                [(self.values.T * row) @ self.values, (slopes.T * spread) @ slopes]
                for row, spread in zip(weights, repeated, strict=True)
            ]
        )

    def distances(self, coefficients: Array) -> Array:
        """Return |p| / ‖∇p‖, the distance to p = 0 to first order, with a row for each p."""
        slopes = np.square(self.gradients.transpose(1, 0, 2) @ coefficients.T).sum(axis=0)
        return np.asarray(np.abs(self.values @ coefficients.T) / np.sqrt(slopes + _RIDGE**2)).T


def vanishing(moments: Array) -> tuple[Array, Array]:
    """Minimise Σ w·p² / Σ w·‖∇p‖² over p = bᵀφ, which is about the mean squared distance (Taubin).

    For each pair of `Lifted.moments`, return the stationary values, ascending, and the best b.
    """
    # The sum of the two is definite, though a constant feature has no slope.
    total, slopes = moments.sum(axis=1), moments[:, 1]
    ridges = _RIDGE * np.maximum(np.linalg.trace(total), _RIDGE)
    whiten = np.linalg.inv(
        np.linalg.cholesky(total + ridges[:, None, None] * np.eye(len(total[0])))
    )
    shares, vectors = np.linalg.eigh(whiten @ slopes @ whiten.mT)
    best = unit_rows((whiten.mT @ vectors)[:, :, -1])
    return 1 / shares[:, ::-1].clip(_RIDGE, 1 - _RIDGE) - 1, best
