"""Noisy subspaces among outliers, as a probability model.

Subspace j is a Student t distribution whose scale matrix is that of probabilistic PCA, equation
(7) of Ohlsson and Ljung: U·diag(λ)·Uᵀ + σ²·(I − U·Uᵀ). One more, broad, component holds the
outliers. The samples are in principal coordinates, with a total variance of about one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array, Indices

from ..pipeline.noise import student_log_density
from ..pipeline.scaling import FAR

_FAR_OUTLIERS = 0.05  # Share of the outliers that are expected far outside the data.
#: Degrees of freedom to choose the noise's tails from. The last is as good as Gaussian.
TAILS = (3.0, 5.0, 10.0, 30.0, 100.0, 10_000.0)


class Gaps(NamedTuple):
    """The widest gap in each subspace's spectrum.

    Attributes
    ----------
    dims : ndarray of shape (k,)
        The number of directions before the gap.
    flatness : ndarray of shape (k,)
        The last variance before the gap, over the mean of those after it.
    roughness : ndarray of shape (k,)
        That mean, over the noise variance σ².
    """

    dims: Indices
    flatness: Array
    roughness: Array


@dataclass(frozen=True)
class Subspaces:
    """The parameters of k subspaces and of the outliers.

    Attributes
    ----------
    dims : ndarray of shape (k,)
    means : ndarray of shape (k, n_axes)
    axes : ndarray of shape (k, max(dims), n_axes)
        Orthonormal rows that span each subspace, padded with zero rows.
    extents : ndarray of shape (k, max(dims))
        Variances λ along those rows, padded with σ².
    noise : ndarray of shape (k,)
        Variances σ² in each direction across a subspace.
    rounding : ndarray of shape (k,)
        What the data's rounding is expected to add to a squared residual.
    sizes : ndarray of shape (k,)
        Numbers of samples.
    tail : float
        Degrees of freedom ν of the t distributions.
    centre, spread : ndarray of shape (n_axes,)
        Mean and variances of the outliers.
    """

    dims: Indices
    means: Array
    axes: Array
    extents: Array
    noise: Array
    rounding: Array
    sizes: Array
    tail: float
    centre: Array
    spread: Array

    def deviations(self, Z: Array) -> tuple[Array, Array]:
        """Return squared Mahalanobis distances across and along the subspaces, each k × N."""
        count, width, n_axes = self.axes.shape
        along = (self.axes.reshape(-1, n_axes) @ Z.T).reshape(count, width, len(Z))
        along -= self.axes @ self.means[:, :, None]
        along *= along
        across = -2 * self.means @ Z.T
        across += np.einsum("ij,ij->i", Z, Z)
        across -= along.sum(axis=1)
        across += np.einsum("ij,ij->i", self.means, self.means)[:, None]
        np.maximum(across, 0, out=across)
        across += self.rounding[:, None]
        across /= self.noise[:, None]
        return across, ((1 / self.extents)[:, None] @ along)[:, 0]

    def outlier_distances(self, Z: Array) -> Array:
        """Return squared Mahalanobis distances from the outliers' centre."""
        return np.asarray(np.square(Z - self.centre) @ (1 / self.spread))

    def log_densities(self, Z: Array, distances: Array) -> Array:
        """Return a row for each subspace, given its summed `deviations`, and one for the outliers.

        The outliers are a Gaussian cloud, plus a wide Cauchy distribution for far samples.
        """
        n_axes = Z.shape[1]
        log_volumes = np.log(self.extents).sum(axis=1)
        log_volumes += (n_axes - self.extents.shape[1]) * np.log(self.noise)
        inliers = student_log_density(distances, n_axes, self.tail) - log_volumes[:, None] / 2
        strays = self.outlier_distances(Z)
        near = student_log_density(strays, n_axes, TAILS[-1]) + np.log1p(-_FAR_OUTLIERS)
        far = student_log_density(strays / FAR**2, n_axes, 1) + np.log(_FAR_OUTLIERS)
        outliers = np.logaddexp(near, far - n_axes * np.log(FAR)) - np.log(self.spread).sum() / 2
        return np.vstack([inliers, outliers])

    def take(self, numbers: Indices) -> Self:
        """Return only these subspaces, in this order."""
        names = ("dims", "means", "axes", "extents", "noise", "rounding", "sizes")
        return replace(self, **{name: getattr(self, name)[numbers] for name in names})

    def typical(self, values: Array) -> float:
        """Return the geometric mean, over the inliers, of one value for each subspace."""
        return float(np.exp(self.sizes @ np.log(values) / self.sizes.sum()))

    def roughness(self) -> float:
        """Return how much thicker than their noise the subspaces are, as a ratio of variances.

        It is 1 for flat subspaces in white noise, and large if their spectra only trail off.
        """
        return self.typical(self.widest_gaps().roughness)

    def evident_dims(self) -> Indices:
        """Return the dimensions, less the directions that only model coloured noise.

        A subspace that leaves under half of the axes to white noise ends at its widest gap.
        """
        return np.where(2 * self.dims > len(self.spread), self.widest_gaps().dims, self.dims)

    def widest_gaps(self) -> Gaps:
        """Find where each subspace's spectrum falls furthest to the mean of what follows."""
        dims = np.arange(1, self.extents.shape[1] + 1)
        signal = self.extents / self.noise[:, None] - 1
        beyond = signal.sum(axis=1, keepdims=True) - np.cumsum(signal, axis=1)
        roughness = 1 + np.maximum(beyond, 0) / (len(self.spread) - dims)
        flatness = (1 + signal) / roughness
        widest = flatness.argmax(axis=1)
        return Gaps(dims[widest], flatness.max(axis=1), roughness[np.arange(len(signal)), widest])
