"""How far an iterate of a `Problem` is from optimal, whichever engine made it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ..arrays import Array, flat, inner, norm, ratio
from ..problem import Problem
from ..term import Term
from .duality import Bound, DualBounds, Iterate
from .polishing import polished
from .repair import Metric
from .splitting import kept_equations
from .state import State
from .tangents import Tangent, least_value, value

# A problem is small up to this many entries in x and in each Kx, and this many dense columns. Its
# solve goes on for a proof, for up to this multiple of the iterations that an estimate took.
_SMALL, _SMALL_BLOCK, _PATIENCE = 2000, 300, 5
# Constraints hold to this share of the tolerance.
_FEASIBILITY_SHARE = 0.1
# A quantity that tends to zero is judged against this share of its largest size.
_VANISHING_SHARE = 1e-4
# Rounding errors add up as the square root of the iterations, to at most this many last digits.
_EPSILON, _MAX_DIGITS = np.finfo(float).eps, 30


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


@dataclass(frozen=True)
class _Answer:
    """A point, its objective, what its breach of the constraints is worth, and that breach."""

    x: Array
    objective: float
    excess: float
    violation: float


class OptimalityTest:
    """Assesses the iterates of one solve, in order.

    On a convex problem the error is the objective's relative distance from a lower bound on the
    optimum. On any other it is the relative size of Kx − z and of ∇loss + Σ Kᵀy.
    """

    def __init__(self, problem: Problem, start: State, prove: bool = False) -> None:
        self.problem, self.tol = problem, start.tol
        kept, self.equations = kept_equations(problem)
        self.numbers = [
            number
            for number, term in enumerate(problem.terms)
            if number != kept and term.weight and term.operator.shape[0]
        ]
        self.prove, self.first_pass, self.gap = prove, np.inf, np.inf
        self.proved_bound, self.rounding, self.iteration = -np.inf, np.inf, 0
        self.largest_x, self.largest_force = norm(start.x), 0.0

    def __call__(self, iteration: int, state: State, is_last: bool = False) -> Assessment:
        """Assess the state after this many iterations: in full if it is near the end."""
        if state.gap is not None:
            objective, gap = state.gap
            if (error := ratio(max(gap, 0), abs(objective - gap))) <= self.tol:
                return Assessment(state.x, objective, error, 0.0, 0.0, proved=True)
        self.iteration, at = iteration, self._iterate(state)
        heights = sum(tangent.height for tangent in (*at.losses, *at.terms))
        if not np.isfinite(heights + norm(at.residual)):
            return Assessment(at.x)
        answers = [self._answer(x, at) for x in polished(self.problem, at.x, state.splits)]
        best = min(answers, key=self._merit(heights) if self.problem.convex else lambda _: 0)
        primal, dual = self._residuals(at)
        verdict = Assessment(best.x, best.objective, np.nan, primal, dual, False, best.violation)
        if not self.problem.convex:
            return replace(verdict, error=max(primal, dual, best.violation))

        # The tangents' heights are the bound that would hold if Σ Kᵀy were zero.
        least = self._error(best, at, abs(best.objective - heights))
        if least > self.tol and not is_last:
            return replace(verdict, error=least)
        proved, estimated = self._certify(replace(at, size=abs(best.objective)), best, state)
        estimated = max(estimated, least)
        if self.prove or proved <= max(estimated, self.tol):
            return replace(verdict, error=proved, proved=proved < np.inf)
        if estimated <= self.tol and not is_last:
            # More iterations may bring a proof, or show a ray along which a linear cost falls.
            self.first_pass = min(self.first_pass, iteration)
            may_fall, may_prove = self.least_value == -np.inf, proved < 1 and self.is_small
            if iteration < self.first_pass * (_PATIENCE if may_prove else 1 + may_fall):
                return replace(verdict, error=min(proved, 10 * self.tol))
        return replace(verdict, error=estimated)

    def _certify(self, at: Iterate, best: _Answer, state: State) -> tuple[float, float]:
        """Return the errors by a proved and by an estimated bound, stopping at a proof of tol."""
        proved = estimated = np.inf
        for bound in self._bounds(at, best.objective, state):
            error = self._error(best, at, max(best.objective - bound.value, 0))
            if not bound.is_proved:
                estimated = error
            elif error < proved:
                proved, self.proved_bound = error, bound.value
            if proved <= self.tol:
                break
        return proved, estimated

    def _bounds(self, at: Iterate, objective: float, state: State) -> Iterator[Bound]:
        yield Bound(np.fmax(self.proved_bound, self.least_value))
        yield from self.bounds.cheap(at)
        # While a cheap proof closes quickly, it is not worth solving with all the terms.
        earlier, self.gap = self.gap, objective - self.proved_bound
        if self.gap < earlier / 2 and not self.is_small and self.proved_bound > self.least_value:
            return
        metric = getattr(state.memory, "metric", None)
        if self.is_small or not isinstance(metric, Metric):
            metric = None
        else:
            metric = replace(metric, weights=[metric.weights[n] for n in self.numbers])
        slack = 0 if self.is_small or self.prove else self.tol * at.size / 4
        yield from self.bounds.by_all_terms(at, metric, slack, self.iteration // 2)

    def _iterate(self, state: State) -> Iterate:
        terms, x = self.problem.terms, flat(state.x).copy()
        if not len(state.splits) == len(state.duals) == len(terms):
            raise ValueError("The engine's State needs a split and a dual for each term.")
        x = x if self.equations is None else self.equations.project(x)
        smooth = self.problem.loss.terms
        images, gradient = state.loss_parts or ([t.operator.times(x) for t in smooth], None)
        losses = [Tangent.of_smooth(*pair) for pair in zip(smooth, images, strict=True)]
        tangents = [
            Tangent(
                terms[n], terms[n].operator.times(x), flat(state.splits[n]), flat(state.duals[n])
            )
            for n in self.numbers
        ]
        forces = [t.term.operator.transpose_times(t.dual) for t in tangents]
        if gradient is None:
            forces += [t.term.operator.transpose_times(t.dual) for t in losses]
        else:
            forces.append(gradient)
        self.force = max(map(norm, forces), default=0.0)
        return Iterate(x, losses, tangents, reduce(add, forces) if forces else 0 * x, 0.0)

    def _residuals(self, at: Iterate) -> tuple[float, float]:
        """Return the relative sizes of Kx − z and of ∇loss + Σ Kᵀy."""
        mismatch = np.hypot.reduce([0, *(norm(t.image - t.split) for t in at.terms)])
        image = np.hypot.reduce([0, *(norm(t.image) for t in at.terms)])
        self.largest_x = max(self.largest_x, norm(at.x))
        self.largest_force = max(self.largest_force, self.force)
        force = max(self.force, _VANISHING_SHARE * self.largest_force)
        return (
            ratio(mismatch, max(image, norm(at.x), _VANISHING_SHARE * self.largest_x)),
            ratio(norm(self.bounds.tangent(at.residual)), force),
        )

    def _answer(self, x: Array, at: Iterate) -> _Answer:
        is_same = np.array_equal(x, at.x)
        objective = excess = violation = 0.0
        for tangent in (*at.losses, *at.terms):
            term = tangent.term
            image = tangent.image if is_same else term.operator.times(x)
            if term.function.is_constraint:
                nearest = term.function.minimise(image, np.ones(1))
            elif image is tangent.split or np.array_equal(image, tangent.split):
                objective += tangent.value
                continue
            elif np.isfinite(height := value(term, image)) or tangent.split is tangent.image:
                objective += height
                continue
            else:  # Outside the penalty's domain.
                nearest, objective = tangent.split, objective + tangent.value
            breach = np.abs(image - nearest)
            if breach.any():
                excess += inner(np.abs(tangent.dual), breach)
                sizes = np.maximum(np.abs(x), _VANISHING_SHARE * self.largest_x / x.size**0.5)
                reach = max(np.abs(self._uncancelled(term, sizes)).max(), np.abs(image).max())
                violation = max(violation, ratio(breach.max(), reach))
        if self.equations is not None and (breach := self.equations.project(x) - x).any():
            excess += abs(inner(at.residual, breach))
            violation = max(violation, ratio(np.abs(breach).max(), np.abs(x).max()))
        return _Answer(x, objective, excess, violation)

    def _merit(self, bound: float) -> Any:
        """Order answers by their error, with all those well within ``tol`` as equals."""

        def merit(answer: _Answer) -> float:
            error = ratio(abs(answer.objective - bound) + answer.excess, abs(bound))
            return max(
                np.nan_to_num(error, nan=np.inf),
                answer.violation / _FEASIBILITY_SHARE,
                self.tol / 4,
            )

        return merit

    def _error(self, answer: _Answer, at: Iterate, gap: float) -> float:
        """Return the gap relative to the optimum, or to its rounding error over ``tol``."""
        gap, size = gap + answer.excess, abs(answer.objective)
        if self.tol * size < gap < 1e3 * self.rounding:
            self.rounding = self._rounding(answer, at)
        least = max(
            size - gap, size / 2, self.rounding / self.tol if gap <= self.rounding < np.inf else 0
        )
        return max(ratio(gap, least), answer.violation / _FEASIBILITY_SHARE)

    def _rounding(self, answer: _Answer, at: Iterate) -> float:
        """Measure how much the objective changes when each Kx is off in its last digits."""
        sizes = np.abs(answer.x) + _EPSILON * self.largest_x
        share = _EPSILON * min(self.iteration**0.5 + 2, _MAX_DIGITS)
        total = 0.0
        for tangent in (*at.losses, *at.terms):
            is_exact = tangent.term.operator.times(answer.x) == 0  # As after polishing.
            noise = share * self._uncancelled(tangent.term, sizes) * ~is_exact
            change = abs(value(tangent.term, tangent.split + noise) - tangent.value)
            total += inner(np.abs(tangent.dual), np.abs(noise)) + share * abs(tangent.value)
            total += change if np.isfinite(change) else 0
        return total

    def _uncancelled(self, term: Term, sizes: Array) -> Array:
        """Return entries about as large as those of Kx would be if nothing in them cancelled."""
        return term.operator.times(self._signs * sizes)

    @cached_property
    def bounds(self) -> DualBounds:
        """The source of lower bounds."""
        return DualBounds(self.problem)

    @cached_property
    def least_value(self) -> float:
        """The bound that zero duals give."""
        return least_value(self.problem)

    @cached_property
    def is_small(self) -> bool:
        """Whether an iteration, or a factorisation, costs little but Python's overhead."""
        operators = [term.operator for term in (*self.problem.loss.terms, *self.problem.terms)]
        blocks = (min(op.block_size, op.shape[1]) for op in operators)
        sizes = (term.operator.shape[0] for term in self.problem.terms)
        return (
            max(self.problem.size, 0, *sizes) <= _SMALL and max(blocks, default=0) <= _SMALL_BLOCK
        )

    @cached_property
    def _signs(self) -> Array:
        return np.random.default_rng(0).uniform(-1, 1, self.problem.size)
