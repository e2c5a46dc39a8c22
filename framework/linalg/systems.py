"""Ways to apply the inverse of M = Σ KᵢᵀWᵢKᵢ, within the unknown's linear equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from math import inf
from operator import add
from typing import TypeAlias

from scipy.sparse.linalg import LinearOperator, cg

from ..arrays import Array
from ..operators.base import Operator
from ..operators.gram import Gram
from ..prox.affine_set import AffineSet
from .cholesky import DenseCholesky, Panels, SparseCholesky
from .costs import Budget, has_small_gram
from .stars import StarInverse, Stars

Part: TypeAlias = tuple[Operator, Array]
Inverse: TypeAlias = Callable[[Array], Array]

# The right-hand side is a correction that shrinks as the engine converges, so a fixed relative
# tolerance keeps tightening.
_CG_TOLERANCE = 0.02
_CG_MAX_STEPS = 200


def bounded_gram(operator: Operator, weights: Array) -> Gram:
    """Return KᵀWK if it is cheap, and otherwise a diagonal matrix above it."""
    return operator.gram(weights) if has_small_gram(operator) else operator.gram_bound(weights)


def bounded_energy(operator: Operator, weights: Array, x: Array) -> float:
    """Return the squared length of ``x`` in the bound on KᵀWK that `Systems.bound` inverts."""
    return Stars(bounded_gram(operator, weights)).energy(x)


@dataclass
class Systems:
    """Builds inverses for one problem, remembering the analysis of its sparsity."""

    size: int
    equations: AffineSet | None = None
    panels: Panels | None = None
    budget: Budget = field(default_factory=Budget)
    factorises: bool = True

    def exact(self, parts: Sequence[Part]) -> Inverse:
        """Invert M itself: by a factorisation while that is affordable, and otherwise by CG."""
        inverse = self.factorised(parts) if self.factorises else None
        self.factorises = inverse is not None
        return inverse or self.iterative(parts)

    def bound(self, parts: Sequence[Part]) -> Inverse:
        """Invert a matrix that is at least M and needs no fill."""
        gram = self._total([bounded_gram(*part) for part in parts])
        return self._within_equations(_single_block(gram) or StarInverse(gram).solve)

    def factorised(self, parts: Sequence[Part]) -> Inverse | None:
        """Invert M by Cholesky, unless products with M would be cheaper or there is no matrix."""
        if not all(self.budget.allows(operator) for operator, _ in parts):
            return None
        gram = self._total([operator.gram(weights) for operator, weights in parts])
        if gram.n_nodes == 1 or not len(gram.pairs):
            return self._within_equations(_single_block(gram) or StarInverse(gram).solve)
        if self.panels is None or not self.panels.fit(gram):
            pattern = self.budget.pattern(gram, self.size)
            if pattern is None:
                return None
            self.panels = Panels(pattern, gram.block_size)
            self.budget = replace(self.budget, least_sweeps=inf)  # The choice is made.
        return self._within_equations(SparseCholesky(gram, self.panels).solve)

    def iterative(self, parts: Sequence[Part]) -> Inverse:
        """Invert M approximately, by conjugate gradients preconditioned with its bound."""
        shape, tangent = (self.size, self.size), self._within_equations(lambda x: x)

        def times(x: Array) -> Array:
            return tangent(reduce(add, (op.gram_times(weights, x) for op, weights in parts)))

        matrix = LinearOperator(shape, times, dtype=float)
        inverse = cache(lambda: self.bound(parts))  # Not built if the solve goes to another engine.
        bound = LinearOperator(shape, lambda x: inverse()(x), dtype=float)
        return lambda right: cg(
            matrix, tangent(right), rtol=_CG_TOLERANCE, maxiter=_CG_MAX_STEPS, M=bound
        )[0]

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


def _single_block(gram: Gram) -> Inverse | None:
    if gram.n_nodes > 1:
        return None
    if gram.order > 1:
        return DenseCholesky(gram).solve
    scale = gram.blocks.item() or 1.0
    return lambda right: right / scale
