"""How far an iterate of a `Problem` is from optimal, whichever engine made it.

If each y is a subgradient of its g at z, and r = ∇loss(x) + Σ Kᵀy, convexity gives

    optimum ≥ loss(x) + Σ [g(z) + ⟨y, Kx − z⟩] − ⟨r, x − x*⟩.

With a μ-strongly convex loss the last product is at most ‖r‖² / 2μ, which proves the duality gap.
Otherwise x − x* is estimated from how far x has moved lately.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, flat, inner, norm, ratio
from ..operators.identity import Identity
from ..problem import Problem
from .penalties import T
from .state import State

# Where the optimum is zero, errors are relative to these shares of the loss and the penalties at
# the origin. A loss falls with the square of the distance, so it can be resolved further.
LOSS_FLOOR, PENALTY_FLOOR = 1e-14, 1e-9
T["kappa"], T["theta"] = 1.0, 1e-3
# Constraints hold to this share of the tolerance.
_FEASIBILITY_SHARE = 0.1
_VANISHING_SHARE = 1e-6


@dataclass(frozen=True)
class Assessment:
    """The best answer that an iterate offers, and its measures."""

    x: object
    objective: float
    error: float
    primal_residual: float
    dual_residual: float


class OptimalityTest:
    """Assesses the iterates of one solve, in order."""

    def __init__(self, problem: Problem, start: State) -> None:
        self.problem, self.trail = problem, [(0, start.x)]
        self.largest_x = self.largest_force = 0.0
        origin = self._within_constraints(np.zeros(start.x.size))
        with np.errstate(all="ignore"):
            loss, total = problem.loss(origin), problem.objective(origin)
            floor = LOSS_FLOOR * abs(loss) + PENALTY_FLOOR * abs(total - loss)
            self.floor = floor if 0 < floor < np.inf else LOSS_FLOOR * problem.objective(start.x)
        self.floor = abs(self.floor) if np.isfinite(self.floor) else 0.0

    def __call__(self, iteration: int, state: State) -> Assessment:
        """Assess the state after this many iterations."""
        problem, x = self.problem, flat(state.x).copy()
        if not len(state.splits) == len(state.duals) == len(problem.terms):
            raise ValueError("The engine's State needs a split and a dual for each term.")
        gradient = problem.loss.grad(x)
        force, lagrangian = np.zeros(x.size), problem.loss(x)
        mismatch = image_size = 0.0
        for term, z, y in zip(problem.terms, state.splits, state.duals, strict=True):
            image = term.operator.times(x)
            gap = image - z
            force += term.operator.transpose_times(y)
            lagrangian += inner(y, gap)
            if term.weight and not term.function.is_constraint:
                lagrangian += term.weight * term.function(z)
            mismatch, image_size = mismatch + inner(gap, gap), image_size + inner(image, image)
        residual = gradient + force
        if not np.isfinite(lagrangian + norm(residual)):
            return Assessment(x, np.nan, np.nan, np.nan, np.nan)

        self.largest_x = max(self.largest_x, norm(x))
        self.largest_force = max(self.largest_force, norm(gradient), norm(force))
        x_size = max(norm(x), _VANISHING_SHARE * self.largest_x)
        force_size = max(norm(gradient), norm(force), _VANISHING_SHARE * self.largest_force)
        primal = ratio(mismatch**0.5, max(image_size**0.5, x_size))
        dual = ratio(norm(residual), force_size)

        polished = self._polished(x, state)
        if not problem.convex:
            return Assessment(
                polished, problem.objective(polished), max(primal, dual), primal, dual
            )
        slack, offers = self._slack(iteration, x, residual), []
        for point in (polished, self._within_constraints(x)):
            objective, excess, violation = self._priced(point, state)
            distance = abs(objective - lagrangian) + excess + slack
            if problem.loss.non_negative and all(t.function.non_negative for t in problem.terms):
                distance = min(distance, objective + excess)
            error = ratio(distance, max(abs(objective) - distance, self.floor))
            T["last"] = (
                (objective - lagrangian) / (abs(objective) or 1),
                slack / (abs(objective) or 1),
            )
            error = max(error, violation / _FEASIBILITY_SHARE)
            offers.append(Assessment(point, objective, error, primal, dual))
        return min(offers, key=lambda offer: offer.error)

    def _slack(self, iteration: int, x: Array, residual: Array) -> float:
        """Bound or estimate ⟨r, x − x*⟩, entry by entry so that the units of x cancel."""
        if self.problem.loss.strong_convexity:
            return inner(residual, residual) / (2 * self.problem.loss.strong_convexity)
        while len(self.trail) > 1 and self.trail[1][0] <= iteration / 2:
            del self.trail[0]
        distance = T["kappa"] * np.abs(x - self.trail[0][1]) + T["theta"] * np.abs(x)
        self.trail.append((iteration, x))
        return inner(np.abs(residual), distance)

    def _polished(self, x: Array, state: State) -> Array:
        """Give x the exact zeros and ties of the splits, which it otherwise only approaches."""
        pairs = list(zip(self.problem.terms, state.splits, strict=True))
        for term, z in pairs:
            sparsifies = not (term.function.is_constraint and term.function.convex)
            if isinstance(term.operator, Identity) and term.weight and sparsifies:
                x = flat(z).copy()
        for term, z in pairs:
            x = term.operator.snap(x, z) if term.weight else x
        return self._within_constraints(x)

    def _within_constraints(self, x: Array) -> Array:
        for term in self.problem.terms:
            if term.function.is_constraint and isinstance(term.operator, Identity):
                x = term.function.minimise(x, np.ones(1))
        return x

    def _priced(self, x: Array, state: State) -> tuple[float, float, float]:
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
            else:
                nearest, objective = z, objective + term.weight * term.function(z)
            breach = np.abs(image - nearest)
            excess += inner(np.abs(y), breach)
            violation = max(violation, ratio(breach.max(initial=0), self._reach(term, x, image)))
        return objective, excess, violation

    def _reach(self, term: object, x: Array, image: Array) -> float:
        """Return the size of Kx's entries, counted as if nothing in them cancelled."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], x.size)
        least = _VANISHING_SHARE * self.largest_x / x.size**0.5
        spread = term.operator.times(signs * np.maximum(np.abs(x), least))
        return float(max(np.abs(spread).max(initial=0), np.abs(image).max(initial=0)))
