"""What an iterate shows of each term: a line that lies below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from ...arrays import Array, flat, inner, norm
from ...problem import Problem
from ...prox.affine_set import AffineSet
from ...term import Term
from ..splitting import kept_equations
from ..state import State

# The prox that finds a subgradient near a given vector may move z by this multiple of its size.
_REACH = 100
# An entry at a kink is taken to leave it by at most this share of a typical entry's size.
_OPENING = 0.1


def value(term: Term, z: Array) -> float:
    """Return weight·g(z), with a constraint taken to hold."""
    return 0.0 if term.function.is_constraint else term.weight * float(term.function(z))


def least_value(problem: Problem) -> float:
    """Return the sum of the least values −g*(0) of the loss and the penalties: NaN if unknown."""
    total = 0.0
    for term in (*problem.loss.terms, *problem.terms):
        if term.weight and not term.function.is_constraint:
            depth = term.function.conjugate(np.zeros(term.operator.shape[0]))
            total -= np.nan if depth is None else term.weight * depth
    return total


@dataclass(frozen=True)
class Tangent:
    """A term with Kx, and with a subgradient y at a point z: g(t) ≥ g(z) + ⟨y, t − z⟩ for all t."""

    term: Term
    image: Array
    split: Array
    dual: Array

    @classmethod
    def of_smooth(cls, term: Term, image: Array) -> "Tangent":
        """Take the gradient at Kx."""
        return cls(term, image, image, term.weight * term.function.grad(image))

    @cached_property
    def value(self) -> float:
        """The term's value at z."""
        return value(self.term, self.split)

    @cached_property
    def height(self) -> float:
        """The line's value at Kx."""
        if self.split is self.image:
            return self.value
        return self.value + inner(self.dual, self.image - self.split)

    def gauge(self, dual: Array) -> float:
        """Return the factor that ``dual`` must be divided by to be the slope of a line below g."""
        return max(float(self.term.function.gauge(dual / (self.term.weight or 1))), 1.0)

    def proved_height(self, dual: Array) -> float:
        """Return ⟨y, Kx⟩ − g*(y) for another slope y, or −∞ if that is not known to be finite."""
        conjugate = self.term.function.conjugate(dual / (self.term.weight or 1))
        if conjugate is None or not np.isfinite(conjugate):
            return self.height if dual is self.dual else -np.inf
        return inner(dual, self.image) - self.term.weight * float(conjugate)

    def estimated_height(self, dual: Array, size: float) -> tuple[float, Array]:
        """Estimate `proved_height` by the prox alone, and return the part of y left unmatched.

        A long step of the prox finds a true subgradient near y. What is left, v, costs ⟨v, z*⟩ at
        the optimal z*, whose entries are taken to be about as large as those of z or Kx.
        """
        term, z, change = self.term, self.split, dual - self.dual
        typical = np.abs(z).mean()
        if not term.function.is_constraint and self.dual.any():
            typical = abs(self.value) / np.abs(self.dual).sum()
        reach = np.maximum(np.abs(z), np.abs(self.image)) + _OPENING * typical
        best = self.proved_height(self.dual) + inner(change, self.image - z)
        best -= inner(np.abs(change), reach)
        if not (length := norm(dual)) > 0:
            return best, change
        step = _REACH * min(norm(z) or np.inf, size / length) / length
        if not step > 0:
            return best, change
        near = term.function.minimise(z + step * dual, np.array([step * term.weight]))
        # Where the step is lost in the rounding of z, it has found nothing.
        left = np.where(step * np.abs(change) > 1e-14 * np.abs(z), (near - z) / step, change)
        line = Tangent(term, self.image, near, dual)
        found = line.height - inner(np.abs(left), reach)
        return (found if found > best else best), left


@dataclass(frozen=True)
class Iterate:
    """x with the tangents of the loss and of the terms, and each one's Kᵀy.

    Linear equations on x itself have no tangent: x is projected on them instead.
    """

    x: Array
    losses: Sequence[Tangent]
    terms: Sequence[Tangent]
    numbers: Sequence[int]
    """Of the terms, among the problem's."""
    forces: Sequence[Array]
    equations: AffineSet | None

    @classmethod
    def of(cls, problem: Problem, state: State) -> "Iterate":
        """Evaluate an engine's state."""
        if not len(state.splits) == len(state.duals) == len(problem.terms):
            raise ValueError("The engine's State needs a split and a dual for each term.")
        kept, equations = kept_equations(problem)
        x = flat(state.x).copy() if equations is None else equations.project(flat(state.x))
        smooth = problem.loss.terms
        images, gradient = state.loss_parts or ([term.operator.times(x) for term in smooth], None)
        losses = [Tangent.of_smooth(*pair) for pair in zip(smooth, images, strict=True)]
        terms = {
            n: Tangent(term, term.operator.times(x), flat(state.splits[n]), flat(state.duals[n]))
            for n, term in enumerate(problem.terms)
            if n != kept and term.weight and term.operator.shape[0]
        }
        pulling = [*terms.values(), *(losses if gradient is None else ())]
        forces = [tangent.term.operator.transpose_times(tangent.dual) for tangent in pulling]
        forces += [] if gradient is None else [gradient]
        return cls(x, losses, list(terms.values()), list(terms), forces or [0 * x], equations)

    @property
    def tangents(self) -> list[Tangent]:
        """The loss's and then the terms'."""
        return [*self.losses, *self.terms]

    @cached_property
    def residual(self) -> Array:
        """The sum r = Σ Kᵀy."""
        return reduce(add, self.forces)

    @cached_property
    def height(self) -> float:
        """The lower bound on the optimum that would hold if r were zero."""
        return sum(tangent.height for tangent in self.tangents)

    @property
    def size(self) -> float:
        """About the magnitude of the objective."""
        return abs(self.height)

    def free(self, force: Array) -> Array:
        """Return the part of a force that the equations do not take up."""
        return force if self.equations is None else self.equations.tangent(force)
