"""How far an iterate of a `Problem` is from optimal, whichever engine made it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, norm, per_entry, ratio
from ...operators.matrix import Matrix
from ...problem import Problem
from ...prox.affine_set import AffineSet
from ...prox.equals import Equals
from ..curvature import hessian
from ..splitting import entries_of
from ..state import State
from .answers import Answer
from .duality import Bound, DualBounds
from .polishing import polished
from .repair import Metric
from .tangents import Iterate, least_value

# A problem is small up to this many entries in x and in each Kx, and this many dense columns. Its
# solve, like any with a cheap proof, goes on for up to this multiple of an estimate's iterations.
_SMALL, _SMALL_BLOCK, _PATIENCE = 2000, 300, 5
# A quantity that tends to zero is judged against this share of its earlier size.
_VANISHING_SHARE = 1e-4
# Duals that are infeasible by any amount can hide a ray along which a linear cost falls. Until some
# lower bound is proved, an estimate must therefore reach this accuracy.
_DUAL_FEASIBILITY = 1e-8


@dataclass(frozen=True)
class Assessment:
    """The best answer that an iterate offers, and its measures: NaN if it has diverged."""

    x: Any
    objective: float = np.nan
    error: float = np.nan
    primal_residual: float = np.nan
    dual_residual: float = np.nan
    proved: bool = False
    violation: float = 0.0


class OptimalityTest:
    """Assesses the iterates of one solve, in order.

    On a convex problem the error is the objective's relative distance from a lower bound on the
    optimum. On any other it is the relative size of Kx − z and of ∇loss + Σ Kᵀy.
    """

    def __init__(self, problem: Problem, start: State, prove: bool = False) -> None:
        self.problem, self.tol, self.prove = problem, start.tol, prove
        self.iteration, self.first_pass, self.gap = 0, np.inf, np.inf
        self.rounding, self.rounded_at, self.is_bounded = 0.0, 0, False
        self.first_size, self.largest_force = norm(start.x), 0.0
        self.units: Array | float | None = 1.0 if problem.convex else None

    def __call__(self, iteration: int, state: State, is_last: bool = False) -> Assessment:
        """Assess the state after this many iterations: in full if it is near the end."""
        if (gap := state.gap) is not None and gap.error <= self.tol and gap.proved >= self.prove:
            return Assessment(state.x, gap.objective, gap.error, 0.0, 0.0, gap.proved)
        self.iteration, at = iteration, Iterate.of(self.problem, state)
        if not np.isfinite(at.height + norm(at.residual)):
            # An engine that splits the loss may pass through points where it overflows.
            overflows = np.isfinite(norm(at.x)) and any(t.value == np.inf for t in at.losses)
            return Assessment(at.x, np.inf, np.inf) if overflows else Assessment(at.x)
        primal, dual = self._residuals(at)
        best = self._best_answer(at, state)
        verdict = Assessment(best.x, best.objective, np.nan, primal, dual, False, best.violation)
        if not self.problem.convex:
            return replace(verdict, error=max(primal, dual, best.violation))

        least = self._error(best, at, abs(best.objective - at.height))
        if least > self.tol and not is_last:
            return replace(verdict, error=least)
        proved, estimated = self._certify(at, best, state)
        estimated = max(estimated, least)
        if self.prove or proved <= max(estimated, self.tol):
            return replace(verdict, error=proved, proved=proved < np.inf)
        if self.least_value == -np.inf and not self.is_bounded:
            estimated *= max(self.tol / _DUAL_FEASIBILITY, 1)
        may_prove = proved < 1 and (self.is_small or self.gap < np.inf)
        if estimated <= self.tol and may_prove and not is_last:
            self.first_pass = min(self.first_pass, iteration)
            if iteration < _PATIENCE * self.first_pass:
                return replace(verdict, error=min(proved, 10 * self.tol))
        return replace(verdict, error=estimated)

    def _residuals(self, at: Iterate) -> tuple[float, float]:
        """Return the relative sizes of Kx − z and of ∇loss + Σ Kᵀy."""
        if self.units is None:
            self.units = _units(self.problem, at.x)
        mismatch = np.hypot.reduce([0, *(norm(t.image - t.split) for t in at.terms)])
        image = np.hypot.reduce([0, *(norm(t.image) for t in at.terms)])
        size, force = norm(at.x), max(norm(force / self.units) for force in at.forces)
        self.first_size = self.first_size or size
        self.largest_force = max(self.largest_force, force)
        return (
            ratio(mismatch, max(image, size, _VANISHING_SHARE * self.first_size)),
            ratio(
                norm(at.free(at.residual) / self.units),
                max(force, _VANISHING_SHARE * self.largest_force),
            ),
        )

    def _best_answer(self, at: Iterate, state: State) -> Answer:
        """Return the point with the most structure, unless another is needed to meet ``tol``."""
        least_size, answers = _VANISHING_SHARE * self.first_size / len(at.x) ** 0.5, []
        for x in polished(self.problem, at.x, state.splits):
            answer = Answer.of(x, at, least_size)
            error = answer.error(abs(answer.objective - at.height))
            if error <= self.tol / 4 or not self.problem.convex:
                return answer
            answers.append((error, answer))
        return min(answers, key=lambda pair: pair[0])[1]

    def _certify(self, at: Iterate, best: Answer, state: State) -> tuple[float, float]:
        """Return the errors by a proved and by an estimated bound, stopping at a proof of tol."""
        gaps = {True: np.inf, False: np.inf}
        for bound in self._bounds(at, best.objective, state):
            gaps[bound.is_proved] = min(gaps[bound.is_proved], max(best.objective - bound.value, 0))
            self.is_bounded |= gaps[True] < np.inf
            if (error := best.error(gaps[True])) <= self.tol:
                return error, np.inf
        return self._error(best, at, gaps[True]), self._error(best, at, gaps[False])

    def _bounds(self, at: Iterate, objective: float, state: State) -> Iterator[Bound]:
        earlier, self.gap = self.gap, np.inf
        for bound in self.bounds.cheap(at):
            self.gap = min(self.gap, objective - bound.value)
            yield bound
        if np.isfinite(self.least_value):
            yield Bound(self.least_value)
        # While a cheap proof closes quickly, it is not worth solving with all the terms.
        if self.gap < earlier / 2 and not self.is_small:
            return
        metric = getattr(state.memory, "metric", None)
        if self.is_small or self.needs_own_metric or not isinstance(metric, Metric):
            metric = None
        slack, proves = self.tol * at.size / 4, self.is_small or self.prove
        yield from self.bounds.by_all_terms(at, metric, slack, proves, self.iteration // 2)

    def _error(self, answer: Answer, at: Iterate, gap: float) -> float:
        """Return the relative gap. One that is within the objective's rounding error meets tol."""
        error = answer.error(gap)
        if error <= self.tol or gap == np.inf:
            return error
        if gap < 1e5 * self.rounding or self.iteration > 4 * self.rounded_at:
            self.rounding = answer.rounding(at, self.first_size, self.iteration)
            self.rounded_at = self.iteration
        is_lost = gap + answer.excess <= self.rounding < np.inf
        return answer.error(gap, self.rounding / self.tol) if is_lost else error

    @cached_property
    def bounds(self) -> DualBounds:
        """The source of lower bounds."""
        return DualBounds(self.problem)

    @cached_property
    def least_value(self) -> float:
        """The bound that zero duals give."""
        return least_value(self.problem)

    @cached_property
    def needs_own_metric(self) -> bool:
        """Whether there are inequalities or terms on x itself, and matrices to build a metric from.

        With columns in many units, an engine's stiff penalty on such a term would take up a force
        that only the loss can answer.
        """
        problem = self.problem
        terms = [t for t in problem.terms if not isinstance(t.function, Equals | AffineSet)]
        operators = [term.operator for term in (*problem.loss.terms, *problem.terms)]
        return any(t.function.is_constraint or entries_of(t.operator) for t in terms) and all(
            isinstance(operator, Matrix) or operator.block_size < np.inf for operator in operators
        )

    @cached_property
    def is_small(self) -> bool:
        """Whether an iteration, or a factorisation, costs little but Python's overhead."""
        problem = self.problem
        operators = [term.operator for term in (*problem.loss.terms, *problem.terms)]
        sizes = [problem.size, *(term.operator.shape[0] for term in problem.terms)]
        blocks = [min(operator.block_size, problem.size) for operator in operators]
        return max(sizes) <= _SMALL and max(blocks, default=0) <= _SMALL_BLOCK


def _units(problem: Problem, x: Array) -> Array | float:
    """Return the root of the Hessian's diagonal, which frees a gradient of its columns' units."""
    parts = hessian(problem.loss, x)
    diagonal = parts[0][0].gram_diagonal(parts[0][1]) if len(parts) == 1 else np.zeros(1)
    return np.sqrt(per_entry(diagonal, len(x))) if diagonal.all() else 1.0
