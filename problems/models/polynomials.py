"""Polynomials that vanish on samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from proxfuse import Array, unit_rows

from ..pipeline.moments import NEGLIGIBLE

_RIDGE = 1e-12  # Keeps the fit defined where the samples do not span the space.


@dataclass(frozen=True)
class Lifted:
    """Features φ(x) of N samples and then their gradients, as ``rows`` of shape (N, 1 + D, M)."""

    rows: Array

    @property
    def values(self) -> Array:
        """The features, of shape (N, M)."""
        return self.rows[:, 0]

    @property
    def gradients(self) -> Array:
        """Their gradients, of shape (N, D, M)."""
        return self.rows[:, 1:]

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
        return cls(np.stack([table[:, axes, powers].prod(axis=2), *gradients], axis=1))

    @classmethod
    def quadratic(cls, Z: Array, features: Callable[[Array], Array]) -> Self:
        """Lift samples by a map of degree two, for which central differences are exact."""
        slopes = [(features(Z + step) - features(Z - step)) / 2 for step in np.eye(Z.shape[1])]
        return cls(np.stack([features(Z), *slopes], axis=1))

    def moments(self, weights: Array) -> Array:
        """Return Σ w·φφᵀ and Σ w·∇φᵀ∇φ for each row of weights: shape (n_rows, 2, M, M)."""
        moments = np.empty((len(weights), 2, *2 * self.values.shape[1:]))
        for pair, row in zip(moments, weights, strict=True):
            members = np.flatnonzero(row > NEGLIGIBLE)
            scaled = self.rows[members] * np.sqrt(row[members])[:, None, None]
            values, slopes = scaled[:, 0], scaled[:, 1:].reshape(-1, scaled.shape[2])
            pair[:] = values.T @ values, slopes.T @ slopes
        return moments

    def distances(self, coefficients: Array) -> Array:
        """Return |p| / ‖∇p‖, the distance to p = 0 to first order, with a row for each p."""
        values, *slopes = (coefficients @ part.T for part in self.rows.swapaxes(0, 1))
        squares = np.full(values.shape, _RIDGE**2)
        for slope in slopes:  # In place, as there may be thousands of polynomials.
            squares += np.square(slope, out=slope)
        return np.asarray(np.divide(np.abs(values, out=values), np.sqrt(squares, out=squares)))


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
