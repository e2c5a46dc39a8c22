"""Convex robust PCA."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_is_fitted

from proxfuse import Array, Engine, solve

from ...checks import check_lam
from ...chunked import fits_dask
from ...parallel import PerSample, accepts_dask
from ...pipeline.noise import robust_variance
from ...specs.robust_pca import robust_pca_problem
from ..pursuit.subspace import NoisySubspace
from ..subspaces import check_determined, principal_axes
from ..validation import samples_with_gaps

MAX_ENTRIES = 20_000_000  # A solve holds some 200 bytes for each.
_LEAST_NOISE = 3e-4  # Of the typical entry. Below it, a singular value is the solve's own error.
_REGRESSION_STEPS = 50


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Split a matrix into low rank plus sparse errors, by principal component pursuit.

    `robust_pca_problem` gives

        minimise ‖L‖∗ + λ·Σ |Eᵢⱼ|  subject to L + E = X,

    and the components are the singular vectors of L that stand above the noise. NaN is a missing
    entry. Dense noise is shared between L and E; `SubspacePursuit` models it instead.

    Parameters
    ----------
    n_components : int, optional
        Number of components to keep. It does not change the solve.
    lam : float, default 1 / √max(N, D)
        Larger values call fewer entries errors.
    affine : bool, default False
        Whether the rows have a common offset, which is then no component.
    max_samples : int, default 5000
        The most rows to solve for; N above is their number. Any others are fitted to the
        components as by ``transform``.
    solver : Engine, optional
        By default, chosen from the problem's structure.

    Attributes
    ----------
    low_rank_ : ndarray of shape (N, D)
        L, which fills in the missing entries.
    errors_ : ndarray of shape (N, D)
        E, zero at the missing entries.
    components_ : ndarray of shape (n_components_, D)
        Orthonormal rows, the direction of most variance first.
    n_components_ : int
    spreads_ : ndarray of shape (n_components_,)
        Root mean square of L along each component.
    offset_ : ndarray of shape (D,)
        The mean of L if ``affine``, or else zero.
    noise_ : float
        Standard deviation of what the components leave, gross errors aside.
    lam_ : float

    Examples
    --------
    >>> from proxfuse.problems import datasets
    >>> data = datasets.make_corrupted_subspaces(100, 60, n_clusters=1, dim=2, corrupted=0.05)
    >>> model = RobustPCA().fit(data.X)
    >>> model.n_components_, np.allclose(model.errors_, data.errors, atol=1e-3)
    (2, True)
    """

    low_rank_, errors_ = PerSample("project"), PerSample("errors")

    def __init__(
        self,
        n_components: int | None = None,
        lam: float | None = None,
        affine: bool = False,
        max_samples: int = 5000,
        solver: Engine | None = None,
    ) -> None:
        self.n_components = n_components
        self.lam = lam
        self.affine = affine
        self.max_samples = max_samples
        self.solver = solver

    @fits_dask
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Split ``X``, which has samples in rows. ``y`` is ignored."""
        samples, affine = self._samples(X, reset=True), bool(self.affine)
        self._check(samples)
        solved = np.random.default_rng(0).permutation(len(samples)) < self.max_samples
        origin = np.nanmedian(samples, axis=0).astype(float) if affine else np.zeros(1)
        unit = float(np.nanmean(np.abs(samples - origin))) or 1.0
        scaled = (samples[solved] - origin) / unit
        self.lam_ = max(scaled.shape) ** -0.5 if self.lam is None else self.lam

        missing = np.isnan(scaled)
        filled = np.where(missing, 0, scaled)
        problem = robust_pca_problem(filled, self.lam_ * ~missing if missing.any() else self.lam_)
        errors = solve(problem, self.solver).x
        low_rank = filled - errors
        errors[missing] = 0

        mean = affine * low_rank.mean(axis=0)
        variances, axes = principal_axes(low_rank - mean)
        rank, noise = self._rank_and_noise(scaled - mean, low_rank - mean, variances, axes)
        spreads = np.maximum(np.sqrt(variances[:rank]), _LEAST_NOISE)
        self._keep(unit * spreads, axes.T[:rank], unit * mean + origin)
        self.n_components_, self.noise_ = rank, unit * noise

        self.low_rank_, self.errors_ = np.empty_like(samples), np.empty_like(samples)
        self.low_rank_[solved], self.errors_[solved] = unit * low_rank + origin, unit * errors
        if len(rest := samples[~solved]):
            self.low_rank_[~solved], self.errors_[~solved] = self._split(rest)
        return self

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return each sample's coordinates on the components, by a fit that ignores its errors."""
        samples = self._samples(X)
        return np.asarray(self._fitted(samples) @ self.components_.T, samples.dtype)

    @accepts_dask
    def project(self, X: ArrayLike) -> Array:
        """Return the low-rank part of each sample, which is ``inverse_transform(transform(X))``."""
        return self._split(self._samples(X))[0]

    @accepts_dask
    def errors(self, X: ArrayLike) -> Array:
        """Return what ``project`` takes off each sample, and zero at the missing entries."""
        return self._split(self._samples(X))[1]

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the samples that have these coordinates, free of errors and noise."""
        check_is_fitted(self)
        coordinates = check_array(X, dtype=[np.float64, np.float32])
        if coordinates.shape[1] != self.n_components_:
            raise ValueError(f"X has {coordinates.shape[1]} columns, not {self.n_components_}.")
        return np.asarray(coordinates @ self.components_ + self.offset_, coordinates.dtype)

    def _split(self, X: Array) -> tuple[Array, Array]:
        points = (self._fitted(X) + self.offset_).astype(X.dtype)
        least = _LEAST_NOISE * math.hypot(*self.spreads_) / X.shape[1] ** 0.5
        return points, np.where(np.abs(X - points) > least, X - points, 0)

    def _fitted(self, X: Array) -> Array:
        """Return each row's point in the span of the components, without the offset."""
        subspace, rows = self._subspace(), self._scaled(X)
        points = subspace.denoise(rows, subspace.regress(rows, _REGRESSION_STEPS))
        return np.asarray(self.spreads_[0] * points)

    def _scaled(self, X: Array) -> Array:
        return np.ascontiguousarray((X - self.offset_) / self.spreads_[0])

    def _subspace(self) -> NoisySubspace:
        """Return the span of the components, in the units of `_scaled`."""
        unit, zeros = self.spreads_[0], np.zeros(self.n_features_in_)
        axes = np.ascontiguousarray(self.components_ * self.spreads_[:, None] / unit)
        return NoisySubspace(axes, zeros, self.noise_ / unit, zeros, bool(self.affine))

    def _keep(self, spreads: Array, components: Array, offset: Array) -> None:
        self.components_ = svd_flip(None, components.copy(), u_based_decision=False)[1]
        self.spreads_, self.offset_ = spreads, offset

    def _statistics(self, X: ArrayLike, y: None) -> tuple[Array, Array]:
        subspace, rows = self._subspace(), self._scaled(self._samples(X))
        return subspace.normal_equations(rows, subspace.regress(rows, _REGRESSION_STEPS))

    def _update(self, statistics: Any) -> None:
        moved, unit = self._subspace().moved(*statistics), self.spreads_[0]
        _, spreads, components = np.linalg.svd(moved.axes, full_matrices=False)
        self._keep(unit * spreads, components, self.offset_ + unit * moved.offset)

    def _rank_and_noise(
        self, X: Array, low_rank: Array, variances: Array, axes: Array
    ) -> tuple[int, float]:
        """Keep components until the next is no larger than noise like the residual would be."""
        values, rank = np.sqrt(len(X) * variances[: X.shape[1] - 1]), self.n_components or 1
        while True:
            residuals = X - low_rank @ axes[:, :rank] @ axes.T[:rank]
            noise = max(float(robust_variance(residuals.ravel() ** 2)) ** 0.5, _LEAST_NOISE)
            clear = int(np.sum(values > noise * np.sqrt(X.shape).sum()))
            if self.n_components or clear <= rank:
                return rank, noise
            rank = clear

    def _samples(self, X: ArrayLike, reset: bool = False) -> Array:
        return samples_with_gaps(self, X, reset)

    def _check(self, X: Array) -> None:
        check_determined(X.shape, 1, self.n_components, bool(self.affine))
        check_lam(self.lam)
        least = (self.n_components or 1) + bool(self.affine) + 1
        check_scalar(self.max_samples, "max_samples", Integral, min_val=least)
        if (size := min(len(X), self.max_samples) * X.shape[1]) > MAX_ENTRIES:
            raise ValueError(
                f"The solve would have {size:,} entries, and the limit is {MAX_ENTRIES:,}: it "
                "needs too much memory. Lower max_samples, or use SubspacePursuit(n_clusters=1)."
            )

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
