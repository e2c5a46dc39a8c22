"""What the engines may ask of an operator, beyond its products."""

from collections.abc import Callable, Hashable
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
import pylops
from scipy.sparse.linalg import LinearOperator, eigsh

from ..arrays import Array, per_entry
from .gram import Gram

# Lanczos approaches the largest eigenvalue from below, so it is run roughly and padded.
_LANCZOS_TOLERANCE = 0.02
_LANCZOS_MARGIN = 1.05


def largest_eigenvalue(product: Callable[[Array], Array], size: int) -> float:
    """Return a value a little above the largest eigenvalue of a symmetric matrix."""
    matrix = LinearOperator((size, size), product, dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    return _LANCZOS_MARGIN * float(eigsh(matrix, 1, v0=start, ncv=10, tol=_LANCZOS_TOLERANCE)[0][0])


class Operator(pylops.LinearOperator):
    """A real pylops operator on flat arrays, which may know more about its own structure.

    A subclass defines `times` and `transpose_times`. Wherever a method takes ``weights``, they are
    the diagonal of a matrix W, with one value for each equal slice of the output.

    Parameters
    ----------
    dims, dimsd : tuple of int
        The shapes of x and of Kx.

    Examples
    --------
    >>> class Total(Operator):
    ...     def times(self, x):
    ...         return x.sum(keepdims=True)
    ...
    ...     def transpose_times(self, y):
    ...         return np.repeat(y, self.shape[1])
    >>> Total((3,), (1,)) @ np.ones(3)
    array([3.])
    """

    block_size: float = np.inf
    """Side of the dense blocks of `gram`; infinite if the operator has only its products."""

    row_energies: Array | None = None
    """The diagonal of KKᵀ, by rows, if that matrix is known to be diagonal."""

    pieces: tuple[tuple["Operator", slice], ...] = ()
    """With several unknowns, the operator on each, and that unknown's entries in x."""

    # Plain attributes, since pylops' checked properties slow small solves down.
    shape: tuple[int, int] = (0, 0)
    dims: tuple[int, ...] = ()
    dimsd: tuple[int, ...] = ()

    def __init__(self, dims: tuple[int, ...], dimsd: tuple[int, ...]) -> None:
        self.shape = int(prod(dimsd)), int(prod(dims))
        super().__init__(dtype=np.float64, dims=tuple(dims), dimsd=tuple(dimsd), forceflat=True)

    @cached_property
    def key(self) -> Hashable:
        """A value that only equal operators share, so that a factorisation can be reused."""
        return object()

    def times(self, x: Array) -> Array:
        """Return Kx, without the checks of ``matvec``."""
        raise NotImplementedError

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy, without the checks of ``rmatvec``."""
        raise NotImplementedError

    def _matvec(self, x: Array) -> Array:
        return self.times(x)

    def _rmatvec(self, y: Array) -> Array:
        return self.transpose_times(y)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Return the operator as it acts on an unknown of this shape."""
        return self

    def weighs(self, n_weights: int) -> bool:
        """Whether the methods below take this many weights."""
        return n_weights in (1, self.dimsd[0])

    def gram(self, weights: Array) -> Gram:
        """Return KᵀWK. Available if `block_size` is finite."""
        raise NotImplementedError

    def gram_diagonal(self, weights: Array) -> Array:
        """Return the diagonal of KᵀWK up to a common factor, or a single one if it is unknown."""
        return np.ones(1)

    def gram_times(self, weights: Array, x: Array) -> Array:
        """Return KᵀWKx."""
        return self.transpose_times(per_entry(weights, self.shape[0]) * self.times(x))

    def gram_bound(self, weights: Array) -> Gram:
        """Return a diagonal matrix that is at least KᵀWK."""
        diagonal, size = self.gram_diagonal(weights), self.shape[1]
        if not weights.any() or not diagonal.any():
            return Gram.of_diagonal(np.zeros(1))
        lengths = np.repeat(np.sqrt(np.where(diagonal > 0, diagonal, 1)), size // len(diagonal))
        largest = largest_eigenvalue(
            lambda x: self.gram_times(weights, x / lengths) / lengths, size
        )
        return Gram.of_diagonal(largest * diagonal)

    def snap(self, x: Array, target: Array) -> Array:
        """Move ``x`` so that Kx is zero where ``target`` is, if that is cheap; else return it."""
        return x
