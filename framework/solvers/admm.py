"""The alternating direction method of multipliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, TypeAlias

import numpy as np

from ..arrays import Array
from ..problem import BlockProblem, Problem
from .lowering import Lowered
from .state import State

Retune: TypeAlias = Callable[[int, dict[str, Any], Array, Any], Any]
"""Given the iteration, the blocks, the scaled dual and the penalty, return the next penalty."""


@dataclass(frozen=True)
class ADMM:
    """Minimise over each block in turn, then add the constraint's residual to the dual.

    On a `Problem`, with the constraint z = Kx and the scaled dual u::

        x ← argmin loss(x) + ½‖Kx − z + u‖²_ρ
        h ← α·Kx + (1 − α)·z
        z ← prox of g / ρ at h + u
        u ← u + h − z

    It takes every problem, convex or not, and needs the fewest iterations.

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
        if isinstance(problem, Problem):
            return self.lowered_states(Lowered(problem, start, self))
        penalty = (self.rho or 1.0) if start.memory is None else start.memory
        dual = start.duals[0] / penalty if start.duals else 0 * problem.residual(start.x)
        return (
            _BlockState(dict(values), residual, dual, penalty)
            for values, residual, dual, penalty in alternate(
                problem, dict(start.x), dual, penalty, self.grown
            )
        )

    def lowered_states(self, lowered: Lowered) -> Iterator[State]:
        """Yield the states of a `Problem` that has been lowered to blocks."""
        start = lowered.blocks, lowered.dual, lowered.penalties.rho
        steps = alternate(lowered.as_blocks(), *start, lowered.retune)
        return (lowered.state(values, dual) for values, _, dual, _ in steps)

    def grown(self, iteration: int, values: dict[str, Any], dual: Array, penalty: Any) -> Any:
        """Return the penalty after one iteration's growth."""
        factor = self.growth(iteration) if callable(self.growth) else self.growth
        return penalty if factor == 1 else penalty * factor


def alternate(
    problem: BlockProblem, values: dict[str, Any], dual: Array, penalty: Any, retune: Retune
) -> Iterator[tuple[dict[str, Any], Array, Array, Any]]:
    """Run ADMM, yielding the blocks, the residual, the scaled dual and the penalty.

    The dual is updated in place, since it is as large as the data.
    """
    for iteration in count(1):
        for block in problem.blocks:
            values[block.name] = block.step(values, dual, penalty)
        residual = problem.residual(values)
        dual += residual
        yield values, residual, dual, penalty
        retuned = retune(iteration, values, dual, penalty)
        if retuned is not penalty:
            dual *= penalty / retuned
            penalty = retuned


class _BlockState(State):
    """Its one split is the residual, its one dual the multiplier, and its memory the penalty."""

    _scaled_dual: Array

    def __init__(self, x: dict[str, Any], residual: Array, dual: Array, penalty: float) -> None:
        vars(self).update(x=x, splits=(residual,), memory=penalty, _scaled_dual=dual)

    @property
    def duals(self) -> tuple[Array]:
        return (self.memory * self._scaled_dual,)
