"""The primal-dual hybrid gradient method."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ..linalg.costs import has_small_gram
from ..linalg.systems import Systems, bounded_energy
from ..problem import BlockProblem, Problem
from .halpern import Halpern
from .needs import require_convex, require_terms
from .penalties import Balance, Penalties
from .splitting import Splitting
from .state import State
from .x_step import XStep

_BALANCE = Balance(bounded_energy, first=1.0, travel=1.3)
# A strongly convex loss holds x in place, so the dual can afford longer steps.
_STRONG_BALANCE = Balance(bounded_energy, first=1.0, travel=3.0)
# A gradient step on a loss that is not quadratic is sure to converge only below 1.5.
_SMOOTH_RELAXATION = 1.4


@dataclass(frozen=True)
class PrimalDual:
    """Alternate a step on x with a prox step on the dual y, without solving with KᵀK.

    With dual steps ρ, the scaled dual u, and a matrix M ⪰ ∇²loss + KᵀρK that is cheap to invert::

        x̃ ← x − M⁻¹(∇loss(x) + Kᵀρu)
        v ← K(2x̃ − x) + u
        ũ ← v − prox of g / ρ at v

    The next (x, u) overshoots (x̃, ũ), and is drawn back by Halpern's restarted scheme. Time and
    memory per iteration are linear in the problem's size. It takes convex problems.

    Parameters
    ----------
    relaxation : float, default 1.9
        The length of the move, as a multiple of the way to (x̃, ũ). At most 2.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Problem, Term, solve
    >>> problem = Problem(2, LeastSquares(None, [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(problem, PrimalDual()).x.round(1)
    array([2.5, 0. ])
    """

    relaxation: float = 1.9

    def __post_init__(self) -> None:
        if not 0 < self.relaxation <= 2:
            raise ValueError(f"relaxation must be above 0 and at most 2, not {self.relaxation}.")

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration."""
        problem = require_convex(require_terms(problem, self), self)
        exact = problem.loss.is_quadratic and has_small_gram(problem.loss.hessian(start.x)[0])
        splitting = Splitting(problem, None if exact else problem.loss.as_term())
        x, z, y = splitting.begin(start)
        balance = _STRONG_BALANCE if problem.loss.strong_convexity else _BALANCE
        penalties = Penalties(splitting, balance, x, z, y)
        x_step = XStep(
            splitting.loss, x, penalties.parts, Systems(x.size, splitting.equations).bound
        )
        alpha = min(self.relaxation, 2 if splitting.loss.is_quadratic else _SMOOTH_RELAXATION)
        point = Halpern(x, y / penalties.rho, alpha)

        for iteration in count(1):
            x = x_step(point.primal, splitting.adjoint(penalties.rho * point.dual))
            v = splitting.apply(2 * x - point.primal) + point.dual
            z = splitting.prox(v, penalties.steps)
            u = v - z
            yield splitting.state(x, lambda: (z, penalties.rho * u))  # noqa: B023

            if iteration < penalties.due:
                point.advance(x, u, penalties.rho)
            else:
                y = penalties.rho * u
                penalties.rebalance(x, z, y)
                x_step.set_penalties(penalties.parts)
                point.restart(x, y / penalties.rho)
