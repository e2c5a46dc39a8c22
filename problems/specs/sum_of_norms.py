"""The pieces that the sum-of-norms specs share."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import (
    AffineSet,
    Array,
    Differences,
    GraphLike,
    GroupL1,
    GroupL2,
    GroupLinf,
    Term,
    as_graph,
    finite_array,
    non_negative,
)


def sum_of_norms(graph: GraphLike, lam: float, n_samples: int, p: float = 2) -> Term:
    """Return lam·Σ wₖₗ‖θₖ − θₗ‖ₚ, with each edge of the graph counted once."""
    norms = {1: GroupL1, 2: GroupL2, np.inf: GroupLinf}
    if p not in norms:
        raise ValueError(f"p must be 1, 2 or numpy.inf, not {p!r}.")
    graph = as_graph(graph, n_samples)
    return Term(norms[p](non_negative(lam, "lam") * graph.weights), Differences(graph))


def normalisation(a: ArrayLike, n_features: int, n_offsets: int = 0) -> Term:
    """Return the constraint aᵀb = 1, for rows that hold b and then some offsets."""
    direction = finite_array(a, "a", ndim=1)
    if len(direction) != n_features:
        raise ValueError(f"a has {len(direction)} entries, but X has {n_features} features.")
    if not direction.any():
        raise ValueError("a is zero, so aᵀb = 1 has no solution. Give any other vector.")
    return Term(AffineSet(np.pad(direction, (0, n_offsets)), 1.0))


def with_constant(X: Array, value: float) -> Array:
    """Append a constant column."""
    return np.pad(X, ((0, 0), (0, 1)), constant_values=value)
