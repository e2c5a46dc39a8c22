"""Deciding whether a factorisation is worth its price, before paying it.

Costs are in multiply-adds. Only their orders of magnitude matter.
"""

import numpy as np

from ...arrays import ratio
from ...operators.base import Operator
from ...operators.gram import Gram
from .ordering import adjacency, bandwidth, minimum_degree
from .pattern import Pattern

_MAX_ENTRIES = 150_000_000  # 1.2 GB
_SMALL_BLOCK = 64
_DENSE_BLOCK = 2000
# What ADMM typically needs with an exact x-step.
_FACTORISATIONS, _SOLVES, _BLAS_SPEEDUP = 8, 100, 3
# Without one, news crosses the graph an edge at a time, and iterations grow with its depth.
_LEAST_SWEEPS, _SWEEPS_PER_LEVEL, _SWEEP_COST_PER_ENTRY = 150, 60, 10
# Anything cheaper than this is factorised, since that route is the surest.
_ALWAYS_AFFORDABLE = 1e8


def has_small_gram(operator: Operator) -> bool:
    """Whether KᵀWK is sparse or has blocks so small that it costs little more than K."""
    return operator.block_size <= _SMALL_BLOCK and has_dense_gram(operator, force=False)


def has_dense_gram(operator: Operator, force: bool) -> bool:
    """Whether KᵀWK fits in memory and, unless forced, is quick to factorise."""
    entries = operator.block_size * operator.shape[1]
    if operator.block_size == operator.dims[0]:  # One block, shared by every column.
        entries = operator.block_size**2
    return bool(entries <= _MAX_ENTRIES / 3 and (force or operator.block_size <= _DENSE_BLOCK))


def affordable_pattern(gram: Gram, size: int, least_sweeps: float) -> Pattern | None:
    """Analyse the matrix, unless its factor would be too large or slower than doing without.

    Doing without is known to take ``least_sweeps`` iterations; infinity forces the analysis.
    """
    block, width = gram.block_size, size // gram.n_nodes
    # A graph with many cycles fills in to several times its edges.
    if 5 * (len(gram.pairs) - gram.n_nodes) * block**2 > _MAX_ENTRIES:
        return None
    links, budget = adjacency(gram.n_nodes, gram.pairs), np.inf
    if least_sweeps < np.inf:
        section = bandwidth(links)
        sweeps = _LEAST_SWEEPS + _SWEEPS_PER_LEVEL * min(gram.n_nodes / section, _reach(gram))
        sweep = width * (_SWEEP_COST_PER_ENTRY * len(gram.pairs) + 4 * block * gram.n_nodes)
        budget = max(max(sweeps, least_sweeps) * sweep, _ALWAYS_AFFORDABLE)
        # The widest section becomes a dense triangle, though a good order may halve its side.
        if _FACTORISATIONS * (block * section / 2) ** 3 / 6 / _BLAS_SPEEDUP > budget:
            return None
    pattern = Pattern.of(gram.pairs, minimum_degree(links), block, _MAX_ENTRIES / block**2)
    if pattern is None:
        return None
    cost = _FACTORISATIONS * pattern.products.sum() * block**3 / _BLAS_SPEEDUP
    return pattern if cost + _SOLVES * 2 * pattern.n_entries * block * width <= budget else None


def _reach(gram: Gram) -> float:
    """Estimate over how many edges a node's pull is felt, if the loss holds every direction."""
    if gram.block_size > 1:
        return np.inf
    diagonal = gram.blocks.sum()
    return float(ratio(diagonal, max(diagonal + 2 * gram.couplings.sum(), 0)) ** 0.5)
