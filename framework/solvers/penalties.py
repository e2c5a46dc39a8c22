"""The penalty ρ of each row of z = Kx, and how it adapts.

Each term has one adaptive level, and its function shapes ρ across the rows. A sum of norms asks for
a stiff penalty where z is zero and a slack one elsewhere, which cuts the iterations several times.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, inner, norm, ratio
from ..operators.base import Operator
from ..problem import Term
from .splitting import Splitting, stack

_FIRST_REBALANCE = 8
_MAX_FACTOR = 10.0
_MAX_DRIFT = 1e12
# Much above the loss's curvature, a first penalty would drown the loss in rounding.
_MAX_FIRST_RATIO = 1000.0
_LEAST_SHARE = 1e-14
# x and y always count as having moved by this share, so that rounding cannot steer the penalty.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Balance:
    """How an engine likes its penalties. The numbers were measured over a sweep of problems."""

    energy: Callable[[Operator, Array, Array], float]
    """The squared length of a move of x, in the metric of an operator and its penalties."""
    first: float
    """The first penalty, over the term's own curvature."""
    travel: float
    """How far x should travel, over how far y does."""


class Penalties:
    """Penalties that are rebalanced at doubling intervals, so that the engines still converge.

    Attributes
    ----------
    rho : ndarray
        One for each entry of z.
    steps : list of ndarray
        For each term's prox, its weight over the penalty of each row.
    due : int
        The iteration after which to call `rebalance`.
    """

    def __init__(
        self, splitting: Splitting, balance: Balance, x: Array, z: Array, y: Array
    ) -> None:
        self.splitting, self.balance = splitting, balance
        self.due, self.anchor = _FIRST_REBALANCE, (x, y)
        self.levels = self.first_levels = _first_levels(splitting, x, balance.first)
        self._shape(z)

    @property
    def parts(self) -> list[tuple[Operator, Array]]:
        """Each term's operator with its rows' penalties."""
        return [(t.operator, rows) for t, rows in zip(self.splitting.terms, self.rows, strict=True)]

    def rebalance(self, x: Array, z: Array, y: Array) -> None:
        """Move each level so that x and y keep pace with each other, each in its own metric."""
        moved, factors = x - self.anchor[0], []
        pushed = ((y - self.anchor[1]) ** 2 + (_ROUNDING * y) ** 2) / self.rho
        for (term, push), rows in zip(self.splitting.each(pushed), self.rows, strict=True):
            rounding = _ROUNDING**2 * inner(x, x) * rows.mean()
            energy = self.balance.energy(term.operator, rows, moved) + rounding
            lead = ratio(push.sum(), energy) ** 0.5
            # Only a stiff enough penalty keeps a term stable that is not convex.
            least = 1 / _MAX_FACTOR if term.function.convex else 1.0
            factors.append(min(max(self.balance.travel * lead, least), _MAX_FACTOR))
        limits = self.first_levels / _MAX_DRIFT, self.first_levels * _MAX_DRIFT
        self.levels = np.clip(self.levels * np.nan_to_num(factors, nan=1.0), *limits)
        self.due, self.anchor = 2 * self.due, (x, y)
        self._shape(z)

    def fix(self, rho: float) -> None:
        """Give every row this penalty."""
        self._store([np.array([rho])] * len(self.levels))

    def _shape(self, z: Array) -> None:
        pairs = zip(self.splitting.each(z), self.levels, strict=True)
        self._store([_row_penalties(term, part, level) for (term, part), level in pairs])

    def _store(self, rows: list[Array]) -> None:
        pairs = list(zip(self.splitting.terms, rows, strict=True))
        self.rows, self.steps = rows, [term.weight / rho for term, rho in pairs]
        self.rho = stack([np.repeat(rho, t.operator.shape[0] // len(rho)) for t, rho in pairs])


def _row_penalties(term: Term, z: Array, level: float) -> Array:
    rho = term.weight * term.function.stiffness(z, level)
    if not term.operator.weighs(len(rho)):
        rho = rho.mean(keepdims=True)
    return np.asarray(np.maximum(rho, _LEAST_SHARE * rho.max()))


def _first_levels(splitting: Splitting, x: Array, boldness: float) -> Array:
    """Guess each level from the term's curvature over the length of the loss's first step."""
    loss = splitting.problem.loss
    probe = np.random.default_rng(0).uniform(-1, 1, x.size)
    probe /= norm(probe)
    operator, curvature = loss.hessian(x)
    curvature *= norm(operator.times(probe)) ** 2
    slope, levels = norm(loss.grad(x)), []
    step = slope / curvature if curvature else 0.0
    length = step or norm(x) or _distance_to_minimisers(splitting) or x.size**0.5
    for term in splitting.terms:
        image = term.operator.times(probe)
        matched = (curvature or slope / length or 1.0) / (norm(image) ** 2 or 1.0)
        rho = boldness * _secant(term, length * image) or 2 * matched
        if curvature:
            rho = min(rho, _MAX_FIRST_RATIO * matched)
        levels.append(rho / _row_penalties(term, 0 * image, 1.0).mean())
    return np.array(levels)


def _distance_to_minimisers(splitting: Splitting) -> float:
    """Find the data's scale where no loss shows it: how far the terms pull from the origin."""
    origin = np.zeros(splitting.slices[-1].stop if splitting.slices else 0)
    with np.errstate(all="ignore"):
        distance = norm(splitting.prox(origin, [np.array([1e120])] * len(splitting.terms)))
    return distance if distance < 1e110 else 0.0


def _secant(term: Term, z: Array) -> float:
    """Return the term's mean curvature between −z and z, or zero if it has none."""
    if term.function.is_constraint or not term.function.convex:
        return 0.0
    with np.errstate(all="ignore"):
        bend = term.function(z) + term.function(-z) - 2 * term.function(0 * z)
    secant = term.weight * ratio(bend, norm(z) ** 2)
    return secant if 0 < secant < np.inf else 0.0
