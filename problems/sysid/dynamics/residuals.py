"""Tests of a model's one-step residuals against their own past and against the inputs."""

import numpy as np
from scipy.special import chdtrc, ndtr

from proxfuse import Array

from ..delays import lagged_products
from .model import Dynamics
from .runs import Runs

# Residuals are tested over this many lags, at this level.
_TESTED_LAGS, SIGNIFICANCE = 20, 0.01


def residuals_of(model: Dynamics, runs: Runs) -> Array:
    """Return the one-step errors, less their mean."""
    errors = runs.outputs - runs.ahead(model, 1)
    return np.asarray(errors - errors.mean(axis=0))


def is_white(model: Dynamics, runs: Runs) -> bool:
    """Tell whether the one-step errors of every output pass the Ljung–Box test."""
    return min(whiteness(residuals_of(model, runs))) > SIGNIFICANCE


def whiteness(residuals: Array) -> list[float]:
    """Return the p-value of the Ljung–Box test for each column."""
    count = len(residuals)
    lags = np.arange(1, min(_TESTED_LAGS, count // 2) + 1)
    squares = _autocorrelations(residuals, len(lags)) ** 2
    return list(map(float, chdtrc(len(lags), count * (count + 2) * squares @ (1 / (count - lags)))))


def independence(residuals: Array, u: Array, longest: int) -> float:
    """Return the p-value of the largest cross-correlation with an input, to beyond a lag.

    It has Bonferroni's correction, and Bartlett's variance for signals that are not white.
    """
    n_lags = longest + _TESTED_LAGS
    own = _autocorrelations(np.column_stack([u, residuals]), n_lags)
    variances = np.maximum(1 + 2 * own[1:] @ own[0], 1) / len(u)
    z = np.abs(_correlations(residuals, u, n_lags)) / np.sqrt(variances)
    return float(min(2 * z.size * ndtr(-z.max()), 1))


def _autocorrelations(columns: Array, n_lags: int) -> Array:
    return np.array([_correlations(column[:, None], column, n_lags)[1:, 0] for column in columns.T])


def _correlations(columns: Array, signal: Array, n_lags: int) -> Array:
    lengths = np.linalg.norm(columns, axis=0) * np.linalg.norm(signal)
    return np.asarray(lagged_products(columns, signal, n_lags + 1) / np.where(lengths, lengths, 1))
