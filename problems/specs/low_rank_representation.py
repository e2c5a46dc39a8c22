"""Liu, Lin and Yu's low-rank representation: all samples as sums of the others, at low rank."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from proxfuse import Array, GroupL2, Nuclear, Problem, Term, finite_array, non_negative

from .sparse_representation import representable


def low_rank_representation_problem(X: ArrayLike, lam: float) -> Problem:
    """Minimise ‖C‖∗ + lam·Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ‖₂, without forming the N × N matrix C.

    With the thin decomposition X = UΣVᵀ of rank r, the best C has its columns in the span of U. So
    Cᵀ = (U − R)·Uᵀ, and the problem is to minimise ‖U − R‖∗ + lam·Σ ‖RⱼΣ‖₂. The solution is R, of
    shape (N, r), and `low_rank_coefficients` turns it into C.

    Parameters
    ----------
    X : array_like, shape (N, D)
        For affine subspaces, append a constant column.
    lam : float

    Examples
    --------
    >>> from proxfuse import solve
    >>> X = [[1.0, 0.0], [2.0, 0.0], [0.0, 1.0], [0.0, -1.0]]
    >>> R = solve(low_rank_representation_problem(X, 10.0)).x
    >>> abs(low_rank_coefficients(X, R)).round(1)
    array([[0.2, 0.4, 0. , 0. ],
           [0.4, 0.8, 0. , 0. ],
           [0. , 0. , 0.5, 0.5],
           [0. , 0. , 0.5, 0.5]])
    """
    U, values = _thin_svd(X)
    errors = GroupL2(np.full(len(U), non_negative(lam, "lam")))
    return Problem(
        shape=U.shape,
        terms=[
            Term(Nuclear(U.shape, centre=U)),
            Term(errors, diags_array(np.tile(values, len(U)))),
        ],
    )


def low_rank_coefficients(X: ArrayLike, R: ArrayLike) -> Array:
    """Return the N × N matrix C for the solution R of `low_rank_representation_problem`.

    Examples
    --------
    >>> low_rank_coefficients([[1.0], [1.0]], [[0.0], [0.0]])
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """
    U, _ = _thin_svd(representable(X))
    return np.asarray(U @ (U - R).T)


def _thin_svd(X: ArrayLike) -> tuple[Array, Array]:
    """Return U and the diagonal of Σ, without the singular values that are rounding error."""
    X = finite_array(X, "X", ndim=2)
    if not X.any():
        raise ValueError("X is empty or all zero, so there is nothing to represent.")
    U, values, _ = np.linalg.svd(X.astype(np.float64), full_matrices=False)
    kept = values > values[0] * max(X.shape) * np.finfo(float).eps
    return U[:, kept], values[kept]
