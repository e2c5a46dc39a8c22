"""What an iterate shows of each term: a line that lies below it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, inner, norm
from ..problem import Problem
from ..term import Term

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
        return max(self.term.function.gauge(dual / (self.term.weight or 1)), 1.0)

    def proved_height(self, dual: Array) -> float:
        """Return ⟨y, Kx⟩ − g*(y) for another slope y, or −∞ if that is not known to be finite."""
        conjugate = self.term.function.conjugate(dual / (self.term.weight or 1))
        if conjugate is None or not np.isfinite(conjugate):
            return self.height if dual is self.dual else -np.inf
        return inner(dual, self.image) - self.term.weight * conjugate

    def estimated_height(self, dual: Array, size: float) -> tuple[float, Array]:
        """Estimate `proved_height` by the prox alone, and return the part of y left unmatched.

        A long step of the prox finds a true subgradient near y. What is left, v, costs ⟨v, z*⟩ at
        the optimal z*, whose entries are taken to be about as large as those of z.
        """
        term, z, change = self.term, self.split, dual - self.dual
        typical = np.abs(z).mean()
        if not term.function.is_constraint and self.dual.any():
            typical = abs(self.value) / np.abs(self.dual).sum()
        reach = np.abs(z) + _OPENING * typical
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
