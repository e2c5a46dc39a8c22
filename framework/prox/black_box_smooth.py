"""A function that is known only by its value and its gradient, and what probing them reveals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, inner
from .check import check_loss
from .smooth import Smooth

_LADDER = 10.0 ** np.arange(-6, 13, 1.5)


class ForeignSmooth(Smooth):
    """A stranger's smooth function. If it is a convex sum over entries, its curvature is measured.

    It is taken to be convex if ``convex`` is set and no probe refutes that.
    """

    def __init__(self, function: Any, size: int, convex: bool) -> None:
        super().__init__()
        check_loss(function, size)
        self.function, self.convex, self.entrywise = function, convex, False
        with np.errstate(all="ignore"):
            self._probe(np.random.default_rng(0).uniform(0.5, 1, size))

    def _probe(self, x: Array) -> None:
        if not (self.convex and self._separates(x)):
            return
        rungs = np.concatenate([-_LADDER[::-1], [0.0], _LADDER])
        slope, last = self.grad(0 * x), np.full(x.size, -np.inf)
        bend = (self.grad(rungs[-1] * x) - self.grad(rungs[0] * x)) / (2 * rungs[-1] * x)
        quadratic = bool((bend > 0).all())
        for rung in rungs:
            z = rung * x
            gradient = self.grad(z)
            if abs(rung) <= 1 and not np.isfinite(self(z)):  # It has a domain, of unknown shape.
                return
            if (gradient < last - 1e-9 * np.abs(last)).any():
                self.convex = not np.isfinite(self(z))
                return
            misses = np.abs(gradient - slope - bend * z) / (np.abs(slope) + np.abs(bend * z))
            quadratic &= not (misses > 1e-13).any() and bool(np.isfinite(gradient).all())
            last = gradient
        self.entrywise, self.is_quadratic, self.n_rows = True, quadratic, x.size
        if quadratic:
            self._bend: Array = bend[:1] if np.ptp(bend) <= 1e-13 * bend[0] else bend
            self._centre = -slope / bend

    def _separates(self, x: Array) -> bool:
        """Whether entries move their own slopes and no other, at any scale.

        Any two indices differ in one of their bits, so each pair is tried.
        """
        responds = x.size == 1
        for scale in 10.0 ** np.array([0, -4, 4, -8, 8, -12, -16]):
            gradient = self.grad(scale * x)
            for bit in range((x.size - 1).bit_length()):
                kept = (np.arange(x.size) >> bit) % 2 == 0
                moved = self.grad(scale * np.where(kept, x, x / 3))
                same = np.isclose(moved, gradient, 1e-13, 0, equal_nan=scale > 1)
                if not same[kept].all():
                    return False
                responds |= not same.all()
        return responds

    def __repr__(self) -> str:
        return type(self.function).__name__

    def __call__(self, z: ArrayLike) -> float:
        """Return the value."""
        return float(self.function(flat(z).copy()))

    def grad(self, z: Array) -> Array:
        """Return the gradient. Both arrays are copied, since some functions reuse theirs."""
        return flat(self.function.grad(flat(z).copy())).copy()

    def curvature(self, z: Array) -> Array | None:
        """Return central differences of the gradient, for a sum over entries."""
        if not self.entrywise:
            return None
        if self.is_quadratic:
            return self._bend
        step = 1e-7 * (np.abs(z) + (np.abs(z).mean() or 1.0))
        return np.asarray(np.maximum(self.grad(z + step) - self.grad(z - step), 0) / (2 * step))

    def conjugate(self, y: Array) -> float | None:
        """Return the conjugate of a quadratic sum over entries."""
        if not self.is_quadratic:
            return None
        return inner(y, self._centre + y / (2 * self._bend)) - self(self._centre)
