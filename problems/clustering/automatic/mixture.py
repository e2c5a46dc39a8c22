"""A union of noisy subspaces among outliers, as a probability model.

Subspace j is a Student t distribution whose scale matrix is that of probabilistic PCA, equation
(7) of Ohlsson and Ljung: U·diag(λ)·Uᵀ + σ²·(I − U·Uᵀ). One more, broad, component holds the
outliers. Everything here is in the coordinates of a :class:`Frame`.
"""

from dataclasses import dataclass, replace
from math import lgamma
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from proxfuse import Array, Indices

from ..frame import FAR, ROUNDING, Frame

#: Degrees of freedom to choose the noise's tails from. The last is as good as Gaussian.
TAILS = (3.0, 5.0, 10.0, 30.0, 100.0, 10_000.0)
_GROSS = 50.0  # The least excess of an outlier's squared residual, in units of σ².
# Of two fits that are about as likely, the one that explains more samples is wanted: the whole of a
# cambered road, not its flattest half. So each outlier costs this much log-likelihood.
_OUTLIER_COST = 0.25
_FEW_OUTLIERS = 0.1  # Below this share, only the gross ones are flagged.
_FAR_OUTLIERS = 0.05  # Share of the outliers that are expected far outside the data.
# A sample this many standard deviations from the typical squared residual is still on a subspace.
_NOISE_DEVIATIONS = 4.0
# Away from its samples, a subspace is as uncertain as if it had been fitted to this many.
_EXTRAPOLATION_SAMPLES = 100.0
_BATCH_ENTRIES = 200_000  # Small enough to stay in the cache.


@dataclass(frozen=True)
class Mixture:
    """The parameters of k subspaces and of the outliers.

    Attributes
    ----------
    shares : ndarray of shape (k + 1,)
        Share of the samples in each subspace; the last is the outliers'.
    dims : ndarray of shape (k,)
    means : ndarray of shape (k, n_axes)
    axes : ndarray of shape (k, max(dims), n_axes)
        Orthonormal rows that span each subspace, padded with zero rows.
    extents : ndarray of shape (k, max(dims))
        Variances λ along those rows, padded with σ².
    noise : ndarray of shape (k,)
        Variances σ² across each subspace.
    tail : float
        Degrees of freedom ν of the t distributions.
    centre, spread : ndarray of shape (n_axes,)
        Mean and variances of the outliers.
    slack : float
        How many times σ² an inlier's squared residual may be: 1 unless the subspaces are rough.
    """

    shares: Array
    dims: Indices
    means: Array
    axes: Array
    extents: Array
    noise: Array
    tail: float
    centre: Array
    spread: Array
    slack: float

    def deviations(self, Z: Array) -> tuple[Array, Array]:
        """Return squared Mahalanobis distances across and along the subspaces, each k × N."""
        n_subspaces, width, n_axes = self.axes.shape
        along = (self.axes.reshape(-1, n_axes) @ Z.T).reshape(n_subspaces, width, len(Z))
        along -= self.axes @ self.means[:, :, None]
        along *= along
        total = np.einsum("ij,ij->i", Z, Z) - 2 * self.means @ Z.T
        total += np.einsum("ij,ij->i", self.means, self.means)[:, None]
        # Rounding counts as noise, so that exact data looks Gaussian and not sharply peaked.
        across = np.maximum(total - along.sum(axis=1), ROUNDING * (n_axes - self.dims)[:, None])
        return across / self.noise[:, None], ((1 / self.extents)[:, None] @ along)[:, 0]

    def log_joint(self, Z: Array, distances: Array | None = None) -> Array:
        """Return log(share · density) of each component (rows) at each sample (columns)."""
        n_axes = Z.shape[1]
        distances = np.add(*self.deviations(Z)) if distances is None else distances
        log_volumes = np.log(self.extents).sum(axis=1)
        log_volumes += (n_axes - self.extents.shape[1]) * np.log(self.noise)
        inliers = log_t(distances, n_axes, self.tail) - log_volumes[:, None] / 2
        # Outliers are gross: their squared residual is far above that of the noise.
        gross = (1 + _GROSS / (n_axes - self.dims.max())) * self.slack * self.typical(self.noise)
        outliers = (
            outlier_log_density(Z - self.centre, np.maximum(self.spread, gross)) - _OUTLIER_COST
        )
        return np.asarray(np.vstack([inliers, outliers]) + np.log(self.shares)[:, None])

    def predict(self, X: Array, frame: Frame) -> Indices:
        """Label samples in the user's units by their likeliest component, the outliers as -1."""
        labels = np.empty(len(X), np.intp)
        thickness = self.typical(self.noise) * self.roughness() * len(self.spread)
        width = max(X.shape[1], self.extents.size)
        for rows in gen_batches(len(X), max(_BATCH_ENTRIES // width, 1)):
            Z, left_out = frame.decompose(X[rows])
            off_frame = left_out > FAR**2 * max(frame.remainder, thickness)
            labels[rows] = np.where(off_frame, -1, self.assign(Z))
        return labels

    def take(self, subspaces: Indices) -> Self:
        """Return the mixture of only these subspaces, in this order."""
        names = ("dims", "means", "axes", "extents", "noise")
        shares = self.shares[[*subspaces, -1]]
        taken = {name: getattr(self, name)[subspaces] for name in names}
        return replace(self, shares=shares / shares.sum(), **taken)

    def assign(self, Z: Array) -> Indices:
        """Label coordinates by their likeliest component, the outliers as -1.

        Subspaces have no ends: a sample that lies on one is no outlier, however far out it is.
        """
        across, along = self.deviations(Z)
        labels = self.log_joint(Z, across + along).argmax(axis=0)
        strays = labels == len(self.dims)
        codims = (Z.shape[1] - self.dims)[:, None]
        reach = codims + _NOISE_DEVIATIONS * np.sqrt(2 * codims)
        # In data with next to no outliers, a near miss is more likely to be the noise's tail.
        reach = self.slack * (reach + _GROSS * (self.shares[-1] < _FEW_OUTLIERS))
        excess = across[:, strays] / (reach * (1 + along[:, strays] / _EXTRAPOLATION_SAMPLES))
        labels[strays] = np.where(excess.min(axis=0) <= 1, excess.argmin(axis=0), -1)
        return np.asarray(labels)

    def roughness(self, min_dim: int = 1) -> float:
        """Return how much thicker than their noise the subspaces are, as a ratio of variances.

        It is 1 for flat subspaces in white noise, and large if their spectra only trail off.
        """
        return self.typical(self._cores(min_dim)[1])

    def evident_dims(self) -> Indices:
        """Return the dimensions, less the directions that only model coloured noise.

        A subspace that leaves under half of the axes to white noise ends at its widest gap.
        """
        return np.where(2 * self.dims > len(self.spread), self._cores(1)[0], self.dims)

    def _cores(self, min_dim: int) -> tuple[Indices, Array]:
        """Return where each spectrum has its widest gap, and the variance past it over σ²."""
        dims = np.arange(1, self.extents.shape[1] + 1)
        signal = self.extents / self.noise[:, None] - 1
        beyond = signal.sum(axis=1, keepdims=True) - np.cumsum(signal, axis=1)
        thickness = 1 + np.maximum(beyond, 0) / (len(self.spread) - dims)
        widest_gap = ((1 + signal) / thickness * (dims >= min_dim)).argmax(axis=1)
        return dims[widest_gap], thickness[np.arange(len(signal)), widest_gap]

    def typical(self, values: Array) -> float:
        """Return the geometric mean, over the inliers, of one value for each subspace."""
        return float(np.exp(self.shares[:-1] @ np.log(values) / self.shares[:-1].sum()))


def outlier_log_density(Z: Array, spread: Array) -> Array:
    """Return the log-density of a centred Gaussian cloud, plus a wide Cauchy for far samples."""
    n_axes, distances = len(spread), Z**2 @ (1 / spread)
    near = log_t(distances, n_axes, TAILS[-1]) + np.log1p(-_FAR_OUTLIERS)
    far = log_t(distances / FAR**2, n_axes, 1) - n_axes * np.log(FAR) + np.log(_FAR_OUTLIERS)
    return np.asarray(np.logaddexp(near, far) - np.log(spread).sum() / 2)


def log_t(distances: Array, n_axes: int, tail: float) -> Array:
    """Return the log-density of a standard t distribution at squared distances from its centre."""
    constant = lgamma((tail + n_axes) / 2) - lgamma(tail / 2) - n_axes / 2 * np.log(tail * np.pi)
    return np.asarray(constant - (tail + n_axes) / 2 * np.log1p(distances / tail))
