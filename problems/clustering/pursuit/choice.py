"""Choosing among rival unions, with care where the subspaces are only roughly flat."""

from collections.abc import Sequence

import numpy as np

from proxfuse import Graph, unit_rows

from .subspace import RESOLUTION
from .union import Union

# Nats per entry for each unit of correlation and of label cost. Measured on motion sequences,
# where anything from 4 to 6 halves the error.
_LABEL_WEIGHT = 6.0


def choose(unions: Sequence[Union], graph: Graph) -> Union:
    """Return the union of least objective, plus a cost for its labels if residuals are correlated.

    The objective takes residuals to be independent. When they are not, as with tracked points
    that drift, cutting a large cluster in two lowers it more than keeping a small one does.
    """
    weight = _LABEL_WEIGHT * _correlation(min(unions, key=lambda union: union.objective))
    return min(unions, key=lambda union: union.objective + weight * _label_cost(union, graph))


def _correlation(union: Union) -> float:
    """Mean squared cosine between residuals in a cluster, beyond that of white noise."""
    total, (n_rows, n_features) = 0.0, union.X.shape
    for subspace, rows, fits in union.clusters():
        if len(rows) > 1 and subspace.noise > RESOLUTION:
            own = unit_rows(np.nan_to_num(rows - subspace.points(fits.coefficients)))
            gram = own @ own.T if len(own) < n_features else own.T @ own
            cosines = (np.sum(gram**2) - np.trace(gram)) / (len(own) * (len(own) - 1))
            total += len(own) * (cosines - 1 / (n_features - subspace.dim))
    return max(total / n_rows, 0.0)


def _label_cost(union: Union, graph: Graph) -> float:
    """Entropy of the labels, plus their normalised cut of the graph."""
    members = np.eye(len(union.subspaces))[union.labels]
    links = members.T @ (graph.to_sparse() @ members)
    kept = links.diagonal() / np.maximum(links.sum(axis=1), np.finfo(float).tiny)
    return float(union.entropy + 1 - kept.mean())
