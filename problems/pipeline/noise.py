"""Noise: its robust scale, its heavy-tailed density, and the least that rounded data can show."""

from math import lgamma

import numpy as np
from scipy.special import chdtri

from proxfuse import Array

_PRIOR_RESIDUALS = 10.0
_LATTICE_TOL = 0.05  # Of a step. Wide enough for decimals that were stored in single precision.
_ON_LATTICE = 0.9  # The share of a rounded column's entries that must lie on its lattice.


def medians(rows: Array) -> Array:
    """Return the upper median of each row's numbers, or zero. Much faster than ``nanmedian``."""
    middle = np.count_nonzero(rows == rows, axis=-1, keepdims=True) // 2
    values = np.take_along_axis(np.sort(rows), middle, axis=-1)  # NaN sorts last.
    return np.asarray(np.nan_to_num(values[..., 0]))


def robust_variance(squares: Array, dof: float = 1) -> Array:
    """Estimate σ² from the median, along the last axis, of values distributed as σ²·χ²(dof).

    For squared residuals this is the square of the scaled median absolute deviation. NaN is
    skipped.

    Examples
    --------
    >>> errors = np.append(np.random.default_rng(0).normal(0, 2, 9999), 1e9)
    >>> float(robust_variance(errors**2).round())
    4.0
    """
    return np.asarray(medians(squares) / chdtri(dof, 0.5))


def pooled_variances(variances: Array, n_residuals: Array, typical: float) -> Array:
    """Draw variances towards a ``typical`` one, as a log-normal prior worth a few residuals does.

    Each component keeps its own noise, but none collapses on a few samples that it fits exactly.
    """
    return np.asarray(
        variances * (typical / variances) ** (1 / (1 + n_residuals / _PRIOR_RESIDUALS))
    )


def rounding_variances(X: Array) -> Array:
    """Return step²/12 for each column that was rounded to a step, and zero for the others.

    The step is the least gap between values that occur twice. NaN is skipped.

    Examples
    --------
    >>> rounding_variances(np.array([[0, 0.1], [0, 0.37], [6, 0.5], [6, 0.93], [18, 0.2]]))
    array([3., 0.])
    """
    variances = np.zeros(X.shape[1])
    for column, entries in enumerate(X.T):
        values, counts = np.unique(entries[np.isfinite(entries)].astype(float), return_counts=True)
        if len(levels := values[counts > 1]) > 1:
            step = np.diff(levels).min()
            steps = (values - levels[np.searchsorted(levels[1:], values)]) / step
            is_whole = np.abs(steps - steps.round()) < _LATTICE_TOL
            is_alone = np.append(np.diff(values) > step / 2, True) | (counts > 1)
            if counts @ (is_whole & is_alone) > _ON_LATTICE * counts.sum():
                variances[column] = step * step / 12
    return variances


def student_log_density(distances: Array, n_axes: int, dof: float) -> Array:
    """Return the log-density of the standard Student t at squared distances from its centre."""
    constant = lgamma((dof + n_axes) / 2) - lgamma(dof / 2) - n_axes / 2 * np.log(dof * np.pi)
    return np.asarray(constant - (dof + n_axes) / 2 * np.log1p(distances / dof))


def student_weights(distances: Array, n_axes: int, dof: float) -> Array:
    """Return the weights under which least squares raises `student_log_density`."""
    return np.asarray((dof + n_axes) / (dof + distances))
