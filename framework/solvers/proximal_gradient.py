"""The accelerated proximal gradient method."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..arrays import inner
from ..problem import BlockProblem, Problem
from .curvature import is_quadratic
from .first_order.forward_backward import DirectStep, DualLoopStep, has_direct_prox, next_momentum
from .needs import require_convex, require_terms
from .state import State


@dataclass(frozen=True)
class ProximalGradient:
    """Take a gradient step on the loss and a prox step on the terms, with momentum.

    With a metric M that backtracking keeps above the loss's curvature::

        x⁺ ← argmin ⟨∇loss(v), x⟩ + ½‖x − v‖²_M + Σ gᵢ(Kᵢx)
        v  ← x⁺ + β·(x⁺ − x)

    One term without an operator is a single prox, and need not be convex. Any other set of convex
    terms goes through a warm-started inner loop on the dual.

    Parameters
    ----------
    accelerate : bool, default True
        Use Nesterov's β, restarted whenever it points uphill. Otherwise β = 0.
    max_inner : int, default 30
        The most inner iterations in one step.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Problem, Term, solve
    >>> problem = Problem(2, LeastSquares(None, [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(problem, ProximalGradient()).x.round(1)
    array([2.5, 0. ])
    """

    accelerate: bool = True
    max_inner: int = 30

    def __post_init__(self) -> None:
        if self.max_inner < 1:
            raise ValueError(f"max_inner must be at least 1, not {self.max_inner}.")

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration."""
        problem = require_terms(problem, self)
        step: DirectStep | DualLoopStep
        if has_direct_prox(problem):
            step = DirectStep(problem, start)
        else:
            remedy = "Such a term must be the only one and have no operator. Or use ADMM()."
            step = DualLoopStep(require_convex(problem, self, remedy), start, self.max_inner)
        loss, x, momentum = problem.loss, step.x, 1.0
        v, gradient = x, loss.grad(x)
        v_gradient = gradient

        while True:
            state, next_gradient, descent = step(v, v_gradient)
            yield state
            move = state.x - x
            if not (self.accelerate and step.accurate) or inner(descent, move) < 0:
                momentum = 1.0
            momentum, beta = next_momentum(momentum)
            v = state.x + beta * move
            if is_quadratic(loss):  # Its gradient is affine, which saves computing it.
                v_gradient = next_gradient + beta * (next_gradient - gradient)
            elif loss(v) < float("inf"):
                v_gradient = loss.grad(v)
            else:
                v, v_gradient, momentum = state.x, next_gradient, 1.0
            x, gradient = state.x, next_gradient
