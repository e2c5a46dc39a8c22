"""Recognising a term as a sum of norms over the edges of a graph, however it was declared."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, per_entry
from ...losses.base import Loss
from ...operators.base import Operator
from ...operators.differences import Differences
from ...operators.identity import Identity
from ...operators.matrix import Dense, Sparse
from ...prox.group_l2 import GroupL2
from ...prox.l1 import L1
from ...term import Term


@dataclass(frozen=True)
class EdgeNorms:
    """Σ radiiₑ·‖xₖ − xₗ‖₂ at the weight one, over the edges e = (k, l).

    Each xₖ has ``width`` entries, and under ℓ1 only one. Row e of the term's operator is
    ``scales[e]``·(xₖ − xₗ).
    """

    edges: Indices
    weights: Array
    scales: Array
    width: int

    @classmethod
    def of(cls, term: Term) -> "EdgeNorms | None":
        """Describe the term, or return None if it is not of this form."""
        norm = term.function
        incidence = _incidence(term.operator) if type(norm) in (L1, GroupL2) else None
        if incidence is None or not len(incidence[0]):
            return None
        (edges, scales, width), weights = incidence, norm.weights
        if type(norm) is GroupL2 and len(weights) != len(edges):
            return None
        if type(norm) is L1 and width > 1:
            entries = np.arange(width, dtype=np.int32)[:, None]
            edges = (width * edges[:, None] + entries).reshape(-1, 2)
            scales, width = np.repeat(scales, width if len(scales) > 1 else 1), 1
        return cls(edges, weights, scales, width)

    @property
    def radii(self) -> Array:
        """The norm's weight on each edge, times the size of the operator's row."""
        return np.asarray(per_entry(self.weights, len(self.edges)) * np.abs(self.scales))

    def to_dual(self, flows: Array) -> Array:
        """Convert the dual of the plain differences to that of the term's operator."""
        factors = np.divide(1, self.scales, out=np.zeros(len(self.scales)), where=self.scales != 0)
        return _scale_rows(flows, factors)

    def from_dual(self, dual: Array) -> Array:
        """Convert the dual of the term's operator to that of the plain differences."""
        return _scale_rows(dual, self.scales)


def diagonal_curvature(loss: Loss, size: int) -> Array | None:
    """Return h if the loss is a quadratic with the positive definite Hessian diag(h)."""
    total = np.zeros(size)
    for term in loss.terms:
        if not (isinstance(term.operator, Identity) and term.function.is_quadratic):
            return None
        curvature = term.function.curvature(np.zeros(size))
        if curvature is None:
            return None
        total += term.weight * curvature
    return total if total.min() > 0 else None


def _scale_rows(rows: Array, factors: Array) -> Array:
    return rows if (factors == 1).all() else (rows.reshape(len(factors), -1).T * factors).T.ravel()


def _incidence(operator: Operator) -> tuple[Indices, Array, int] | None:
    """Return the edges, scales and width of an operator whose rows are differences or zero."""
    if isinstance(operator, Differences):
        return operator.graph.edges, np.ones(1), operator.width
    if not isinstance(operator, Sparse | Dense):
        return None
    counts = (operator.matrix != 0).sum(axis=1)
    if not np.isin(counts, (0, 2)).all():
        return None
    entries = sp.coo_array(sp.csr_array(operator.matrix))
    entries.eliminate_zeros()
    if (entries.data[::2] != -entries.data[1::2]).any():
        return None
    edges, scales = np.zeros((len(counts), 2), np.int32), np.zeros(len(counts))
    edges[counts > 0], scales[counts > 0] = entries.col.reshape(-1, 2), entries.data[::2]
    return edges, scales, operator.width
