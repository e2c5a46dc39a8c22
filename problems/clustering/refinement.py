"""Reassigning samples and refitting subspaces: EM for a :class:`Mixture`."""

from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array, Indices

from .frame import ROUNDING
from .mixture import GAUSSIAN, Mixture, log_t
from .subspaces import principal_axes

_TAILS = (3.0, 5.0, 10.0, 30.0, 100.0, GAUSSIAN)
# Each subspace's noise variance is drawn towards the common one, with the weight of this many
# residuals, and stays within this factor of it. So none collapses, or swells to hold the outliers.
_NOISE_PRIOR = 30.0
_NOISE_RANGE = 4.0
_SAMPLES_PER_DIMENSION = 3  # With fewer, any samples at all fit a subspace.
_MIN_OUTLIERS = 0.1  # Expected even in clean data, so that later gross outliers are still flagged.
_MAX_WEIGHT = 3.0  # Uncapped, the weights would gather on a few samples that are fitted exactly.
_MIN_MEMBERSHIP = 1e-3
_TOLERANCE = 2e-4  # Gain in log-likelihood per sample at which EM stops.
_MAX_STEPS = 60


@dataclass(frozen=True)
class Family:
    """The mixtures to choose from.

    Attributes
    ----------
    affine : bool
        Whether subspaces have offsets.
    min_dim, max_dim : int
        The range of a subspace's dimension.
    spread : ndarray of shape (n_axes,)
        The data's variance along each axis.
    """

    affine: bool
    min_dim: int
    max_dim: int
    spread: Array

    @property
    def min_size(self) -> int:
        """The fewest samples that determine a subspace."""
        return self.min_dim + self.affine

    def n_parameters(self, dims: Array) -> Array:
        """Count the orientation, extents, offset and share of each subspace."""
        n_axes = len(self.spread)
        return np.asarray(dims * (n_axes - (dims - 1) / 2) + self.affine * n_axes + 1)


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
    """Run EM from the memberships of k subspaces. One that loses its samples is dropped."""
    # Heavy tails at first, so that the starting groups let go of their outliers.
    fit = expect(Z, maximise(Z, family, memberships), _TAILS[:1])
    for _ in range(_MAX_STEPS):
        previous = fit.log_likelihoods.mean()
        fit = expect(Z, maximise(Z, family, fit.memberships, fit.weights))
        if fit.log_likelihoods.mean() - previous < _TOLERANCE:
            break
    return fit


def expect(Z: Array, mixture: Mixture, tails: tuple[float, ...] = _TAILS) -> Fit:
    """Choose the likeliest of ``tails`` and share out the samples: the E-step."""
    n_axes = Z.shape[1]
    distances = np.add(*mixture.deviations(Z))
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
    alive = sizes >= min(1, sizes.max())
    mixture = separate_fits(Z, family, (memberships * weights)[alive], sizes[alive])
    common = mixture.typical(mixture.noise)
    n_residuals = sizes[alive] * (Z.shape[1] - mixture.dims)
    noise = (n_residuals * mixture.noise + _NOISE_PRIOR * common) / (n_residuals + _NOISE_PRIOR)
    noise = noise.clip(common / _NOISE_RANGE, common * _NOISE_RANGE)
    spanned = mixture.axes.any(axis=2)
    extents = np.maximum(mixture.extents * spanned, noise[:, None])
    mixture = replace(mixture, noise=noise, extents=extents)
    # Samples of a rough subspace stray in every direction across it, so its roughness counts twice.
    straying = min(mixture.roughness(), (Z.shape[1] - family.min_dim) ** 2)
    return replace(mixture, slack=mixture.roughness(family.min_dim) * straying)


def separate_fits(Z: Array, family: Family, weights: Array, sizes: Array) -> Mixture:
    """Fit a subspace to each row of weights by PCA, at the dimension that BIC prefers."""
    sizes = np.maximum(sizes, 1)
    means, spectra, axes = _weighted_pca(Z, family, weights)
    dims, noise = _choose_dims(spectra, sizes, family)
    spanned = np.arange(dims.max()) < dims[:, None]
    counts = np.append(sizes, max(len(Z) - sizes.sum(), _MIN_OUTLIERS))
    return Mixture(
        shares=counts / counts.sum(),
        dims=dims,
        means=means,
        axes=axes[:, : dims.max()] * spanned[:, :, None],
        extents=np.maximum(spectra[:, : dims.max()] * spanned, noise[:, None]),
        noise=noise,
        tail=_TAILS[0],
        spread=family.spread,
        slack=1.0,
    )


def _weighted_pca(Z: Array, family: Family, weights: Array) -> tuple[Array, Array, Array]:
    """Return the mean, spectrum and principal axes (in rows) for each row of weights."""
    n_groups, n_axes = len(weights), Z.shape[1]
    weights = weights + np.finfo(float).tiny
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ Z if family.affine else np.zeros((n_groups, n_axes))
    spectra, axes = np.zeros((n_groups, n_axes)), np.zeros((n_groups, n_axes, n_axes))
    for j, members in enumerate(weights >= _MIN_MEMBERSHIP / len(Z)):
        rows = (Z[members] - means[j]) * np.sqrt(weights[j, members] * members.sum())[:, None]
        values, vectors = principal_axes(rows)
        spectra[j, : len(values)], axes[j, : len(values)] = values, vectors.T
    return means, np.maximum(spectra, ROUNDING), axes


def _choose_dims(spectra: Array, sizes: Array, family: Family) -> tuple[Indices, Array]:
    """Return each group's dimension and noise variance."""
    n_axes = spectra.shape[1]
    dims, counts = np.arange(n_axes), sizes[:, None]
    n_residuals = np.maximum(counts - dims - family.affine, 1) * (n_axes - dims)
    noise = np.cumsum(spectra[:, ::-1], axis=1)[:, ::-1] * counts / n_residuals
    log_volumes = np.cumsum(np.log(spectra), axis=1) - np.log(spectra)
    log_volumes += (n_axes - dims) * np.log(noise)
    bic = counts * log_volumes + family.n_parameters(dims) * np.log(counts + 1)
    most = (counts / _SAMPLES_PER_DIMENSION).clip(family.min_dim, family.max_dim)
    best = np.where((dims >= family.min_dim) & (dims <= most), bic, np.inf).argmin(axis=1)
    return best, noise[np.arange(len(sizes)), best]
