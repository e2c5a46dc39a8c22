"""The penalty ρ of each row of z = Kx, and how it adapts.

Each term has one adaptive level, and its function shapes ρ across the rows. A sum of norms asks for
a stiff penalty where z is zero and a slack one elsewhere, which cuts the iterations several times.
"""

import os
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ..arrays import Array, norm, ratio
from ..operators.base import Operator
from ..problem import Term
from .splitting import Splitting, stack

Energy: TypeAlias = Callable[[Operator, Array, Array], float]
"""The squared length of a move of x, in the metric that an operator and its penalties induce."""

T = {"first": 8, "growth": 2.0, "power": 1, "init": 10.0, "cap": 100.0, "max": 10.0}
_LEAST_SHARE = 1e-14
_MAX_DRIFT = 1e12


class Penalties:
    """Penalties that are rebalanced at ever longer intervals, so that engines still converge.

    Attributes
    ----------
    rho : ndarray
        One for each entry of z.
    steps : list of ndarray
        For each term's prox, its weight over the penalty of each row.
    """

    def __init__(
        self, splitting: Splitting, x: Array, z: Array, y: Array, levels: Sequence[float] | None
    ) -> None:
        self.splitting, self.due, self.anchor = splitting, T["first"], (x, y)
        known = levels is not None and len(levels) == len(splitting.terms)
        self.levels = list(levels) if levels is not None and known else _first_levels(splitting, x)
        self.first_levels = np.array(self.levels)
        self._shape(z)

    @property
    def parts(self) -> list[tuple[Operator, Array]]:
        """Each term's operator with its rows' penalties."""
        return [(t.operator, rows) for t, rows in zip(self.splitting.terms, self.rows, strict=True)]

    def rebalance(self, x: Array, z: Array, y: Array, energy: Energy, bias: float = 1.0) -> None:
        """Move each level so that x and y travel equally far, each in its own metric."""
        moved, pushed = x - self.anchor[0], (y - self.anchor[1]) ** 2 / self.rho
        for index, (term, push) in enumerate(self.splitting.each(pushed)):
            imbalance = ratio(push.sum(), energy(term.operator, self.rows[index], moved)) or 1e-300
            factor = np.clip((bias * imbalance**0.5) ** T["power"], 1 / T["max"], T["max"])
            if not term.function.convex:  # Only a stiff enough penalty keeps such a term stable.
                factor = max(factor, 1.0)
            limits = self.first_levels[index] / _MAX_DRIFT, self.first_levels[index] * _MAX_DRIFT
            self.levels[index] = float(np.clip(self.levels[index] * factor, *limits))
        self.due, self.anchor = int(self.due * T["growth"]), (x, y)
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


def _first_levels(splitting: Splitting, x: Array) -> list[float]:
    """Guess each level from curvatures, over the length of the loss's first step."""
    loss = splitting.problem.loss
    probe = np.random.default_rng(0).standard_normal(x.size)
    operator, curvature = loss.hessian(x)
    curvature *= (norm(operator.times(probe)) / norm(probe)) ** 2
    step = norm(loss.grad(x)) / curvature if curvature else 0.0
    length = (step or norm(x)) / x.size**0.5 or 1.0
    levels = []
    for term in splitting.terms:
        image = term.operator.times(probe)
        gain = (norm(image) / norm(probe)) ** 2 or 1.0
        rho = T["init"] * _secant(term, length * image) or (2 * curvature or 1.0) / gain
        if curvature:
            rho = min(rho, T["cap"] * curvature / gain)
        levels.append(rho / float(_row_penalties(term, 0 * image, 1.0).mean()))
    return levels


def _secant(term: Term, z: Array) -> float:
    """Return the term's mean curvature between −z and z, or zero if it has none."""
    if term.function.is_constraint or not term.function.convex:
        return 0.0
    with np.errstate(all="ignore"):
        bend = term.function(z) + term.function(-z) - 2 * term.function(0 * z)
    secant = term.weight * ratio(bend, norm(z) ** 2)
    return secant if 0 < secant < np.inf else 0.0
