"""The alternating direction method of multipliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import inf
from typing import Literal

import numpy as np

from ..arrays import Array
from ..linalg.costs import Budget
from ..linalg.fourier import Fourier
from ..linalg.systems import Systems
from ..losses.base import Loss
from ..operators.identity import Identity
from ..problem import BlockProblem, Problem
from ..term import Term
from .curvature import energy, has_curvature, is_known
from .first_order.blocks import block_states
from .first_order.halpern import Halpern
from .first_order.penalties import Balance, Penalties
from .splitting import Splitting, is_denoising
from .state import EngineMismatchError, State

_BALANCE = Balance(lambda operator, rho, x: energy([(operator, rho)], x), first=10.0, travel=1.8)
# A penalty that all rows share also holds back x away from the kinks, so it is kept lower.
_UNIFORM = replace(_BALANCE, travel=0.5, by_rows=False)
# A run that is longer than this is likely to spiral, which acceleration damps.
_PLAIN_ITERATIONS = 64
_TYPICAL_ITERATIONS, _TYPICAL_SPLIT_ITERATIONS = 100, 600


@dataclass(frozen=True)
class ADMM:
    """Minimise over each block in turn, then add the constraint's residual to the dual.

    On a `Problem`, with the constraint z = Kx and the scaled dual u::

        x ← argmin loss(x) + ½‖Kx − z + u‖²_ρ
        v ← α·Kx + (1 − α)·z + u
        z ← prox of g / ρ at v
        u ← v − z

    A long run accelerates v by Halpern's restarted scheme. ADMM takes every problem, convex or
    not, and needs the fewest iterations of the first-order engines.

    Parameters
    ----------
    rho : float, optional
        The penalty. By default it adapts, row by row, on a `Problem`, and is 1 on a
        `BlockProblem`.
    growth : float or callable, default 1
        Multiplies a given penalty after each iteration. A callable gets the iteration's number.
    relaxation : float, default 1.8
        α, between 0 and 2. Used on a convex `Problem`.
    linear_solver : {"auto", "direct", "cg"}
        For the x-step: a Cholesky factorisation that is kept between iterations, or
        preconditioned conjugate gradients. "auto" estimates both costs first.
    split_loss : bool, default False
        Give a row-wise loss a split variable of its own. That takes more iterations, but only the
        graph's N × N Laplacian is factorised.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Problem, Term, solve
    >>> problem = Problem(2, LeastSquares(None, [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(problem, ADMM()).x.round(1)
    array([2.5, 0. ])
    """

    rho: float | None = None
    growth: float | Callable[[int], float] = 1.0
    relaxation: float = 1.8
    linear_solver: Literal["auto", "direct", "cg"] = "auto"
    split_loss: bool = False

    def __post_init__(self) -> None:
        if self.rho is not None and not 0 < self.rho < np.inf:
            raise ValueError(f"rho must be positive and finite, not {self.rho}.")
        if not callable(self.growth) and not 1 <= self.growth < np.inf:
            raise ValueError(f"growth must be at least 1, not {self.growth}.")
        if not 0 < self.relaxation < 2:
            raise ValueError(f"relaxation must be between 0 and 2, not {self.relaxation}.")
        if self.linear_solver not in ("auto", "direct", "cg"):
            raise ValueError(
                f'linear_solver is "auto", "direct" or "cg", not {self.linear_solver!r}.'
            )

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration."""
        if isinstance(problem, BlockProblem):
            return block_states(problem, start, self.rho or 1.0, self._growth)
        return self.iterate(self.prepare(problem, start)[0])

    def iterate(self, penalties: Penalties) -> Iterator[State]:
        """Yield the states of a problem that `prepare` has set up."""
        splitting, convex = penalties.splitting, penalties.splitting.problem.convex
        (x, z, y), alpha = penalties.take_start(), self.relaxation if convex else 1.0
        image, u, halpern = splitting.apply(x), y / penalties.rho, None
        damps = convex and self.rho is None and penalties.balance.by_rows
        del y
        for iteration in count(1):
            x = penalties.x_step(x, splitting.adjoint(penalties.rho * (image - z + u)))
            image = splitting.apply(x)
            yield splitting.state(x, partial(_unrelaxed, penalties, image, u), penalties.memory)
            v = alpha * (image - z) + z + u
            if damps and iteration > _PLAIN_ITERATIONS:
                halpern = halpern or Halpern(z + u)
                (v,) = halpern.advance(v, rho=penalties.rho)
            z = splitting.prox(v, penalties.steps)
            u = v - z

            if self.rho is None and iteration >= penalties.due:
                y, halpern = penalties.rho * u, None
                penalties.rebalance(x, z, y)
                u = y / penalties.rho
            elif self.rho is not None and u.size and (factor := self._growth(iteration)) != 1:
                penalties.fix(factor * penalties.rho[0], x)
                u /= factor

    def prepare(
        self, problem: Problem, start: State, least_sweeps: float = 0
    ) -> tuple[Penalties, bool]:
        """Choose the splitting and the first penalties, and say whether the x-step is direct.

        It is direct if that costs less than ``least_sweeps`` iterations without it, or an estimate.
        """
        whole = problem.loss.as_prox() if self.split_loss else None
        if whole is not None:
            splitting = Splitting(problem, Loss(), [Term(whole, Identity(start.x.shape))])
        else:
            splitting = Splitting.moving(
                problem, lambda term: not term.function.is_quadratic and has_curvature(term)
            )
        budget = Budget(
            iterations=_TYPICAL_ITERATIONS if whole is None else _TYPICAL_SPLIT_ITERATIONS,
            least_sweeps=inf if self.linear_solver == "direct" else least_sweeps,
            strongly_convex=is_denoising(problem),
        )
        systems = Systems(
            problem.size, splitting.equations, budget=budget, factorises=self.linear_solver != "cg"
        )
        if self.linear_solver == "auto" and splitting.equations is None:
            operators = [term.operator for term in (*splitting.loss.terms, *splitting.terms)]
            if is_known(splitting.loss) and (fourier := Fourier.of(operators, problem.shape)):
                invert = fourier.invert
                return Penalties(splitting, _UNIFORM, start, systems, invert, self.rho), True
        penalties = Penalties(splitting, _BALANCE, start, systems, systems.exact, self.rho)
        if self.linear_solver == "direct" and not systems.factorises:
            raise EngineMismatchError(
                "The x-step cannot be factorised: an operator has no matrix, or the factor would "
                'not fit in memory. Use ADMM(linear_solver="cg") or PrimalDual().'
            )
        return penalties, systems.factorises

    def _growth(self, iteration: int) -> float:
        return self.growth(iteration) if callable(self.growth) else self.growth


def _unrelaxed(penalties: Penalties, image: Array, u: Array) -> tuple[Array, Array]:
    """Return z and y after a step without relaxation, which would make them oscillate."""
    v = image + u
    z = penalties.splitting.prox(v, penalties.steps)
    return z, penalties.rho * (v - z)
