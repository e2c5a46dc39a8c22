"""Least squares on groups of samples, from the Gram matrices of their rows [φ, y].

Gram matrices add, so merging or cutting groups needs no further pass over the samples. No
product of two different outputs is needed, so a Gram matrix here is Σ φ·[φ, y]ᵀ, and below that
one row, [0, Σ y²].
"""

import numpy as np
from scipy.special import chdtri

from proxfuse import Array, Indices, compiled

from .noise import Noise

# Relative to the trace: just above rounding, so that an undetermined law gets the least norm.
RIDGE = 1e-13
# Most samples have no weight in most groups, and are skipped.
_WEIGHTLESS = 1e-20
# The share of Gaussian samples that is taken for outliers: those beyond 3.9 deviations.
_FALSE_ALARMS = 1e-4
# Each round of reweighting shrinks an inflated noise level by a good factor.
ROBUST_ROUNDS = 30


@compiled
def add_row(grams: Array, group: int, rows: Array, index: int, weight: float) -> None:
    """Add one of ``rows`` to a group's Gram matrix."""
    n_regressors, width = grams.shape[1] - 1, grams.shape[2]
    for a in range(n_regressors):
        factor = weight * rows[index, a]
        for b in range(width):
            grams[group, a, b] += factor * rows[index, b]
    for b in range(n_regressors, width):
        grams[group, n_regressors, b] += weight * rows[index, b] * rows[index, b]


@compiled
def group_grams(rows: Array, n_regressors: int, labels: Indices, n_groups: int) -> Array:
    """Return the Gram matrix of each group. Rows with a negative label belong to none."""
    grams = np.zeros((n_groups, n_regressors + 1, rows.shape[1]))
    for i in range(len(rows)):
        if labels[i] >= 0:
            add_row(grams, labels[i], rows, i, 1.0)
    return grams


@compiled
def weighted_grams(rows: Array, n_regressors: int, n_outputs: int, weights: Array) -> Array:
    """Return a Gram matrix for each row of ``weights``. Further columns of ``rows`` are ignored."""
    grams = np.zeros((len(weights), n_regressors + 1, n_regressors + n_outputs))
    for group in range(len(weights)):
        for i in range(len(rows)):
            if weights[group, i] > _WEIGHTLESS:
                add_row(grams, group, rows, i, weights[group, i])
    return grams


def least_squares(grams: Array) -> tuple[Array, Array]:
    """Return each group's law, (..., n_regressors, n_outputs), and its sums of squared errors."""
    n_regressors = grams.shape[-2] - 1
    normal, cross = grams[..., :-1, :n_regressors], grams[..., :-1, n_regressors:]
    ridge = RIDGE * (1 + np.einsum("...ii->...", normal))[..., None, None]
    laws = np.linalg.solve(normal + ridge * np.eye(n_regressors), cross)
    explained = np.einsum("...po,...po->...o", laws, cross + ridge * laws)
    return laws, grams[..., -1, n_regressors:] - explained


def pooling_losses(grams: Array, variance: Array) -> Array:
    """Return the fall in log-likelihood if groups i < j shared a law, and infinity elsewhere."""
    alone, pooled = least_squares(grams)[1], least_squares(grams[:, None] + grams)[1]
    losses = (pooled - alone[:, None] - alone) @ (0.5 / variance)
    return np.where(np.tri(len(grams), dtype=bool), np.inf, losses)


def outlier_distance(n_outputs: int) -> float:
    """Return the sum of squared errors, in noise variances, that Gaussian noise seldom exceeds."""
    return float(chdtri(n_outputs, _FALSE_ALARMS))


def single_law(regressors: Array, Y: Array, robust: bool, floor: float) -> tuple[Array, Array]:
    """Fit one law to all samples. Return it and the noise variance, which is at least ``floor``."""
    rows, weights = np.column_stack([regressors, Y]), np.ones(len(Y))
    for _ in range(ROBUST_ROUNDS if robust else 1):
        gram = (regressors.T * weights) @ rows
        law = least_squares(np.pad(gram, [(0, 1), (0, 0)]))[0]
        errors = Y - regressors @ law
        variance, weights, _ = Noise.fit(errors, weights, robust, floor)
    return law, variance
