"""Solving one problem at many strengths of its penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Indices, non_negative
from ..operators.blocks import Part
from ..operators.differences import Differences
from ..problem import Problem
from .driver import solve
from .lam_max import lam_max, scaled_terms
from .result import Result
from .splitting import entries_of
from .state import Engine

_DEFAULT_RANGE, _DEFAULT_COUNT = 1e-3, 30


def solve_path(
    problem: Problem,
    lams: ArrayLike | None = None,
    solver: Engine | None = None,
    *,
    tol: float = 1e-5,
    **options: Any,
) -> Sequence[Result]:
    """Minimise loss(x) + lam·Σ gᵢ(Kᵢx) for each ``lam``, starting each solve from the last.

    Parameters
    ----------
    problem : Problem
    lams : array_like, optional
        Each multiplies the problem's penalties. The loss and the constraints stay as they are. By
        default, 30 values that fall geometrically from `lam_max` to a thousandth of it.
    solver, tol, **options
        As for `solve`.

    Returns
    -------
    list of Result
        In the order of ``lams``, each with its ``lam``.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Term
    >>> problem = Problem(1, LeastSquares(None, [3.0]), [Term(L1())])
    >>> [result.x.round(1) for result in solve_path(problem, [8.0, 2.0])]
    [array([0.]), array([2.])]
    """
    penalties = scaled_terms(problem)
    if lams is None:
        lams = lam_max(problem, solver) * np.geomspace(1, _DEFAULT_RANGE, _DEFAULT_COUNT)
    values = non_negative(lams, "lams")
    if values.ndim != 1:
        raise ValueError(f"lams must be a sequence of numbers, but has shape {values.shape}.")
    # A support is cheapest to grow from zero, and groups on a graph to merge.
    is_sparse = all(entries_of(problem.terms[number].operator) for number in penalties)
    order = np.argsort(-values if is_sparse else values)
    path = follow_path(problem, values[order], solver, tol=tol, **options)
    # Each result's memory may hold a factorisation, so they are not all kept.
    results = {
        index: replace(result, memory=None) for index, result in zip(order, path, strict=True)
    }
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
    penalties, last_lam, result = scaled_terms(problem), 0.0, None
    for lam in non_negative(lams, "lams"):
        if result is not None and last_lam > 0 and np.isfinite(result.objective):
            # The dual of a penalty that is not at a kink grows with its weight.
            factors = (lam / last_lam if n in penalties else 1 for n in range(len(problem.terms)))
            duals = tuple(map(np.multiply, factors, result.duals))
            options |= {"x0": None, "warm_start": replace(result, duals=duals)}
        last_lam = float(lam)
        result = replace(solve(problem.scaled(last_lam), solver, **options), lam=last_lam)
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
        operator = term.operator.operator if isinstance(term.operator, Part) else term.operator
        if isinstance(operator, Differences):
            return operator.groups(split)
    raise ValueError("The problem has no term on Differences(graph), so nothing is fused.")
