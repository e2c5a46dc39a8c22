"""Exact projections on the simplex and the ℓ1 ball, which stand in for pyproximal's bisections."""

import numpy as np

from ..arrays import Array, flat
from .base import Constraint


class Simplex(Constraint):
    """The constraint x ≥ 0 with the sum ``radius`` along one axis of a matrix."""

    def __init__(self, shape: tuple[int, int], axis: int, radius: float) -> None:
        super().__init__()
        self.shape, self.axis, self.radius = shape, axis, radius

    def project(self, x: Array) -> Array:
        """Lower each vector by the one amount that leaves its positive part with the right sum."""
        rows = np.moveaxis(x.reshape(self.shape), self.axis, 1)
        excess = np.sort(rows)[:, ::-1].cumsum(axis=1) - self.radius
        shifts = (excess / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
        return flat(np.moveaxis(np.maximum(rows - shifts, 0), 1, self.axis))

    def conjugate(self, y: Array) -> float:
        """Return the radius times the sum of each vector's largest entry."""
        return self.radius * float(y.reshape(self.shape).max(axis=self.axis).sum())


class L1Ball(Constraint):
    """The constraint ‖x‖₁ ≤ radius, on real or complex entries."""

    def __init__(self, radius: float) -> None:
        super().__init__()
        self.radius = radius

    def project(self, x: Array) -> Array:
        """Project the magnitudes on the simplex, unless x is inside."""
        sizes = np.abs(x)
        if sizes.sum() <= self.radius:
            return x
        return np.asarray(np.sign(x) * Simplex((1, x.size), 1, self.radius).project(sizes))

    def conjugate(self, y: Array) -> float:
        """Return the radius times the largest magnitude."""
        return self.radius * float(np.abs(y).max())
