"""Clustering on circles, conics, spheres and quadrics."""

from collections.abc import Iterator
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.stats import qmc
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_scalar, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from proxfuse import Array, Indices, knn_graph

from ..parallel import accepts_dask
from ..pipeline.fusion import fusion_path
from ..pipeline.scaling import Scaling
from ..specs.surface import quadric_features, sphere_features, surface_problem
from .frame import pull_in, spread_sample
from .polynomials import Lifted, vanishing
from .surfaces.mixture import LEAST_NOISE, SurfaceEM, SurfaceMixture
from .surfaces.search import find_surfaces

MAX_FEATURES = 10  # Beyond it neighbours are no longer near, and a quadric has too many terms.
_FEATURES = {"quadric": quadric_features, "sphere": sphere_features}
_SEARCH_SAMPLES, _POLISH_SAMPLES, _BATCH_SAMPLES = 600, 20_000, 20_000
_NEIGHBOURS = 6
_PROBES = 1000
_PATCH_SIZE = 3  # Times the number of coefficients: a patch that is fitted to measure the noise.


class SurfaceClustering(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """Find the circles, conics, spheres or quadrics that the samples lie near, though they cross.

    A feature map φ makes each surface a hyperplane, and `surface_problem`,

        minimise Σ (bⱼᵀφ(xⱼ))² + λ·Σ ‖bₖ − bₗ‖₂  subject to aᵀbⱼ = 1,

    fuses neighbours into arcs. Pairs of arcs propose surfaces, and BIC chooses among the mixtures
    of those with outliers.

    Parameters
    ----------
    n_clusters : int, optional
        Number of surfaces. By default it is found from the data, up to 20.
    kind : {"quadric", "sphere"}
        In the plane, any conics or only circles. Both include lines and planes.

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
    scaling_, mixture_ : Scaling, SurfaceMixture
        The coordinates and the model that ``predict`` uses.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_crossing_circles
    >>> model = SurfaceClustering(kind="sphere").fit(make_crossing_circles(3).X)
    >>> model.n_clusters_, round(model.noise_, 2)
    (3, 0.02)
    """

    def __init__(self, n_clusters: int | None = None, kind: str = "quadric") -> None:
        self.n_clusters = n_clusters
        self.kind = kind

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_features=2)
        self._check(samples)
        self.scaling_ = _robust_scaling(samples)
        Z = self.scaling_.apply(samples)
        order = np.argsort(np.einsum("ij,ij->i", Z, Z), kind="stable")
        near = pull_in(Z[spread_sample(order, _SEARCH_SAMPLES)])
        low, high = np.quantile(near, [0.005, 0.995], axis=0)
        grid = qmc.Halton(Z.shape[1], scramble=False).random(_PROBES)
        em = SurfaceEM(self._lifted(near), self._lifted(low + (high - low) * grid))

        graph, features = knn_graph(near, _NEIGHBOURS), _FEATURES[self.kind]
        _, groupings = fusion_path(surface_problem(near, graph, 1.0, self._trace(), features))
        found = find_surfaces(em, graph, groupings, _local_noise(near, em.samples), self.n_clusters)
        largest_first = found.mixture.coefficients[np.argsort(-found.memberships.sum(axis=1))]
        em = SurfaceEM(self._lifted(Z[spread_sample(order, _POLISH_SAMPLES)]), em.probes)
        self.mixture_: SurfaceMixture = em.refine(largest_first, found.mixture.noise).mixture

        self.labels_ = np.concatenate([self.mixture_.assign(part) for part in self._parts(samples)])
        self.n_clusters_ = len(largest_first)
        self.noise_ = self.mixture_.noise * float(self.scaling_.scale)
        self._describe()
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Indices:
        """Return the likeliest surface of each sample, or -1 for an outlier."""
        parts = self._parts(self._samples(X))
        return np.concatenate([self.mixture_.assign(part) for part in parts])

    @accepts_dask
    def transform(self, X: ArrayLike) -> Array:
        """Return the first-order distance from each sample (rows) to each surface (columns)."""
        samples = self._samples(X)
        parts = [part.distances(self.mixture_.coefficients).T for part in self._parts(samples)]
        return np.asarray(np.vstack(parts) * self.scaling_.scale, samples.dtype)

    def _samples(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))

    def _parts(self, X: Array) -> Iterator[Lifted]:
        for rows in gen_batches(len(X), _BATCH_SAMPLES):
            yield self._lifted(self.scaling_.apply(X[rows]))

    def _lifted(self, Z: Array) -> Lifted:
        return Lifted.quadratic(Z, _FEATURES[self.kind])

    def _trace(self) -> Array:
        """Return the a for which aᵀb is the trace of the quadratic part, which rotations keep."""
        axes, features = np.eye(self.n_features_in_), _FEATURES[self.kind]
        return np.asarray((features(axes) + features(-axes) - 2 * features(0 * axes)).mean(axis=0))

    def _describe(self) -> None:
        """Express the surfaces in the user's units."""
        b, size = self.mixture_.coefficients, self.n_features_in_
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
        if min(len(X), _SEARCH_SAMPLES) < count * needed:
            raise ValueError(
                f"n_samples={len(X)}, of which up to {_SEARCH_SAMPLES} are searched, cannot "
                f"determine {count} {self.kind}(s): any {needed - 1} samples lie on one. "
                "Give more samples, or lower n_clusters."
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


def _local_noise(Z: Array, lifted: Lifted) -> float:
    """Return the median misfit of one surface to a small patch.

    Fused groups would give too little, as they form along thin strips of the noise.
    """
    n_free = lifted.values.shape[1] - 1
    size = min(_PATCH_SIZE * (n_free + 1), len(Z))
    patches = np.zeros((len(Z), len(Z)))
    np.put_along_axis(patches, KDTree(Z).query(Z, size)[1], 1, axis=1)
    misfits = vanishing(lifted.moments(patches[::_PATCH_SIZE]))[0][:, 0]
    return max(float(np.sqrt(np.median(misfits) * size / (size - n_free))), LEAST_NOISE)
