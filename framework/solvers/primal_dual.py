"""The primal-dual hybrid gradient method."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ..arrays import Array
from ..operators.base import Operator
from ..problem import BlockProblem, Problem
from .halpern import Halpern
from .linear.costs import has_small_gram
from .linear.stars import Stars
from .linear.systems import Systems, bounded_gram
from .needs import require_convex, require_terms
from .penalties import Penalties, T
from .splitting import Splitting
from .state import State
from .x_step import Memory, XStep

T.update(pd=1.0, every=5, decay=0.2, share=0.5, mode=1)
# A gradient step on a loss that is not quadratic is sure to converge only below 1.5.
_SMOOTH_RELAXATION = 1.4


@dataclass(frozen=True)
class PrimalDual:
    """Alternate a step on x with a prox step on the dual y, without solving with KᵀK.

    With dual steps ρ, and a matrix M ⪰ ∇²loss + KᵀρK that is cheap to invert::

        x̃ ← x − M⁻¹(∇loss(x) + Kᵀy)
        v ← K(2x̃ − x) + y / ρ
        ỹ ← ρ·(v − prox of g / ρ at v)
        (x, y) ← (x, y) + α·(x̃ − x, ỹ − y)

    Time and memory per iteration are linear in the problem's size. It takes convex problems.

    Parameters
    ----------
    relaxation : float, default 1.9
        α, between 0 and 2.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Problem, Term, solve
    >>> problem = Problem(2, LeastSquares(None, [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(problem, PrimalDual()).x.round(1)
    array([2.5, 0. ])
    """

    relaxation: float = 2.0

    def __post_init__(self) -> None:
        if not 0 < self.relaxation <= 2:
            raise ValueError(f"relaxation must be between 0 and 2, not {self.relaxation}.")

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration."""
        problem = require_convex(require_terms(problem, self), self)
        exact = problem.loss.is_quadratic and has_small_gram(problem.loss.hessian(start.x)[0])
        splitting = Splitting(problem, split_loss=not exact)
        x, z, y = splitting.begin(start)
        penalties = Penalties(splitting, x, z, y, Memory.of(start.memory, "PrimalDual").levels)
        memory = Memory("PrimalDual", penalties.levels)
        x_step = XStep(
            splitting.loss, x, penalties.parts, Systems(x.size, splitting.equations).bound
        )
        alpha = min(self.relaxation, 2 if splitting.loss.is_quadratic else _SMOOTH_RELAXATION)

        x_cycle, u_cycle = Halpern(x, alpha), Halpern(y / penalties.rho, alpha)
        for iteration in count(1):
            x, u, rho = x_cycle.point, u_cycle.point, penalties.rho
            next_x = x_step(x, splitting.adjoint(rho * u))
            next_u = splitting.apply(2 * next_x - x) + u
            z = splitting.prox(next_u, penalties.steps)
            next_u = next_u - z
            yield splitting.state(next_x, lambda: (z, rho * next_u), memory)  # noqa: B023

            if iteration >= penalties.due:
                y = rho * next_u
                penalties.rebalance(next_x, z, y, bounded_energy, T["pd"])
                x_step.set_penalties(penalties.parts)
                x_cycle, u_cycle = Halpern(next_x, alpha), Halpern(y / penalties.rho, alpha)
            elif u_cycle.has_settled(next_u, rho):
                x_cycle, u_cycle = Halpern(next_x, alpha), Halpern(next_u, alpha)
            else:
                x_cycle.advance(next_x)
                u_cycle.advance(next_u)


def bounded_energy(operator: Operator, weights: Array, x: Array) -> float:
    """Return the squared length of ``x`` in the bound on KᵀWK that M contains."""
    return Stars(bounded_gram(operator, weights)).energy(x)
