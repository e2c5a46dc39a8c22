"""Clustering data of any size: search on a sample, polish on a larger one, then label all of it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array, Indices

from ...pipeline.fusion import FusionPath
from ..frame import FAR, MANY_AXES, ROUNDING, Frame, pull_in, spread_sample
from ..subspaces import fit_subspaces, principal_axes, subspace_distances
from .affinities import Geometry
from .family import Family
from .images import cut_and_fit, is_image_like
from .mixture import Mixture
from .refinement import expect, maximise, refine, widened
from .request import Request
from .route import Route, closest_step

_SEARCH_SAMPLES = 1000
_SAMPLES_PER_DIRECTION = 10  # The search takes more, if that many subspaces are asked for.
_GRAPH_SAMPLES = 5000
_POLISH_SAMPLES = 20_000
_MAX_NOISE = 0.5  # Noise above this share of the variance in an average direction hides subspaces.


@dataclass(frozen=True)
class Found:
    """A clustering. Without a mixture, new samples go to the nearest subspace."""

    labels: Indices
    dims: Indices
    mixture: Mixture | None
    path: FusionPath
    lam: float


def find_subspaces(
    X: Array, frame: Frame, request: Request, refined: bool, rng: np.random.RandomState
) -> Found:
    """Cluster ``X``, by the refined route or by the paper's plain procedure."""
    n_axes = len(frame.variances)
    if n_axes <= (request.dim or 1):
        return _one_exact_subspace(len(X), n_axes, request)
    stages = Stages(X, frame, request)
    found = _largest_first(stages.refined(rng) if refined else stages.plain())
    while len(found.dims) < (request.n_clusters or 1):
        found = _largest_first(_halve_largest(found, stages.Z, request.affine))
    if request.dim:
        return replace(found, dims=np.full(len(found.dims), request.dim))
    if stages.spans_a_subspace and not found.labels.any():
        return replace(found, dims=np.array([n_axes]), mixture=None)
    return found


class Stages:
    """The samples in their frame and canonical order, and the two ways to cluster them."""

    def __init__(self, X: Array, frame: Frame, request: Request) -> None:
        self.X, self.frame, self.request = X, frame, request
        self.Z, left_out = frame.decompose(X)
        self.order: Indices = np.arange(len(X))
        if not request.has_graph:
            order = frame.canonical_order(self.Z)
            self.order = order[left_out[order] <= FAR**2 * max(frame.remainder, ROUNDING)]
        if len(self.order) < (request.n_clusters or 1):
            raise ValueError(
                f"Only {len(self.order)} samples are distinct, too few for {request.n_clusters} "
                "subspaces. Lower n_clusters."
            )
        n_axes, dim = len(frame.variances), request.dim or 1
        # Among many axes a dimension is easy to read off, and too high a one fits any few samples.
        min_dim = dim if n_axes <= MANY_AXES else 1
        self.family = Family(request.affine, min_dim, n_axes - 1, frame.variances)
        self.size = max(_SEARCH_SAMPLES, _SAMPLES_PER_DIRECTION * (request.n_clusters or 1) * dim)

    def refined(self, rng: np.random.RandomState) -> Found:
        """Search for the best mixture, or for images the best partition of the graph."""
        route, rows = self.route(self.size)
        paths, sampled = route.paths(), len(rows) < len(self.order)
        if is_image_like(route):
            widen = sampled and self.request.is_automatic  # Other kernels may cost too much.
            mixture = cut_and_fit(self.route(_GRAPH_SAMPLES)[0] if widen else route)
            dims = mixture.dims
        else:
            mixture = route.refined(paths, rng).mixture
            mixture = self._polished(mixture) if sampled else mixture
            dims = mixture.evident_dims()
            if mixture.noise.min() * len(mixture.spread) > _MAX_NOISE and not self.spans_a_subspace:
                message = "The samples spread nearly as far across the subspaces as along them"
                warnings.warn(f"{message}, so the data may hold none.", stacklevel=4)
        labels = mixture.predict(self.X, self.frame)
        fused, lam = closest_step(paths, labels[rows])
        path = fused.path(route.Z, self.request.dim or dims.max(), self.family.affine, self._scale)
        return Found(labels, dims, mixture, path, lam)

    def plain(self) -> Found:
        """Take the fused groups as they are; every other sample joins the nearest subspace."""
        route, rows = self.route(self.size)
        groups, fused, lam = route.plain()
        dims = maximise(route.Z, self.family, groups).evident_dims()
        dims = np.full(len(dims), self.request.dim) if self.request.dim else dims
        grouped = np.where(groups.any(axis=0), groups.argmax(axis=0), -1)
        subspaces = fit_subspaces(route.Z, grouped, dims, self.family.affine)
        labels = subspace_distances(self.Z, *subspaces).argmin(axis=1)
        labels[rows[grouped >= 0]] = grouped[grouped >= 0]
        path = fused.path(route.Z, dims.max(), self.family.affine, self._scale)
        return Found(labels, dims, None, path, lam)

    @property
    def spans_a_subspace(self) -> bool:
        """Whether the data spans fewer dimensions than it could: its span is then a subspace."""
        could_span = min(self.X.shape[1], len(self.order) - self.request.affine)
        return self.frame.remainder < ROUNDING and len(self.frame.variances) < could_span

    @property
    def _scale(self) -> float:
        return float(self.frame.scaling.scale)

    def route(self, size: int) -> tuple[Route, Indices]:
        """Return the route on a sample of ``size`` rows, and which rows they are."""
        rows = self.order if self.request.has_graph else spread_sample(self.order, size)
        geometry = Geometry(pull_in(self.Z[rows]), self.request.affine, self.request.dim)
        graph = self.request.graph(self.X[rows], geometry)
        return Route(self.Z[rows], geometry, self.family, graph, self.request), rows

    def _polished(self, mixture: Mixture) -> Mixture:
        Z = self.Z[spread_sample(self.order, _POLISH_SAMPLES)]
        starts = [expect(Z, mixture).memberships, widened(Z, mixture)]
        fits = [refine(Z, self.family, start) for start in starts]
        return max(fits, key=lambda fit: (fit.count, fit.log_likelihoods.sum())).mixture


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


def _largest_first(found: Found) -> Found:
    """Sort the clusters by size, and drop the empty ones."""
    sizes = np.bincount(found.labels + 1, minlength=len(found.dims) + 1)[1:]
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    names = np.full(len(sizes) + 1, -1)
    names[kept] = np.arange(len(kept))
    mixture = found.mixture and found.mixture.take(kept)
    return replace(found, labels=names[found.labels], dims=found.dims[kept], mixture=mixture)


def _halve_largest(found: Found, Z: Array, affine: bool) -> Found:
    """Cut cluster 0 across its longest axis: a count that is given is kept to, needed or not."""
    labels, members = found.labels.copy(), np.flatnonzero(found.labels == 0)
    if len(members) < 2:
        raise ValueError("Too few samples lie near any subspace. Lower n_clusters or dim.")
    group = Z[members] - affine * Z[members].mean(axis=0)
    position = group @ principal_axes(group)[1][:, 0]
    labels[members[np.argsort(position)[: len(members) // 2]]] = len(found.dims)
    return replace(found, labels=labels, dims=np.append(found.dims, found.dims[0]), mixture=None)
