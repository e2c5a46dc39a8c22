"""The estimator of robust subspace pursuit."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, check_scalar, gen_batches

from proxfuse import Array, Indices

from ...checks import check_lam
from ...parallel import accepts_dask, one_blas_thread
from ...specs.pursuit import subspace_dims
from ..base import SubspaceMixin
from ..gaps import samples_with_gaps
from ..subspaces import principal_axes, subspace_distances
from .fitting import MAX_RANK, fit_union, scaled
from .union import Parts, Union

# Rows are cleaned in batches of about this many entries, which bounds the temporary arrays.
_BATCH_ENTRIES = 1_000_000


class SubspacePursuit(SubspaceMixin, BaseEstimator):
    """Find a union of subspaces in data with sparse gross errors, noise and missing entries.

    The model is X = L + E + noise, where each row of L lies in one of the subspaces and E is
    sparse. Each start is improved by :func:`pursuit_problem`, then refined by robust regression,
    which removes the bias of its penalties. With ``n_clusters=1`` this is robust PCA.

    Parameters
    ----------
    n_clusters : int
        Number of subspaces.
    dim : int or sequence of int
        Dimension of every subspace, or of each: 1 for a line.
    lam : float, optional
        Weight of ‖E‖₁ in the pursuit. By default, three times the typical ‖x‖₂ / ‖x‖₁. It steers
        the search; what counts as an error in the end depends on ``noise_`` alone.
    affine : bool
        Let the subspaces miss the origin.
    n_init : int, optional
        Most starts to try: by default ten, and fewer on large problems. A first start that fits
        exactly ends the search.
    random_state : int, RandomState or None
        Seed of the sampling and the starts.
    n_jobs : int, optional
        Starts to run at once, through joblib.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        The subspace of each sample.
    bases_ : list of ndarray of shape (D, dim)
        Orthonormal bases, with the axis of most variance first. If the samples span fewer than
        ``dim`` dimensions, the last axes are arbitrary.
    offsets_ : ndarray of shape (n_clusters, D)
        A point on each subspace; zero unless ``affine``.
    errors_ : ndarray of shape (N, D)
        E: the residuals beyond four times the noise. Zero elsewhere, and at missing entries.
    clean_ : ndarray of shape (N, D)
        X − E, with missing entries filled in. It keeps the dense noise; ``project`` removes it.
    noise_ : ndarray of shape (n_clusters, D)
        Standard deviation of the dense noise. It differs between columns only if they were found
        to be in different units.
    lam_ : float
        The λ of the pursuit.
    objective_ : float
        Nats per entry to describe the subspaces and the samples; lower is better.
    scaling_, subspaces_
        The map to data of order one, and the subspaces there, which new samples are fitted to.

    Examples
    --------
    >>> from proxfuse.problems import datasets, subspace_error
    >>> data = datasets.make_corrupted_subspaces(200, 30, n_clusters=3, dim=2, corrupted=0.1)
    >>> model = SubspacePursuit(n_clusters=3, dim=2).fit(data.X)
    >>> subspace_error(data.bases, model.bases_) < 1e-12
    True
    >>> np.allclose(model.errors_, data.errors)
    True
    """

    def __init__(
        self,
        n_clusters: int,
        dim: int | Sequence[int],
        lam: float | None = None,
        *,
        affine: bool = False,
        n_init: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.lam = lam
        self.affine = affine
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the subspaces of ``X`` (samples in rows, NaN where missing), and its errors."""
        samples = self._samples(X, reset=True)
        dims = self._checked_dims(samples)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with one_blas_thread:
            fit = fit_union(
                samples, dims, bool(self.affine), self.lam, self.n_init, rng, self.n_jobs
            )
        self.scaling_, self.subspaces_ = fit.scaling, fit.subspaces
        self.lam_, self.objective_ = fit.lam, fit.objective

        units, dtype = fit.scaling.scale / fit.scaling.scale.max(), samples.dtype
        self.bases_ = [
            principal_axes(np.pad(s.axes * units, [(0, dim), (0, 0)]))[1][:, :dim].astype(dtype)
            for s, dim in zip(fit.subspaces, dims, strict=True)
        ]
        self.offsets_ = np.array([fit.scaling.undo(s.offset) for s in fit.subspaces], dtype)
        self.noise_ = np.array([fit.scaling.scale * s.noise for s in fit.subspaces], dtype)
        self.labels_, self.clean_ = self._cleaned(samples)
        self.errors_ = samples - self.clean_
        self.errors_[np.isnan(samples)] = 0
        return self

    @accepts_dask
    def clean(self, X: ArrayLike) -> Array:
        """Return the samples with their errors removed and their missing entries filled in."""
        return self._cleaned(self._samples(X))[1]

    @accepts_dask
    def project(self, X: ArrayLike) -> Array:
        """Return each sample's point on its subspace, which is free of dense noise as well."""
        samples = self._samples(X)
        return np.vstack([parts.points for _, parts in self._batches(samples)], dtype=samples.dtype)

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each cleaned sample (rows) to each subspace (columns).

        A sample that is wrong in most of its entries is an outlier as a whole. It is measured as
        it stands, so that it stays far from every subspace.
        """
        samples = self._samples(X)
        distances = np.empty((len(samples), len(self.bases_)), samples.dtype)
        for batch, (labels, points, corrupted) in self._batches(samples):
            missing = np.isnan(samples[batch])
            spare = (~missing).sum(axis=1) - np.array([B.shape[1] for B in self.bases_])[labels]
            sparse = 2 * corrupted.sum(axis=1) <= spare
            rows = np.where(missing | corrupted & sparse[:, None], points, samples[batch])
            distances[batch] = subspace_distances(rows, self.bases_, self.offsets_)
        return distances

    def _assign(self, X: Array) -> Indices:
        return np.concatenate([parts.labels for _, parts in self._batches(X)])

    def _cleaned(self, X: Array) -> tuple[Indices, Array]:
        labels, cleaned = np.empty(len(X), np.intp), np.empty(X.shape, X.dtype)
        for batch, (labels[batch], points, corrupted) in self._batches(X):
            cleaned[batch] = np.where(corrupted | np.isnan(X[batch]), points, X[batch])
        return labels, cleaned

    def _batches(self, X: Array) -> Iterator[tuple[slice, Parts]]:
        width = X.shape[1] + sum(len(subspace.axes) for subspace in self.subspaces_)
        for batch in gen_batches(len(X), max(_BATCH_ENTRIES // width, 1)):
            rows = scaled(X[batch], self.scaling_)
            parts = Union.assign(rows, self.subspaces_).separate(rows)
            yield batch, parts._replace(points=self.scaling_.undo(parts.points))

    def _samples(self, X: ArrayLike, reset: bool = False) -> Array:
        return samples_with_gaps(self, X, reset)

    def _checked_dims(self, X: Array) -> list[int]:
        dims = subspace_dims(self.n_clusters, self.dim, *X.shape)
        if self.affine and len(X) < sum(dims) + len(dims):
            raise ValueError(
                f"Each affine subspace needs dim + 1 samples, {sum(dims) + len(dims)} in all, but "
                f"n_samples={len(X)}. Lower n_clusters or dim."
            )
        if sum(dims) + len(dims) > MAX_RANK:
            raise ValueError(
                f"n_clusters × (dim + 1) is {sum(dims) + len(dims)}, above the limit of "
                f"{MAX_RANK}. Lower n_clusters or dim."
            )
        check_lam(self.lam)
        if self.n_init is not None:
            check_scalar(self.n_init, "n_init", Integral, min_val=1)
        return dims

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
