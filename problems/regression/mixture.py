"""A mixture of affine laws under a softmax gate, and its fit by expectation-maximisation.

The density of y is Σₖ softmaxₖ(gate·z)·noise(y − lawₖᵀφ). It is smooth in the gate, so boundaries
can move by Newton steps, and it tends to a piecewise-affine map as the gate grows.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from proxfuse import Array, Indices, compiled, in_chunks

from ..models.grams import add_row, group_grams, least_squares
from ..models.noise import STUDENT_DOF
from ..models.samples import Samples

# A Newton step about doubles a gate, so this many make it as sharp as any data needs.
MAX_STEPS = 40
# Probabilities below exp(−15) count as zero. Most samples then concern one mode only.
_NEGLIGIBLE = -15.0
# Added to the covariance within groups, which is singular when a feature separates them exactly.
_LEAST_SPREAD = 1e-2


@dataclass(frozen=True)
class Mixture:
    """The parameters of a mixture.

    Attributes
    ----------
    laws : ndarray of shape (n_modes, n_regressors, n_outputs)
    gate : ndarray of shape (n_modes, n_switches)
    variance : ndarray of shape (n_outputs,)
    ties : ndarray of shape (n_modes,)
        Modes with the same entry keep the same law.
    """

    laws: Array
    gate: Array
    variance: Array
    ties: Indices


class Expectations(NamedTuple):
    """The log-likelihood, each mode's expected Gram matrix, and Newton's system for the gate."""

    likelihood: float
    grams: Array
    gradient: Array
    curvature: Array


def mixture_of_groups(samples: Samples, rows: Array, labels: Indices) -> Mixture:
    """Fit a law to the ``rows`` of each group, and a soft gate by linear discriminant analysis."""
    n_modes = int(labels.max()) + 1
    laws, squares = least_squares(group_grams(rows, samples.n_regressors, labels, n_modes))
    moments = group_grams(samples.switches, samples.switches.shape[1], labels, n_modes)[:, :-1]
    sizes = moments[:, -1, -1]
    means = moments[:, -1, :-1] / sizes[:, None]
    within = (moments[:, :-1, :-1].sum(axis=0) - (sizes * means.T) @ means) / sizes.sum()
    normals = np.linalg.solve(within + _LEAST_SPREAD * np.eye(len(within)), means.T).T
    gate = np.column_stack([normals, np.log(sizes) - (normals * means).sum(axis=1) / 2])
    variance = np.maximum(squares.sum(axis=0) / sizes.sum(), samples.floor)
    return Mixture(laws, gate - gate.mean(axis=0), variance, np.arange(n_modes))


def climb(samples: Samples, mixture: Mixture, *, tol: float, ridge: float = 0.0) -> Mixture:
    """Raise the log-likelihood, less ridge·‖gate‖²/2, until a whole step gains under ``tol``."""
    best, best_value = mixture, -np.inf
    halved = False
    for _ in range(MAX_STEPS):
        expected = expectations(samples, mixture)
        gate = mixture.gate.ravel()
        value = expected.likelihood - ridge * (gate @ gate) / 2
        if not value > best_value - tol:  # Newton's step overshot.
            mixture, halved = replace(mixture, gate=(mixture.gate + best.gate) / 2), True
            continue
        if value < best_value + tol and not halved:
            return mixture
        best, best_value, halved = mixture, value, False
        # A sharp gate has almost no curvature, so its steps are damped to about its own size.
        system = expected.curvature + (ridge + 1 / (1 + gate @ gate)) * np.eye(len(gate))
        step = dposv(system, expected.gradient - ridge * gate)[1].reshape(mixture.gate.shape)
        mixture = replace(with_best_laws(samples, mixture, expected.grams), gate=best.gate + step)
    return best


def with_best_laws(samples: Samples, mixture: Mixture, grams: Array) -> Mixture:
    """Refit the laws and the noise to each mode's expected Gram matrix."""
    pooled = np.zeros_like(grams)
    np.add.at(pooled, mixture.ties, grams)
    laws, squares = least_squares(pooled)
    variance = np.maximum(squares.sum(axis=0) / len(samples), samples.floor)
    return Mixture(laws[mixture.ties], mixture.gate, variance, mixture.ties)


def expectations(samples: Samples, mixture: Mixture, slip: float = 0.0) -> Expectations:
    """Share each sample among the modes.

    A positive ``slip`` hardens the gate: each mode but the winner has probability exp(−slip).
    """
    laws, gate = np.ascontiguousarray(mixture.laws), np.ascontiguousarray(mixture.gate)
    arguments = samples.rows, samples.switches, laws, gate, 1 / mixture.variance
    cost = 4 * (laws.size + gate.size + samples.rows.shape[1] * samples.n_regressors)
    parts = in_chunks(_accumulate, len(samples), *arguments, samples.robust, slip, cost=cost)
    likelihood, grams, gradient, curvature = (
        reduce(add, part) for part in zip(*parts, strict=True)
    )
    likelihood -= len(samples) * np.log(mixture.variance).sum() / 2
    return Expectations(likelihood, grams, gradient, curvature)


@compiled
def _accumulate(
    start: int,
    stop: int,
    rows: Array,
    switches: Array,
    laws: Array,
    gate: Array,
    precision: Array,
    robust: bool,
    slip: float,
) -> tuple[float, Array, Array, Array]:
    n_modes, n_regressors, n_outputs = laws.shape
    likelihood, n_switches = 0.0, switches.shape[1]
    grams = np.zeros((n_modes, n_regressors + 1, rows.shape[1]))
    gradient, curvature = np.zeros(gate.size), np.zeros((gate.size, gate.size))
    scores, rivals = np.zeros(n_modes), np.zeros(n_modes, np.intp)
    prior, posterior, weights = np.zeros(n_modes), np.zeros(n_modes), np.ones(n_modes)
    for i in range(start, stop):
        winner = 0
        for k in range(n_modes):
            score = 0.0
            for a in range(n_switches):
                score += gate[k, a] * switches[i, a]
            scores[k] = score
            if score > scores[winner]:
                winner = k

        # Log-probabilities of the winner, and then of each mode that might rival it.
        count, peak = 0, -np.inf
        for turn in range(n_modes):
            k = winner if turn == 0 else turn - (turn <= winner)
            prior[count] = -slip if slip > 0 and turn > 0 else scores[k] - scores[winner]
            if prior[count] < peak + _NEGLIGIBLE:
                continue
            misfit = 0.0
            for output in range(n_outputs):
                error = rows[i, n_regressors + output]
                for a in range(n_regressors):
                    error -= laws[k, a, output] * rows[i, a]
                misfit += precision[output] * error * error
            if robust:
                weights[count] = (STUDENT_DOF + n_outputs) / (STUDENT_DOF + misfit)
                misfit = (STUDENT_DOF + n_outputs) * np.log(1 + misfit / STUDENT_DOF)
            rivals[count], posterior[count] = k, prior[count] - misfit / 2
            peak = max(peak, posterior[count])
            count += 1

        prior_sum, posterior_sum = 0.0, 0.0
        for r in range(count):
            prior[r], posterior[r] = _exp(prior[r]), _exp(posterior[r] - peak)
            prior_sum += prior[r]
            posterior_sum += posterior[r]
        likelihood += peak + (np.log(posterior_sum / prior_sum) if count > 1 else 0.0)

        for r in range(count):
            k, share, chance = rivals[r], posterior[r] / posterior_sum, prior[r] / prior_sum
            if share > 0:
                add_row(grams, k, rows, i, share * weights[r])
            if slip > 0 or count == 1:
                continue
            for a in range(n_switches):
                gradient[k * n_switches + a] += (share - chance) * switches[i, a]
            for other in range(count):
                j, covariance = rivals[other], chance * ((other == r) - prior[other] / prior_sum)
                if j < k or covariance == 0:  # Cholesky's method reads only the upper triangle.
                    continue
                for a in range(n_switches):
                    factor = covariance * switches[i, a]
                    for b in range(n_switches):
                        curvature[k * n_switches + a, j * n_switches + b] += factor * switches[i, b]
    return likelihood, grams, gradient, curvature


@compiled
def _exp(exponent: float) -> float:
    return 1.0 if exponent == 0 else np.exp(exponent) if exponent > _NEGLIGIBLE else 0.0
