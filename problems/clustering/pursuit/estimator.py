"""The estimator of robust subspace pursuit."""

from collections.abc import Iterator, Sequence
from functools import reduce
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, check_scalar, gen_batches

from proxfuse import Array, Engine, Indices

from ...checks import check_lam
from ...chunked import added, fits_dask
from ...parallel import PerSample, accepts_dask, one_blas_thread
from ...specs.pursuit import subspace_dims
from ..base import SubspaceMixin
from ..subspaces import principal_axes, subspace_distances
from ..validation import samples_with_gaps
from .fitting import fit_union, scaled
from .subspace import NoisySubspace
from .union import Parts, Union

# Rows are cleaned in batches of about this many entries, which bounds the temporary arrays.
_BATCH_ENTRIES = 250_000
# The search sees at most 6,000 rows, and needs a few for each dimension of the union.
_MAX_RANK = 2000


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
    outliers : bool
        Label -1 the rows that no subspace explains, and leave them unchanged. If False, each row
        is moved to its likeliest subspace, however many entries that changes.
    solver : Engine, optional
        Takes twenty iterations on the pursuit problem from each start. By default, ADMM with a
        penalty that grows from the inverse of the start's misfit.
    n_init : int, optional
        Most starts to try: by default four, and fewer on large problems. A first start that fits
        exactly ends the search.
    random_state : int, RandomState or None
        Seed of the sampling and the starts.
    n_jobs : int, optional
        Starts to run at once, through joblib.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        The subspace of each sample, or -1.
    bases_ : list of ndarray of shape (D, dim)
        Orthonormal bases, with the axis of most variance first. If the samples span fewer than
        ``dim`` dimensions, the last axes are arbitrary.
    offsets_ : ndarray of shape (n_clusters, D)
        A point on each subspace; zero unless ``affine``.
    errors_ : ndarray of shape (N, D)
        E: the residuals beyond four times the noise. Zero elsewhere, at missing entries and in
        the rows labelled -1.
    clean_ : ndarray of shape (N, D)
        X − E, with missing entries filled in. It keeps the dense noise; ``project`` removes it.
    noise_ : ndarray of shape (n_clusters, D)
        Standard deviation of the dense noise. It differs between columns only if they were found
        to be in different units, or are rounded more coarsely than the noise.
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

    labels_, clean_, errors_ = PerSample("predict"), PerSample("clean"), PerSample("errors")

    def __init__(
        self,
        n_clusters: int,
        dim: int | Sequence[int],
        lam: float | None = None,
        *,
        affine: bool = False,
        outliers: bool = True,
        solver: Engine | None = None,
        n_init: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.lam = lam
        self.affine = affine
        self.outliers = outliers
        self.solver = solver
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fits_dask
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the subspaces of ``X`` (samples in rows, NaN where missing), and its errors."""
        samples = self._samples(X, reset=True)
        dims, affine = self._checked_dims(samples), bool(self.affine)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with one_blas_thread:
            fit = fit_union(
                samples, dims, affine, self.lam, self.solver, self.n_init, rng, self.n_jobs
            )
        self.scaling_, self.lam_, self.objective_ = fit.scaling, fit.lam, fit.objective
        self._keep(list(fit.union.subspaces), samples.dtype)
        self.labels_, self.clean_ = self._separated(samples)
        self.errors_ = _errors(samples, self.clean_)
        return self

    def separate(self, X: ArrayLike) -> tuple[Indices, Array]:
        """Return ``predict(X)`` and ``clean(X)``, for the time of one."""
        return self._separated(self._samples(X))

    @accepts_dask
    def clean(self, X: ArrayLike) -> Array:
        """Return the samples with their errors removed and their missing entries filled in."""
        return self.separate(X)[1]

    @accepts_dask
    def errors(self, X: ArrayLike) -> Array:
        """Return the errors that ``clean`` removes."""
        samples = self._samples(X)
        return _errors(samples, self._separated(samples)[1])

    @accepts_dask
    def project(self, X: ArrayLike) -> Array:
        """Return each sample's point on its likeliest subspace, free of dense noise as well."""
        samples = self._samples(X)
        return np.vstack([parts.points for _, parts in self._parts(samples)], dtype=samples.dtype)

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each cleaned sample (rows) to each subspace (columns).

        A sample that is wrong in most of its entries is measured as it stands, so that it stays
        far from every subspace.
        """
        samples = self._samples(X)
        distances = np.empty((len(samples), len(self.bases_)), samples.dtype)
        for batch, parts in self._parts(samples):
            rows = samples[batch]
            rows = np.where(np.isnan(rows) | self._sparse(rows, parts), parts.points, rows)
            distances[batch] = subspace_distances(rows, self.bases_, self.offsets_)
        return distances

    def _keep(self, subspaces: list[NoisySubspace], dtype: DTypeLike) -> None:
        """Store the subspaces, and describe them in the user's units."""
        self.subspaces_, scale = subspaces, self.scaling_.scale
        self.bases_ = [
            principal_axes(np.pad(s.axes * scale / scale.max(), [(0, dim), (0, 0)]))[1][:, :dim]
            for s, dim in zip(subspaces, np.broadcast_to(self.dim, len(subspaces)), strict=True)
        ]
        self.bases_ = [basis.astype(dtype) for basis in self.bases_]
        self.offsets_ = np.array([self.scaling_.undo(s.offset) for s in subspaces], dtype)
        self.noise_ = np.array([scale * np.maximum(s.noise, s.rounding) for s in subspaces], dtype)

    def _assign(self, X: Array) -> Indices:
        return self._separated(X)[0]

    def _separated(self, X: Array) -> tuple[Indices, Array]:
        labels, cleaned = np.empty(len(X), np.intp), np.empty(X.shape, X.dtype)
        for batch, parts in self._parts(X):
            errors = self._sparse(X[batch], parts) if self.outliers else parts.corrupted
            replaced = (errors | np.isnan(X[batch])) & parts.explained[:, None]
            labels[batch] = np.where(parts.explained, parts.labels, -1)
            cleaned[batch] = np.where(replaced, parts.points, X[batch])
        return labels, cleaned

    def _sparse(self, X: Array, parts: Parts) -> Array:
        """Mark the errors of the rows in which they are at most half of the spare entries."""
        dims = np.array([basis.shape[1] for basis in self.bases_])[parts.labels]
        sparse = 2 * parts.corrupted.sum(axis=1) <= np.count_nonzero(X == X, axis=1) - dims
        return np.asarray(parts.corrupted & sparse[:, None])

    def _parts(self, X: Array) -> Iterator[tuple[slice, Parts]]:
        for batch, union in self._unions(X):
            labels, points, corrupted, explained = union.separate()
            explained |= not self.outliers
            yield batch, Parts(labels, self.scaling_.undo(points), corrupted, explained)

    def _unions(self, X: Array) -> Iterator[tuple[slice, Union]]:
        width = X.shape[1] + sum(subspace.dim for subspace in self.subspaces_)
        for batch in gen_batches(len(X), max(_BATCH_ENTRIES // width, 1)):
            yield batch, Union.assign(scaled(X[batch], self.scaling_), self.subspaces_)

    def _statistics(self, X: ArrayLike, y: None) -> Any:
        batches = self._unions(self._samples(X))
        return reduce(added, (union.normal_equations() for _, union in batches))

    def _update(self, statistics: Any) -> None:
        moved = [s.moved(*sums) for s, sums in zip(self.subspaces_, statistics, strict=True)]
        self._keep(moved, self.offsets_.dtype)

    def _unexplained(self, X: ArrayLike, y: None) -> Array:
        return np.asarray(self.predict(X) < 0)

    def _samples(self, X: ArrayLike, reset: bool = False) -> Array:
        return samples_with_gaps(self, X, reset)

    def _checked_dims(self, X: Array) -> list[int]:
        dims = subspace_dims(self.n_clusters, self.dim, *X.shape)
        if self.affine and len(X) < sum(dims) + len(dims):
            raise ValueError(
                f"Each affine subspace needs dim + 1 samples, {sum(dims) + len(dims)} in all, but "
                f"n_samples={len(X)}. Lower n_clusters or dim."
            )
        if sum(dims) + len(dims) > _MAX_RANK:
            raise ValueError(
                f"n_clusters × (dim + 1) is {sum(dims) + len(dims)}, above the limit of "
                f"{_MAX_RANK}. Lower n_clusters or dim."
            )
        check_lam(self.lam)
        if self.n_init is not None:
            check_scalar(self.n_init, "n_init", Integral, min_val=1)
        return dims

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _errors(X: Array, cleaned: Array) -> Array:
    errors: Array = X - cleaned
    errors[np.isnan(X)] = 0
    return errors
