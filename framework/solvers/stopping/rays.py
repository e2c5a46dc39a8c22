"""Evidence that a convex problem has no solution: a ray of the dual or of x."""

from functools import cached_property
from itertools import islice

import numpy as np

from ...arrays import Array, flat, inner, norm, ratio
from ...linalg.systems import Systems
from ...problem import Problem
from ...term import Term
from ..curvature import by_rows
from ..result import Status
from ..state import State
from .optimality import Assessment
from .polishing import within_constraints
from .repair import repairs
from .tangents import least_value

# A ray is followed to this multiple of the iterate's own scale.
_FAR = 1e9
_REPAIR_STEPS = 30
# Sets that come within this share of their size of meeting are not called disjoint.
_LEAST_MARGIN = 1e-6


class RayTest:
    """Watches the assessed iterates of one solve for signs that they run away."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self.constraints = [n for n, t in enumerate(problem.terms) if t.function.is_constraint]
        self.violation, self.dual_size, self.earlier = np.inf, 0.0, Assessment(None)

    def __call__(self, state: State, verdict: Assessment) -> tuple[Status, tuple[int, ...]] | None:
        """Return INFEASIBLE or UNBOUNDED with the numbers of the terms involved, if that is so."""
        earlier, self.earlier = self.earlier, verdict
        dual_size = sum(norm(state.duals[number]) for number in self.constraints)
        if verdict.violation > earlier.violation / 2 > 0 and dual_size > 2 * self.dual_size:
            self.dual_size = dual_size
            if involved := self._contradiction(state):
                return Status.INFEASIBLE, involved
        if (
            verdict.objective < earlier.objective
            and verdict.violation <= self.tol
            and self._may_fall
        ):
            direction = verdict.x - earlier.x
            if self._falls_for_ever(verdict, direction, earlier.objective - verdict.objective):
                images = (term.operator.times(direction) for term in self.problem.terms)
                moved = (norm(image) > norm(direction) / _FAR for image in images)
                return Status.UNBOUNDED, tuple(np.flatnonzero(list(moved)).tolist())
        return None

    @cached_property
    def _may_fall(self) -> bool:
        """Whether the objective is not known to be bounded below."""
        return not np.isfinite(least_value(self.problem))

    def _contradiction(self, state: State) -> tuple[int, ...]:
        """Seek duals with Σ Kᵀy = 0 and Σ max⟨y, C⟩ < 0, which Farkas' lemma shows impossible.

        The constraints' duals grow along such a ray. They are repaired, each in proportion to its
        size, and the largest ⟨y, z⟩ in each set C is found by projecting a distant point.
        """
        x, terms = flat(state.x), [self.problem.terms[number] for number in self.constraints]
        duals = [flat(state.duals[number]) for number in self.constraints]
        parts = [by_rows(term.operator, y**2) for term, y in zip(terms, duals, strict=True)]
        forces = [term.operator.transpose_times(y) for term, y in zip(terms, duals, strict=True)]
        systems = Systems(len(x))
        inverse = systems.factorised(parts) or systems.preconditioner(parts)
        for repair in islice(
            repairs(parts, inverse, np.sum(forces, axis=0), lambda r: r), _REPAIR_STEPS
        ):
            if repair.energy < _FAR**-2:
                break
        else:
            return ()
        margin, scale, shares = 0.0, 0.0, []
        for term, y, change in zip(terms, duals, repair.changes, strict=True):
            image, ray = term.operator.times(x), y + change
            nearest = term.function.minimise(image, np.ones(1))
            reach = _FAR * ratio(norm(image) + norm(nearest), norm(ray)) if ray.any() else 0.0
            furthest = term.function.minimise(nearest + reach * ray, np.ones(1))
            margin += inner(ray, image - furthest)
            scale += inner(np.abs(y), np.abs(image) + np.abs(furthest))
            shares.append(norm(term.operator.transpose_times(ray)))
        if not margin > _LEAST_MARGIN * scale:
            return ()
        pairs = zip(self.constraints, shares, strict=True)
        return tuple(number for number, share in pairs if share >= 1e-3 * max(shares))

    def _falls_for_ever(self, verdict: Assessment, direction: Array, fall: float) -> bool:
        """Whether the objective keeps its slope far along a direction that no constraint ends."""
        length = _FAR * max(1, abs(verdict.objective) / fall)
        # Projecting from very far away leaves the part of the direction that the sets allow.
        allowed = within_constraints(self.problem, verdict.x + _FAR**3 * length * direction)
        direction = (allowed - verdict.x) / (_FAR**3 * length)
        constraints = (self.problem.terms[number] for number in self.constraints)
        if not all(_recedes(term, direction, _FAR**3 * length) for term in constraints):
            return False
        near, far = (
            self.problem.objective(verdict.x + step * direction) for step in (length / 2, length)
        )
        return bool(far - near < 0.9 * (near - verdict.objective) < -1e-3 * fall * length)


def _recedes(term: Term, direction: Array, length: float) -> bool:
    """Whether a set holds the image of this ray, up to the direction's own error."""
    far = term.operator.times(length * direction)
    breach = norm(term.function.minimise(far, np.ones(1)) - far)
    return breach <= norm(term.operator.times(length * np.abs(direction))) / _FAR
