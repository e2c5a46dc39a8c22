"""Ways to apply the inverse of M = Σ KᵢᵀWᵢKᵢ, within the unknown's linear equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ...arrays import Array
from ...operators.base import Operator
from ...operators.gram import Gram
from ...prox.affine_set import AffineSet
from .cholesky import BlockCholesky, DenseCholesky
from .costs import affordable_pattern, has_dense_gram, has_small_gram
from .pattern import Pattern
from .stars import stars

Part: TypeAlias = tuple[Operator, Array]
Inverse: TypeAlias = Callable[[Array], Array]

# The right-hand side is a correction that shrinks as the engine converges, so a fixed relative
# tolerance keeps tightening.
_CG_TOLERANCE = 0.02
_CG_MAX_STEPS = 200


def bounded_gram(operator: Operator, weights: Array) -> Gram:
    """Return KᵀWK if it is cheap, and otherwise a diagonal matrix above it."""
    return operator.gram(weights) if has_small_gram(operator) else operator.gram_bound(weights)


@dataclass
class Systems:
    """Builds inverses for one problem, remembering the analysis of its sparsity."""

    size: int
    equations: AffineSet | None = None
    pattern: Pattern | None = None

    def bound(self, parts: Sequence[Part]) -> Inverse:
        """Invert a matrix that is at least M and needs no fill."""
        gram = self._total([bounded_gram(*part) for part in parts])
        if gram.n_nodes == 1:
            return self._within_equations(_single_block(gram))
        starred = stars(gram)
        pattern = Pattern.of(starred.pairs, np.arange(starred.n_nodes))
        assert pattern is not None
        factor = BlockCholesky(starred, pattern)
        return self._within_equations(lambda right: factor.solve(right, gram.n_nodes))

    def factorised(self, parts: Sequence[Part], *, force: bool = False) -> Inverse | None:
        """Invert M by Cholesky, unless products with M would be cheaper or there is no matrix."""
        if not all(has_dense_gram(operator, force) for operator, _ in parts):
            return None
        gram = self._total([operator.gram(weights) for operator, weights in parts])
        if gram.n_nodes == 1:
            return self._within_equations(_single_block(gram))
        if not self._knows(gram):
            self.pattern = affordable_pattern(gram, self.size, force or self.pattern is not None)
        if self.pattern is None:
            return None
        return self._within_equations(BlockCholesky(gram, self.pattern).solve)

    def iterative(self, parts: Sequence[Part]) -> Inverse:
        """Invert M approximately, by conjugate gradients preconditioned with its bound."""
        shape, tangent = (self.size, self.size), self._within_equations(lambda x: x)

        def times(x: Array) -> Array:
            return tangent(reduce(add, (op.gram_times(weights, x) for op, weights in parts)))

        matrix = LinearOperator(shape, times, dtype=float)
        bound = LinearOperator(shape, self.bound(parts), dtype=float)
        return lambda right: cg(
            matrix, tangent(right), rtol=_CG_TOLERANCE, maxiter=_CG_MAX_STEPS, M=bound
        )[0]

    def _knows(self, gram: Gram) -> bool:
        known = self.pattern
        same_nodes = known is not None and len(known.order) == gram.n_nodes
        return known is not None and same_nodes and np.array_equal(known.pairs, gram.pairs)

    def _total(self, grams: Sequence[Gram]) -> Gram:
        total = reduce(add, grams)
        if self.equations is None:
            return total
        return total.decoupled(self.equations.normals, self.size // len(self.equations.anchor))

    def _within_equations(self, inverse: Inverse) -> Inverse:
        if self.equations is None:
            return inverse
        tangent = self.equations.tangent
        return lambda right: tangent(inverse(tangent(right)))


def _single_block(gram: Gram) -> Inverse:
    if gram.order > 1:
        return DenseCholesky(gram).solve
    scale = gram.blocks.item() or 1.0
    return lambda right: right / scale
