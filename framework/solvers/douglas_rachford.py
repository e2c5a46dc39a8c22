"""Douglas–Rachford splitting, for the sum of two functions of x itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from ..arrays import Array, norm, ratio
from ..operators.identity import Identity
from ..problem import BlockProblem, Problem
from ..term import Term
from .state import EngineMismatchError, State
from .stopping.tangents import value

# ρ moves by this factor, to keep the relative dual residual at 1 to 10 times a multiple of the
# primal one. A large multiple finds an exact structure in half the iterations, if there is one to
# find. So it is tried first, for so many iterations, in which only small residuals prompt a test.
_FACTOR, _LEADS, _EARLY = 1.5, (1000, 10), 40
# After so many changes ρ stays as it is, which the proof of convergence needs.
_MAX_CHANGES = 100


@dataclass(frozen=True)
class DouglasRachford:
    """Alternate the proxes of two terms, for f(x) + g(x) with no loss and no operators.

    With the scaled dual u::

        z ← prox of f / ρ at x − u
        x ← prox of g / ρ at z + u
        u ← u + z − x

    This is ADMM on z = x. Nothing is factorised, so ρ adapts at every iteration. On robust PCA it
    is then the inexact augmented Lagrangian method, with duals that converge too.

    Examples
    --------
    >>> from proxfuse import L1, Problem, Term, solve
    >>> terms = [Term(L1(2.0), offset=[3.0, -1.0]), Term(L1(1.0))]
    >>> solve(Problem(2, terms=terms), DouglasRachford()).x.round(3)
    array([ 3., -1.])
    """

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration."""
        if not isinstance(problem, Problem) or not takes(problem):
            raise EngineMismatchError(
                "DouglasRachford takes two convex terms without operators, and no loss. Use ADMM()."
            )
        return _iterate(problem.terms[0], problem.terms[1], start)


def takes(problem: Problem) -> bool:
    """Whether the problem is the sum of two convex functions of x itself."""
    direct = all(isinstance(term.operator, Identity) and term.weight for term in problem.terms)
    return len(problem.terms) == 2 and direct and problem.convex and not problem.loss.terms


def _iterate(f: Term, g: Term, start: State) -> Iterator[State]:
    x, (size, rho) = start.x, _scales(f, g, start.x)
    u, n_changes = start.duals[1] / rho, 0
    for iteration in count(1):
        z = _prox(f, target := x - u, 1 / rho)
        earlier, x = x, _prox(g, u := z + u, 1 / rho)
        u = u - x
        primal, dual = ratio(norm(z - x), size), ratio(norm(x - earlier), norm(u))
        is_far = iteration < _EARLY and max(primal, dual / 10) > start.tol
        yield State(x, (z, x), (rho * (target - z), rho * u), due=False if is_far else None)
        balanced = _LEADS[iteration >= _EARLY] * primal
        direction = (dual < balanced) - (dual > 10 * balanced)
        if direction and n_changes < _MAX_CHANGES:
            rho, u, n_changes = rho * _FACTOR**direction, u / _FACTOR**direction, n_changes + 1


def _prox(term: Term, x: Array, step: float) -> Array:
    return np.asarray(term.function.minimise(x, np.array([step * term.weight])))


def _scales(f: Term, g: Term, x: Array) -> tuple[float, float]:
    """Return the distance between minimisers of f and g, and a ρ at which a step covers it."""
    with_slope, other = (f, g) if g.function.is_constraint else (g, f)
    near, far = (_prox(term, x, 1e30) for term in (with_slope, other))
    distance, rise = norm(far - near), value(with_slope, far) - value(with_slope, near)
    if not (0 < distance < 1e20 and 0 < rise < np.inf):
        return norm(x) or 1.0, 1.0
    return distance, rise / distance**2 / 4
