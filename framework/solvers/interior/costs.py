"""Whether the interior-point method takes a problem, and about how long it would run."""

from functools import reduce
from operator import add

import numpy as np

from ...arrays import inner
from ...linalg.costs import DENSE_SPEEDUP, factorisation_cost
from ...operators.base import Operator
from ...operators.matrix import Dense, Sparse
from ...problem import Problem
from ...prox.base import Prox
from ...prox.group_l2 import GroupL2
from ...prox.group_norm import Grouped
from ...prox.shifted import Shifted
from ..curvature import is_known
from .conic_form import is_conic, smooth_part

TYPICAL_ITERATIONS = 20
# An iteration's costs besides the factorisation, in multiply-adds of about a nanosecond.
_OVERHEAD, _COST_PER_ROW = 3e5, 80
# The Hessian of a black box is found from its gradients, which is done only for few unknowns.
_MAX_PROBED = 200
# Stacking the terms takes about 50 bytes for each entry of their dense matrices.
_MAX_DENSE = 5e7


def refusal(problem: Problem) -> str | None:
    """Name the part of a problem that `InteriorPoint` cannot take, if there is one."""
    if not problem.convex:
        return "a problem that is not convex"
    for number, term in enumerate(problem.terms):
        if not is_conic(term.function):
            name = type(getattr(term.function, "function", term.function)).__name__
            return f"terms[{number}], {name}, which is neither smooth nor conic"
        if term.operator.block_size == np.inf:
            return f"terms[{number}], whose operator has no matrix"
    return None


def interior_cost(problem: Problem) -> float:
    """Estimate the multiply-adds of a solve, in about one pass over the operators.

    It is infinite if the problem is refused or its factor would not fit in memory.
    """
    loss, size = smooth_part(problem), problem.size
    terms = [*problem.loss.terms, *problem.terms]
    if refusal(problem) or any(term.operator.block_size == np.inf for term in terms):
        return np.inf
    stacked = sum(t.operator.matrix.size for t in problem.terms if isinstance(t.operator, Dense))
    probes = 0 if is_known(loss) else size
    if probes > _MAX_PROBED or stacked > _MAX_DENSE:
        return np.inf
    cost = _OVERHEAD * (1 + probes / 5) + _COST_PER_ROW * sum(t.operator.shape[0] for t in terms)
    widths = [_cone_width(term.function, term.operator.shape[0]) for term in terms]
    products = sum(_products(t.operator, width) for t, width in zip(terms, widths, strict=True))
    dense = size**3 / DENSE_SPEEDUP + 10 * size**2 if size <= 7000 else np.inf
    if products < dense and all(term.operator.block_size < size for term in terms) and terms:
        gram = reduce(add, (term.operator.gram(np.ones(1)) for term in terms))
        dense = min(dense, factorisation_cost(gram, size) + max(widths) ** 3 / DENSE_SPEEDUP)
    return float(TYPICAL_ITERATIONS * (cost + products + dense))


def _products(operator: Operator, width: int) -> float:
    """Count the multiply-adds of KᵀWK, where W joins each ``width`` rows."""
    n_rows, n_columns = operator.shape
    if isinstance(operator, Sparse):
        counts = np.diff(operator.matrix.indptr).astype(float)
        squares = operator.width * inner(counts, counts)
    else:
        squares = n_rows * max(operator.block_size, 2) ** 2
    return float(min(width**2 * squares, n_rows * n_columns**2 / DENSE_SPEEDUP))


def _cone_width(function: Prox, size: int) -> int:
    """Return the size of the largest second-order cone among these entries, or one."""
    if isinstance(function, Shifted):
        return _cone_width(function.function, size)
    if isinstance(function, Grouped):
        return max(_cone_width(norm, members.size) for members, norm in function.blocks)
    return size // max(function.n_rows, 1) if isinstance(function, GroupL2) else 1
