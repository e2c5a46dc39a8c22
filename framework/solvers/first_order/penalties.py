"""The penalty ρ of each row of z = Kx, and how it adapts.

Each term has one adaptive level, and its function shapes ρ across the rows. A sum of norms asks for
a stiff penalty where z is zero and a slack one elsewhere, which cuts the iterations several times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array, inner, norm, ratio
from ...linalg.systems import Inverse, Systems
from ...operators.base import Operator
from ...term import Term
from ..curvature import Weighted, by_rows, energy, hessian
from ..splitting import Splitting, stack
from ..state import State
from ..stopping.repair import Metric
from .x_step import XStep

_FIRST_REBALANCE, _FIRST_WARM_REBALANCE = 8, 32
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
    by_rows: bool = True
    """Whether the rows of a term may differ in their penalties, which a transform forbids."""


@dataclass(frozen=True)
class Memory:
    """What a warm start on the same operators can reuse, and the metric for the stopping test."""

    key: object
    levels: Array
    """Those of the first solve. Carrying the last ones along would let them drift without limit."""
    rows: list[Array]
    metric: Metric
    analysis: Any
    __reduce__ = Metric.__reduce__


class Penalties:
    """Penalties with their x-step, rebalanced at doubling intervals so that engines still converge.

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
        self,
        splitting: Splitting,
        balance: Balance,
        start: State,
        systems: Systems,
        invert: Callable[[list[Weighted]], Inverse],
        rho: float | None = None,
    ) -> None:
        self.splitting, self.balance, self.systems = splitting, balance, systems
        x, z, y = self.start = splitting.begin(start)
        self.due, self.anchor = _FIRST_REBALANCE, (x, y)
        self.x_step = XStep(splitting.loss, x, invert)
        self.key = self._key() if rho is None and self.x_step.is_quadratic else object()
        earlier = start.memory if isinstance(start.memory, Memory) else None
        systems.memory = earlier and earlier.analysis
        if earlier and earlier.key == self.key:
            self.levels = self.first_levels = earlier.levels
            self.due = _FIRST_WARM_REBALANCE
            self._store(earlier.rows, x, earlier.metric.inverse)
        elif rho is None:
            self.levels = self.first_levels = _first_levels(splitting, x, balance.first)
            self._shape(x, z)
        else:
            self.levels = self.first_levels = np.ones(len(splitting.terms))
            self.fix(rho, x)

    def _key(self) -> object:
        """Describe all that M depends on but the penalties."""
        equations = self.splitting.equations
        return (
            self.balance,
            self.systems.factorises,
            equations and equations.normals.tobytes(),
            [
                (t.operator.key, t.weight, type(t.function), t.function.n_rows)
                for t in self.splitting.terms
            ],
            [(operator.key, weights.tobytes()) for operator, weights in self.x_step.hessian],
        )

    def take_start(self) -> tuple[Array, Array, Array]:
        """Hand over x, z and y, which on large problems are worth freeing."""
        start = self.start
        del self.start
        return start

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
            travelled = self.balance.energy(term.operator, rows, moved) + rounding
            lead = ratio(push.sum(), travelled) ** 0.5
            # Only stiff enough penalties keep a problem stable that is not convex.
            least = 1 / _MAX_FACTOR if self.splitting.problem.convex else 1.0
            factors.append(min(max(self.balance.travel * lead, least), _MAX_FACTOR))
        limits = self.first_levels / _MAX_DRIFT, self.first_levels * _MAX_DRIFT
        self.levels = np.clip(self.levels * np.nan_to_num(factors, nan=1.0), *limits)
        self.due, self.anchor = 2 * self.due, (x, y)
        self._shape(x, z)

    def fix(self, rho: float, x: Array) -> None:
        """Give every row this penalty."""
        self._store([np.array([rho])] * len(self.levels), x)

    def _shape(self, x: Array, z: Array) -> None:
        by_row = self.balance.by_rows
        pairs = zip(self.splitting.each(z if by_row else 0 * z), self.levels, strict=True)
        rows = [_row_penalties(term, part, level) for (term, part), level in pairs]
        self._store(rows if by_row else [rho.mean(keepdims=True) for rho in rows], x)

    def _store(self, rows: list[Array], x: Array, inverse: Inverse | None = None) -> None:
        pairs = list(zip(self.splitting.terms, rows, strict=True))
        self.rows, self.steps = rows, [term.weight / rho for term, rho in pairs]
        self.rho = stack([np.repeat(rho, t.operator.shape[0] // len(rho)) for t, rho in pairs])
        vars(self).pop("memory", None)  # It holds the old factor.
        if inverse is None:
            self.x_step.set_penalties(self.parts, x)
        else:
            self.x_step.inverse = inverse
        weights = [np.zeros(1)] * len(self.splitting.problem.terms)
        for number, rho in zip(self.splitting.numbers, rows, strict=False):
            weights[number] = rho
        metric = Metric(weights, self.x_step.inverse)
        self.memory = Memory(self.key, self.first_levels, rows, metric, self.systems.memory)


def _row_penalties(term: Term, z: Array, level: float) -> Array:
    _, rho = by_rows(term.operator, term.weight * term.function.stiffness(z, level))
    return np.where(rho > 0, rho, _LEAST_SHARE * rho.min(where=rho > 0, initial=level))


def _first_levels(splitting: Splitting, x: Array, boldness: float) -> Array:
    """Guess each level from the term's curvature over the length of the loss's first step."""
    loss = splitting.problem.loss
    probe = np.random.default_rng(0).uniform(-1, 1, x.size)
    probe /= norm(probe)
    curvature = energy(hessian(loss, x), probe)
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
