"""Ohlsson and Ljung (8): one hyperplane, by a convex fit."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import LeastSquares, Problem, finite_array

from .sum_of_norms import normalisation


def hyperplane_problem(X: ArrayLike, a: ArrayLike) -> Problem:
    """Minimise Σ (bᵀxⱼ)² subject to aᵀb = 1. The solution is the normal b, of shape (D,).

    Parameters
    ----------
    X : array_like, shape (N, D)
    a : array_like, shape (D,)
        Any vector that is not orthogonal to the normal.

    Examples
    --------
    >>> from proxfuse import solve
    >>> solve(hyperplane_problem([[1.0, 1.0], [2.0, 2.0]], a=[1.0, 0.0])).x.round(3)
    array([ 1., -1.])
    """
    X = finite_array(X, "X", ndim=2)
    return Problem(
        shape=X.shape[1],
        loss=LeastSquares(X, np.zeros(len(X), X.dtype)),
        terms=[normalisation(a, X.shape[1])],
    )
