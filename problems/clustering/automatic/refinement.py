"""Reassigning samples and refitting subspaces: EM for a :class:`Mixture`."""

from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array, Indices

from ..frame import FAR
from .family import Family, separate_fits
from .mixture import TAILS, Mixture, log_t

# Each subspace's noise variance is drawn towards the common one, with the weight of this many
# residuals, and stays within this factor of it. So none collapses, or swells to hold the outliers.
_NOISE_PRIOR = 30.0
_NOISE_RANGE = 4.0
_OUTLIER_PRIOR = 5.0  # The outliers' spread is drawn towards the data's, by so many samples.
_MAX_STRAYING = 1000.0  # Beyond this, no outlier would be gross enough to be flagged.
_MAX_WEIGHT = 3.0  # Uncapped, the weights would gather on a few samples that are fitted exactly.
_MAX_LEVERAGE = 0.95
_WIDENING = 25.0  # Five times as thick.
_TOLERANCE = 2e-4  # Gain in log-likelihood per sample at which EM stops.
_MAX_STEPS = 60


@dataclass(frozen=True)
class Fit:
    """A mixture, and what it says of the N samples that it was fitted to.

    Attributes
    ----------
    mixture : Mixture
    memberships : ndarray of shape (k, N)
        What a sample's memberships lack of one is its share in the outliers.
    weights : ndarray of shape (k, N)
        Small for the samples in the tails of a subspace.
    log_likelihoods : ndarray of shape (N,)
    """

    mixture: Mixture
    memberships: Array
    weights: Array
    log_likelihoods: Array

    @property
    def count(self) -> int:
        """The number of subspaces."""
        return len(self.memberships)


def memberships_of(labels: Indices, min_size: int = 1) -> Array:
    """Return a row of zeros and ones for each label, but -1, that has ``min_size`` samples."""
    names, sizes = np.unique(labels[labels >= 0], return_counts=True)
    return np.asarray(labels == names[sizes >= min_size, None], float)


def refine(Z: Array, family: Family, memberships: Array) -> Fit:
    """Run EM from the memberships of k subspaces. One that loses its samples is dropped.

    No sample vouches for itself: one that alone supports a direction of its subspace is left out
    of the fits from then on. Otherwise any outlier could be explained by one more dimension.
    """
    weights, trusted, previous = np.ones_like(memberships), np.ones(len(Z), bool), -np.inf
    for step in range(_MAX_STEPS):
        memberships = memberships * trusted
        alive = memberships.sum(axis=1) >= min(1, memberships.sum(axis=1).max())
        memberships, weights = memberships[alive], weights[alive]
        mixture = maximise(Z, family, memberships, weights)
        across, along = mixture.deviations(Z)
        # Heavy tails at first, so that the starting groups let go of their outliers.
        fit = expect(Z, mixture, across + along, TAILS if step else TAILS[:1])
        pull = memberships * weights
        leverage = pull * (along + family.affine) > _MAX_LEVERAGE * pull.sum(axis=1, keepdims=True)
        lone, likelihood = leverage.any(axis=0), fit.log_likelihoods.mean()
        if lone.any() and (trusted & ~lone).sum() > len(Z) / 2:
            trusted, likelihood = trusted & ~lone, -np.inf
        elif likelihood - previous < _TOLERANCE:
            break
        memberships, weights, previous = fit.memberships, fit.weights, likelihood
    return fit


def widened(Z: Array, mixture: Mixture) -> Array:
    """Return a start with thicker subspaces, in case they fit only a flat part of a bent one."""
    noise = mixture.noise * _WIDENING
    extents = np.maximum(mixture.extents, noise[:, None])
    return expect(Z, replace(mixture, noise=noise, extents=extents)).memberships


def expect(
    Z: Array, mixture: Mixture, distances: Array | None = None, tails: tuple[float, ...] = TAILS
) -> Fit:
    """Choose the likeliest of ``tails`` and share out the samples: the E-step."""
    n_axes = Z.shape[1]
    distances = np.add(*mixture.deviations(Z)) if distances is None else distances
    log_joint = mixture.log_joint(Z, distances)
    likeliest = log_joint.argmax(axis=0)
    inliers = np.flatnonzero(likeliest < len(distances))
    own = distances[likeliest[inliers], inliers]
    tail = max(tails, key=lambda tail: log_t(own, n_axes, tail).sum())
    if tail != mixture.tail:
        mixture = replace(mixture, tail=tail)
        log_joint = mixture.log_joint(Z, distances)
    peak = log_joint.max(axis=0)
    joint = np.exp(log_joint - peak)
    density = joint.sum(axis=0)
    weights = np.minimum((tail + n_axes) / (tail + distances), _MAX_WEIGHT)
    return Fit(mixture, joint[:-1] / density, weights, peak + np.log(density))


def maximise(Z: Array, family: Family, memberships: Array, weights: Array | float = 1) -> Mixture:
    """Refit the subspaces, their noise and the outliers: the M-step."""
    sizes = memberships.sum(axis=1)
    mixture = separate_fits(Z, family, memberships * weights, sizes)
    common = mixture.typical(mixture.noise)
    n_residuals = sizes * (Z.shape[1] - mixture.dims)
    noise = (n_residuals * mixture.noise + _NOISE_PRIOR * common) / (n_residuals + _NOISE_PRIOR)
    noise = noise.clip(common / _NOISE_RANGE, common * _NOISE_RANGE)
    spanned = mixture.axes.any(axis=2)
    extents = np.maximum(mixture.extents * spanned, noise[:, None])
    mixture = replace(mixture, noise=noise, extents=extents)
    # What lies in no subspace, or only in the tails of one, shows how the outliers are spread.
    stray = np.maximum(1 - (memberships * np.minimum(weights, 1)).sum(axis=0), 0) ** 2
    near, total = Z.clip(-FAR, FAR), stray.sum() + _OUTLIER_PRIOR
    centre = (family.affine and family.is_crowded) * (stray @ near) / total
    spread = (stray @ (near - centre) ** 2 + _OUTLIER_PRIOR * family.spread) / total
    if family.is_crowded:
        return replace(mixture, centre=centre, spread=spread)
    # With room to spare, a narrow cloud of outliers would stand in for a small subspace. And the
    # samples of a rough subspace stray in every direction, so its roughness counts again.
    slack = mixture.roughness(family.min_dim) * min(mixture.roughness() ** 2, _MAX_STRAYING)
    return replace(mixture, spread=np.maximum(spread, family.spread), slack=slack)
