"""From a rough grouping of the samples to a piecewise-affine model with a cost."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from proxfuse import Array, Indices

from ..models.grams import group_grams, outlier_distance
from ..models.noise import STUDENT_DOF, student_deviance
from ..models.samples import Samples
from .mixture import MAX_STEPS, Mixture, climb, expectations, mixture_of_groups, with_best_laws

# Candidates differ by several units of log-likelihood, and by more on more samples.
_TOL, _TOL_PER_SAMPLE = 0.05, 5e-5
# A boundary is the best of very many cuts, so it fits noise better than BIC allows for.
BOUNDARY_PRICE = 1.5
# With more slips than this, the mode is no function of the features, and the laws predict badly.
_MOST_SLIPS = 0.1


@dataclass(frozen=True)
class Candidate:
    """A mixture read as a piecewise-affine map.

    Attributes
    ----------
    mixture : Mixture
    labels : ndarray of shape (n_samples,)
        The mode whose region holds each sample.
    grams : ndarray of shape (n_modes, n_regressors + 1, n_regressors + n_outputs)
    cost : float
        Minus twice the log-likelihood, plus the price of the parameters.
    """

    mixture: Mixture
    labels: Indices
    grams: Array
    cost: float

    @property
    def n_modes(self) -> int:
        """The number of modes."""
        return len(self.grams)

    def weighted_rows(self, samples: Samples) -> Array:
        """Return the rows, with outliers from this model shrunk if the noise is robust."""
        return samples.weighted_rows(self.mixture.laws, self.labels, self.mixture.variance)


def law_price(samples: Samples) -> float:
    """Return the cost of one more law, by the Bayesian information criterion."""
    return float(np.log(len(samples)) * samples.n_regressors * len(samples.floor))


def mode_price(samples: Samples) -> float:
    """Return the cost of one more law and its region."""
    boundary = BOUNDARY_PRICE * np.log(len(samples)) * samples.switches.shape[1]
    return float(law_price(samples) + boundary)


def largest_groups(labels: Indices, min_size: int, max_groups: int) -> Indices:
    """Label the largest groups from 0, and the rest -1. Failing any, make one group."""
    sizes = np.bincount(labels + 1)[1:]
    kept = np.argsort(-sizes, kind="stable")[: min(max_groups, np.sum(sizes >= min_size))]
    numbers = np.full(len(sizes) + 1, -1 if len(kept) else 0)
    numbers[np.sort(kept)] = np.arange(len(kept))
    return numbers[labels]


def refined(samples: Samples, rows: Array, labels: Indices) -> list[Candidate]:
    """Fit a mixture from the groups in ``labels``, and harden it.

    If that loses modes, a second candidate follows, refined again without them.
    """
    labels = largest_groups(labels, samples.min_size, len(samples))
    start = mixture_of_groups(samples, rows, labels)
    tol = _TOL + _TOL_PER_SAMPLE * len(samples)
    candidate = hardened(samples, climb(samples, start, tol=tol))
    if candidate.n_modes == len(start.gate):
        return [candidate]
    return [candidate, *refined(samples, rows, candidate.labels)]


def hardened(samples: Samples, mixture: Mixture) -> Candidate:
    """Give each sample to the largest score, drop modes that are too small, and refit the laws."""
    scores = samples.switches @ mixture.gate.T
    while True:
        labels = scores.argmax(axis=1)
        sizes = np.bincount(labels, minlength=scores.shape[1])
        if sizes.min() >= samples.min_size or len(sizes) == 1:
            break
        kept = np.arange(len(sizes)) != sizes.argmin()
        ties = np.unique(mixture.ties[kept], return_inverse=True)[1]
        mixture = replace(mixture, laws=mixture.laws[kept], gate=mixture.gate[kept], ties=ties)
        scores = scores[:, kept]

    mixture, grams, misfit = _fit_with_slips(samples, mixture)
    if not samples.robust:
        plain_grams = group_grams(samples.rows, samples.n_regressors, labels, len(sizes))
        plain = with_best_laws(samples, mixture, plain_grams)
        if _slipped_share(samples, mixture, labels) > _MOST_SLIPS:
            mixture, grams = plain, plain_grams
            misfit = len(samples) * np.sum(1 + np.log(plain.variance))
        # Otherwise heavy-tailed noise would pay for modes that fit its tails.
        misfit = min(misfit, _heavy_tailed_misfit(samples, samples.errors(plain.laws, labels)))
    # The unbiased noise variance, as a model with few samples to spare fits them deceptively well.
    spare = max(len(samples) - len(sizes) * samples.n_regressors, 1)
    optimism = samples.outputs.size * np.log(len(samples) / spare)
    cost = misfit + optimism + len(sizes) * mode_price(samples)
    return Candidate(mixture, labels, grams, float(cost))


def _fit_with_slips(samples: Samples, mixture: Mixture) -> tuple[Mixture, Array, float]:
    """Fit the laws of fixed regions, where a sample follows another law with probability 1/N.

    Without such slips, one sample on the wrong side of a jump would bend a law, and pay for a
    spurious mode. Return the mixture, its Gram matrices and minus twice the log-likelihood.
    """
    slip, previous = float(np.log(len(samples) + 1)), -np.inf
    for _ in range(MAX_STEPS):
        likelihood, grams, *_ = expectations(samples, mixture, slip)
        mixture = with_best_laws(samples, mixture, grams)
        if likelihood < previous + _TOL:
            break
        previous = likelihood
    return mixture, grams, -2 * likelihood


def _slipped_share(samples: Samples, mixture: Mixture, labels: Indices) -> float:
    distances = samples.errors(mixture.laws, labels) ** 2 @ (1 / mixture.variance)
    return float(np.mean(distances > outlier_distance(len(mixture.variance))))


def _heavy_tailed_misfit(samples: Samples, errors: Array) -> float:
    """Return the misfit of errors taken for Student's t, at the scale that their median gives."""
    variance = np.median(errors**2, axis=0) / stdtrit(STUDENT_DOF, 0.75) ** 2
    return student_deviance(errors, np.maximum(variance, samples.floor))
