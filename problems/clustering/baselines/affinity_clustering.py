"""The route of the classical methods: an affinity on a sample, its spectral cut, and PCA."""

from collections.abc import Iterator
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from proxfuse import Array, Indices

from ...pipeline.labels import largest_first
from ...pipeline.scaling import ROUNDING
from ...specs.sparse_representation import MAX_SAMPLES
from ..base import SubspaceMixin
from ..frame import Frame, spread_sample
from ..spectral import spectral_partition
from ..subspaces import check_determined, fit_subspaces, principal_axes, subspace_distances

_LARGER_DIMS = (2, 3, 4, 6, 9, 13, 20)
_CLEAR_GAIN = 0.02  # Of held-out samples, which a larger dimension must win to be worth having.


class AffinityClustering(SubspaceMixin, BaseEstimator):
    """Cuts the N × N matrix that a subclass's ``_affinities`` gives, and fits the subspaces."""

    n_clusters: int
    dim: int | None
    affine: bool
    max_samples: int

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples, affine = self._samples(X, reset=True), bool(self.affine)
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_determined(samples.shape, self.n_clusters, self.dim, affine)
        least = self.n_clusters * ((self.dim or 1) + affine + 1)
        check_scalar(self.max_samples, "max_samples", Integral, min_val=least, max_val=MAX_SAMPLES)

        frame = Frame.fit(samples, affine, min_axes=self.n_clusters * ((self.dim or 0) + affine))
        Z = frame.coordinates(samples)
        order = frame.canonical_order(Z)
        # Repeated rows would only represent each other, and the origin is on every linear subspace.
        rows = spread_sample(order if affine else order[Z[order].any(axis=1)], self.max_samples)
        if len(rows) < least:
            raise ValueError(
                f"Only {len(rows)} samples are distinct and not zero, but {self.n_clusters} "
                f"subspace(s) need {least}. Give more samples, or lower n_clusters or dim."
            )
        affinities = self._affinities(Z[rows], frame.scaling.apply(samples[rows]))
        cuts = [spectral_partition(affinity, self.n_clusters) for affinity in affinities]
        labels = largest_first(self._flattest(Z[rows], cuts))

        self.dims_ = np.full(self.n_clusters, self.dim or 0)
        if self.dim is None:
            self.dims_ = _dimensions(Z[rows], labels, affine).clip(max=samples.shape[1] - 1)
        self.bases_, self.offsets_ = fit_subspaces(samples[rows], labels, list(self.dims_), affine)
        self.labels_ = self._assign(samples)
        self.labels_[rows] = labels
        return self

    def _affinities(self, Z: Array, X: Array) -> Iterator[Array]:
        """Yield one or more affinities of samples that have unit mean square length.

        ``Z`` has their principal coordinates, and ``X`` their own.
        """
        raise NotImplementedError

    def _flattest(self, Z: Array, cuts: list[Indices]) -> Indices:
        """Return the cut whose clusters lie closest to subspaces."""
        if len(cuts) == 1:
            return cuts[0]
        affine = bool(self.affine)
        dim = self.dim or _dimensions(Z, cuts[0], affine).max()

        def misfit(labels: Indices) -> float:
            groups = (Z[labels == label] for label in range(self.n_clusters))
            spectra = ((len(g), principal_axes(g - affine * g.mean(axis=0))[0]) for g in groups)
            return float(sum(size * variances[dim:].sum() for size, variances in spectra))

        return min(cuts, key=misfit)

    def _homogeneous(self, Z: Array) -> Array:
        """Append the constant that turns affine subspaces into linear ones, if they are affine."""
        return np.pad(Z, ((0, 0), (0, int(bool(self.affine)))), constant_values=1)


def _dimensions(Z: Array, labels: Indices, affine: bool) -> Indices:
    """Cut each cluster's spectrum at its steepest fall, or later if that tells clusters apart.

    Images have their steepest fall after the first axis, yet need several to be recognised.
    """
    groups = [Z[labels == label] for label in range(labels.max() + 1)]
    dims = np.array([_steepest_fall(group - affine * group.mean(axis=0)) for group in groups])
    most = np.maximum(dims, np.minimum(np.bincount(labels) // 2 - affine, Z.shape[1] - 1))
    order = np.argsort(labels, kind="stable")
    seen, unseen = order[::2], order[1::2]
    bases, offsets = fit_subspaces(Z[seen], labels[seen], list(most), affine)

    def agreement(tried: Indices) -> float:
        leading = [basis[:, :dim] for basis, dim in zip(bases, tried, strict=True)]
        nearest = subspace_distances(Z[unseen], leading, offsets).argmin(axis=1)
        return float(np.mean(nearest == labels[unseen]))

    options = [dims.clip(least, most) for least in (1, *_LARGER_DIMS)]
    scores = np.array([agreement(option) for option in options])
    return options[int(np.argmax(scores >= scores.max() - _CLEAR_GAIN))]


def _steepest_fall(group: Array) -> int:
    # The last variances of a small group fall steeply whatever its dimension.
    variances = np.maximum(principal_axes(group)[0][: len(group) // 2 + 1], ROUNDING)
    return 1 + int(np.argmax(variances[:-1] / variances[1:])) if len(variances) > 1 else 1
