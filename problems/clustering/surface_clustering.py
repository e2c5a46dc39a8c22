"""Clustering on circles, conics, spheres and quadrics."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import qmc
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_scalar, gen_batches

from proxfuse import Array, Engine, Indices

from ..chunked import fits_dask
from ..models.polynomials import Lifted, vanishing
from ..models.surface import SurfaceModel, Surfaces
from ..parallel import PerSample, accepts_dask, one_blas_thread
from ..pipeline.noise import rounding_variances
from ..pipeline.scaling import Scaling
from ..specs.surface import quadric_features, sphere_features
from .frame import pull_in, spread_sample
from .surface_search import find_surfaces
from .validation import checked_samples

MAX_FEATURES = 10  # Beyond it neighbours are no longer near, and a quadric has too many terms.
_FEATURES = {"quadric": quadric_features, "sphere": sphere_features}
_LAST_SAMPLES = 20_000  # The search ends on so many samples, and labels come in such batches.
_PROBES = 1000  # Points in the bounding box, which measure areas.


class SurfaceClustering(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """Find the circles, conics, spheres or quadrics that the samples lie near, though they cross.

    A feature map φ makes each surface a hyperplane, and `surface_problem`,

        minimise Σ (bⱼᵀφ(xⱼ))² + λ·Σ ‖bₖ − bₗ‖₂  subject to aᵀbⱼ = 1,

    fuses neighbours into arcs. Pairs of arcs propose the components of a mixture of surfaces and
    outliers, and a penalised likelihood chooses their number.

    Parameters
    ----------
    n_clusters : int, optional
        Number of surfaces. By default it is found from the data.
    kind : {"quadric", "sphere"}
        In the plane, any conics or only circles. Both include lines and planes.
    solver : Engine, optional
        For the convex problem.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Surface of each sample, numbered from the largest; -1 for an outlier.
    n_clusters_ : int
    quadrics_ : ndarray of shape (n_clusters_, D + 1, D + 1)
        Symmetric matrices: a surface is [x, 1]ᵀ·Q·[x, 1] = 0.
    centres_, radii_ : ndarray of shape (n_clusters_, D) and (n_clusters_,), or None
        Of spheres; None for quadrics.
    noise_ : float
        Root mean square distance of the samples to their surfaces.
    scaling_, surfaces_, shares_ : Scaling, Surfaces, ndarray of shape (n_clusters_ + 1,)
        The coordinates and the mixture that ``predict`` uses. The last share is the outliers'.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_crossing_circles
    >>> model = SurfaceClustering(kind="sphere").fit(make_crossing_circles(3).X)
    >>> model.n_clusters_, round(model.noise_, 2)
    (3, 0.02)
    """

    labels_ = PerSample("predict")

    def __init__(
        self, n_clusters: int | None = None, kind: str = "quadric", solver: Engine | None = None
    ) -> None:
        self.n_clusters = n_clusters
        self.kind = kind
        self.solver = solver

    @fits_dask
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = checked_samples(self, X, reset=True, ensure_min_features=2)
        self._check(samples)
        self.scaling_ = _robust_scaling(samples)
        Z = self.scaling_.apply(samples)
        rows = spread_sample(np.argsort(np.einsum("ij,ij->i", Z, Z), kind="stable"), _LAST_SAMPLES)
        near = pull_in(Z[rows])
        low, high = np.quantile(near, [0.005, 0.995], axis=0)
        grid = low + (high - low) * qmc.Halton(Z.shape[1], scramble=False).random(_PROBES)
        rounding = float(rounding_variances(samples[rows]).mean() / self.scaling_.scale**2)
        model = SurfaceModel(self._trace(), self._lifted(grid), rounding)
        with one_blas_thread:
            fit = find_surfaces(model, near, self._lifted(near).rows, self.n_clusters, self.solver)

        order = np.argsort(-fit.mixing[:-1], kind="stable")
        self.surfaces_: Surfaces = fit.parameters.take(order)
        self.shares_: Array = fit.mixing[[*order, -1]]
        self._describe()
        self.labels_, self.n_clusters_ = self._assign(samples), fit.count
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Indices:
        """Return the likeliest surface of each sample, or -1 for an outlier."""
        return self._assign(checked_samples(self, X, reset=False))

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return the first-order distance from each sample (rows) to each surface (columns)."""
        samples = checked_samples(self, X, reset=False)
        parts = [part.distances(self.surfaces_.coefficients).T for part in self._parts(samples)]
        return np.asarray(np.vstack(parts) * self.scaling_.scale, samples.dtype)

    def _assign(self, X: Array) -> Indices:
        log_shares = np.log(self.shares_)[:, None]
        joint = (self.surfaces_.log_densities(part) + log_shares for part in self._parts(X))
        labels = np.concatenate([part.argmax(axis=0) for part in joint])
        return np.where(labels < len(log_shares) - 1, labels, -1)

    def _statistics(self, X: ArrayLike, y: object) -> Array:
        samples = checked_samples(self, X, reset=False)
        members = self._assign(samples) == np.arange(self.n_clusters_)[:, None]
        batches = zip(self._parts(samples), gen_batches(len(samples), _LAST_SAMPLES), strict=True)
        return np.asarray(sum(part.moments(1.0 * members[:, rows]) for part, rows in batches))

    def _update(self, moments: Array) -> None:
        self.surfaces_ = replace(self.surfaces_, coefficients=vanishing(moments)[1])
        self._describe()

    def _unexplained(self, X: ArrayLike, y: object) -> Array:
        return np.asarray(self.predict(X) < 0)

    def _parts(self, X: Array) -> Iterator[Lifted]:
        for rows in gen_batches(len(X), _LAST_SAMPLES):
            yield self._lifted(self.scaling_.apply(X[rows]))

    def _lifted(self, Z: Array) -> Lifted:
        return Lifted.quadratic(Z, _FEATURES[self.kind])

    def _trace(self) -> Array:
        """Return the a for which aᵀb is the trace of the quadratic part, which rotations keep."""
        axes, features = np.eye(self.n_features_in_), _FEATURES[self.kind]
        return np.asarray((features(axes) + features(-axes) - 2 * features(0 * axes)).mean(axis=0))

    def _describe(self) -> None:
        """Express the surfaces in the user's units."""
        b, size = self.surfaces_.coefficients, self.n_features_in_
        variance = np.average(self.surfaces_.noise, weights=self.shares_[:-1])
        self.noise_ = float(np.sqrt(variance) * self.scaling_.scale)
        halves = np.zeros((len(b), size + 1, size + 1))
        spheres = self.kind == "sphere"
        first, second = np.diag_indices(size) if spheres else np.triu_indices(size)
        halves[:, first, second], halves[:, :, -1] = b[:, : -size - 1], b[:, -size - 1 :]
        shift = np.eye(size + 1)
        shift[:, -1] = np.append(-self.scaling_.centre, self.scaling_.scale)
        self.quadrics_ = shift.T @ (halves + halves.mT) @ shift / 2
        self.centres_ = self.radii_ = None
        if spheres:
            b = b / np.where(b[:, :1] == 0, np.finfo(float).eps, b[:, :1])
            centres = -b[:, 1:-1] / 2
            self.centres_ = self.scaling_.undo(centres)
            squares = np.square(centres).sum(axis=1) - b[:, -1]
            self.radii_ = self.scaling_.scale * np.sqrt(np.maximum(squares, 0))

    def _check(self, X: Array) -> None:
        if self.kind not in _FEATURES:
            raise ValueError(f'kind must be "quadric" or "sphere", not {self.kind!r}.')
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        if X.shape[1] > MAX_FEATURES:
            raise ValueError(
                f"X has {X.shape[1]} features, and surfaces are fitted in at most {MAX_FEATURES}. "
                "Project it on a few first, as with PCA."
            )
        needed, count = len(self._trace()), self.n_clusters or 1
        if len(X) < count * needed:
            raise ValueError(
                f"n_samples={len(X)} cannot determine {count} {self.kind}(s): any {needed - 1} "
                "samples lie on one. Give more samples, or lower n_clusters."
            )

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _robust_scaling(X: Array) -> Scaling:
    """Centre on the median and scale by the median distance, which far outliers do not move."""
    centre = np.median(X, axis=0).astype(float)
    peak = np.abs(X - centre).max()
    if not peak:
        raise ValueError(f"All {len(X)} samples are equal, so they determine no surface.")
    lengths = np.linalg.norm((X - centre) / peak, axis=1)
    return Scaling(centre, np.asarray(peak * np.median(lengths[lengths > 0])))
