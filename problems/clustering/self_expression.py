"""Writing each sample as a combination of the others, with λ chosen from the data."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import ADMM, Array, Engine, solve, unit_rows

from ..checks import check_lam
from ..specs.low_rank_representation import low_rank_coefficients, low_rank_representation_problem
from ..specs.sparse_representation import representable, sparse_representation_problem

# An affinity needs the pattern of the coefficients, not their digits.
_SPARSE_TOL, _LOW_RANK_TOL = 5e-2, 1e-3
# With no term for gross errors, a much larger α begins to fit the noise.
_LASSO_ALPHA = 20
# Of the λ at which a singular value of median size, which is noise, is reproduced exactly.
_LOW_RANK_SHARE = 0.5
_LEAST_LOW_RANK_LAM = 5.0  # Over √N. In a few dimensions the median is signal, and must be kept.


def sparse_representation(X: ArrayLike, lam: float | None = None) -> Array:
    """Return the N × N solution of `sparse_representation_problem` for the unit rows of ``X``.

    By default ``lam`` is a twentieth of the median cosine between a sample and its nearest. More
    than 5,000 samples are refused.

    Examples
    --------
    >>> sparse_representation([[1.0, 0.0], [2.0, 0.0], [0.0, 1.0]]).round(1) > 0
    array([[False,  True, False],
           [ True, False, False],
           [False, False, False]])
    """
    rows = _checked_rows(X, lam)
    problem = sparse_representation_problem(rows, lam or sparse_lam(rows, _LASSO_ALPHA))
    return np.asarray(solve(problem, ADMM(), tol=_SPARSE_TOL).x)


def low_rank_representation(
    X: ArrayLike, lam: float | None = None, solver: Engine | None = None
) -> Array:
    """Return the N × N matrix C of `low_rank_representation_problem` for the unit rows of ``X``.

    By default ``lam`` is half of that which would reproduce the noise. More than 5,000 samples are
    refused.

    Examples
    --------
    >>> abs(low_rank_representation([[1.0, 0.0], [2.0, 0.0], [0.0, 1.0]])).round(1)
    array([[0.5, 0.5, 0. ],
           [0.5, 0.5, 0. ],
           [0. , 0. , 1. ]])
    """
    rows = _checked_rows(X, lam)
    problem = low_rank_representation_problem(rows, lam or low_rank_lam(rows))
    return low_rank_coefficients(rows, solve(problem, solver, tol=_LOW_RANK_TOL).x)


def sparse_lam(rows: Array, alpha: float) -> float:
    """Return 1/α of the λ at which a typical sample uses no other."""
    products = np.abs(rows @ rows.T)
    np.fill_diagonal(products, 0)
    return (float(np.median(products.max(axis=0))) or 1.0) / alpha


def low_rank_lam(rows: Array) -> float:
    """Return the default λ of `low_rank_representation` for unit rows."""
    values = np.linalg.svdvals(rows)
    values = values[values >= values[0] * max(rows.shape) * np.finfo(float).eps]
    noise_lam = np.sqrt(len(values)) / (np.median(values) or 1.0)
    return float(max(_LOW_RANK_SHARE * noise_lam, _LEAST_LOW_RANK_LAM) / np.sqrt(len(rows)))


def _checked_rows(X: ArrayLike, lam: float | None) -> Array:
    check_lam(lam)
    return unit_rows(representable(X).astype(np.float64))
