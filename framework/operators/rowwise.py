"""Products of each sample with its own parameters."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat
from ..threads import compiled, in_chunks, unrolled
from .base import Operator
from .gram import Gram


class Rowwise(Operator):
    """Each row of regressors times the matching row of the unknown: θ ↦ (φₖᵀθₖ)ₖ.

    Parameters
    ----------
    regressors : array_like, shape (n_samples, n_regressors)
    n_outputs : int, default 1
        With several, θₖ is a matrix of that many columns. A `Problem` sets it from its shape.

    Examples
    --------
    >>> Rowwise([[1, 2], [3, 4]]) @ np.array([1.0, 1.0, 0.0, 1.0])
    array([3., 4.])
    """

    def __init__(self, regressors: ArrayLike, n_outputs: int = 1) -> None:
        given = finite_array(regressors, "The regressors", ndim=2)
        self.regressors, self.n_outputs = given.astype(np.float64, copy=False), n_outputs
        self.block_size = given.shape[1]
        self.row_energies: Array = np.einsum("ij,ij->i", self.regressors, self.regressors)
        super().__init__((*given.shape, n_outputs), (len(given), n_outputs))

    def times(self, x: Array) -> Array:
        """Return Kx."""
        return self._product(x, np.empty(self.shape[0]), adjoint=False)

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return self._product(y, np.empty(self.shape[1]), adjoint=True)

    def _product(self, given: Array, out: Array, adjoint: bool) -> Array:
        n_samples, width, n_outputs = self.dims
        arguments = self.regressors, flat(given), unrolled(width), unrolled(n_outputs), out
        kernel = _scale_rows if adjoint else _dot_rows
        in_chunks(kernel, n_samples, *arguments, cost=2 * width * n_outputs)
        return out

    def for_shape(self, shape: tuple[int, ...]) -> "Rowwise":
        """Take the number of outputs from the unknown's third axis."""
        if len(shape) == 3 and shape[2] != self.n_outputs and shape[:2] == self.regressors.shape:
            return Rowwise(self.regressors, shape[2])
        return self

    def gram(self, weights: Array) -> Gram:
        """Return the blocks wₖφₖφₖᵀ."""
        return Gram((self.regressors * weights[:, None])[:, :, None] * self.regressors[:, None])

    def gram_bound(self, weights: Array) -> Gram:
        """Return the blocks wₖ‖φₖ‖²·I."""
        return Gram.of_diagonal(weights * self.row_energies)


@compiled
def _dot_rows(
    start: int, stop: int, regressors: Array, x: Array, row: Sized, outputs: Sized, out: Array
) -> None:
    width, n_outputs = len(row), len(outputs)
    for k in range(max(start, 0), stop):
        for output in range(n_outputs):
            total = 0.0
            for c in range(width):
                total += regressors[k, c] * x[np.uintp((k * width + c) * n_outputs + output)]
            out[k * n_outputs + output] = total


@compiled
def _scale_rows(
    start: int, stop: int, regressors: Array, y: Array, row: Sized, outputs: Sized, out: Array
) -> None:
    width, n_outputs = len(row), len(outputs)
    for k in range(max(start, 0), stop):
        for output in range(n_outputs):
            factor = y[k * n_outputs + output]
            for c in range(width):
                out[np.uintp((k * width + c) * n_outputs + output)] = factor * regressors[k, c]
