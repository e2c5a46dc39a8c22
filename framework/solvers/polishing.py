"""Turning an iterate into an answer with exact zeros, ties and constraints."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, flat
from ..operators.identity import Identity
from ..problem import Problem


def polished(problem: Problem, x: Array, splits: Sequence[Array]) -> Array:
    """Give x the zeros and ties of the splits, which it otherwise only approaches.

    A norm's error is of first order in what is left of them, so this gains several digits.
    """
    active = [(term, z) for term, z in zip(problem.terms, splits, strict=True) if term.weight]
    for term, z in active:
        sparsifies = not (term.function.is_constraint and term.function.convex)
        if isinstance(term.operator, Identity) and sparsifies:
            x = flat(z).copy()
    for term, z in active:
        x = term.operator.snap(x, z)
    return within_constraints(problem, x)


def within_constraints(problem: Problem, x: Array) -> Array:
    """Project x on each constraint that has no operator."""
    for term in problem.terms:
        if term.function.is_constraint and isinstance(term.operator, Identity):
            x = term.function.minimise(x, np.ones(1))
    return x
