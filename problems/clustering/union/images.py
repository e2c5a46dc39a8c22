"""Data so far from flat, as images are, that the graph is a better judge than the likelihood.

On faces the likelihood prefers clusters by lighting to clusters by person. So for such data the
clusters are a partition of the graph, and subspaces are only fitted to them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import gmean

from proxfuse import Array, Graph, Indices

from ...pipeline.em import EM
from ...pipeline.labels import memberships_of
from ...pipeline.scaling import FAR
from ..frame import spread_sample
from ..spectral import embedding_partition, spectral_embedding
from .cuts import Cuts

_HEAVY_TAIL, _ROUGHNESS = 30.0, 1.2  # Gaussian, white noise has lighter tails and is less rough.
_FEW_SAMPLES = 20  # A smaller cluster shows neither its spectrum nor where it belongs.
_STEPS = 3  # Of EM, after which the tails and the spectrum have settled.
_PROBES = 20  # Neighbourhoods, whose median noise is compared with the data's variance.
_FINER_CUTS = 4


def is_image_like(em: EM, graph: Graph, count: int | None) -> bool:
    """Say whether the residuals have heavy tails and a spectrum that only trails off.

    Many subspaces that are cut in too few parts look like that too, but their neighbourhoods are
    far thinner than the data is along a typical axis.
    """
    probes = graph.to_sparse()[spread_sample(np.arange(len(em.rows)), _PROBES)].toarray() > 0
    local = em.model.propose(em.rows, 1.0 * probes)
    if FAR * np.median(local.noise) < gmean(local.spread):
        return False
    start = memberships_of(_cut(graph, count))
    found = replace(em, max_steps=_STEPS).refine(start, merge=False).parameters
    too_few_to_tell = len(em.rows) < _FEW_SAMPLES * len(start)
    return bool(found.tail <= _HEAVY_TAIL and (found.roughness() > _ROUGHNESS or too_few_to_tell))


def best_cut(graph: Graph, count: int | None) -> Indices:
    """Return the partition of ``graph`` that has the highest modularity, of a few.

    A normalised cut readily splits off a tight corner of one class and leaves two others joined.
    So finer cuts, merged back to the same number of parts, compete with it.
    """
    weights, partitions = graph.to_sparse(), [_cut(graph, count)]
    count = int(partitions[0].max()) + 1
    finest = min(2 * count, len(partitions[0]) // _FEW_SAMPLES)
    if finest > count:
        vectors = spectral_embedding(weights, finest)[1]
        for pieces in np.unique(np.linspace(finest, count, _FINER_CUTS, endpoint=False, dtype=int)):
            partitions.append(_merged(weights, embedding_partition(vectors[:, :pieces]), count))
    return max(partitions, key=lambda labels: _excess_links(weights, labels).trace())


def _cut(graph: Graph, count: int | None) -> Indices:
    cuts = Cuts(count)
    cuts.add(graph.to_sparse())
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
