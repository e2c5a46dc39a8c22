"""The strength of the penalties at which a path ends."""

from math import isclose

import numpy as np

from ..arrays import Array, inner, ratio
from ..problem import Problem
from ..term import Term
from .driver import solve
from .needs import term_name
from .result import Result
from .splitting import entries_of
from .state import Engine
from .stopping.tangents import value

_MAX_SOLVES = 40


def lam_max(problem: Problem, solver: Engine | None = None, *, tol: float = 1e-4) -> float:
    """Return the least factor of the penalties beyond which the solution stops changing.

    Beyond it every penalty is zero, at a point x̄. It is the largest ratio, over directions d, of
    the loss's descent at x̄ to the penalties of d. For one norm of x itself that is the dual norm of
    the gradient. Otherwise Dinkelbach's method takes each d from a solve at the last ratio.

    Parameters
    ----------
    problem : Problem
        Convex, and with norms for penalties.
    solver : engine, optional
    tol : float
        The relative accuracy. The solves are run to its square.

    Examples
    --------
    >>> from proxfuse import L1, Differences, LeastSquares, chain_graph
    >>> lam_max(Problem(2, LeastSquares(None, [3.0, -1.0]), [Term(L1())]))
    6.0
    >>> fused = Term(L1(), Differences(chain_graph(2)))
    >>> round(lam_max(Problem(2, LeastSquares(None, [3.0, -1.0]), [fused])), 2)
    4.0
    """
    numbers = scaled_terms(problem)
    norms = [problem.terms[number] for number in numbers]
    for number in numbers:
        if not _is_norm(problem.terms[number]):
            raise ValueError(
                f"lam_max needs norms, and {term_name(problem, number)}, is none, so no factor "
                "need end its path. Choose the values yourself, or move the term into the loss."
            )
    if not problem.convex:
        raise ValueError("lam_max needs a convex problem. Choose the values yourself.")
    slopes = [t.weight * t.function.stiffness(np.zeros(t.operator.shape[0]), 1.0) for t in norms]
    gradient = problem.loss.grad(np.zeros(problem.size))
    is_lasso = len(problem.terms) == 1 and entries_of(norms[0].operator) == slice(None)
    if is_lasso and slopes[0].all() and (exact := norms[0].function.gauge(-gradient)):
        return float(exact / norms[0].weight)

    def solved(lam: float, start: Result | None) -> tuple[Result, bool]:
        result = solve(problem.scaled(lam), solver, tol=tol**2, warm_start=start)
        return result, not any(value(problem.terms[n], result.splits[n]) for n in numbers)

    # No penalty needs to hold back more than the loss's whole gradient, in the first guess.
    upper = ratio(np.abs(gradient).sum() or 1.0, max(slope.mean() for slope in slopes) or 1.0)
    for _ in range(_MAX_SOLVES):
        end, is_zero = solved(upper, None)
        if is_zero:
            break
        upper *= 100
    rest = problem.flatten(end.x)
    gradient, lower, result = problem.loss.grad(rest), 0.0, end
    for _ in range(_MAX_SOLVES):
        if is_zero:  # The duals hold the penalties at zero down to their gauge.
            gauges = (
                t.function.gauge(result.duals[n] / t.weight)
                for n, t in zip(numbers, norms, strict=True)
            )
            upper = min(upper, max(gauges) or upper)
        lam = lower * (1 + tol) or upper / 4
        result, is_zero = solved(lam, result)
        if is_zero and not lower:
            upper = lam
            continue
        descent = 0 if is_zero else _descent(problem, rest, gradient, problem.flatten(result.x))
        if descent <= lam:
            return lam
        lower = descent
    return lower


def scaled_terms(problem: Problem) -> list[int]:
    """Return the numbers of the terms that a path scales, or refuse a path that cannot change."""
    numbers = [
        number
        for number, term in enumerate(problem.terms)
        if term.weight and not (term.fixed or term.function.is_constraint)
    ]
    if not numbers:
        raise ValueError("The problem has no penalty for a path to scale. Add a Term.")
    if not problem.loss.terms and not any(term.fixed for term in problem.terms):
        raise ValueError(
            "A path would scale every term, which leaves the solution unchanged. Declare the "
            "data fit as the loss, which may be a Term: Problem(shape, loss=Term(g, A), terms=...)."
        )
    return numbers


def _is_norm(term: Term) -> bool:
    """Whether g is convex and positively homogeneous, at sizes far apart."""
    z = np.random.default_rng(0).standard_normal(term.operator.shape[0])
    small, large = (term.function(size * z) / size for size in (1e-9, 1e9))
    return term.function.convex and 0 <= small < np.inf and isclose(small, large)


def _descent(problem: Problem, rest: Array, gradient: Array, x: Array) -> float:
    """Return the loss's fall from ``rest`` towards x over the penalties of x: at most `lam_max`."""
    fall, penalty = inner(gradient, rest - x), 0.0
    for term in problem.terms:
        height = value(term, term.operator.times(x))
        if term.fixed:
            fall += value(term, term.operator.times(rest)) - height
        else:
            penalty += height
    return fall / penalty if penalty else 0.0
