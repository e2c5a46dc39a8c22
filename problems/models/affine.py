"""Affine laws as local models: y = lawᵀφ + noise."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Graph, Huber, Problem, Rowwise

from ..pipeline.local_model import LocalModel
from ..specs.pwa import pwa_problem
from .grams import least_squares, weighted_grams
from .noise import log_densities, precisions


class Laws(NamedTuple):
    """``coef`` of shape (k, n_regressors, n_outputs), and the noise's ``variance``.

    That has an entry for each output, or a row of them for each law.
    """

    coef: Array
    variance: Array


@dataclass(frozen=True)
class AffineModel(LocalModel[Laws]):
    """Regression by affine laws. A row starts with the regressors φ = [x, 1], then the outputs.

    Attributes
    ----------
    n_regressors : int
    floor : ndarray of shape (n_outputs,)
        The least noise variance.
    robust : bool
        Whether the noise is Student's t rather than Gaussian.
    shared_noise : bool
        Whether all laws have one noise level.
    """

    n_regressors: int
    floor: Array
    robust: bool = False
    shared_noise: bool = True

    @property
    def min_size(self) -> int:
        """The fewest samples that both determine a law and put it to the test."""
        return self.n_regressors + 2

    def spec(self, rows: Array, graph: Graph) -> Problem:
        """Return (20), with Huber's loss if the noise is robust."""
        regressors, outputs = self.columns(rows)
        problem = pwa_problem(regressors[:-1].T, outputs.T, graph, 1.0)
        if self.robust:
            return replace(problem, loss=Huber(Rowwise(regressors.T), outputs.T))
        return problem

    def fit(self, rows: Array, weights: Array, previous: Laws | None) -> Laws:
        """Fit each law by weighted least squares."""
        return self.estimate(self.statistics(rows, weights, previous))

    def statistics(self, rows: Array, weights: Array, previous: Laws | None) -> Array:
        """Return each law's Gram matrix. If robust, outliers from ``previous`` count less."""
        if self.robust and previous is not None:
            weights = weights * precisions(self._distances(rows, previous), len(self.floor))
        return weighted_grams(rows, self.n_regressors, len(self.floor), weights)

    def estimate(self, grams: Array) -> Laws:
        """Return the laws and the noise of these Gram matrices."""
        coef, squares = least_squares(grams)
        sizes = grams[:, -2, self.n_regressors - 1, None]  # Σ weight·1·1
        if self.shared_noise:
            return Laws(coef, np.maximum(squares.sum(axis=0) / sizes.sum(), self.floor))
        # A few samples at the typical level keep a small group from claiming to have no noise.
        own = np.maximum(squares / np.maximum(sizes, 1), self.floor)
        typical = np.exp(np.average(np.log(own), axis=0, weights=sizes[:, 0] + 1e-9))
        return Laws(coef, (sizes * own + self.min_size * typical) / (sizes + self.min_size))

    def log_likelihood(self, rows: Array, parameters: Laws) -> Array:
        """Return the k × N log-densities of the errors."""
        return log_densities(self._distances(rows, parameters), parameters.variance, self.robust)

    def n_parameters(self, parameters: Laws) -> float:
        """Return the number of coefficients and variances."""
        return parameters.coef.size + parameters.variance.size

    def columns(self, rows: Array) -> tuple[Array, Array]:
        """Return a row for each regressor, and a row for each output."""
        return rows.T[: self.n_regressors], rows.T[self.n_regressors :][: len(self.floor)]

    def _distances(self, rows: Array, laws: Laws) -> Array:
        """Return the k × N sums of squared errors, in noise variances."""
        regressors, outputs = self.columns(rows)
        errors = laws.coef.mT @ regressors
        errors -= outputs
        errors *= errors
        errors /= laws.variance[..., None]
        return np.asarray(errors[:, 0] if len(outputs) == 1 else errors.sum(axis=1))
