"""Homogeneous polynomials that vanish on samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from proxfuse import Array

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

    def fit(self, weights: Array) -> tuple[Array, Array]:
        """Minimise Σ w·(bᵀφ)² / Σ w·‖∇bᵀφ‖², which is about the mean squared distance (Taubin).

        Returns every stationary value of that ratio, ascending, and the best b.
        """
        misfit = (self.values.T * weights) @ self.values
        slopes = (self.gradients * np.sqrt(weights)[:, None, None]).reshape(-1, len(misfit))
        # Dividing by the sum keeps the pencil definite, though a constant feature has no slope.
        total = misfit + slopes.T @ slopes
        total += _RIDGE * (total.trace() or 1.0) * np.eye(len(total))
        whiten = np.linalg.inv(np.linalg.cholesky(total))
        shares, vectors = np.linalg.eigh(whiten @ (slopes.T @ slopes) @ whiten.T)
        return 1 / shares[::-1].clip(_RIDGE, 1 - _RIDGE) - 1, whiten.T @ vectors[:, -1]
