"""Picking an engine from the problem's structure."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from ..linalg.costs import has_small_gram
from ..operators.base import Operator
from ..operators.blocks import Part
from ..operators.matrix import Dense, Matrix
from ..problem import BlockProblem, Problem
from . import douglas_rachford
from .admm import ADMM
from .curvature import is_known
from .first_order.forward_backward import has_direct_prox
from .interior.costs import interior_cost, refusal
from .interior_point import InteriorPoint, is_interior_memory
from .primal_dual import PrimalDual
from .proximal_gradient import ProximalGradient
from .splitting import entries_of, is_denoising
from .state import Engine, EngineMismatchError, State
from .structured.chain import Chain
from .structured.dual_ascent import DualAscent, Flows
from .structured.working_sets import SharedColumns, WorkingSets

_FIRST_TRIAL = 600
# First-order engines finish most problems within the first count, and polyhedral ones the second.
_TYPICAL_ITERATIONS, _POLYHEDRAL_ITERATIONS = 100, 500
# A first-order iteration's cost, in multiply-adds: Python's overhead, and the passes over z.
_OVERHEAD, _COST_PER_ROW = 6e4, 30
_SMALL = 200
# This many iterations of each engine cost about as much as a solve by the general ones.
_ASCENT_ITERATIONS, _CHAIN_ITERATIONS = 20, 600


class Automatic:
    """The engine that the problem's structure suits, and another if that one is slow."""

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the states of the engine that suits the problem."""
        if isinstance(problem, BlockProblem):
            engine: Engine = problem.solver or ADMM()
            return engine.states(problem, start)
        if not problem.convex:
            return (ProximalGradient() if has_direct_prox(problem) else ADMM()).states(
                problem, start
            )
        return _by_structure(problem, start)


class _General:
    """The choice among the engines that need no special structure."""

    def states(self, problem: Problem, start: State) -> Iterator[State]:
        return _with_interior_point(problem, start)


def _by_structure(problem: Problem, start: State) -> Iterator[State]:
    """Run an engine that exploits the problem's structure, and the general ones if it is slow."""
    state, tol = start, start.tol
    for state in _structured(problem, start):
        yield state
    if state is not start:
        start = State(state.x, state.splits, state.duals, tol=tol)
    yield from _with_interior_point(problem, start)


def _structured(problem: Problem, start: State) -> Iterable[State]:
    # Another engine's memory means that the structure was of no help in the last solve.
    couples = not all(entries_of(term.operator) for term in problem.loss.terms)
    if couples and isinstance(start.memory, SharedColumns | None) and WorkingSets.takes(problem):
        return WorkingSets(_General()).states(problem, start)
    if not (couples and _has_small_hessian(problem)) and Chain.takes(problem):
        return islice(Chain(ProximalGradient()).states(problem, start), _CHAIN_ITERATIONS)
    if isinstance(start.memory, Flows | None) and DualAscent.takes(problem):
        return islice(DualAscent().states(problem, start), _ASCENT_ITERATIONS)
    if douglas_rachford.takes(problem) and refusal(problem):
        return douglas_rachford.DouglasRachford().states(problem, start)
    return ()


def _with_interior_point(problem: Problem, start: State) -> Iterator[State]:
    """Run a first-order engine until it has cost as much as `InteriorPoint` would, then that."""
    terms = (*problem.loss.terms, *problem.terms)
    sweep = _OVERHEAD + sum(
        _COST_PER_ROW * t.operator.shape[0] + _entries(t.operator) for t in terms
    )
    cost = cache(lambda: interior_cost(problem) / sweep)
    first_order = _first_order(problem, start)
    is_cheaper = is_interior_memory(start.memory) or (
        _is_polyhedral(problem) and cost() < _POLYHEDRAL_ITERATIONS
    )
    if not is_cheaper:
        yield from islice(first_order, _TYPICAL_ITERATIONS)
        yield from islice(first_order, max(int(min(cost(), 1e18)) - _TYPICAL_ITERATIONS, 0))
    with suppress(EngineMismatchError):
        yield from InteriorPoint().states(problem, start)
    yield from first_order


def _entries(operator: Operator) -> int:
    return operator.matrix.size * operator.width if isinstance(operator, Dense) else 0


def _is_polyhedral(problem: Problem) -> bool:
    """Whether first-order engines creep: with no curvature, or kinks on a general matrix."""
    operators = (
        t.operator.operator if isinstance(t.operator, Part) else t.operator for t in problem.terms
    )
    return not problem.loss.terms or any(
        isinstance(operator, Matrix) and operator.matrix.size > 2 * operator.matrix.shape[0]
        for operator in operators
    )


def _has_small_hessian(problem: Problem) -> bool:
    return problem.size <= _SMALL or (
        is_known(problem.loss) and all(has_small_gram(t.operator) for t in problem.loss.terms)
    )


def _first_order(problem: Problem, state: State) -> Iterator[State]:
    """Run an engine with no factor until it has cost as much as ADMM would, perhaps at once.

    A single prox with a large Hessian is always given one trial.
    """
    is_direct = has_direct_prox(problem) and not _has_small_hessian(problem)
    matrix_free = (ProximalGradient() if is_direct else PrimalDual()).states(problem, state)
    factorised, sweeps = None if is_direct else _affordable_admm(problem, state, 0), 0
    while factorised is None:
        for state in islice(matrix_free, max(sweeps, _FIRST_TRIAL)):
            sweeps += 1
            yield state
        factorised = _affordable_admm(problem, state, 2 * sweeps)
    del matrix_free, state
    yield from factorised


def _affordable_admm(problem: Problem, start: State, least_sweeps: int) -> Iterator[State] | None:
    can_split = problem.loss.as_prox() is not None and not is_denoising(problem)
    for engine in [ADMM(), ADMM(split_loss=True)][: 1 + can_split]:
        penalties, is_direct = engine.prepare(problem, start, least_sweeps)
        if is_direct:
            return engine.iterate(penalties)
        del penalties  # Before the next one takes as much memory again.
    return None
