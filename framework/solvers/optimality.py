"""How far an iterate of a `Problem` is from optimal, whichever engine made it.

If each y is a subgradient of its g at z, and r = ∇loss(x) + Σ Kᵀy, convexity gives

    optimum ≥ loss(x) + Σ [g(z) + ⟨y, Kx − z⟩] − ⟨r, x − x*⟩.

With a μ-strongly convex loss the last product can be replaced by ‖r‖² / 2μ, which proves a duality
gap. Otherwise x − x* is estimated from how far x has moved lately.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, flat, inner, norm, ratio
from ..operators.base import Operator
from ..problem import Problem
from .polishing import polished, within_constraints
from .state import State

# Errors are relative to the optimum, or to a share of the objective at the origin if that is
# larger. Rounding can hide an optimum below the last share, so the share rises to it over this many
# iterations. The proved gap resolves far more.
_LAST_FLOOR, _FLOOR_ITERATIONS, _PROVED_FLOOR = 1e-9, 500, 1e-20
# |x − x*| is taken to be a multiple of the move in the last half of the run, plus a share of |x| in
# case x is creeping. That share falls with the iterations. Along a term's flat faces, though, x may
# creep over its whole range. benchmarks/calibration.py tests these numbers.
_MOVE_FACTOR, _LEAST_CREEP, _CREEP_ITERATIONS, _GAP_MARGIN = 2.0, 3e-3, 3, 1.1
# The relative size of r must also fall below √tol, by this factor.
_DUAL_MARGIN = 2.0
# Constraints hold to this share of the tolerance.
_FEASIBILITY_SHARE = 0.1
# A quantity that tends to zero is judged against this share of its largest size.
_VANISHING_SHARE = 1e-4


@dataclass(frozen=True)
class Assessment:
    """The best answer that an iterate offers, and its measures: NaN if it has diverged."""

    x: Any
    objective: float = np.nan
    error: float = np.nan
    primal_residual: float = np.nan
    dual_residual: float = np.nan


class OptimalityTest:
    """Assesses the iterates of one solve, in order."""

    def __init__(self, problem: Problem, start: State) -> None:
        self.problem, self.trail = problem, [(0, start.x.copy())]
        parts = [problem.loss, *(term.function for term in problem.terms)]
        self.non_negative = all(part.non_negative for part in parts)
        self.flat_faces = any(part.flat_faces for part in parts[1:])
        origin = within_constraints(problem, np.zeros(start.x.size))
        with np.errstate(all="ignore"):
            sizes = (abs(problem.objective(point)) for point in (origin, start.x))
            self.scale = next((size for size in sizes if 0 < size < np.inf), 0.0)
            force = norm(problem.loss.grad(origin))
        self.largest_x, self.largest_force = 0.0, force if np.isfinite(force) else 0.0

    def __call__(self, iteration: int, state: State) -> Assessment:
        """Assess the state after this many iterations."""
        problem, x = self.problem, flat(state.x).copy()
        if not len(state.splits) == len(state.duals) == len(problem.terms):
            raise ValueError("The engine's State needs a split and a dual for each term.")
        lagrangian, residual, primal, dual = self._measure(x, state)
        if not np.isfinite(lagrangian + norm(residual)):
            return Assessment(x)
        best = polished(problem, x, state.splits)
        if not problem.convex:
            return Assessment(best, problem.objective(best), max(primal, dual), primal, dual)

        slack, offers = self._slack(iteration, x, residual), []
        for point in (best, within_constraints(problem, x)):
            objective, excess, violation = self._price(point, state)
            distance = _GAP_MARGIN * abs(objective - lagrangian) + excess + slack
            if not problem.loss.strong_convexity:  # An x that is still near zero shows no scale.
                distance = max(distance, (_DUAL_MARGIN * dual) ** 2 * abs(objective))
            if self.non_negative:
                distance = min(distance, objective + excess)
            least_optimum = max(
                abs(objective) - distance, abs(objective) / 2, self._floor(iteration)
            )
            error = ratio(distance, least_optimum)
            error = max(error, violation / _FEASIBILITY_SHARE)
            offers.append(Assessment(point, objective, error, primal, dual))
        return min(offers, key=lambda offer: offer.error)

    def _floor(self, iteration: int) -> float:
        if self.problem.loss.strong_convexity:
            return _PROVED_FLOOR * self.scale
        return _LAST_FLOOR * self.scale * min(iteration / _FLOOR_ITERATIONS, 1.0) ** 4

    def _measure(self, x: Array, state: State) -> tuple[float, Array, float, float]:
        """Return the bound's first two parts, r, and the relative sizes of Kx − z and of r."""
        gradient, force = self.problem.loss.grad(x), np.zeros(x.size)
        lagrangian, mismatch, image_size = self.problem.loss(x), 0.0, 0.0
        for term, z, y in zip(self.problem.terms, state.splits, state.duals, strict=True):
            image = term.operator.times(x)
            gap = image - z
            force += term.operator.transpose_times(y)
            lagrangian += inner(y, gap)
            if term.weight and not term.function.is_constraint:
                lagrangian += term.weight * term.function(z)
            mismatch, image_size = mismatch + inner(gap, gap), image_size + inner(image, image)
        residual, force_size = gradient + force, max(norm(gradient), norm(force))
        self.largest_x = max(self.largest_x, norm(x))
        self.largest_force = max(self.largest_force, force_size)
        primal = ratio(
            mismatch**0.5, max(image_size**0.5, norm(x), _VANISHING_SHARE * self.largest_x)
        )
        dual = ratio(norm(residual), max(force_size, _VANISHING_SHARE * self.largest_force))
        return lagrangian, residual, primal, dual

    def _slack(self, iteration: int, x: Array, residual: Array) -> float:
        """Bound or estimate ⟨r, x − x*⟩, entry by entry so that the units of x cancel."""
        if self.problem.loss.strong_convexity:
            return inner(residual, residual) / (2 * self.problem.loss.strong_convexity)
        while len(self.trail) > 1 and self.trail[1][0] <= iteration / 2:
            del self.trail[0]
        creep = _LEAST_CREEP + (_CREEP_ITERATIONS / max(iteration, 1)) ** 2
        distance = _MOVE_FACTOR * np.abs(x - self.trail[0][1]) + creep * np.abs(x)
        self.trail.append((iteration, x))
        slack = inner(np.abs(residual), distance)
        return (
            slack + _whole_range(x, residual, self.problem.shape[0]) if self.flat_faces else slack
        )

    def _price(self, x: Array, state: State) -> tuple[float, float, float]:
        """Return the objective, what breaking the constraints is worth, and by how much."""
        objective, excess, violation = self.problem.loss(x), 0.0, 0.0
        for term, z, y in zip(self.problem.terms, state.splits, state.duals, strict=True):
            if not term.weight:
                continue
            image = term.operator.times(x)
            if term.function.is_constraint:
                nearest = term.function.minimise(image, np.ones(1))
            elif np.isfinite(value := term.function(image)):
                objective += term.weight * value
                continue
            else:  # Outside the penalty's domain.
                nearest, objective = z, objective + term.weight * term.function(z)
            breach = np.abs(image - nearest)
            if breach.any():
                excess += inner(np.abs(y), breach)
                reach = max(self._uncancelled(term.operator, x), np.abs(image).max())
                violation = max(violation, ratio(breach.max(), reach))
        return objective, excess, violation

    def _uncancelled(self, operator: Operator, x: Array) -> float:
        """Return about the size that Kx's entries would have if nothing in them cancelled."""
        sizes = np.maximum(np.abs(x), _VANISHING_SHARE * self.largest_x / x.size**0.5)
        signs = np.random.default_rng(0).uniform(-1, 1, x.size)
        return float(np.abs(operator.times(signs * sizes)).max())


def _whole_range(x: Array, residual: Array, n_rows: int) -> float:
    """Return ⟨r, x − x*⟩ if each column of x might yet change by its own mean and spread."""
    columns, forces = x.reshape(n_rows, -1), residual.reshape(n_rows, -1)
    means = columns.mean(axis=0)
    spread = np.abs(columns - means)
    spread += spread.mean(axis=0)
    return inner(np.abs(residual), flat(spread)) + inner(np.abs(forces.sum(axis=0)), np.abs(means))
