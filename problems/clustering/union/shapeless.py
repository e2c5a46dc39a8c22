"""Telling subspaces from components that only trace a shapeless cloud."""

import numpy as np

from ...pipeline.criterion import complexity_penalty
from ...pipeline.em import EM, Fit
from ...pipeline.scaling import FAR
from ..frame import spread_sample
from .request import Samples

_MAX_NOISE = 0.5  # Noise above this share of the variance in an average direction hides subspaces.
_LEAST_FLATNESS = 4.0  # A ratio of variances: a subspace is at least twice as wide as it is thick.


def without_clutter(em: EM, fit: Fit) -> Fit:
    """Give the samples of round components to the outliers, unless no component is flat.

    Many outliers are never quite one Gaussian cloud, so the search fits some of them apart.
    """
    is_flat = fit.parameters.widest_gaps().flatness > _LEAST_FLATNESS
    return em.refine(fit.memberships[is_flat]) if 0 < is_flat.sum() < fit.count else fit


def is_shapeless(em: EM, fit: Fit, samples: Samples, rng: np.random.RandomState) -> bool:
    """Say whether the subspaces are as thick as the data, or fit independent columns as well.

    The second is a permutation test. Skewed columns make a cloud with thick arms along the axes,
    which stay when each column is shuffled on its own.
    """
    found, n_samples = fit.parameters, len(em.rows)
    if found.noise.min() * len(found.spread) > _MAX_NOISE:
        return True
    # Very thin subspaces are real, even if parallel, unless they may be the levels of a rating.
    may_be_levels = samples.rounding[1] and samples.request.n_clusters is None
    is_thin = found.typical(found.widest_gaps().flatness) > FAR**2
    if fit.count == 1 or (is_thin and not may_be_levels):
        return False
    X = samples.X[spread_sample(samples.order, n_samples)]
    shuffled = np.take_along_axis(X, rng.random(X.shape).argsort(axis=0), axis=0)
    null = EM(em.model, samples.frame.coordinates(shuffled)).expect(found, fit.mixing)
    lead = fit.log_likelihoods.sum() - null.log_likelihoods.sum()
    return bool(lead < complexity_penalty(fit.n_parameters, n_samples))
