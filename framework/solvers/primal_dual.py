"""The primal-dual hybrid gradient method."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ..linalg.costs import has_small_gram
from ..linalg.systems import Systems, bounded_energy
from ..problem import BlockProblem, Problem
from ..term import Term
from .curvature import has_curvature
from .first_order.halpern import Halpern
from .first_order.penalties import Balance, Penalties
from .needs import require_convex, require_terms
from .splitting import Splitting, is_denoising
from .state import State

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
        splitting = Splitting.moving(problem, _needs_split)
        balance = _STRONG_BALANCE if is_denoising(problem) else _BALANCE
        systems = Systems(problem.size, splitting.equations)
        penalties = Penalties(splitting, balance, start, systems, systems.bound)
        x, z, y = penalties.take_start()
        alpha = min(self.relaxation, 2 if penalties.x_step.is_quadratic else _SMOOTH_RELAXATION)
        halpern = Halpern(x, y / penalties.rho, relaxation=alpha)

        for iteration in count(1):
            last_x, last_u = halpern.point
            x = penalties.x_step(last_x, splitting.adjoint(penalties.rho * last_u))
            v = splitting.apply(2 * x - last_x) + last_u
            z = splitting.prox(v, penalties.steps)
            u = v - z
            yield splitting.state(x, lambda: (z, penalties.rho * u), penalties.memory)  # noqa: B023

            if iteration < penalties.due:
                halpern.advance(x, u, rho=penalties.rho)
            else:
                y = penalties.rho * u
                penalties.rebalance(x, z, y)
                halpern.restart(x, y / penalties.rho)


def _needs_split(term: Term) -> bool:
    """Whether a term of the loss has a prox, and a Hessian that the x-step cannot hold exactly."""
    return has_curvature(term) and not (
        term.function.is_quadratic and has_small_gram(term.operator)
    )
