"""A primal-dual interior-point method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array, inner, ratio
from ..problem import BlockProblem, Problem
from .cones import Cone, Step
from .conic_form import ConicForm, Matrices
from .curvature import energy, is_quadratic
from .interior_costs import TYPICAL_ITERATIONS, refusal
from .interior_start import active_set, centred_start
from .needs import require_terms
from .newton import Newton, Scaling, backtrack, damped_hessian
from .repair import Metric
from .splitting import stack
from .state import EngineMismatchError, LazyState, State

# The run ends after this many iterations, or this many in a row that do not halve its error.
_MAX_ITERATIONS, _PATIENCE = 200, 15
# A step goes this share of the way to the boundary of the cones.
_BOUNDARY_SHARE = 0.99
# The Newton system is solved to this share of the duality gap.
_SOLVE_SHARE = 1e-3
# The active-set method gets this many steps at a warm start, and at the end of a run.
_WARM_STEPS, _POLISHING_STEPS = 6, 2


class InteriorMemory(NamedTuple):
    """What a re-solve with the same operators reuses, and the metric for the stopping test."""

    matrices: Matrices
    scaling: Scaling
    y: Array
    kinks: Array
    metric: Metric | None


@dataclass(frozen=True)
class InteriorPoint:
    """Mehrotra's predictor-corrector method.

    Each term is written with slacks s and multipliers λ in a cone. An iteration factorises
    ∇²loss + KᵀWK once, with W from s and λ, and solves the optimality conditions twice::

        predictor:  the Newton step towards s∘λ = 0
        σ ← (the gap sᵀλ after that step / the gap now)³
        corrector:  the Newton step towards s∘λ = σμ − ds∘dλ, where μ is the mean of s∘λ

    It takes 10 to 30 iterations, nearly whatever the units, the conditioning and the weights. It
    needs a convex problem whose operators have matrices, and whose terms are smooth, `L1`,
    `GroupL2`, `GroupLinf`, `PiecewiseLinear`, `Box`, `Equals` or `AffineSet`. A warm start first
    tries a few active-set steps, which solve a slightly changed quadratic problem outright.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, Problem, Term, solve
    >>> problem = Problem(2, LeastSquares(None, [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(problem, InteriorPoint()).x.round(1)
    array([2.5, 0. ])
    """

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each iteration, until no further step can be taken."""
        problem = require_terms(problem, self)
        if reason := refusal(problem):
            raise EngineMismatchError(f"InteriorPoint cannot take {reason}. Use ADMM().")
        return _iterates(problem, start)


def is_interior_memory(memory: object) -> bool:
    """Whether a warm start comes from this engine."""
    return isinstance(memory, InteriorMemory)


def _iterates(problem: Problem, start: State) -> Iterator[State]:
    memory = start.memory if isinstance(start.memory, InteriorMemory) else None
    form = ConicForm(problem, memory and memory.matrices)
    loss, operator, quadratic = form.loss, form.operator, is_quadratic(form.loss)
    x, damping = np.concatenate([start.x, np.zeros(form.size - problem.size)]), 1.0
    if memory is None or memory.matrices is not form.matrices:
        memory, newton = None, Newton(form, damped_hessian(loss, x, damping))
    else:
        newton = Newton(form, damped_hessian(loss, x, damping), memory.scaling)

    def state(x: Array, y: Array, kinks: Array, due: bool) -> State:
        kept = InteriorMemory(
            form.matrices, newton.scaling, y, kinks, newton.metric() if due else None
        )
        return LazyState(x[: problem.size], kept, partial(form.by_term, x, y, kinks), due)

    if (
        memory
        and quadratic
        and (found := active_set(newton, x, memory.y, memory.kinks, _WARM_STEPS))
    ):
        yield state(*found, due=True)
    x, y, cones = centred_start(newton, x)
    degree, gap = max(sum(cone.degree for cone in cones), 1), _gap(cones)
    least, last_gain, is_polished = np.inf, 0, not quadratic

    for iteration in range(_MAX_ITERATIONS):
        if not quadratic:
            newton.hessian = damped_hessian(loss, x, damping)
        newton.factorise(cones)
        r, gradient = operator.times(x) - form.centre, loss.grad(x)
        force = gradient + operator.transpose_times(y)

        dx, dy = newton.solve(force, r)
        steps = [cone.step(0.0, dy[cone.place]) for cone in cones]
        sigma = ratio(_gap(_moved(cones, steps, _reach(cones, steps))), gap) ** 3
        # The gap may not fall far below the errors of the linear solves and of the loss's model.
        unsettled = newton.error + (0 if quadratic else energy(newton.hessian, dx))
        sigma = max(sigma, min(0.1 * ratio(unsettled, gap), 0.9))

        aims = [cone.aim(sigma * gap / degree, s) for cone, s in zip(cones, steps, strict=True)]
        e = r - stack([cone.rows_of(aim) for cone, aim in zip(cones, aims, strict=True)])
        dx, dy = newton.refined(force, e, _SOLVE_SHARE * (gap or abs(inner(force, dx))))
        steps = [cone.step(aim, dy[cone.place]) for cone, aim in zip(cones, aims, strict=True)]
        length = longest = _reach(cones, steps, _BOUNDARY_SHARE)
        if not quadratic:
            length = backtrack(loss, x, gradient, dx, longest, newton.energy(dx))
            damping = min(damping * (0.1 if length == longest else longest / length), 1)

        earlier, cones = cones, _moved(cones, steps, length)
        x, y, gap = x + length * dx, y + length * dy, _gap(cones)
        if not np.isfinite(gap + inner(x, x) + inner(y, y)):
            return
        kinks = stack([cone.kinks(before) for cone, before in zip(cones, earlier, strict=True)])
        error, size = gap + abs(inner(force, dx)) * (not gap), abs(loss(x)) + abs(inner(y, r))
        is_near = error <= start.tol * size
        # A run that is slow may have no solution, which only a test can show.
        reached = state(x, y, kinks, is_near or length < 0.1 or iteration >= TYPICAL_ITERATIONS)
        if (
            is_near
            and not is_polished
            and (found := active_set(newton, x, y, kinks, _POLISHING_STEPS))
        ):
            yield state(*found, due=True)
        is_polished |= is_near
        yield reached
        if 1e-18 * size < error < least / 2:
            least, last_gain = error, iteration
        elif iteration > last_gain + _PATIENCE:
            return


def _gap(cones: list[Cone]) -> float:
    return sum(inner(cone.s, cone.lam) for cone in cones)


def _moved(cones: list[Cone], steps: list[Step], length: float) -> list[Cone]:
    return [cone.moved(step, length) for cone, step in zip(cones, steps, strict=True)]


def _reach(cones: list[Cone], steps: list[Step], share: float = 1.0) -> float:
    """Return the length, at most one, that goes this share of the way to the cones' boundary."""
    return share / max(share, *(cone.excess(s) for cone, s in zip(cones, steps, strict=True)))
