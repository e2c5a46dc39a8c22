"""Deciding whether a factorisation is worth its price, before paying it.

Costs are in multiply-adds. Only their orders of magnitude matter.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import ratio
from ..operators.base import Operator
from ..operators.gram import Gram
from .ordering import adjacency, bandwidth, minimum_degree
from .pattern import Pattern

_MAX_ENTRIES = 150_000_000  # 1.2 GB
_SMALL_BLOCK, _DENSE_BLOCK = 64, 2000
_FACTORISATIONS, _BLAS_SPEEDUP = 8, 3
# Without a factor, news crosses the graph an edge a sweep, so the sweeps grow with its depth.
_LEAST_SWEEPS, _SWEEPS_PER_LEVEL, _SWEEP_COST_PER_ENTRY = 200, 60, 10
# Anything cheaper than this is factorised, since that route is the surest.
_ALWAYS_AFFORDABLE = 1e8
# A graph with many cycles fills in to at least this many entries for each.
_LEAST_FILL = 5
_MESH_FILL = 3.5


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

    def pattern(self, gram: Gram, size: int) -> Pattern | None:
        """Analyse the matrix, unless its factor would be too large or slower than sweeping."""
        block, width, n_pairs = gram.block_size, size // gram.n_nodes, len(gram.pairs)
        if _LEAST_FILL * (n_pairs - gram.n_nodes) * block**2 > _MAX_ENTRIES:
            return None
        links = adjacency(gram.n_nodes, gram.pairs)
        section = bandwidth(links)
        depth = min(gram.n_nodes / section, _reach(gram) if self.strongly_convex else np.inf)
        sweeps = max(_LEAST_SWEEPS + _SWEEPS_PER_LEVEL * depth, self.least_sweeps)
        sweep = width * (_SWEEP_COST_PER_ENTRY * n_pairs + 4 * block * gram.n_nodes)
        spare = max(
            (sweeps - self.iterations) * sweep, _ALWAYS_AFFORDABLE * (sweeps > self.iterations)
        )
        per_product = _FACTORISATIONS * block**3 / _BLAS_SPEEDUP
        per_entry = self.iterations * 2 * block * width
        # Before ordering, guess: the widest section becomes a dense triangle of half its side, and
        # dissecting a mesh adds entries to each node at every halving.
        mesh_entries = _MESH_FILL * min(n_pairs - gram.n_nodes, gram.n_nodes) * np.log2(section)
        if per_product * (section / 2) ** 3 / 6 + per_entry * mesh_entries > spare:
            return None
        pattern = Pattern.of(gram.pairs, minimum_degree(links), block, _MAX_ENTRIES / block**2)
        if pattern is None:
            return None
        solves = per_entry * pattern.n_entries
        return pattern if per_product * pattern.products.sum() + solves <= spare else None


def _reach(gram: Gram) -> float:
    """Estimate over how many edges a node's pull is felt, where the loss holds every direction."""
    diagonal = np.einsum("nii->", gram.blocks) / gram.block_size
    return float(ratio(diagonal, max(diagonal + 2 * gram.couplings.sum(), 0)) ** 0.5)
