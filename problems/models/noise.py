"""The noise on a regression's outputs: Gaussian or Student's t, with a variance for each output."""

from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array

from ..pipeline.noise import student_log_density, student_weights

# Student's t with so few degrees of freedom withstands a quarter of gross outliers.
STUDENT_DOF = 3.0


class Noise(NamedTuple):
    """A noise level, and what it makes of each sample's error.

    Attributes
    ----------
    variance : ndarray of shape (n_outputs,)
    weights : ndarray of shape (n_samples,)
        Least squares with these weights is the M-step of EM. They are 1 for Gaussian noise.
    deviance : float
        Minus twice the log-likelihood.
    """

    variance: Array
    weights: Array
    deviance: float

    @classmethod
    def fit(cls, errors: Array, weights: Array, robust: bool, floor: Array | float) -> Self:
        """Take one EM step from the last ``weights``. The variance is at least ``floor``."""
        return cls.of(errors, np.maximum(weights @ errors**2 / len(errors), floor), robust)

    @classmethod
    def of(cls, errors: Array, variance: Array, robust: bool) -> Self:
        """Judge errors, of shape (n_samples, n_outputs), by a given variance."""
        distances = errors**2 @ (1 / variance)
        weights = precisions(distances, len(variance)) if robust else np.ones(len(errors))
        return cls(variance, weights, -2 * float(log_densities(distances, variance, robust).sum()))


def log_densities(distances: Array, variance: Array, robust: bool) -> Array:
    """Return the log-densities of errors whose squares, in variances, sum to ``distances``.

    ``variance`` has an entry for each output, or a row of them for each row of ``distances``.
    """
    n_outputs, log_volumes = variance.shape[-1], np.log(variance).sum(axis=-1, keepdims=True)
    if robust:
        return np.asarray(student_log_density(distances, n_outputs, STUDENT_DOF) - log_volumes / 2)
    return np.asarray((distances + (log_volumes + n_outputs * np.log(2 * np.pi))) / -2)


def precisions(distances: Array, n_outputs: int) -> Array:
    """Return the samples' weights in least squares under robust noise."""
    return student_weights(distances, n_outputs, STUDENT_DOF)
