"""The local model of subspace clustering: probabilistic PCA, with a dimension for each subspace."""

from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array, Graph, Indices, Problem

from ..pipeline.local_model import LocalModel
from ..pipeline.moments import weighted_moments
from ..pipeline.noise import pooled_variances, student_log_density, student_weights
from ..pipeline.scaling import FAR, ROUNDING
from ..specs.affine_subspace import affine_subspace_problem
from ..specs.subspace import subspace_problem
from .subspaces import TAILS, Subspaces

_SAMPLES_PER_DIMENSION = 3  # With fewer, any samples at all fit a subspace.
_OUTLIER_PRIOR = 5.0  # The outliers' spread is drawn towards the data's, as by so many samples.
#: The least excess of an outlier's squared residual, in units of σ².
GROSS = 50.0
_PROPOSED_TAIL = 10.0  # Moderately heavy, since a proposal is first fitted to a small patch.


@dataclass(frozen=True)
class SubspaceModel(LocalModel[Subspaces]):
    """Subspaces, each with its own dimension and noise, among outliers: see `Subspaces`.

    Attributes
    ----------
    spread : ndarray of shape (n_axes,)
        The data's variance along each axis.
    affine : bool
    min_dim, max_dim : int
        The range of a subspace's dimension, in which BIC chooses.
    rounding : ndarray of shape (n_axes, n_axes)
        Covariance of the data's rounding errors. They count as noise, so no subspace is thinner.
    least_spread : float
        The outliers' least variance along an axis. A flatter cloud has to be a subspace.
    """

    spread: Array
    affine: bool
    min_dim: int
    max_dim: int
    rounding: Array
    least_spread: float
    has_outliers = True

    @property
    def min_size(self) -> int:
        """One more than the samples that always lie on some subspace."""
        return self.min_dim + self.affine + 1

    def spec(self, rows: Array, graph: Graph, a: Array | None = None) -> Problem:
        """Return (11), or (15) if affine. By default the vector a lies evenly between the axes."""
        a = np.full(rows.shape[1], rows.shape[1] ** -0.5) if a is None else a
        return (affine_subspace_problem if self.affine else subspace_problem)(rows, graph, 1.0, a)

    def fit(self, rows: Array, weights: Array, previous: Subspaces | None) -> Subspaces:
        """Take a step of EM for the t distributions, and choose their tails."""
        n_axes, sizes = rows.shape[1], weights.sum(axis=1)
        tail, inliers = TAILS[0], weights.sum(axis=0)  # Heavy tails let a start shed its outliers.
        if previous is not None:
            distances = np.add(*previous.deviations(rows))
            own = distances[weights.argmax(axis=0), np.arange(len(rows))][inliers > 0.5]
            tail = max(TAILS, key=lambda dof: student_log_density(own, n_axes, dof).sum())
            pulled = weights * student_weights(distances, n_axes, previous.tail)
            weights, inliers = pulled, np.minimum(weights, pulled).sum(axis=0)
        found = self._separate_fits(rows, weights, sizes, tail)

        typical = found.typical(found.noise)
        n_residuals = np.maximum(sizes - found.dims - self.affine, 0) * (n_axes - found.dims)
        noise = pooled_variances(found.noise, n_residuals, typical)
        extents = np.maximum(found.extents * found.axes.any(axis=2), noise[:, None])
        # What lies in no subspace, or far in the tails of one, shows how the outliers are spread.
        centre, spread = self._outliers(rows, np.square(1 - inliers))
        gross = (1 + GROSS / (n_axes - found.dims.max())) * typical
        spread = np.maximum(spread, max(gross, self.least_spread))
        return replace(found, noise=noise, extents=extents, centre=centre, spread=spread)

    def log_likelihood(self, rows: Array, parameters: Subspaces) -> Array:
        """Return the log-densities of the subspaces, and last of the outliers."""
        return parameters.log_densities(rows, np.add(*parameters.deviations(rows)))

    def n_parameters(self, parameters: Subspaces) -> float:
        """Count each subspace's orientation, extents, offset and noise."""
        return float(self._n_free(parameters.dims).sum())

    def propose(self, rows: Array, weights: Array) -> Subspaces:
        """Fit each group alone, so that a thin one stays thin."""
        return self._separate_fits(rows, weights, weights.sum(axis=1), _PROPOSED_TAIL)

    def duplicates(self, parameters: Subspaces) -> Indices:
        """Return the pairs that one subspace holds to within their noise: patches or layers."""
        axes, means, noise = parameters.axes, parameters.means, parameters.noise
        if len(noise) < 2:
            return np.empty((0, 2), np.intp)
        spans = axes * np.sqrt(parameters.extents - noise[:, None])[:, :, None]
        # Each subspace is tested against the one that lies nearest to its mean ± its extents.
        probes = means[:, None] + np.concatenate([spans, -spans], axis=1)
        across = parameters.deviations(probes.reshape(-1, probes.shape[2]))[0]
        gaps = noise[:, None] * across.reshape(len(noise), *probes.shape[:2]).mean(axis=2)
        np.fill_diagonal(gaps, np.inf)
        pairs = np.column_stack([gaps.argmin(axis=0), np.arange(len(noise))])

        shares = (parameters.sizes[pairs] / parameters.sizes[pairs].sum(axis=1)[:, None])[..., None]
        offsets = means[pairs] - (shares * means[pairs]).sum(axis=1, keepdims=True)
        both = np.concatenate([spans[pairs], offsets[:, :, None]], axis=2)
        weighted = (both * np.sqrt(shares)[..., None]).reshape(len(pairs), -1, both.shape[3])
        joint = np.linalg.svd(weighted, full_matrices=False).Vh
        # A faint extra dimension must not count, or it would let any two lines share a plane.
        dims = parameters.widest_gaps().dims[pairs].max(axis=1, keepdims=True)
        joint[np.arange(joint.shape[1]) >= dims] = 0
        excess = np.square(both - both @ joint.mT[:, None] @ joint[:, None]).sum(axis=(2, 3))
        return np.asarray(pairs[(excess < noise[pairs]).all(axis=1)])

    def _outliers(self, rows: Array, weights: Array) -> tuple[Array, Array]:
        near, total = rows.clip(-FAR, FAR), weights.sum() + _OUTLIER_PRIOR
        centre = self.affine * (weights @ near) / total
        return centre, (weights @ np.square(near - centre) + _OUTLIER_PRIOR * self.spread) / total

    def _separate_fits(self, rows: Array, weights: Array, sizes: Array, tail: float) -> Subspaces:
        """Fit a subspace to each row of weights by PCA, at the dimension that BIC prefers."""
        sizes, n_axes = np.maximum(sizes, 1), rows.shape[1]
        moments = weighted_moments(rows, weights)
        moments = moments / np.maximum(moments[:, -1:, -1:], np.finfo(float).tiny)
        means = self.affine * moments[:, -1, :-1]
        scatter = moments[:, :-1, :-1] - means[:, :, None] * means[:, None] + self.rounding
        spectra, axes = np.linalg.eigh(scatter)
        spectra, axes = np.maximum(spectra[:, ::-1], ROUNDING), axes.mT[:, ::-1]

        options, counts = np.arange(n_axes), sizes[:, None]
        n_residuals = np.maximum(counts - options - self.affine, 1) * (n_axes - options)
        noises = np.cumsum(spectra[:, ::-1], axis=1)[:, ::-1] * counts / n_residuals
        log_volumes = np.cumsum(np.log(spectra), axis=1) - np.log(spectra)
        log_volumes += (n_axes - options) * np.log(noises)
        bic = counts * log_volumes + self._n_free(options) * np.log(counts + 1)
        most = (counts / _SAMPLES_PER_DIMENSION).clip(self.min_dim, self.max_dim)
        dims = np.where((options >= self.min_dim) & (options <= most), bic, np.inf).argmin(axis=1)

        noise, spanned = noises[np.arange(len(dims)), dims], np.arange(dims.max()) < dims[:, None]
        axes = axes[:, : dims.max()] * spanned[:, :, None]
        extents = np.maximum(spectra[:, : dims.max()] * spanned, noise[:, None])
        rounding = np.trace(self.rounding) - np.sum(axes @ self.rounding * axes, axis=(1, 2))
        centre = np.zeros(n_axes)
        return Subspaces(
            dims, means, axes, extents, noise, rounding, sizes, tail, centre, self.spread
        )

    def _n_free(self, dims: Array) -> Array:
        n_axes = len(self.spread)
        return np.asarray(dims * (n_axes - (dims - 1) / 2) + self.affine * n_axes + 1)
