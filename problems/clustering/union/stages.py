"""Clustering data of any size: search on a sample, again on a larger one, then label all of it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.utils import check_random_state

from proxfuse import Array, Graph, Indices

from ...parallel import run_jobs
from ...pipeline.em import EM, Fit
from ...pipeline.fusion import FusionPath
from ...pipeline.labels import memberships_of
from ...pipeline.procedure import START_GROUPS
from ...pipeline.proposals import Proposals, groups_of
from ...pipeline.scaling import FAR
from ..frame import MANY_AXES, Frame, spread_sample
from ..subspaces import fit_subspaces, principal_axes, subspace_distances
from .cuts import Cuts
from .fused import Grouping, best_grouping, fuse
from .images import best_cut, is_image_like
from .kernels import FEW_AXES, Geometry
from .mixture import SubspaceMixture
from .request import LAST_SAMPLES, Request, Samples
from .search import MIN_GROUP, SubspaceSearch
from .shapeless import is_shapeless, without_clutter

_GRAPH_SAMPLES = 5000  # Images are only cut, and never refined, so their graph is larger.
# Allowed more of an image's axes, a subspace would be defined by the pixels that are always blank.
_AXES_PER_DIMENSION = 4


@dataclass(frozen=True)
class Found:
    """A clustering. Without a mixture, new samples go to the nearest subspace."""

    labels: Indices
    dims: Indices
    mixture: SubspaceMixture | None = None
    path: FusionPath | None = None
    lam: float | None = None
    is_shapeless: bool = False


def find_subspaces(X: Array, frame: Frame, request: Request) -> Found:
    """Cluster ``X``, by the pipeline or by the paper's plain procedure."""
    n_axes = len(frame.variances)
    if n_axes <= (request.dim or 1):
        if (request.n_clusters or 1) > 1:
            raise ValueError(
                f"All samples lie exactly in one subspace of dimension {n_axes}, so they cannot "
                f"determine {request.n_clusters} of dimension {request.dim or 1}. "
                "Lower n_clusters or dim."
            )
        return Found(np.zeros(len(X), np.intp), np.array([request.dim or n_axes]))
    samples = Samples(X, frame, request)
    found = _largest_first(_refined(samples) if request.refine else _plain(samples))
    while len(found.dims) < (request.n_clusters or 1):
        found = _largest_first(_halve_largest(found, samples.Z, request.affine))
    if request.dim:
        return replace(found, dims=np.full(len(found.dims), request.dim))
    is_thick = frame.variances[found.dims[0] - 1] < FAR**2 * frame.variances[found.dims[0]]
    if samples.spans_a_subspace and is_thick and not found.labels.any():
        return replace(found, dims=np.array([n_axes]), mixture=None, is_shapeless=False)
    return found


def _refined(samples: Samples) -> Found:
    """Search for the best mixture, or for images the best partition of the graph."""
    request, model, n_axes = samples.request, samples.model, samples.Z.shape[1]
    rows, geometry, graph = samples.draw()
    em, rng = EM(model, samples.Z[rows]), check_random_state(request.random_state)
    capped = replace(em, model=replace(model, max_dim=n_axes // _AXES_PER_DIMENSION))
    if n_axes > MANY_AXES and is_image_like(capped, graph, request.n_clusters):
        if request.is_automatic and len(rows) < len(samples.order):  # Other kernels may be slow.
            rows, _, graph = samples.draw(_GRAPH_SAMPLES)
        start = memberships_of(best_cut(graph, request.n_clusters))
        fit = replace(capped, rows=samples.Z[rows]).step(start)
        return replace(_labelled(samples, fit), dims=fit.parameters.dims)

    cuts, groups, grouping = _cuts(geometry, graph, request), [], None
    starts = [np.ones((1, len(rows))), *cuts.unseen(cuts.suggested())]
    if n_axes <= FEW_AXES or request.lam is not None or not request.is_automatic:
        fused = fuse(model, geometry, graph, request)
        groups = groups_of(fused.groupings, MIN_GROUP)
        if grouping := best_grouping(em, [fused], request.n_clusters, START_GROUPS):
            starts.append(grouping.memberships)
    count = request.n_clusters
    search = partial(
        SubspaceSearch, affine=model.affine, rng=rng, n_components=count, n_jobs=request.n_jobs
    )
    fit = search(em, Proposals(model, em.rows, groups), cuts=cuts).from_starts(starts)
    if len(rows) < len(samples.order):
        em = replace(em, rows=samples.Z[spread_sample(samples.order, LAST_SAMPLES)])
        start = em.expect(fit.parameters, fit.mixing).memberships
        # The second search is for small subspaces, so it has no use if only the largest is wanted.
        second = search(em, Proposals(model, em.rows, []), tries=0)
        fit = em.refine(start) if count == 1 else second.from_starts([start])
    shapeless = is_shapeless(em, fit, samples, rng)
    found = _labelled(samples, fit if count else without_clutter(em, fit))
    found = replace(found, is_shapeless=shapeless)
    return _with_path(found, samples, rows, grouping) if grouping else found


def _cuts(geometry: Geometry, graph: Graph, request: Request) -> Cuts:
    cuts = Cuts(request.n_clusters)
    cuts.add(graph.to_sparse())
    if request.is_automatic and geometry.Z.shape[1] > FEW_AXES:
        cuts.add(geometry.plain_graph().to_sparse())  # Whitening magnifies the noise.
        for rank, affinity in geometry.shape_affinities(request.n_clusters or 1):
            cuts.add(affinity, rank)
    return cuts


def _labelled(samples: Samples, fit: Fit) -> Found:
    mixture = SubspaceMixture.of(fit.parameters, fit.mixing)
    labels = mixture.predict(samples.X, samples.frame)
    return Found(labels, fit.parameters.evident_dims(), mixture)


def _plain(samples: Samples) -> Found:
    """Take the fused groups as they are; every other sample joins the nearest subspace.

    A normal at right angles to a cannot be found, so in few dimensions a is each axis in turn.
    """
    request, model, n_axes = samples.request, samples.model, samples.Z.shape[1]
    rows, geometry, graph = samples.draw()
    fused = partial(fuse, model, geometry, request=request)
    if n_axes <= FEW_AXES:
        paths = run_jobs(lambda a: fused(graph, a=a), np.eye(n_axes), request.n_jobs)
    else:
        graphs = [graph, geometry.plain_graph()] if request.is_automatic else [graph]
        paths = run_jobs(fused, graphs, request.n_jobs)
    em = EM(model, samples.Z[rows])
    if not (grouping := best_grouping(em, paths, request.n_clusters, None)):
        raise ValueError("No group fused that is large enough for a subspace. Raise lam.")
    groups = grouping.memberships
    dims = model.fit(em.rows, groups, None).evident_dims()
    dims = np.full(len(dims), request.dim) if request.dim else dims
    grouped = np.where(groups.any(axis=0), groups.argmax(axis=0), -1)
    subspaces = fit_subspaces(em.rows, grouped, dims, model.affine)
    labels = subspace_distances(samples.Z, *subspaces).argmin(axis=1)
    labels[rows[grouped >= 0]] = grouped[grouped >= 0]
    return _with_path(Found(labels, dims), samples, rows, grouping)


def _with_path(found: Found, samples: Samples, rows: Indices, grouping: Grouping) -> Found:
    dim, scale = samples.request.dim or found.dims.max(), float(samples.frame.scaling.scale)
    path = grouping.fused.path(samples.Z[rows], dim, samples.request.affine, scale)
    return replace(found, path=path, lam=grouping.lam)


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
    below = np.clip(np.sum(position < position.mean()), 1, len(members) - 1)
    labels[members[np.argsort(position)[:below]]] = len(found.dims)
    return replace(found, labels=labels, dims=np.append(found.dims, found.dims[0]), mixture=None)
