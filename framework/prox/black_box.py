"""A function that is known only by its value and its prox, and what probing them reveals."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, inner, norm, per_entry, ratio
from ..rows import row_norms
from .base import Constraint, Prox
from .check import SCALES, check_prox, is_projection
from .group_norm import kink_stiffness

# Without homogeneity each distinct step costs a call, so penalties are rounded to a few powers.
_LEVEL_RATIO, _N_LEVELS = 8.0, 6
_GAUGE_STEPS = 30


def black_box(function: Any, shape: tuple[int, ...], convex: bool, by_entries: bool) -> Prox:
    """Check a stranger's function, and wrap it with as much structure as it shows.

    It is taken to be convex if ``convex`` is set and no probe refutes that. ``by_entries`` says
    that the operator takes a penalty for each entry.
    """
    check_prox(function, shape)
    with np.errstate(all="ignore"):
        if is_projection(function, prod(shape)):
            return ForeignConstraint(function, prod(shape), convex)
        return Foreign(function, shape, convex, by_entries)


class ForeignConstraint(Constraint):
    """A function whose prox is a projection. Its own value is not used."""

    def __init__(self, function: Any, size: int, convex: bool) -> None:
        super().__init__()
        self.function = function
        points = [(self.project(x) + self.project(-x[::-1])) / 2 for x in _probes(size)[2:5]]
        self.convex = convex and all(norm(self.project(x) - x) <= 1e-3 * norm(x) for x in points)

    def __repr__(self) -> str:
        return type(self.function).__name__

    def project(self, x: Array) -> Array:
        """Call the prox on a copy, since some write into their input."""
        return flat(self.function.prox(x.copy(), 1.0))


class Foreign(Prox):
    """A penalty. If it is a sum over rows with a kink at zero, each row gets its own step.

    If it is positively homogeneous, as a norm is, those steps take one call, since
    prox(v, τ) = τ·prox(v / τ, 1), and its conjugate and gauge follow from its prox.
    """

    def __init__(
        self, function: Any, shape: tuple[int, ...], convex: bool, by_entries: bool
    ) -> None:
        super().__init__()
        self.function, size = function, prod(shape)
        probes, origin = _probes(size), self(np.zeros(size))
        values = np.array([(self(x), self(x / 2)) for x in probes])
        bulge = 2 * values[:, 1] - values[:, 0] - origin
        rounding = 1e-9 * (np.abs(values[:, 0]) + abs(origin))
        self.convex = convex and not (bulge > rounding).any()
        self.homogeneous = self.convex and origin == 0 and bool((np.abs(bulge) <= rounding).all())

        self.slopes: Array | None = None
        if self.convex and np.isfinite(values).all() and (values > origin).any():
            # The step at which a small x shrinks by about its own size.
            x = probes[0]
            step = inner(x, x) / (max(self(x), self(-x)) - origin or 1.0)
            n_slices = next((n for n in (size, shape[0]) if self._separates(x, step, n)), 1)
            self.entrywise, n_rows = n_slices == size, n_slices if by_entries else shape[0]
            if n_slices > 1 and (self.homogeneous or (self._prox(x, 1e3 * step) == 0).mean() > 0.5):
                slopes = np.maximum(*(self._slopes(v, step, n_slices) for v in (x, -x)))
                self.slopes = slopes.reshape(n_rows, -1).mean(axis=1)
                self.n_rows = n_rows if self.homogeneous else 1

    def __repr__(self) -> str:
        return type(self.function).__name__

    def __call__(self, x: ArrayLike) -> float:
        """Return the function's value."""
        return float(self.function(flat(x).copy()))

    def _prox(self, x: Array, step: float) -> Array:
        """Call the prox on a copy, since some write into their input."""
        return flat(self.function.prox(x.copy(), float(step)))

    def _separates(self, x: Array, step: float, n_slices: int) -> bool:
        """Whether a step for each slice gives a true prox: y ∈ ∂g(z) iff z = prox(z + τy, τ).

        Any two slices get different steps in some trial, since their numbers differ in some bit.
        """
        n_bits = (n_slices - 1).bit_length()
        for trial in range(max(n_bits, len(SCALES)) if n_bits else 0):
            scale = SCALES[trial % len(SCALES)] / SCALES[0]
            v, tau = scale * x, 1e-3 * scale * step
            steps = tau * _LEVEL_RATIO ** ((np.arange(n_slices) >> trial % n_bits) % 2)
            z = self.minimise(v, steps)
            back = self._prox(z + tau * (v - z) / per_entry(steps, x.size), tau)
            if not np.abs(back - z).max() <= 1e-12 * np.abs(v).max():
                return False
        return n_bits > 0

    def _slopes(self, x: Array, step: float, n_slices: int) -> Array:
        """Measure each slice's slope near zero, at the longest step that moves it only a little."""
        width, slopes = x.size // n_slices, np.full(n_slices, np.nan)
        lengths = row_norms(x, width)
        for tau in step * 10.0 ** np.arange(18, -19, -3):
            moves = row_norms(x - self._prox(x, tau), width)
            found = np.isnan(slopes) & (moves <= 0.01 * lengths)
            slopes[found] = (moves * (moves > self.rounding * lengths) / tau)[found]
            if not np.isnan(slopes).any():
                break
        return np.where(np.isnan(slopes), moves / tau, slopes)

    def minimise(self, x: Array, steps: Array) -> Array:
        """Apply the prox, with one step or one for each row."""
        if len(steps) == 1:
            return self._prox(x, steps[0])
        if self.homogeneous:
            steps = per_entry(steps, x.size)
            shrunk = self._prox(scaled := x / steps, 1.0)
            return np.where(shrunk == scaled, x, steps * shrunk)  # Free entries are not rounded.
        rows = np.empty((len(steps), x.size // len(steps)))
        for step in np.unique(steps):
            rows[steps == step] = self._prox(x, step).reshape(rows.shape)[steps == step]
        return rows.ravel()

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the penalties of a sum of norms with the same slopes."""
        if self.slopes is None:
            return np.array([level])
        rows = z.reshape(len(self.slopes), -1)
        distances = np.abs(rows).min(axis=1) if self.entrywise else row_norms(z, rows.shape[1])
        largest = level * self.slopes.max()
        shares = kink_stiffness(self.slopes, distances, level) / largest
        if self.homogeneous:
            return np.asarray(largest * shares)
        powers = np.rint(
            np.log(shares.clip(_LEVEL_RATIO ** (1 - _N_LEVELS))) / np.log(_LEVEL_RATIO)
        )
        return np.asarray(largest * _LEVEL_RATIO**powers)

    def conjugate(self, y: Array) -> float | None:
        """For a homogeneous function, return zero if the prox takes y to zero, or else infinity."""
        if not self.homogeneous:
            return None
        return np.inf if self._prox((1 - self.rounding) * y, 1.0).any() else 0.0

    def gauge(self, y: Array) -> float:
        """Return the largest ⟨y, z⟩ / g(z) of a homogeneous function, by Dinkelbach's method."""
        if not self.homogeneous:
            return 0.0
        if self.slopes is not None:
            y = y * per_entry(self.slopes > 0, y.size)
        gauge, z = 0.0, y
        for _ in range(_GAUGE_STEPS):
            bound = ratio(inner(y, z), max(self(z), 0.0))
            if not gauge * (1 + 1e-14) < bound < np.inf:
                break
            gauge, z = bound, self._prox(y, bound)
        return gauge


def _probes(size: int) -> list[Array]:
    x = np.random.default_rng(0).standard_normal(size)
    return [scale * x for scale in (*SCALES, 1e8, 1e12, 1e-8, 1e-12)]
