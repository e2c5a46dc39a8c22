"""A problem as the engines see it: loss(x) + g(z) with z = Kx, all the terms stacked."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any

import numpy as np

from ..arrays import Array
from ..losses.base import Loss
from ..operators.identity import Identity
from ..problem import Problem, Term
from ..prox.affine_set import AffineSet
from .state import State


class Splitting:
    """The terms that need a split variable, and the loss and equations that stay with x.

    Terms that vanish are left out. With ``split_loss``, a loss g(Ax) becomes the last term.
    """

    def __init__(self, problem: Problem, *, split_loss: bool = False) -> None:
        self.problem, self.loss = problem, problem.loss
        self.numbers = [
            number
            for number, term in enumerate(problem.terms)
            if term.weight and not term.function.vanishes and term.operator.shape[0]
        ]
        self.kept = next((n for n in self.numbers if _are_equations(problem.terms[n])), None)
        self.equations: AffineSet | None = None
        if self.kept is not None:
            self.equations = problem.terms[self.kept].function
            self.numbers.remove(self.kept)
        self.terms = [problem.terms[number] for number in self.numbers]
        parts = self.loss.as_term() if split_loss else None
        if parts is not None and not parts[0].vanishes:
            self.terms.append(Term(*parts))
            self.loss = Loss()
        ends = accumulate((term.operator.shape[0] for term in self.terms), initial=0)
        self.slices = [slice(*bounds) for bounds in pairwise(ends)]

    def apply(self, x: Array) -> Array:
        """Return Kx."""
        return stack([term.operator.matvec(x) for term in self.terms])

    def adjoint(self, y: Array) -> Array | float:
        """Return Kᵀy."""
        parts = [term.operator.rmatvec(part) for term, part in self.each(y)]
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
            splits.append(term.operator.matvec(x))
            duals.append(term.function.grad(splits[-1]))
        return x, stack(splits), stack(duals)

    def state(self, x: Array, z: Array, y: Callable[[], Array], memory: Any) -> State:
        """Describe an iterate by the problem's own terms, if and when the driver asks."""
        return _LazyState(self, x, z, y, memory)


class _LazyState(State):
    def __init__(
        self, splitting: Splitting, x: Array, z: Array, y: Callable[[], Array], memory: Any
    ) -> None:
        vars(self).update(x=x, memory=memory, _splitting=splitting, _z=z, _y=y)

    _splitting: Splitting
    _z: Array
    _y: Callable[[], Array]

    @cached_property
    def splits(self) -> Sequence[Array]:  # type: ignore[override]
        known, terms = self._by_number(self._z), self._splitting.problem.terms
        return [known[n] if n in known else t.operator.matvec(self.x) for n, t in enumerate(terms)]

    @cached_property
    def duals(self) -> Sequence[Array]:  # type: ignore[override]
        splitting, y = self._splitting, self._y()
        known, terms = self._by_number(y), splitting.problem.terms
        if splitting.kept is not None and splitting.equations is not None:
            force = splitting.loss.grad(self.x) + splitting.adjoint(y)
            known[splitting.kept] = splitting.equations.tangent(force) - force
        return [
            known[n] if n in known else np.zeros(t.operator.shape[0]) for n, t in enumerate(terms)
        ]

    def _by_number(self, stacked: Array) -> dict[int, Array]:
        places = zip(self._splitting.numbers, self._splitting.slices, strict=False)
        return {number: stacked[part] for number, part in places}


def stack(parts: Sequence[Array]) -> Array:
    """Join vectors, without copying a lone one."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])


def _are_equations(term: Term) -> bool:
    return isinstance(term.function, AffineSet) and isinstance(term.operator, Identity)
