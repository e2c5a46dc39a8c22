"""Turning an iterate into an answer with exact zeros, ties and constraints."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Array
from ...problem import Problem
from ..splitting import entries_of


def polished(problem: Problem, x: Array, splits: Sequence[Array]) -> Iterator[Array]:
    """Yield x with all the structure of the splits, and then with only their zeros.

    x only approaches that structure, and a norm's error is of first order in what is missing, so
    this gains several digits.
    """
    active = [(term, z) for term, z in zip(problem.terms, splits, strict=True) if term.weight]
    structured, is_zero = x.copy(), np.zeros(len(x), bool)
    for term, z in active:
        entries = entries_of(term.operator)
        if entries and not (term.function.is_constraint and term.function.convex):
            structured[entries] = z
            is_zero[entries] |= z == 0
    for term, z in active:
        structured = term.operator.snap(structured, z)
    for point in [structured] if np.array_equal(structured, x) else [structured, x]:
        # Projecting may fill in the zeros. They are restored, and the breach is then measured.
        yield np.where(is_zero, 0.0, within_constraints(problem, np.where(is_zero, 0.0, point)))


def within_constraints(problem: Problem, x: Array) -> Array:
    """Project x on each constraint that has no operator."""
    for term in problem.terms:
        if term.function.is_constraint and (entries := entries_of(term.operator)):
            x = x.copy()
            x[entries] = term.function.minimise(x[entries], np.ones(1))
    return x
