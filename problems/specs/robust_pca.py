"""Candès, Li, Ma and Wright's principal component pursuit: low rank plus sparse errors."""

from numpy.typing import ArrayLike

from proxfuse import L1, Nuclear, Problem, Term, finite_array, non_negative


def robust_pca_problem(X: ArrayLike, lam: ArrayLike | None = None) -> Problem:
    """Minimise ‖X − E‖∗ + lam·Σ |Eᵢⱼ|. The solution is E, and X − E is the low-rank part.

    Parameters
    ----------
    X : array_like, shape (N, D)
    lam : float or array_like of shape (N, D), default 1 / √max(N, D)
        An entry whose ``lam`` is zero counts as missing.

    Examples
    --------
    >>> import numpy as np
    >>> from proxfuse import solve
    >>> X = np.ones((8, 8))
    >>> X[2, 3] += 5
    >>> np.argwhere(solve(robust_pca_problem(X)).x.round(3)).tolist()
    [[2, 3]]
    """
    X = finite_array(X, "X", ndim=2)
    lam = non_negative(max(*X.shape, 1) ** -0.5 if lam is None else lam, "lam")
    return Problem(X.shape, terms=[Term(Nuclear(X.shape, centre=X)), Term(L1(lam))], dtype=X.dtype)
