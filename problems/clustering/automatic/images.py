"""Data so far from flat, as images are, that the graph is a better judge than the likelihood.

On faces the likelihood prefers clusters by lighting to clusters by person. So for such data the
clusters are a partition of the graph, and subspaces are only fitted to them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from proxfuse import Array, Indices

from ..frame import MANY_AXES
from ..spectral import embedding_partition, spectral_embedding
from .family import Family
from .mixture import Mixture
from .refinement import expect, maximise, memberships_of, refine
from .route import Route
from .starts import Cuts

_HEAVY_TAIL = 30.0
_ROUGH = 1.2
_SAMPLES_TO_SEE_NOISE = 20  # In each cluster; with fewer, its dimension hides the spectrum.
# Allowed more of the axes, a subspace would be defined by the pixels that are always blank.
_AXES_PER_DIMENSION = 4
_FINER_CUTS = 4
_MIN_PIECE = 20  # A piece of a few neighbourhoods or less says nothing about where it belongs.


def is_image_like(route: Route) -> bool:
    """Say whether the residuals have many axes, heavy tails and a spectrum that only trails off."""
    if route.Z.shape[1] <= MANY_AXES:
        return False
    start = memberships_of(_cut(route))
    mixture = refine(route.Z, _capped(route.family), start).mixture
    too_few_to_tell = len(route.Z) < _SAMPLES_TO_SEE_NOISE * len(start)
    return mixture.tail <= _HEAVY_TAIL and (mixture.roughness() > _ROUGH or too_few_to_tell)


def cut_and_fit(route: Route) -> Mixture:
    """Fit subspaces to the partition of the route's graph that has the highest modularity.

    A normalised cut readily splits off a tight corner of one class and leaves two others joined.
    So finer cuts, merged back to the same number of parts, compete with it.
    """
    weights, partitions = route.graph.to_sparse(), [_cut(route)]
    count = int(partitions[0].max()) + 1
    finest = min(2 * count, len(route.Z) // _MIN_PIECE)
    if finest > count:
        vectors = spectral_embedding(weights, finest)[1]
        for pieces in np.unique(np.linspace(finest, count, _FINER_CUTS, endpoint=False, dtype=int)):
            partitions.append(_merged(weights, embedding_partition(vectors[:, :pieces]), count))
    labels = max(partitions, key=lambda labels: _excess_links(weights, labels).trace())
    mixture = maximise(route.Z, _capped(route.family), memberships_of(labels))
    return expect(route.Z, mixture).mixture


def _cut(route: Route) -> Indices:
    cuts = Cuts(route.request.n_clusters)
    cuts.add(route.graph.to_sparse())
    return cuts.suggested(min_count=2)[0]


def _merged(weights: Any, labels: Indices, count: int) -> Indices:
    """Join the two parts that gain the most modularity, until ``count`` are left."""
    while labels.max() >= count:
        gains = _excess_links(weights, labels)
        np.fill_diagonal(gains, -np.inf)
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        labels = np.unique(np.where(labels == first, second, labels), return_inverse=True)[1]
    return labels


def _excess_links(weights: Any, labels: Indices) -> Array:
    """Return the weight between each two parts, less what chance would put there."""
    members = memberships_of(labels)
    links = members @ (weights @ members.T)
    return np.asarray(links - np.outer(links.sum(axis=0), links.sum(axis=0)) / (links.sum() or 1))


def _capped(family: Family) -> Family:
    return replace(family, max_dim=len(family.spread) // _AXES_PER_DIMENSION)
