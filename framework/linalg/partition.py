"""Symmetric block Gauss-Seidel over named unknowns, so that each keeps its own structure.

With M = L + D + U by unknowns, a sweep forward and back inverts (D + L)D⁻¹(D + U), which is at
least M. That stays true if each block of D is replaced by a matrix above it.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ..arrays import Array, per_entry
from ..operators.base import Operator
from ..operators.differences import Differences

# On a smaller graph, or on a chain, one factorisation of the whole matrix is cheap and exact.
_LEAST_NODES = 2000


class Partition:
    """The parts of M on each unknown, with the largest last."""

    def __init__(self, parts: Sequence[tuple[Operator, Array]]) -> None:
        pieces = [(op, columns, w) for operator, w in parts for op, columns in operator.pieces]
        places = {columns.start: columns for _, columns, _ in pieces}
        self.columns = sorted(places.values(), key=lambda columns: columns.stop - columns.start)
        self.parts = [[(op, w) for op, at, w in pieces if at == own] for own in self.columns]
        self.shared = [(op.pieces, weights) for op, weights in parts if len(op.pieces) > 1]

    @classmethod
    def of(cls, parts: Sequence[tuple[Operator, Array]]) -> Self | None:
        """Return None unless there are several unknowns, and one lies on a large graph."""
        pieces = [(op, weights) for operator, weights in parts for op, _ in operator.pieces]
        if not all(op.pieces for op, _ in parts) or not all(op.weighs(len(w)) for op, w in pieces):
            return None
        graphs = (op.graph for op, _ in pieces if isinstance(op, Differences))
        return cls(parts) if any(g.n_edges > g.n_nodes >= _LEAST_NODES for g in graphs) else None

    def solve(self, inverses: Sequence[Callable[[Array], Array]], right: Array) -> Array:
        """Sweep forward and back, with an inverse for each unknown."""
        x, steps = np.zeros(len(right)), list(zip(self.columns, inverses, strict=True))
        for own, inverse in steps + steps[-2::-1] * bool(self.shared):
            x[own] = inverse(right[own] - self._coupling(own, x))
        return x

    def _coupling(self, own: slice, x: Array) -> Array | float:
        """Return one unknown's rows of (L + U)x."""
        total: Array | float = 0.0
        for pieces, weights in self.shared:
            for operator in (op for op, columns in pieces if columns == own):
                image = sum(op.times(x[columns]) for op, columns in pieces if columns != own)
                total += operator.transpose_times(per_entry(weights, operator.shape[0]) * image)
        return total
