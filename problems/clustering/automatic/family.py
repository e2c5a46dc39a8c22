"""The subspaces to choose from, and the choice of one for each group of samples."""

from dataclasses import dataclass

import numpy as np

from proxfuse import Array, Indices

from ..frame import ROOMY_AXES, ROUNDING
from ..subspaces import principal_axes
from .mixture import TAILS, Mixture

_SAMPLES_PER_DIMENSION = 3  # With fewer, any samples at all fit a subspace.
_MIN_OUTLIERS = 0.1  # Expected even in clean data, so that later gross outliers are still flagged.
_NEGLIGIBLE_WEIGHT = 1e-3  # In all, of the samples that a PCA skips.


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

    @property
    def is_crowded(self) -> bool:
        """Whether there are so few axes that the subspaces are likely to cross."""
        return len(self.spread) < ROOMY_AXES

    def n_parameters(self, dims: Array) -> Array:
        """Count the orientation, extents, offset and share of each subspace."""
        n_axes = len(self.spread)
        return np.asarray(dims * (n_axes - (dims - 1) / 2) + self.affine * n_axes + 1)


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
        tail=TAILS[0],
        centre=np.zeros(Z.shape[1]),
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
    for j, members in enumerate(weights >= _NEGLIGIBLE_WEIGHT / len(Z)):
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
