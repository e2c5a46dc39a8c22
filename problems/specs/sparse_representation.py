"""Elhamifar and Vidal's sparse subspace clustering: each sample as a sum of a few others."""

from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import (
    L1,
    Array,
    Equals,
    Huber,
    LeastSquares,
    Problem,
    Term,
    finite_array,
    non_negative,
)

#: The coefficients fill an N × N matrix, and a solve holds over ten of those.
MAX_SAMPLES = 5000


def sparse_representation_problem(
    X: ArrayLike, lam: float, *, error_lam: float = np.inf, affine: bool = False
) -> Problem:
    """Minimise ½Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ − eⱼ‖² + lam·Σ |Cᵢⱼ| + error_lam·Σ ‖eⱼ‖₁ subject to Cⱼⱼ = 0.

    The best gross errors e for a given C leave Huber's loss, so C is the only unknown. It has shape
    (N, N), and its column j represents sample j.

    Parameters
    ----------
    X : array_like, shape (N, D)
        Up to 5,000 samples.
    lam : float
    error_lam : float, optional
        By default there are no gross errors.
    affine : bool, default False
        Also require Σᵢ Cᵢⱼ = 1, for subspaces that miss the origin.

    Examples
    --------
    >>> from proxfuse import solve
    >>> X = [[1.0, 0.0], [2.0, 0.0], [0.0, 1.0], [0.0, -1.0]]
    >>> solve(sparse_representation_problem(X, 0.01)).x.round(1)
    array([[ 0. ,  2. ,  0. ,  0. ],
           [ 0.5,  0. ,  0. ,  0. ],
           [ 0. ,  0. ,  0. , -1. ],
           [ 0. ,  0. , -1. ,  0. ]])
    """
    X = representable(X)
    loss = (
        LeastSquares(X.T, X.T, weight=0.5)
        if error_lam == np.inf
        else Huber(X.T, X.T, delta=error_lam, weight=0.5)
    )
    terms = [Term(HollowL1(non_negative(lam, "lam")))]
    if affine:
        terms.append(Term(Equals(1.0), np.ones((1, len(X)))))
    return Problem((len(X), len(X)), loss, terms)


def representable(X: ArrayLike) -> Array:
    """Return ``X`` as an array, unless its N × N coefficients would need too much memory."""
    samples = finite_array(X, "X", ndim=2)
    if not samples.size or len(samples) > MAX_SAMPLES:
        raise ValueError(
            f"A representation takes from 1 to {MAX_SAMPLES:,} samples, as it needs N × N memory, "
            f"but X has shape {samples.shape}. For more, represent a sample of the rows."
        )
    return samples


class HollowL1(L1):
    """The ℓ1 norm of a square matrix whose diagonal must be zero.

    As one function rather than two terms, it lets proximal gradient take a direct step.
    """

    def __call__(self, x: ArrayLike) -> float:
        """Return the norm, or infinity if the diagonal is not zero."""
        return np.inf if _diagonal(np.ravel(x)).any() else super().__call__(x)

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shrink the entries and clear the diagonal."""
        return _hollow(super().minimise(x, steps))

    def conjugate(self, y: Array) -> float | None:
        """Return that of the norm, off the diagonal."""
        return super().conjugate(_hollow(y.copy()))

    def gauge(self, y: Array) -> float:
        """Return that of the norm, off the diagonal."""
        return super().gauge(_hollow(y.copy()))

    def stiffness(self, z: Array, level: float) -> Array:
        """Return one penalty for all rows, which stays positive when the weight is zero."""
        return np.array([level])


def _hollow(entries: Array) -> Array:
    _diagonal(entries)[:] = 0
    return entries


def _diagonal(entries: Array) -> Array:
    return entries[:: isqrt(len(entries)) + 1]
