"""The cones of the interior-point method, each with its slacks s and their multipliers λ.

A cone holds a function max{yᵀr : y ∈ C} of some rows r, where C = {y : λ = limits − By is in the
cone} and, at the solution, r = Bᵀs and s∘λ = 0. Linearising s∘λ = t gives, for the steps,

    s + ds = aim(t) + N·B·dy,    so    r + dr = Bᵀaim(t) + Θ·dy,    with Θ = BᵀNB.

N is s / λ for the orthant, and the square of the Nesterov-Todd scaling for a second-order cone.
"""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices

Step: TypeAlias = tuple[Array, Array]
"""The changes of s and of λ."""


@dataclass
class _Cone:
    """The slacks and multipliers of the rows in one ``place``."""

    place: slice
    degree: int
    """The number of products s∘λ."""
    s: Array
    lam: Array

    def moved(self, step: Step, length: float) -> Self:
        """Return the cone after a share of a step."""
        return replace(self, s=self.s + length * step[0], lam=self.lam + length * step[1])


@dataclass
class Orthant(_Cone):
    """max(lower·r, upper·r) on each row: C is an interval, with a slack for each finite end.

    One infinite end makes the row an inequality, and two make it an equation.
    """

    rows: Indices
    signs: Array

    @classmethod
    def centred(
        cls, lower: Array, upper: Array, r: Array, lengths: Array, mu: float
    ) -> tuple[Self, Array]:
        """Start with each s·λ near ``mu`` and inequalities ``lengths`` inside. Also return y."""
        ends = np.concatenate([upper, -lower])
        finite = np.flatnonzero(ends < np.inf)
        rows, signs = finite % max(len(r), 1), np.where(finite < len(r), 1.0, -1.0)
        distances, halves = np.maximum(signs * r[rows], 0), (upper - lower)[rows] / 2
        lam = np.where(halves < np.inf, halves, mu / (distances + lengths[rows]))
        s, y = np.where(halves < np.inf, distances, 0) + mu / lam, np.zeros(len(r))
        y[rows] = signs * (ends[finite] - lam)
        return cls(slice(0, len(r)), len(s), s, lam, rows, signs), y

    @classmethod
    def held(cls, kinks: Array) -> Self:
        """Return the limit in which some rows are equations, and the others have no weight."""
        rows = np.flatnonzero(~kinks)
        ones = np.ones(len(rows))
        return cls(slice(0, len(kinks)), 0, np.inf * ones, ones, rows, ones)

    def linearise(self, delta: Array) -> None:
        """Prepare W = (Θ + δ)⁻¹ at the present point."""
        self.ratios = self.s / self.lam
        self.weights = 1 / (np.bincount(self.rows, self.ratios, self.place.stop) + delta)

    def weigh(self, v: Array) -> Array:
        """Return Wv."""
        return np.asarray(self.weights * v)

    def aim(self, mu: float, predictor: Step) -> Array:
        """Return the s at which s·λ = μ, less the predictor's second-order term."""
        return np.asarray((mu - predictor[0] * predictor[1]) / self.lam)

    def rows_of(self, s: Array) -> Array:
        """Return Bᵀs."""
        return np.bincount(self.rows, self.signs * s, self.place.stop)

    def step(self, aim: Array | float, dy: Array) -> Step:
        """Return the changes of s and λ that go with a change of y."""
        pushed = self.signs * dy.take(self.rows)
        return aim - self.s + self.ratios * pushed, -pushed

    def excess(self, step: Step) -> float:
        """Return one over the share of the step that reaches the cone's boundary."""
        return -float(min((step[0] / self.s).min(initial=0), (step[1] / self.lam).min(initial=0)))

    def kinks(self, earlier: Any) -> Array:
        """Find the rows that tend to zero: since this earlier point, s fell faster than λ."""
        stays = self.s * earlier.lam > self.lam * earlier.s
        return np.asarray(np.bincount(self.rows, stays, self.place.stop) == 0)


@dataclass
class SecondOrder(_Cone):
    """w·‖r‖ on each group of rows: C is a ball, s = (a bound on ‖r‖, r) and λ = (w, −y).

    Vectors hold the first entries of all the groups, and then the rows.
    """

    groups: Indices

    @classmethod
    def centred(cls, first: int, groups: Indices, radii: Array, r: Array, mu: float) -> Self:
        """Start at y = 0, with each sᵀλ near ``mu``."""
        bounds = 2 * np.sqrt(np.bincount(groups, r * r)) + mu / radii
        s, lam = np.concatenate([bounds, r]), np.concatenate([radii, 0 * r])
        return cls(slice(first, first + len(r)), len(radii), s, lam, groups)

    def linearise(self, delta: Array) -> None:
        """Prepare the scaling η·H(w), which takes λ to where its inverse takes s, and W."""
        sizes = [np.sqrt(self._determinant(v)) for v in (self.s, self.lam)]
        s, lam = self.s / self._spread(sizes[0]), self.lam / self._spread(sizes[1])
        self.w = (s + self._mirror(lam)) / self._spread(np.sqrt(2 + 2 * self._dot(s, lam)))
        self.eta = np.sqrt(sizes[0] / sizes[1])
        tail, delta = self.w[self.degree :], self._sum(delta) / np.bincount(self.groups)
        squares = self._sum(tail * tail)
        self.across = 1 / (self.eta**2 + delta)
        self.along = 1 / (self.eta**2 * (1 + 2 * squares) + delta)
        self.axis = tail / np.sqrt(np.where(squares > 0, squares, 1))[self.groups]

    def weigh(self, v: Array) -> Array:
        """Return Wv. W has one eigenvalue along each group's axis and another across it."""
        extra = (self.along - self.across) * self._sum(self.axis * v)
        return np.asarray(self.across[self.groups] * v + extra[self.groups] * self.axis)

    def root_times(self, matrix: Any) -> Any:
        """Return √W times a sparse matrix."""
        places = self.groups, np.arange(len(self.groups))
        # An axis of zeros is stored as tiny numbers, so that the product keeps its pattern.
        axes = sp.csr_array((np.where(self.axis == 0, 1e-50, self.axis), places))
        across, along = np.sqrt(self.across), np.sqrt(self.along)
        extra = sp.diags_array(np.minimum(along - across, -1e-16 * across))
        return sp.diags_array(across[self.groups]) @ matrix + axes.T @ (extra @ axes @ matrix)

    def aim(self, mu: float, predictor: Step) -> Array:
        """Return the s at which s∘λ = (μ, 0), less the predictor's second-order term."""
        a, b = self._scale(predictor[0], -1), self._scale(predictor[1], 1)
        v, n = self._scale(self.lam, 1), self.degree
        head, tail = mu - self._dot(a, b), -a[self.groups] * b[n:] - b[self.groups] * a[n:]
        # Divide by v in the cone's Jordan algebra.
        head = (v[:n] * head - self._sum(v[n:] * tail)) / self._determinant(v)
        tail = (tail - head[self.groups] * v[n:]) / v[self.groups]
        return self._scale(np.concatenate([head, tail]), 1)

    def rows_of(self, s: Array) -> Array:
        """Return Bᵀs."""
        return s[self.degree :]

    def step(self, aim: Array | float, dy: Array) -> Step:
        """Return the changes of s and λ that go with a change of y."""
        pushed = np.concatenate([np.zeros(self.degree), dy])
        return aim - self.s + self._scale(self._scale(pushed, 1), 1), -pushed

    def excess(self, step: Step) -> float:
        """Return one over the share of the step that reaches the cone's boundary."""
        worst = 0.0
        for v, change in zip((self.s, self.lam), step, strict=True):
            # The greater root e of det(e·v + change) = 0.
            size = self._determinant(v)
            half = self._dot(v, self._mirror(change)) / size
            spread = np.sqrt(np.maximum(half**2 - self._determinant(change) / size, 0))
            worst = max(float((spread - half).max()), worst)
        return worst

    def kinks(self, earlier: Any) -> Array:
        """Find the rows that tend to zero: their bound fell faster than the margin of y."""
        n, margin, before = self.degree, self._determinant(self.lam), self._determinant(earlier.lam)
        return np.asarray(self.s[:n] * before <= margin * earlier.s[:n])[self.groups]

    def _scale(self, v: Array, sign: int) -> Array:
        """Apply the scaling, or with a negative sign its inverse."""
        n, tail = self.degree, sign * self.w[self.degree :]
        along = self._sum(tail * v[n:])
        rows = v[n:] + (v[:n] + along / (1 + self.w[:n]))[self.groups] * tail
        head = self.w[:n] * v[:n] + along
        return np.asarray(np.concatenate([head, rows]) * self._spread(self.eta**sign))

    def _determinant(self, v: Array) -> Array:
        head, length = v[: self.degree], np.sqrt(self._sum(v[self.degree :] ** 2))
        return np.asarray((head - length) * (head + length))

    def _dot(self, a: Array, b: Array) -> Array:
        products = a * b
        return np.asarray(products[: self.degree] + self._sum(products[self.degree :]))

    def _mirror(self, v: Array) -> Array:
        return np.concatenate([v[: self.degree], -v[self.degree :]])

    def _spread(self, values: Array) -> Array:
        return np.concatenate([values, values[self.groups]])

    def _sum(self, rows: Array) -> Array:
        return np.bincount(self.groups, rows, self.degree)


Cone: TypeAlias = Orthant | SecondOrder
