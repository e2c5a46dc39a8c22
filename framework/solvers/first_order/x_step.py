"""The step on x that the engines share: x − M⁻¹(∇loss(x) + Kᵀy).

M is the loss's Hessian plus the penalties' KᵀρK, or a bound on them. With a quadratic loss the step
is an exact minimisation. With any other it is a damped Newton step.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...arrays import Array, inner, norm
from ...linalg.systems import Inverse
from ...losses.base import Loss
from ...operators.identity import Identity
from ..curvature import Weighted, energy, hessian, is_quadratic

# The loss may curve more than M allows for by this share of M, before a step is shortened.
_LEEWAY = 0.2
# A step that must be cut to this length shows that the Hessian is out of date.
_STALE_LENGTH = 0.25


class XStep:
    """Takes steps on x, inverting M with ``invert`` whenever it changes."""

    inverse: Inverse

    def __init__(self, loss: Loss, x: Array, invert: Callable[[list[Weighted]], Inverse]) -> None:
        self.loss, self.invert, self.is_quadratic = loss, invert, is_quadratic(loss)
        self.hessian = hessian(loss, x)
        self.hessian_at = x

    def set_penalties(self, parts: Sequence[Weighted], x: Array) -> None:
        """Rebuild M at x."""
        if not self.is_quadratic and x is not self.hessian_at:
            self.hessian, self.hessian_at = hessian(self.loss, x), x
        self.parts = parts
        vars(self).pop("inverse", None)  # Free the old factor before making the new one.
        self.inverse = self.invert([*self.hessian, *parts] or [(Identity(x.shape), np.zeros(1))])

    def __call__(self, x: Array, force: Array | float) -> Array:
        """Return the next x, given Kᵀy."""
        gradient = self.loss.grad(x)
        step = self.inverse(gradient + force)
        if self.is_quadratic:
            return x - step
        # A step of length t is a full one in the metric M / t, which must cover the loss.
        whole, length = inner(step, gradient + force), 1.0
        penalties = max(whole - energy(self.hessian, step), 0)
        while True:
            moved = x - length * step
            allowed = (1 + _LEEWAY) * whole * length - penalties * length**2
            if is_covered(self.loss, x, moved, self.loss.grad(moved) - gradient, allowed):
                break
            length /= 2
        if length <= _STALE_LENGTH:
            self.set_penalties(self.parts, moved)
        return moved


def is_covered(loss: Loss, x: Array, moved: Array, gradient_change: Array, allowed: float) -> bool:
    """Test a step by the change in gradient, which rounds far less than the change in value."""
    step = moved - x
    # No curvature would mend a step that is lost in rounding, or that is not a number.
    if not (np.abs(step) > 1e-14 * np.abs(x)).any() or not np.isfinite(norm(step)):
        return True
    in_domain = is_quadratic(loss) or np.isfinite(loss(moved))
    return bool(in_domain and inner(gradient_change, step) <= allowed)
