"""What every fitted union of subspaces can do."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from proxfuse import Array, Indices

from ..parallel import PerSample, accepts_dask
from .subspaces import subspace_distances
from .validation import checked_samples

_MAX_MAGNITUDE = 1e150  # Its square is still a float.


class SubspaceMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin):
    """``predict``, ``transform`` and ``project`` for an estimator with ``bases_`` and ``offsets_``.

    ``bases_`` is a list of orthonormal D × dim arrays, and row j of ``offsets_`` is a point on
    subspace j. Override ``_assign`` to label samples by another rule than the nearest subspace.
    """

    bases_: list[Array]
    offsets_: Array

    @accepts_dask
    def predict(self, X: ArrayLike) -> Indices:
        """Return the subspace that each sample belongs to."""
        return self._assign(self._samples(X))

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each sample (rows) to each subspace (columns)."""
        return subspace_distances(self._samples(X), self.bases_, self.offsets_)

    @accepts_dask
    def project(self, X: ArrayLike) -> Array:
        """Return each sample's projection on its subspace; an outlier's, on the nearest one."""
        samples = self._samples(X)
        labels = self._assign(samples)
        labels[labels < 0] = self._nearest(samples[labels < 0])
        projections = np.empty_like(samples)
        for label, (basis, offset) in enumerate(zip(self.bases_, self.offsets_, strict=True)):
            members = labels == label
            projections[members] = (samples[members] - offset) @ basis @ basis.T + offset
        return projections

    def _assign(self, X: Array) -> Indices:
        return self._nearest(X)

    def _nearest(self, X: Array) -> Indices:
        return np.asarray(subspace_distances(X, self.bases_, self.offsets_).argmin(axis=1))

    def _samples(self, X: ArrayLike, reset: bool = False) -> Array:
        samples = checked_samples(self, X, reset)
        peak = max(float(samples.max()), -float(samples.min())) if reset else 0
        if peak > _MAX_MAGNITUDE or 0 < peak < 1 / _MAX_MAGNITUDE:
            raise ValueError(f"X peaks at {peak:.0e}, whose square is out of range. Rescale it.")
        return samples

    @property
    def _n_features_out(self) -> int:
        return len(self.bases_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class ChunkedPCAMixin(SubspaceMixin):
    """Refits the clusters of a Dask fit on all its chunks, by a step of block power iteration."""

    affine: bool
    labels_ = PerSample("predict")

    def _statistics(self, X: ArrayLike, y: object) -> list[tuple[Array, ...]]:
        samples = self._samples(X)
        labels, sums = self._assign(samples), list[tuple[Array, ...]]()
        for label, (basis, offset) in enumerate(zip(self.bases_, self.offsets_, strict=True)):
            group = np.subtract(samples[labels == label], offset, dtype=float)
            along = group @ basis
            across = np.square(group - along @ basis.T).sum()
            sums.append((np.array(len(group)), group.sum(axis=0), group.T @ along, across))
        return sums

    def _update(self, statistics: list[tuple[Array, ...]]) -> None:
        bases, offsets = list(self.bases_), self.offsets_.copy()
        for label, (size, total, product, _) in enumerate(statistics):
            if size > bases[label].shape[1]:
                shift = self.affine * total / size
                product = product / size - np.outer(shift, shift @ bases[label])
                bases[label] = np.linalg.svd(product, full_matrices=False).U.astype(offsets.dtype)
                offsets[label] += shift
        self.bases_, self.offsets_ = bases, offsets
        self._set_residuals(*np.transpose([(size, across) for size, *_, across in statistics]))

    def _unexplained(self, X: ArrayLike, y: object) -> Array:
        return np.asarray(self._assign(self._samples(X)) < 0)

    def _set_residuals(self, sizes: Array, squares: Array) -> None:
        """Report the clusters' sums of squared distances in the estimator's own way."""
        raise NotImplementedError
