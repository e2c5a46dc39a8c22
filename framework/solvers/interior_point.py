"""A primal-dual interior-point method."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array, inner, ratio
from ..problem import BlockProblem, Problem
from .curvature import energy, is_quadratic
from .interior.cones import Cone, Step
from .interior.conic_form import ConicForm, Matrices
from .interior.costs import TYPICAL_ITERATIONS, refusal
from .interior.newton import Newton, Scaling, backtrack, damped_hessian
from .interior.start import active_set, centred_start
from .needs import require_terms
from .splitting import stack
from .state import EngineMismatchError, LazyState, State
from .stopping.repair import Metric

# A run ends after this many iterations, or this many in a row that do not halve its error.
_MAX_ITERATIONS, _PATIENCE = 100, 8
# If it ends far from a solution, another begins this much deeper inside the cones.
_MARGINS = 1.0, 1e3, 1e6
# A step goes this share of the way to the boundary of the cones.
_BOUNDARY_SHARE = 0.99
# The Newton system is solved to this share of the duality gap.
_SOLVE_SHARE = 1e-3
# The active-set method gets this many steps at a warm start, and at the end of a run.
_WARM_STEPS, _POLISHING_STEPS = 12, 2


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
    x = np.concatenate([start.x, np.zeros(form.size - problem.size)])
    memory = memory if memory and memory.matrices is form.matrices else None
    newton = Newton(form, damped_hessian(form.loss, x, 1.0), memory.scaling if memory else None)
    if memory and (found := active_set(newton, x, memory.y, memory.kinks, _WARM_STEPS)):
        yield _state(newton, *found, due=True)
    hessian = newton.hessian
    for margin in _MARGINS:
        newton.hessian = hessian
        if (yield from _follow_path(newton, *centred_start(newton, x, margin), start.tol)):
            return


def _follow_path(
    newton: Newton, x: Array, y: Array, cones: list[Cone], tol: float
) -> Generator[State, None, bool]:
    """Iterate until progress ends, and return whether the gap came within ``tol``."""
    form, loss, operator = newton.form, newton.form.loss, newton.form.operator
    degree, gap = max(sum(cone.degree for cone in cones), 1), _gap(cones)
    quadratic, damping = is_quadratic(loss), 1.0
    least, last_gain, was_near = np.inf, 0, False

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
            damping = min(damping * (0.1 if length == longest > 0.5 else 1 / length), 1)

        earlier, cones = cones, _moved(cones, steps, length)
        x, y, gap = x + length * dx, y + length * dy, _gap(cones)
        if not np.isfinite(gap + inner(x, x) + inner(y, y)):
            break
        kinks = stack([cone.kinks(before) for cone, before in zip(cones, earlier, strict=True)])
        error, size = gap or abs(inner(force, dx)), abs(loss(x)) + abs(inner(y, r))
        is_near = error <= tol * size
        # A run that is slow may have no solution, which only a test can show.
        due = is_near or iteration >= (TYPICAL_ITERATIONS if length > 0.1 else _PATIENCE / 2)
        reached, polishes = _state(newton, x, y, kinks, due), is_near and not was_near
        if polishes and (found := active_set(newton, x, y, kinks, _POLISHING_STEPS)):
            yield _state(newton, *found, due=True)
        was_near |= is_near
        yield reached
        if 1e-18 * size < error < least / 2:
            least, last_gain = error, iteration
        elif iteration > last_gain + _PATIENCE:
            break
    return was_near


def _state(newton: Newton, x: Array, y: Array, kinks: Array, due: bool) -> State:
    form, metric = newton.form, newton.metric() if due else None
    memory = InteriorMemory(form.matrices, newton.scaling, y, kinks, metric)
    return LazyState(x[: form.n_unknowns], memory, partial(form.by_term, x, y, kinks), due)


def _gap(cones: list[Cone]) -> float:
    return sum(inner(cone.s, cone.lam) for cone in cones)


def _moved(cones: list[Cone], steps: list[Step], length: float) -> list[Cone]:
    return [cone.moved(step, length) for cone, step in zip(cones, steps, strict=True)]


def _reach(cones: list[Cone], steps: list[Step], share: float = 1.0) -> float:
    """Return the length, at most one, that goes this share of the way to the cones' boundary."""
    return share / max(share, *(cone.excess(s) for cone, s in zip(cones, steps, strict=True)))
