"""Picking an engine from the problem's structure."""

from collections.abc import Iterator

from ..problem import BlockProblem, Problem
from .admm import ADMM
from .forward_backward import has_direct_prox
from .linear.costs import has_small_gram
from .lowering import Lowered
from .primal_dual import PrimalDual
from .proximal_gradient import ProximalGradient
from .state import Engine, State


class Automatic:
    """ADMM where its x-step is cheap to factorise, and otherwise an engine that needs no factor."""

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the states of the engine that suits the problem."""
        if isinstance(problem, BlockProblem):
            engine: Engine = problem.solver or ADMM()
            return engine.states(problem, start)
        if has_direct_prox(problem):
            operator, _ = problem.loss.hessian(start.x)
            if not (problem.convex and problem.loss.as_term() and has_small_gram(operator)):
                return ProximalGradient().states(problem, start)
        if not problem.convex:
            return ADMM().states(problem, start)
        lowered = Lowered(problem, start, ADMM())
        if lowered.factorises:
            return ADMM().lowered_states(lowered)
        return PrimalDual().states(problem, start)
