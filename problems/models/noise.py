"""The noise on a regression's outputs: Gaussian or Student's t, with a variance for each output."""

from math import lgamma
from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array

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
        Minus twice the log-likelihood, less log 2π for each entry.
    """

    variance: Array
    weights: Array
    deviance: float

    @classmethod
    def fit(cls, errors: Array, weights: Array, robust: bool, floor: Array | float) -> Self:
        """Take one EM step from the last ``weights``. The variance is at least ``floor``."""
        variance = np.maximum(weights @ errors**2 / len(errors), floor)
        if robust:
            return cls(
                variance, student_weights(errors, variance), student_deviance(errors, variance)
            )
        deviance = len(errors) * np.log(variance).sum() + np.sum(errors**2 @ (1 / variance))
        return cls(variance, weights, float(deviance))


def student_weights(errors: Array, variance: Array) -> Array:
    """Return each sample's expected precision under Student's t, as a multiple of 1/variance."""
    return np.asarray((STUDENT_DOF + len(variance)) / (STUDENT_DOF + errors**2 @ (1 / variance)))


def student_deviance(errors: Array, variance: Array) -> float:
    """Return minus twice the log-likelihood of Student's t, less log 2π for each entry."""
    half, n_outputs = STUDENT_DOF / 2, len(variance)
    constant = 2 * (lgamma(half) - lgamma(half + n_outputs / 2)) + n_outputs * np.log(half)
    tails = (STUDENT_DOF + n_outputs) * np.log1p(errors**2 @ (1 / variance) / STUDENT_DOF)
    return float(len(errors) * (constant + np.log(variance).sum()) + tails.sum())
