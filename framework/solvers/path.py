"""Solving one problem at many strengths of its penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Indices, non_negative
from ..operators.differences import Differences
from ..problem import Problem
from .driver import solve
from .result import Result
from .state import Engine


def solve_path(
    problem: Problem,
    lams: ArrayLike,
    solver: Engine | None = None,
    *,
    tol: float = 1e-5,
    **options: Any,
) -> Sequence[Result]:
    """Minimise loss(x) + lam·Σ gᵢ(Kᵢx) for each ``lam``, starting each solve from the last.

    Parameters
    ----------
    problem : Problem
    lams : array_like
        Each multiplies the problem's penalties. Constraints stay as they are.
    solver, tol, **options
        As for `solve`.

    Returns
    -------
    list of Result
        In the order of ``lams``.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Term
    >>> problem = Problem(1, LeastSquares(None, [3.0]), [Term(L1())])
    >>> [result.x.round(1) for result in solve_path(problem, [8.0, 2.0])]
    [array([0.]), array([2.])]
    """
    values = non_negative(lams, "lams")
    if values.ndim != 1:
        raise ValueError(f"lams must be a sequence of numbers, but has shape {values.shape}.")
    order = np.argsort(values)
    results = dict(
        zip(order, follow_path(problem, values[order], solver, tol=tol, **options), strict=True)
    )
    return [results[index] for index in range(len(values))]


def follow_path(
    problem: Problem, lams: ArrayLike, solver: Engine | None = None, **options: Any
) -> Iterator[Result]:
    """Like `solve_path`, but solve in the order given and yield each result as it is ready.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Term
    >>> problem = Problem(1, LeastSquares(None, [3.0]), [Term(L1())])
    >>> next(result.objective for result in follow_path(problem, range(99)) if not result.x.any())
    9.0
    """
    last_lam, result = 0.0, None
    for lam in non_negative(lams, "lams"):
        if result is not None and last_lam > 0 and np.isfinite(result.objective):
            # The dual of a penalty that is not at a kink grows with its weight.
            factors = (
                1 if term.function.is_constraint else lam / last_lam for term in problem.terms
            )
            duals = tuple(map(np.multiply, factors, result.duals))
            options |= {"x0": None, "warm_start": replace(result, duals=duals)}
        last_lam, result = lam, solve(problem.scaled(lam), solver, **options)
        yield result


def fused_groups(problem: Problem, result: Result) -> Indices:
    """Label the nodes by the groups that the problem's first term on `Differences` fused.

    The groups are the connected components of the edges that the prox set to zero.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Term, chain_graph
    >>> fused = Term(L1(2.0), Differences(chain_graph(4)))
    >>> problem = Problem(4, LeastSquares(None, [0.0, 0.2, 5.0, 5.2]), [fused])
    >>> fused_groups(problem, solve(problem))
    array([0, 0, 1, 1])
    """
    for term, split in zip(problem.terms, result.splits, strict=True):
        if isinstance(term.operator, Differences):
            return term.operator.groups(split)
    raise ValueError("The problem has no term on Differences(graph), so nothing is fused.")
