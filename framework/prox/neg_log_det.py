"""The log-determinant barrier."""

from copy import copy
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, norm
from .base import Prox
from .fantope import check_square_matrices


class NegLogDet(Prox):
    """Σ −log det Xₖ over one matrix or a stack, each symmetric and positive definite.

    Parameters
    ----------
    size : int
        Each matrix is size × size.

    Examples
    --------
    >>> NegLogDet(2).prox([[1.0, 0.0], [0.0, -1.0]], 2.0)
    array([[2., 0.],
           [0., 1.]])
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        if not (isinstance(size, int | np.integer) and size > 0):
            raise ValueError(f"NegLogDet needs the side of the matrices, not {size!r}.")
        self.size = size

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Count the matrices, each of which may have its own step."""
        check_square_matrices(shape, self.size)
        fitted = copy(self)
        fitted.n_rows = prod(shape) // self.size**2
        return fitted

    def _symmetric(self, x: Array) -> Array:
        matrices = x.reshape(-1, self.size, self.size)
        return np.asarray((matrices + matrices.mT) / 2)

    def __call__(self, x: ArrayLike) -> float:
        """Return the sum, or infinity."""
        matrices = self._symmetric(flat(x))
        if not np.isfinite(matrices).all():  # LAPACK would raise, where the driver expects NaN.
            return np.nan
        values = np.linalg.eigvalsh(matrices)
        if values.min() <= 0 or norm(flat(x) - matrices.ravel()) > 1e-9 * norm(matrices):
            return np.inf
        return -float(np.log(values).sum())

    def minimise(self, x: Array, steps: Array) -> Array:
        """Replace each eigenvalue v of the symmetric part by the positive root of t² − vt = τ."""
        if not np.isfinite(x).all():
            return x
        values, vectors = np.linalg.eigh(self._symmetric(x))
        larger = (np.abs(values) + np.sqrt(values**2 + 4 * steps[:, None])) / 2
        roots = np.where(values > 0, larger, steps[:, None] / larger)
        return flat(self._symmetric(vectors * roots[:, None] @ vectors.mT))

    def conjugate(self, y: Array) -> float:
        """Return Σ −log det(−Yₖ) − size, for the symmetric part of each Yₖ."""
        return self(-self._symmetric(y)) - y.size / self.size
