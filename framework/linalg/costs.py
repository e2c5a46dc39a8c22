"""Deciding whether a factorisation is worth its price, before paying it.

Costs are in multiply-adds. Only their orders of magnitude matter.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import ratio
from ..operators.base import Operator
from ..operators.gram import Gram
from .ordering import Orderings
from .symbolic import Pattern

_MAX_ENTRIES = 150_000_000  # 1.2 GB
_SMALL_BLOCK, _DENSE_BLOCK = 64, 2000
ITERATIONS_PER_FACTOR = 12
_BLAS_SPEEDUP, _ANALYSIS_PER_PAIR, _COST_PER_ENTRY = 3, 800, 20
# Without a factorisation, the iteration count grows with the graph's diameter.
_LEAST_SWEEPS, _SWEEPS_PER_LEVEL, _SWEEP_COST_PER_ENTRY = 200, 60, 10
_CYCLE_COST_PER_PAIR, _CYCLE_OVERHEAD = 20, 7e5
# Anything cheaper than this is factorised, since that route is the surest.
_ALWAYS_AFFORDABLE = 1e8
# A graph with many cycles fills in to at least this many entries for each.
_LEAST_FILL = 5
_MESH_FILL = 3.5
DENSE_SPEEDUP = 15
"""A dense product is about this many times faster for each multiplication than a sparse one."""


def has_small_gram(operator: Operator) -> bool:
    """Whether KᵀWK is sparse or has blocks so small that it costs little more than K."""
    return operator.block_size <= _SMALL_BLOCK and Budget().allows(operator)


@dataclass(frozen=True)
class Budget:
    """What is known of the two routes: iterations with a factor, and sweeps without one."""

    iterations: float = 100
    least_sweeps: float = 0
    """Infinite if only memory limits the factorisation."""
    strongly_convex: bool = False

    def allows(self, operator: Operator) -> bool:
        """Whether the blocks of KᵀWK fit in memory and are quick enough to factorise."""
        one_block = operator.block_size == operator.dims[0]
        entries = operator.block_size * (operator.block_size if one_block else operator.shape[1])
        quick = operator.block_size <= _DENSE_BLOCK or self.least_sweeps == np.inf
        return bool(entries <= _MAX_ENTRIES / 3 and quick)

    def pattern(self, gram: Gram, size: int, orderings: Orderings, rival: float) -> Pattern | None:
        """Analyse the matrix, unless its factor would be too large or cost more than a rival."""
        block, n_cycles = gram.block_size, len(gram.pairs) - gram.n_nodes
        rival -= _ANALYSIS_PER_PAIR * len(gram.pairs)
        per_product = min(self.iterations / ITERATIONS_PER_FACTOR, 8) * block**3 / _BLAS_SPEEDUP
        per_entry = self.iterations * 2 * block * size / gram.n_nodes
        fewest = min(_LEAST_FILL * n_cycles, gram.n_nodes**2 / 2)
        if fewest * block**2 > _MAX_ENTRIES or per_entry * fewest > rival:
            return None
        products, entries = _guess(orderings)
        if per_product * products + per_entry * entries > rival:
            return None
        order = orderings.minimum_degree()
        pattern = Pattern.of(gram.pairs, order, block, _MAX_ENTRIES / block**2)
        if pattern is None:
            return None
        solves = per_entry * pattern.n_entries
        return pattern if per_product * pattern.products.sum() + solves <= rival else None

    def sweeping(self, gram: Gram, size: int, orderings: Orderings) -> float:
        """Estimate what a method without an x-step spends on the further sweeps that it needs."""
        depth = gram.n_nodes / orderings.band[1]
        if self.strongly_convex:
            depth = min(depth, _reach(gram))
        sweeps = max(_LEAST_SWEEPS + _SWEEPS_PER_LEVEL * depth, self.least_sweeps)
        spare = (sweeps - self.iterations) * _sweep(gram, size)
        return max(spare, _ALWAYS_AFFORDABLE * (sweeps > self.iterations))

    def cycling(self, gram: Gram, size: int) -> float:
        """Estimate what multigrid spends on all the x-steps."""
        cycle = _sweep(gram, size) + _CYCLE_COST_PER_PAIR * len(gram.pairs) + _CYCLE_OVERHEAD
        return self.iterations * cycle


def factorisation_cost(gram: Gram, size: int) -> float:
    """Guess the cost of one factorisation and a few solves, with a node for each of x's entries."""
    if not len(gram.pairs):
        return size * gram.block_size**2
    width, orderings = size / gram.n_nodes, Orderings(gram.n_nodes, gram.pairs)
    products, entries = _guess(orderings)
    entries = (entries + len(gram.pairs)) * width**2
    return _COST_PER_ENTRY * entries + products * width**3 if entries < _MAX_ENTRIES else np.inf


def _guess(orderings: Orderings) -> tuple[float, float]:
    """Guess a factor's products and entries, in blocks, before its order is known.

    The widest section becomes a dense triangle of half its side, and dissecting a mesh adds
    entries to each node at every halving.
    """
    section, n_cycles = orderings.band[1], max(len(orderings.pairs) - orderings.n_nodes, 0)
    return (section / 2) ** 3 / 6, _MESH_FILL * min(n_cycles, orderings.n_nodes) * np.log2(section)


def _sweep(gram: Gram, size: int) -> float:
    per_column = _SWEEP_COST_PER_ENTRY * len(gram.pairs) + 4 * gram.order
    return per_column * size / gram.n_nodes


def _reach(gram: Gram) -> float:
    """Estimate over how many edges a change at one node is felt, for a strongly convex loss."""
    diagonal = np.einsum("nii->", gram.blocks) / gram.block_size
    return float(ratio(diagonal, max(diagonal + 2 * gram.couplings.sum(), 0)) ** 0.5)
