"""A problem as the engines see it: loss(x) + g(z) with z = Kx, all the terms stacked."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any

import numpy as np

from ..arrays import Array
from ..losses.base import Loss
from ..operators.base import Operator
from ..operators.blocks import Part
from ..operators.identity import Identity
from ..problem import Problem
from ..prox.affine_set import AffineSet
from ..term import Term
from .state import LazyState, State


class Splitting:
    """The terms that need a split variable, and the loss and equations that stay with x.

    Terms that vanish are left out. The ``moved`` terms come last, and stand for what the problem's
    loss has beyond ``loss``.
    """

    def __init__(
        self, problem: Problem, loss: Loss | None = None, moved: Sequence[Term] = ()
    ) -> None:
        self.problem, self.loss = problem, loss or problem.loss
        self.kept, self.equations = kept_equations(problem)
        self.numbers = [
            number
            for number, term in enumerate(problem.terms)
            if number != self.kept and not _vanishes(term)
        ]
        self.terms = [problem.terms[number] for number in self.numbers]
        self.terms += [term for term in moved if not _vanishes(term)]
        ends = accumulate((term.operator.shape[0] for term in self.terms), initial=0)
        self.slices = [slice(*bounds) for bounds in pairwise(ends)]

    @classmethod
    def moving(cls, problem: Problem, moves: Callable[[Term], bool]) -> "Splitting":
        """Give a split variable to those terms of the loss for which ``moves`` is true."""
        staying = [term for term in problem.loss.terms if not moves(term)]
        return cls(problem, Loss(staying), [term for term in problem.loss.terms if moves(term)])

    def apply(self, x: Array) -> Array:
        """Return Kx."""
        return stack([term.operator.times(x) for term in self.terms])

    def adjoint(self, y: Array) -> Array | float:
        """Return Kᵀy."""
        parts = [term.operator.transpose_times(part) for term, part in self.each(y)]
        return reduce(add, parts) if parts else 0.0

    def prox(self, v: Array, steps: Sequence[Array]) -> Array:
        """Apply each term's prox to its part of ``v``, with its steps."""
        pairs = zip(self.each(v), steps, strict=True)
        return stack([term.function.minimise(part, step) for (term, part), step in pairs])

    def each(self, stacked: Array) -> list[tuple[Term, Array]]:
        """Pair each term with its part of a stacked vector."""
        return [(term, stacked[part]) for term, part in zip(self.terms, self.slices, strict=True)]

    def begin(self, start: State) -> tuple[Array, Array, Array]:
        """Return x, z and y to start from."""
        x = start.x if self.equations is None else self.equations.project(start.x)
        splits, duals = ([given[n] for n in self.numbers] for given in (start.splits, start.duals))
        for term in self.terms[len(splits) :]:
            splits.append(term.operator.times(x))
            duals.append(term.weight * term.function.grad(splits[-1]))
        return x, stack(splits), stack(duals)

    def state(self, x: Array, pair: Callable[[], tuple[Array, Array]], memory: Any = None) -> State:
        """Describe an iterate by the problem's own terms. ``pair`` gives z and y when asked."""
        return LazyState(x, memory, lambda: self._by_term(x, *pair()))

    def _by_term(self, x: Array, z: Array, y: Array) -> tuple[list[Array], list[Array]]:
        places = dict(zip(self.numbers, self.slices, strict=False))
        splits, duals = [], []
        for number, term in enumerate(self.problem.terms):
            splits.append(z[places[number]] if number in places else term.operator.times(x))
            duals.append(y[places[number]] if number in places else np.zeros_like(splits[-1]))
            if number == self.kept:  # The equations' multiplier is the normal part of the gradient.
                gradient = self.loss.grad(x) + self.adjoint(y)
                duals[-1] = term.function.tangent(gradient) - gradient
        return splits, duals


def stack(parts: Sequence[Array]) -> Array:
    """Join vectors, without copying a lone one."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])


def entries_of(operator: Operator) -> slice | None:
    """Return the slice of x that the operator copies, or None if it does more."""
    if isinstance(operator, Part):
        return operator.columns if isinstance(operator.operator, Identity) else None
    return slice(None) if isinstance(operator, Identity) else None


def kept_equations(problem: Problem) -> tuple[int | None, AffineSet | None]:
    """Return the number and the function of the first `AffineSet` on x itself, if there is one."""
    for number, term in enumerate(problem.terms):
        if isinstance(term.function, AffineSet) and isinstance(term.operator, Identity):
            return number, term.function
    return None, None


def is_denoising(problem: Problem) -> bool:
    """Whether the loss has a quadratic in x itself, which holds every entry in place."""
    return any(
        isinstance(term.operator, Identity)
        and term.function.is_quadratic
        and term.weight * term.function.curvature(np.zeros(problem.size)).min() > 0
        for term in problem.loss.terms
    )


def _vanishes(term: Term) -> bool:
    size = term.operator.shape[0]
    return not (term.weight and size and term.function.stiffness(np.zeros(size), 1.0).any())
