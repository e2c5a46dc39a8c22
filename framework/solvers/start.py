"""The state that a solve begins from."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from ..arrays import Array, flat
from ..problem import BlockProblem, Problem
from .result import Result
from .splitting import entries_of
from .state import State
from .stopping.polishing import within_constraints
from .stopping.tangents import value


def first_state(
    problem: Problem | BlockProblem, x0: Any, warm_start: Result | None, tol: float = 1e-5
) -> State:
    """Begin from a point, from an earlier result, or by default from the origin."""
    if x0 is not None and warm_start is not None:
        raise ValueError("Give x0 or warm_start, not both.")
    given, memory = (x0, None) if warm_start is None else (warm_start.x, warm_start.memory)
    if isinstance(problem, BlockProblem):  # The copies let steps work in place.
        blocks = deepcopy(problem.start(given))
        return State(blocks, (), warm_start.duals if warm_start else (), memory, tol=tol)

    x = _default_point(problem) if given is None else problem.flatten(given)
    # Terms that were added since the earlier solve start cold.
    earlier = list(zip(warm_start.splits, warm_start.duals, strict=True)) if warm_start else []
    splits, duals = [], []
    for number, term in enumerate(problem.terms):
        size = term.operator.shape[0]
        if number < len(earlier) and earlier[number][0].size == size:
            split, dual = map(flat, earlier[number])
        else:
            split, dual = term.operator.times(x) if x.any() else np.zeros(size), np.zeros(size)
        splits.append(split)
        duals.append(dual)
    return State(x, splits, duals, memory, tol=tol)


def _default_point(problem: Problem) -> Array:
    """Return the origin, or a point where the loss is finite if it is not so there."""
    # The origin is a saddle of many problems that are not convex.
    rng = np.random.default_rng(0)
    x = np.zeros(problem.size) if problem.convex else rng.standard_normal(problem.size)
    with np.errstate(all="ignore"):
        for term in problem.terms:
            entries = entries_of(term.operator)
            if entries and term.weight and not np.isfinite(value(term, x[entries])):
                x[entries] = term.function.minimise(x[entries], np.ones(1))
        if all(term.function.is_quadratic for term in problem.loss.terms):
            return x
        for point in _trial_points(problem, x):
            if np.isfinite(problem.loss(point)) and np.isfinite(problem.loss.grad(point)).all():
                return point
    raise ValueError("The loss is not finite at the origin or at any point tried. Give x0.")


def _trial_points(problem: Problem, x: Array) -> Iterator[Array]:
    """Yield x, and then points in the domains of logarithms and of log-determinants."""
    yield x
    identities = [
        np.broadcast_to(
            np.eye(part.shape[-2], part.shape[-1]) if len(part.shape) > 1 else 1, part.shape
        ).ravel()
        for part in problem.unknowns.parts
    ]
    side = np.eye(round(len(x) ** 0.5)).ravel()
    shapes = [np.ones(len(x)), np.concatenate(identities), side, np.linspace(1, 2, len(x))]
    for scale in (1, -1, 1 / (2 * len(x)), 1e3, 1e-3, -1e3, 1e6, 1e-6):
        for shape in shapes:
            if len(shape) == len(x):
                yield within_constraints(problem, x + scale * shape)
