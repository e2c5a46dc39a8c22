"""Picking an engine from the problem's structure."""

from collections.abc import Iterator
from itertools import islice

from ..problem import BlockProblem, Problem
from .admm import ADMM
from .forward_backward import has_direct_prox
from .linear.costs import has_small_gram
from .lowering import Lowered
from .primal_dual import PrimalDual
from .proximal_gradient import ProximalGradient
from .state import Engine, State

_FIRST_TRIAL = 400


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
        return _factorising_when_worthwhile(problem, start)


def _factorising_when_worthwhile(problem: Problem, state: State) -> Iterator[State]:
    """Run PrimalDual until it has cost about as much as ADMM would, which may be at once."""
    matrix_free, sweeps = PrimalDual().states(problem, state), 0
    while not (
        lowered := Lowered(problem, state, ADMM(), least_sweeps=2 * sweeps)
    ).systems.factorises:
        del lowered
        for state in islice(matrix_free, max(sweeps, _FIRST_TRIAL)):
            sweeps += 1
            yield state
    del matrix_free, state
    yield from ADMM().lowered_states(lowered)
