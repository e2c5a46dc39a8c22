"""Choosing among rival unions, with care where the subspaces are only roughly flat."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from proxfuse import Array, Graph, Indices, unit_rows

from .subspace import RESOLUTION
from .union import Union

# Nats per entry for each unit of roughness and of disorder. Measured on motion sequences, where
# anything from 4 to 6 halves the error.
_CAUTION = 6.0


def choose(X: Array, unions: Sequence[Union], graph: Graph) -> Union:
    """Return the union of lowest objective, after a charge for disorder if residuals are rough.

    The objective takes residuals to be independent. When they are not, as with tracked points
    that drift, cutting a large cluster in two lowers it more than keeping a small one does.
    """
    caution = _CAUTION * _roughness(X, min(unions, key=lambda union: union.objective))
    count = len(unions[0].subspaces)
    return min(unions, key=lambda u: u.objective + caution * _disorder(u.labels, count, graph))


def _roughness(X: Array, union: Union) -> float:
    """Mean squared cosine between residuals in a cluster, beyond that of white noise."""
    residuals, labels, total = unit_rows(np.nan_to_num(X - union.points())), union.labels, 0.0
    for label, subspace in enumerate(union.subspaces):
        own = residuals[labels == label]
        if len(own) > 1 and subspace.noise > RESOLUTION:
            gram = own @ own.T if len(own) < X.shape[1] else own.T @ own
            cosines = (np.sum(gram**2) - np.trace(gram)) / (len(own) * (len(own) - 1))
            total += len(own) * (cosines - 1 / (X.shape[1] - len(subspace.axes)))
    return max(total / len(X), 0.0)


def _disorder(labels: Indices, count: int, graph: Graph) -> float:
    """Entropy of the labels, plus the mean share of a cluster's edges that leave it."""
    members = np.eye(count)[labels]
    links = members.T @ (graph.to_sparse() @ members)
    kept = links.diagonal() / np.maximum(links.sum(axis=1), np.finfo(float).tiny)
    return float(entr(members.mean(axis=0)).sum() + 1 - kept.mean())
