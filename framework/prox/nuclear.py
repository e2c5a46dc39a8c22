"""The sum of singular values."""

from contextlib import suppress
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat, non_negative, norm
from .base import Prox

# From this size on, so many steps on a twelfth of the columns cost less than all the eigenvectors.
_PARTIAL_SIZE, _PARTIAL_STEPS, _PARTIAL_SHARE = 150, 10, 12


class Nuclear(Prox):
    """weight·‖X − centre‖∗, the sum of singular values. Its prox lowers the rank of X − centre.

    Parameters
    ----------
    shape : tuple of int
        Of the matrix X.
    weight : float, default 1
    centre : float or array_like of that shape, default 0

    Examples
    --------
    >>> Nuclear((2, 2)).prox([[3.0, 0.0], [0.0, 0.5]], 1.0)
    array([[2., 0.],
           [0., 0.]])
    """

    def __init__(
        self, shape: tuple[int, ...], weight: float = 1.0, centre: ArrayLike = 0.0
    ) -> None:
        super().__init__()
        self.shape, self.centre = tuple(shape), finite_array(centre, "centre")
        if len(shape) != 2 or self.centre.shape not in {(), self.shape}:
            raise ValueError(
                f"Nuclear needs the shape of a matrix, and a centre of that shape or a number, "
                f"not {shape} and {self.centre.shape}."
            )
        self.weight = float(non_negative(weight, "weight"))

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Refuse an array that is neither of this shape nor its flattening."""
        size = prod(self.shape)
        if shape not in {self.shape, (size,), (size, 1)}:
            raise ValueError(f"Nuclear({self.shape}) cannot take an array of shape {shape}.")
        return self

    def __call__(self, x: ArrayLike) -> float:
        """Return the weighted sum of the singular values."""
        matrix = flat(x).reshape(self.shape) - self.centre
        if not np.isfinite(matrix).all():  # LAPACK would raise, where the driver expects NaN.
            return np.nan
        return self.weight * float(np.linalg.svdvals(matrix).sum())

    def minimise(self, x: Array, steps: Array) -> Array:
        """Move each singular value towards zero by the weight times the step."""
        matrix = x.reshape(self.shape) - self.centre
        tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
        # The small Gram matrix is several times as fast as an SVD. It blurs only singular values
        # below 1e-8 of the largest, and so the result by no more than that.
        gram = tall.T @ tall
        if not np.isfinite(gram).all():
            return np.full(x.size, np.nan)
        threshold = self.weight * steps[0]
        squares, vectors = _eigenpairs_above(gram, threshold**2)
        shrunk = np.linalg.multi_dot([tall, vectors * (1 - threshold / squares**0.5), vectors.T])
        return flat((shrunk if tall is matrix else shrunk.T) + self.centre)

    def conjugate(self, y: Array) -> float:
        """Return ⟨y, centre⟩ if the spectral norm of y is within the weight, or else infinity."""
        if self._spectral_norm(y) > self.weight * (1 + self.rounding):
            return np.inf
        return float(np.sum(y.reshape(self.shape) * self.centre))

    def gauge(self, y: Array) -> float:
        """Return the spectral norm over the weight."""
        return self._spectral_norm(y) / self.weight if self.weight else 0.0

    def _spectral_norm(self, y: Array) -> float:
        matrix = y.reshape(self.shape)
        gram = matrix.T @ matrix if len(matrix) >= matrix.shape[1] else matrix @ matrix.T
        return float(np.linalg.eigvalsh(gram)[-1]) ** 0.5 if np.isfinite(gram).all() else np.inf


def _eigenpairs_above(gram: Array, least: float) -> tuple[Array, Array]:
    """Return all the eigenvalues above ``least``, and their vectors in columns.

    When they are few, subspace iteration finds them, and a Cholesky factorisation proves that what
    it leaves of the matrix has no other. Otherwise the whole matrix is decomposed.
    """
    size, width = len(gram), len(gram) // _PARTIAL_SHARE
    images = gram[:, np.argsort(-gram.diagonal())[:width]]
    for _ in range(_PARTIAL_STEPS if size >= _PARTIAL_SIZE else 0):
        basis = np.linalg.qr(images).Q
        images = gram @ basis
        values, rotation = np.linalg.eigh(basis.T @ images)
        if values[0] > least:
            break
        kept = rotation[:, values > least]
        values, vectors = values[values > least], basis @ kept
        if norm(images @ kept - vectors * values) <= size * np.finfo(float).eps * norm(values):
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(least * np.eye(size) - gram + vectors * values @ vectors.T)
                return values, vectors
            break
    values, vectors = np.linalg.eigh(gram)
    return values[values > least], vectors[:, values > least]
