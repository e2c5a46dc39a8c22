"""The step on x that the engines share: x − M⁻¹(∇loss(x) + force).

M is the loss's curvature plus the penalties' KᵀρK, or a bound on them. With a quadratic loss the
step is an exact minimisation; with any other, the curvature is found by backtracking.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array, inner, norm
from ..linalg.systems import Inverse, Part
from ..losses.base import Loss


class XStep:
    """Takes steps on x, inverting M with ``invert`` whenever it changes."""

    def __init__(
        self, loss: Loss, x: Array, parts: Sequence[Part], invert: Callable[[list[Part]], Inverse]
    ) -> None:
        self.loss, self.invert = loss, invert
        self.operator, self.curvature = loss.hessian(x)
        self.set_penalties(parts)

    def set_penalties(self, parts: Sequence[Part]) -> None:
        """Rebuild M."""
        self.parts = parts
        vars(self).pop("inverse", None)  # Free the old factor before making the new one.
        self.inverse = self.invert([(self.operator, np.array([self.curvature])), *parts])

    def __call__(self, x: Array, force: Array | float) -> Array:
        """Return the next x."""
        gradient = self.loss.grad(x)
        while True:
            moved = x - self.inverse(gradient + force)
            if self.accepts(x, gradient, moved):
                return moved

    def accepts(self, x: Array, gradient: Array, moved: Array) -> bool:
        """Whether the curvature covers the loss along this step. If not, double it."""
        if self.loss.is_quadratic:
            return True
        allowed = self.curvature * norm(self.operator.times(moved - x)) ** 2
        if is_covered(self.loss, x, moved, self.loss.grad(moved) - gradient, allowed):
            return True
        self.curvature *= 2
        self.set_penalties(self.parts)
        return False


def is_covered(loss: Loss, x: Array, moved: Array, gradient_change: Array, allowed: float) -> bool:
    """Test a step by the change in gradient, which rounds far less than the change in value."""
    step = moved - x
    # No curvature would mend a step that is lost in rounding, or that is not a number.
    if not norm(step) > 1e-14 * norm(x):
        return True
    in_domain = loss.is_quadratic or np.isfinite(loss(moved))
    return bool(in_domain and inner(gradient_change, step) <= allowed)
