"""Clustering data of any size: search on a sample, polish on a larger one, then label all of it."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxfuse import Array, Graph, Indices, as_graph, kernel_graph

from ..fusion import FusionPath
from .affinities import KERNELS, Geometry
from .frame import ROUNDING, Frame, pull_in, spread_sample
from .images import MANY_AXES, cut_and_fit, is_image_like
from .mixture import Mixture
from .refinement import Family, expect, maximise, refine
from .route import Route, closest_step
from .subspaces import fit_subspaces, subspace_distances

_SEARCH_SAMPLES = 1000
_SAMPLES_PER_DIRECTION = 10  # The search takes more, if that many subspaces are asked for.
_GRAPH_SAMPLES = 5000
_POLISH_SAMPLES = 20_000
_KERNEL_NEIGHBOURS = 10
_MAX_NOISE = 0.5  # Noise above this share of the variance in an average direction hides subspaces.


@dataclass(frozen=True)
class Request:
    """The parameters of :class:`SubspaceClustering` that say what to look for."""

    n_clusters: int | None
    dim: int | None
    affine: bool
    lam: float | None
    kernel: Any

    @property
    def has_graph(self) -> bool:
        """Whether the kernel is a graph on all the samples."""
        return not (isinstance(self.kernel, str) or callable(self.kernel))

    def graph(self, X: Array, geometry: Geometry) -> Graph:
        """Return the kernel's graph on the samples ``X``, whose geometry is given."""
        if self.has_graph:
            return as_graph(self.kernel, len(X))
        if callable(self.kernel):
            return kernel_graph(X, self.kernel, n_neighbors=_KERNEL_NEIGHBOURS)
        if self.kernel not in KERNELS:
            names = ", ".join(map(repr, KERNELS))
            raise ValueError(f"kernel is {self.kernel!r}. Use {names}, a callable or a graph.")
        return KERNELS[self.kernel](geometry)


@dataclass(frozen=True)
class Found:
    """A clustering. Without a mixture, new samples go to the nearest subspace."""

    labels: Indices
    dims: Indices
    mixture: Mixture | None
    path: FusionPath
    lam: float


def find_subspaces(
    X: Array,
    frame: Frame,
    request: Request,
    refined: bool,
    rng: np.random.RandomState,
    n_jobs: int | None,
) -> Found:
    """Cluster ``X``, by the refined route or by the paper's plain procedure."""
    Z, n_axes = frame.coordinates(X), len(frame.variances)
    if n_axes <= (request.dim or 1):
        return _one_exact_subspace(len(X), n_axes, request)
    # Among many axes dimensions are easy to read off, while one set too high fits any few samples.
    min_dim = request.dim if request.dim and n_axes <= MANY_AXES else 1
    family = Family(request.affine, min_dim, n_axes - 1, frame.variances)
    order = np.arange(len(X)) if request.has_graph else frame.canonical_order(Z)

    def route_on(size: int) -> tuple[Route, Indices]:
        rows = order if request.has_graph else spread_sample(order, size)
        geometry = Geometry(pull_in(Z[rows]), request.affine, request.dim)
        graph = request.graph(X[rows], geometry)
        automatic = isinstance(request.kernel, str) and request.kernel == "auto"
        return Route(
            Z[rows], geometry, family, graph, automatic, request.n_clusters, request.lam, n_jobs
        ), rows

    wanted = _SAMPLES_PER_DIRECTION * (request.n_clusters or 1) * (request.dim or 1)
    route, rows = route_on(max(_SEARCH_SAMPLES, wanted))
    mixture: Mixture | None = None
    if refined:
        paths, image_like = route.paths(), is_image_like(route)
        if image_like:
            fit = cut_and_fit(route_on(_GRAPH_SAMPLES)[0] if len(rows) < len(order) else route)
        else:
            fit = route.refined(paths, rng)
        if not image_like and len(rows) < len(order):
            more = Z[spread_sample(order, _POLISH_SAMPLES)]
            fit = refine(more, family, expect(more, fit.mixture).memberships)
        mixture, labels, dims = fit.mixture, fit.mixture.predict(X, frame), fit.mixture.dims
        fused, lam = closest_step(paths, labels[rows])
    else:
        groups, fused, lam = route.plain()
        dims = maximise(route.Z, family, groups).dims
        grouped = np.where(groups.any(axis=0), groups.argmax(axis=0), -1)
        subspaces = fit_subspaces(route.Z, grouped, dims, request.affine)
        labels = subspace_distances(Z, *subspaces).argmin(axis=1)
        labels[rows[grouped >= 0]] = grouped[grouped >= 0]

    scale = float(frame.scaling.scale)
    path = fused.path(route.Z, request.dim or dims.max(), request.affine, scale)
    found = _largest_first(Found(labels, dims, mixture, path, lam), request)
    # Data that spans fewer dimensions than it could lies exactly in that span.
    exact = frame.remainder < ROUNDING and n_axes < min(X.shape[1], len(order) - request.affine)
    if exact and not request.dim and not found.labels.any():
        return replace(found, dims=np.array([n_axes]), mixture=None)
    if refined and not image_like and fit.mixture.noise.min() * n_axes > _MAX_NOISE:
        message = "The samples are nearly as spread out across the subspaces found as along them"
        warnings.warn(f"{message}, so the data may hold none.", stacklevel=3)
    return found


def _one_exact_subspace(n_samples: int, n_axes: int, request: Request) -> Found:
    if (request.n_clusters or 1) > 1:
        raise ValueError(
            f"All samples lie exactly in one subspace of dimension {n_axes}, so they cannot "
            f"determine {request.n_clusters} of dimension {request.dim or 1}. "
            "Lower n_clusters or dim."
        )
    path = FusionPath(np.array([request.lam or 1.0]), np.ones(1, int), np.zeros(1))
    dims = np.array([request.dim or n_axes])
    return Found(np.zeros(n_samples, np.intp), dims, None, path, float(path.lams[0]))


def _largest_first(found: Found, request: Request) -> Found:
    """Sort the clusters by size, drop the empty ones, and hold them to the request."""
    sizes = np.bincount(found.labels + 1, minlength=len(found.dims) + 1)[1:]
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(kept) < (request.n_clusters or 1):
        raise ValueError(
            f"The data supports only {len(kept)} subspace(s), not {request.n_clusters or 1}. "
            "Lower n_clusters or lam, or leave them out."
        )
    names = np.full(len(sizes) + 1, -1)
    names[kept] = np.arange(len(kept))
    dims = np.full(len(kept), request.dim) if request.dim else found.dims[kept]
    mixture = found.mixture and found.mixture.take(kept)
    return replace(found, labels=names[found.labels], dims=dims, mixture=mixture)
