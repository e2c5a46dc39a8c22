"""The value of a point as an answer: its objective, its breach of the constraints, its rounding."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...arrays import Array, inner, ratio
from ...term import Term
from .tangents import Iterate, value

# Constraints hold to this share of the tolerance.
_FEASIBILITY_SHARE = 0.1
# The objective's rounding error is its change when x moves by the first number of last digits. An
# objective counts as zero within the error that the iterations add up, to at most the second.
_DIGITS, _MAX_DIGITS = 2, 30
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Answer:
    """A point near an iterate, with its objective."""

    x: Array
    objective: float
    excess: float
    """What the point gains by breaking the constraints, as the duals value that."""
    violation: float
    """The largest breach of a constraint, relative to the size of its entries."""

    @classmethod
    def of(cls, x: Array, at: Iterate, least_size: float) -> "Answer":
        """Evaluate x. Its entries count as at least ``least_size`` when a breach is judged."""
        is_same = np.array_equal(x, at.x)
        objective = excess = violation = 0.0
        for tangent in at.tangents:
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
            if (breach := np.abs(image - nearest)).any():
                excess += inner(np.abs(tangent.dual), breach)
                reach = np.abs(_uncancelled(term, np.maximum(np.abs(x), least_size))).max()
                violation = max(violation, ratio(breach.max(), max(reach, np.abs(image).max())))
        if at.equations is not None and not is_same:
            breach = at.equations.project(x) - x
            excess += abs(inner(at.residual, breach))
            violation = max(violation, ratio(np.abs(breach).max(), np.abs(x).max()))
        return cls(x, objective, excess, violation)

    def error(self, gap: float, floor: float = 0.0) -> float:
        """Return a gap relative to the optimum or to ``floor``, or the breach if that is worse."""
        gap, size = gap + self.excess, abs(self.objective)
        error = ratio(gap, max(size - gap, size / 2, floor))
        return np.inf if np.isnan(error) else max(error, self.violation / _FEASIBILITY_SHARE)

    def rounding(self, at: Iterate, first_size: float, n_iter: float = np.inf) -> float:
        """Measure how much the objective changes when each Kx is off in its last digits."""
        digits = min(n_iter**0.5 + _DIGITS, _MAX_DIGITS)
        sizes, share, total = np.abs(self.x) + _EPSILON * first_size, digits * _EPSILON, 0.0
        for tangent in at.tangents:
            is_exact = tangent.term.operator.times(self.x) == 0  # As after polishing.
            noise = share * _uncancelled(tangent.term, sizes) * ~is_exact
            change = abs(value(tangent.term, tangent.split + noise) - tangent.value)
            total += inner(np.abs(tangent.dual), np.abs(noise)) + share * abs(tangent.value)
            total += change if np.isfinite(change) else 0
        return total * (_DIGITS / digits) if abs(self.objective) > total else total


def _uncancelled(term: Term, sizes: Array) -> Array:
    """Return entries about as large as those of Kx would be if nothing in them cancelled."""
    return np.asarray(term.operator.times(np.resize(_signs(), len(sizes)) * sizes))


@cache
def _signs() -> Array:
    return np.random.default_rng(0).uniform(-1, 1, 1021)  # A prime, which no stride divides.
