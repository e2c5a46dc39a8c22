"""Least squares on groups of samples, from the Gram matrices of their rows [φ, y].

Gram matrices add, so merging or cutting groups needs no further pass over the samples.
"""

from math import lgamma

import numpy as np

from proxfuse import Array, Indices, compiled

# Relative to the trace: just above rounding, so that an undetermined law gets the least norm.
RIDGE = 1e-13
# Student's t with so few degrees of freedom withstands a quarter of gross outliers.
STUDENT_DOF = 3.0
# Each round of reweighting shrinks an inflated noise level by a good factor.
_ROBUST_ROUNDS = 30


@compiled
def group_grams(rows: Array, labels: Indices, n_groups: int) -> Array:
    """Return Σ row·rowᵀ over each group. Rows with a negative label belong to none."""
    width = rows.shape[1]
    grams = np.zeros((n_groups, width, width))
    for i in range(len(rows)):
        if labels[i] >= 0:
            for a in range(width):
                for b in range(width):
                    grams[labels[i], a, b] += rows[i, a] * rows[i, b]
    return grams


def least_squares(grams: Array, n_regressors: int) -> tuple[Array, Array]:
    """Return each group's law, (..., n_regressors, n_outputs), and its sums of squared errors."""
    normal = grams[..., :n_regressors, :n_regressors]
    cross = grams[..., :n_regressors, n_regressors:]
    ridge = RIDGE * (1 + np.einsum("...ii->...", normal))[..., None, None]
    laws = np.linalg.solve(normal + ridge * np.eye(n_regressors), cross)
    explained = np.einsum("...po,...po->...o", laws, cross + ridge * laws)
    return laws, np.einsum("...oo->...o", grams[..., n_regressors:, n_regressors:]) - explained


def student_weights(errors: Array, variance: Array) -> Array:
    """Return the weights under which least squares climbs the likelihood of Student's t."""
    return np.asarray((STUDENT_DOF + len(variance)) / (STUDENT_DOF + errors**2 @ (1 / variance)))


def student_misfit(errors: Array, variance: Array) -> float:
    """Return minus twice the log-likelihood of Student's t, less the Gaussian's own constant."""
    half, n_outputs = STUDENT_DOF / 2, len(variance)
    constant = 2 * (lgamma(half) - lgamma(half + n_outputs / 2)) + n_outputs * np.log(half)
    tails = (STUDENT_DOF + n_outputs) * np.log1p(errors**2 @ (1 / variance) / STUDENT_DOF)
    return float(len(errors) * (constant + np.log(variance).sum()) + tails.sum())


def single_law(regressors: Array, Y: Array, robust: bool, floor: float) -> tuple[Array, Array]:
    """Fit one law to all samples. Return it and the noise variance, which is at least ``floor``."""
    rows, weights = np.column_stack([regressors, Y]), np.ones(len(Y))
    for _ in range(_ROBUST_ROUNDS if robust else 1):
        law = least_squares((rows.T * weights) @ rows, regressors.shape[1])[0]
        errors = Y - regressors @ law
        variance = np.maximum(weights @ errors**2 / len(Y), floor)
        weights = student_weights(errors, variance)
    return law, variance
