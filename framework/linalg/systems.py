"""Ways to apply the inverse of M = Σ KᵢᵀWᵢKᵢ, within the unknown's linear equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..arrays import Array
from ..operators.base import Operator
from ..operators.gram import Gram
from ..prox.affine_set import AffineSet
from .banded import Band, BandCholesky
from .block_bound import BlockBound, BlockBoundInverse
from .blocks import RIDGE, BlockInverse
from .cholesky import SparseCholesky, Supernodes
from .costs import ITERATIONS_PER_FACTOR, Budget, has_small_gram
from .dense import dense_inverse
from .multigrid import Multigrid, is_laplacian
from .ordering import Orderings
from .partition import Partition

Part: TypeAlias = tuple[Operator, Array]
Inverse: TypeAlias = Callable[[Array], Array]

# The right-hand side is a correction that shrinks as the engine converges, so a fixed relative
# tolerance keeps tightening.
_CG_TOLERANCE = 0.02
_CG_MAX_STEPS = 200
# Multigrid is weak where the blocks far outweigh the links. So once a solve has needed more
# matrices than usual, each further one makes a factorisation this many times as attractive.
_USUAL_BUILDS, _IMPATIENCE = 4, 3.0


def bounded_gram(operator: Operator, weights: Array) -> Gram:
    """Return KᵀWK if it is cheap, and otherwise a diagonal matrix above it."""
    return operator.gram(weights) if has_small_gram(operator) else operator.gram_bound(weights)


def bounded_energy(operator: Operator, weights: Array, x: Array) -> float:
    """Return the squared length of ``x`` in the bound on KᵀWK that `Systems.bound` inverts."""
    return BlockBound(bounded_gram(operator, weights)).energy(x)


def times(parts: Sequence[Part], x: Array) -> Array:
    """Return Mx."""
    return reduce(add, (operator.gram_times(weights, x) for operator, weights in parts))


def conjugate_gradients(
    product: Inverse, preconditioner: Inverse, size: int, tolerance: float = _CG_TOLERANCE
) -> Inverse:
    """Invert a matrix that is known by its products."""
    matrix, near = (LinearOperator((size, size), f, dtype=float) for f in (product, preconditioner))
    return lambda right: cg(matrix, right, rtol=tolerance, maxiter=_CG_MAX_STEPS, M=near)[0]


class Analysis:
    """What is known of one sparsity pattern, which serves every choice of weights."""

    def __init__(self, gram: Gram) -> None:
        self.shape, self.orderings = gram.blocks.shape, Orderings(gram.n_nodes, gram.pairs)
        self.supernodes: Supernodes | None = None
        self.least_cost = 0.0
        """A factorisation is not considered again until it has more than this to beat."""
        is_banded = self.orderings.is_banded(gram.block_size)
        self.band = Band(gram, self.orderings.band[0]) if is_banded else None

    def fits(self, gram: Gram) -> bool:
        """Whether this matrix has the pattern that was analysed."""
        pairs = self.orderings.pairs
        same_pairs = gram.pairs is pairs or np.array_equal(gram.pairs, pairs)
        return gram.blocks.shape == self.shape and same_pairs


@dataclass
class Systems:
    """Builds inverses for one problem. Its ``memory`` saves a similar problem the analysis."""

    size: int
    equations: AffineSet | None = None
    memory: Any = None
    budget: Budget = field(default_factory=Budget)
    factorises: bool = True
    """Whether `exact` does without conjugate gradients."""
    ridge: float = RIDGE
    _kept: tuple[Operator, Array, Gram] | None = field(default=None, init=False, repr=False)
    _n_builds: int = field(default=0, init=False, repr=False)
    _unknowns: dict[int, "Systems"] = field(default_factory=dict, init=False, repr=False)

    def exact(self, parts: Sequence[Part]) -> Inverse:
        """Invert M, or a matrix not far above it, by the cheapest method that serves an x-step."""
        can_split = self.factorises and self.budget.least_sweeps < np.inf
        if can_split and (inverse := self._by_unknown(parts, Systems.exact)):
            self.factorises = all(systems.factorises for systems in self._unknowns.values())
            if self.factorises:
                return inverse
        inverse = self._structured(parts, cycles=True) if self.factorises else None
        self.factorises = inverse is not None
        return inverse or self.iterative(parts)

    def factorised(self, parts: Sequence[Part]) -> Inverse | None:
        """Invert M by Cholesky, unless products with M would be cheaper or there is no matrix."""
        return self._structured(parts, cycles=False)

    def bound(self, parts: Sequence[Part]) -> Inverse:
        """Invert a matrix that is at least M and needs no fill."""
        if inverse := self._by_unknown(parts, Systems.bound):
            return inverse
        gram = self._total([bounded_gram(*part) for part in parts])
        inverse = self._without_pairs(gram, ()) or BlockBoundInverse(gram).solve
        return self._within_equations(inverse)

    def iterative(self, parts: Sequence[Part], tolerance: float = _CG_TOLERANCE) -> Inverse:
        """Invert M by conjugate gradients, preconditioned with multigrid or with the bound."""
        tangent = self._within_equations(lambda x: x)
        # This is not built if the solve goes to another engine.
        inverse = cache(lambda: self.preconditioner(parts))
        solve = conjugate_gradients(
            lambda x: tangent(times(parts, x)), lambda x: inverse()(x), self.size, tolerance
        )
        return lambda right: solve(tangent(right))

    def preconditioner(self, parts: Sequence[Part]) -> Inverse:
        """Invert a symmetric matrix that is at least M, at a cost linear in the problem's size."""
        if inverse := self._by_unknown(parts, Systems.preconditioner):
            return inverse
        gram = self._total([bounded_gram(*part) for part in parts])
        inverse = self._without_pairs(gram, ())
        if inverse is None and self._analysis(gram).band:
            inverse = self._sparse(gram, cycles=False)
        elif inverse is None and is_laplacian(gram):
            inverse = self._multigrid(gram)
        return self._within_equations(inverse or BlockBoundInverse(gram).solve)

    def gram(self, parts: Sequence[Part]) -> Gram:
        """Return M. The first part's share is kept, since it is the loss's and seldom changes."""
        (operator, weights), kept = parts[0], self._kept
        if kept is None or kept[0] is not operator or not np.array_equal(kept[1], weights):
            self._kept = kept = operator, weights.copy(), operator.gram(weights)
        return self._total([kept[2], *(operator.gram(weights) for operator, weights in parts[1:])])

    def _by_unknown(
        self, parts: Sequence[Part], invert: Callable[["Systems", Sequence[Part]], Inverse]
    ) -> Inverse | None:
        partition = None if self.equations else Partition.of(parts)
        if partition is None:
            return None
        inverses = []
        for columns, own in zip(partition.columns, partition.parts, strict=True):
            new = Systems(columns.stop - columns.start, budget=self.budget)
            inverses.append(invert(self._unknowns.setdefault(columns.start, new), own))
        return partial(partition.solve, inverses)

    def _structured(self, parts: Sequence[Part], cycles: bool) -> Inverse | None:
        if not all(self.budget.allows(operator) for operator, _ in parts):
            return None
        gram = self.gram(parts)
        inverse = self._without_pairs(gram, parts) or self._sparse(gram, cycles)
        return inverse and self._within_equations(inverse)

    def _sparse(self, gram: Gram, cycles: bool) -> Inverse | None:
        analysis, budget = self._analysis(gram), self.budget
        if analysis.band:
            return BandCholesky(gram, analysis.band, self.ridge).solve
        if not analysis.supernodes:
            sweeping = cycling = np.inf
            if not self._n_builds:
                sweeping = budget.sweeping(gram, self.size, analysis.orderings)
            if cycles and budget.least_sweeps < np.inf and is_laplacian(gram):
                cycling, self._n_builds = budget.cycling(gram, self.size), self._n_builds + 1
            rival = min(sweeping, cycling) * _IMPATIENCE ** max(self._n_builds - _USUAL_BUILDS, 0)
            if rival > analysis.least_cost:
                pattern = budget.pattern(gram, self.size, analysis.orderings, rival)
                analysis.supernodes = Supernodes(pattern, gram.block_size) if pattern else None
                analysis.least_cost = 2 * rival
            if not analysis.supernodes:
                return self._multigrid(gram) if cycling < sweeping else None
        return SparseCholesky(gram, analysis.supernodes, self.ridge).solve

    def _multigrid(self, gram: Gram) -> Inverse:
        def direct(coarse: Gram) -> Inverse | None:
            if not len(coarse.pairs):
                return BlockInverse(coarse.blocks).solve
            size, budget = self.size // gram.n_nodes * coarse.n_nodes, Budget(ITERATIONS_PER_FACTOR)
            orderings = Orderings(coarse.n_nodes, coarse.pairs)
            pattern = budget.pattern(coarse, size, orderings, budget.cycling(coarse, size))
            if pattern is None:
                return None
            return SparseCholesky(coarse, Supernodes(pattern, gram.block_size)).solve

        return Multigrid(gram, self._analysis(gram).orderings.band[0], direct)

    def _analysis(self, gram: Gram) -> Analysis:
        if not (isinstance(self.memory, Analysis) and self.memory.fits(gram)):
            self.memory = Analysis(gram)
        return self.memory

    def _without_pairs(self, gram: Gram, parts: Sequence[Part]) -> Inverse | None:
        if gram.n_nodes == 1 and gram.order > 1:
            return dense_inverse(gram, () if self.equations else parts)
        return None if len(gram.pairs) else BlockInverse(gram.blocks).solve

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
