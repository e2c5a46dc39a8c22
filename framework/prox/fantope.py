"""The convex hull of the orthogonal projectors of one rank."""

from math import prod
from typing import Self

import numpy as np

from ..arrays import Array, flat
from ..threads import compiled
from .base import Constraint


class Fantope(Constraint):
    """The constraint 0 ⪯ P ⪯ I, tr P = rank, on a symmetric matrix or on each of a stack.

    Parameters
    ----------
    size : int
        Each matrix is size × size.
    rank : float
        From 0 to ``size``.

    Examples
    --------
    >>> Fantope(2, rank=1).prox([[0.8, 0.0], [0.0, 0.4]], 1.0)
    array([[0.7, 0. ],
           [0. , 0.3]])
    """

    def __init__(self, size: int, rank: float) -> None:
        super().__init__()
        if size < 1 or not 0 <= rank <= size:
            raise ValueError(f"The rank must be from 0 to the matrices' size, {size}, not {rank}.")
        self.size, self.rank = size, rank

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an array that does not hold such matrices."""
        check_square_matrices(shape, self.size)
        return self

    def project(self, x: Array) -> Array:
        """Keep the eigenvectors of the symmetric part, and project its eigenvalues."""
        if not np.isfinite(x).all():  # LAPACK would raise, where the driver expects NaN.
            return x
        matrices = x.reshape(-1, self.size, self.size)
        values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
        return flat(vectors * _capped_simplex(values, float(self.rank))[:, None] @ vectors.mT)

    def conjugate(self, y: Array) -> float:
        """Return the sum of the ``rank`` largest eigenvalues of each symmetric part."""
        matrices = y.reshape(-1, self.size, self.size)
        shares = (self.rank - np.arange(self.size)[::-1]).clip(0, 1)
        return float((np.linalg.eigvalsh((matrices + matrices.mT) / 2) @ shares).sum())


def check_square_matrices(shape: tuple[int, ...], size: int) -> None:
    """Refuse a shape that does not end in size × size matrices, or in their flattening."""
    if shape[-2:] != (size, size) and prod(shape[-1:]) % size**2:
        raise ValueError(f"An array of shape {shape} does not hold {size} × {size} matrices.")


@compiled
def _capped_simplex(values: Array, total: float) -> Array:
    """Return clip(values − t, 0, 1), with the t for each row that gives it the sum ``total``.

    The rows are sorted. The sum falls piecewise linearly in t, with a knot where an entry leaves
    one and another where it reaches zero, so t is moved from knot to knot.
    """
    clipped, size = np.empty_like(values), values.shape[1]
    for k, row in enumerate(values):
        t, excess, n_left, n_reached = row[0] - 1, size - total, 1, 0
        while n_reached < size:
            leaves = n_left < size and row[n_left] - 1 <= row[n_reached]
            knot, slope = row[n_left] - 1 if leaves else row[n_reached], n_left - n_reached
            if slope * (knot - t) > excess:
                t += excess / slope
                break
            t, excess = knot, excess - slope * (knot - t)
            n_left, n_reached = n_left + leaves, n_reached + (not leaves)
        for i in range(size):
            clipped[k, i] = min(max(row[i] - t, 0.0), 1.0)
    return clipped
