"""The primal-dual hybrid gradient method."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ..arrays import Array
from ..operators.base import Operator
from ..problem import BlockProblem, Problem
from .linear.costs import has_small_gram
from .linear.stars import star_energy
from .linear.systems import Systems, bounded_gram
from .needs import require_convex, require_terms
from .penalties import Penalties, T
from .splitting import Splitting
from .state import State
from .x_step import Memory, XStep

T["pd"] = 1.0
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

    relaxation: float = 1.9

    def __post_init__(self) -> None:
        if not 0 < self.relaxation < 2:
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

        for iteration in count(1):
            next_x = x_step(x, splitting.adjoint(y))
            v = splitting.apply(2 * next_x - x) + y / penalties.rho
            z = splitting.prox(v, penalties.steps)
            next_y = penalties.rho * (v - z)
            yield splitting.state(next_x, z, lambda y=next_y: y, memory)
            x, y = x + alpha * (next_x - x), y + alpha * (next_y - y)
            if iteration >= penalties.due:
                x, y = next_x, next_y
                penalties.rebalance(x, z, y, bounded_energy, T["pd"])
                x_step.set_penalties(penalties.parts)


def bounded_energy(operator: Operator, weights: Array, x: Array) -> float:
    """Return the squared length of ``x`` in the bound on KᵀWK that M contains."""
    return star_energy(bounded_gram(operator, weights), x)
