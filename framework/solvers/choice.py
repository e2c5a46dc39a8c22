"""Picking an engine from the problem's structure."""

from collections.abc import Iterator
from itertools import islice

from ..linalg.costs import has_small_gram
from ..problem import BlockProblem, Problem
from .admm import ADMM
from .forward_backward import has_direct_prox
from .lowering import Lowered
from .primal_dual import PrimalDual
from .proximal_gradient import ProximalGradient
from .state import Engine, State

_FIRST_TRIAL = 600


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
    while (factorised := _affordable_admm(problem, state, 2 * sweeps)) is None:
        for state in islice(matrix_free, max(sweeps, _FIRST_TRIAL)):
            sweeps += 1
            yield state
    del matrix_free, state
    yield from factorised


def _affordable_admm(problem: Problem, start: State, least_sweeps: int) -> Iterator[State] | None:
    can_split = problem.loss.as_prox() is not None and not problem.loss.strong_convexity
    for engine in [ADMM(), ADMM(split_loss=True)][: 1 + can_split]:
        lowered = Lowered(problem, start, engine, least_sweeps)
        if lowered.systems.factorises:
            return engine.lowered_states(lowered)
        del lowered  # Before the next one takes as much memory again.
    return None
