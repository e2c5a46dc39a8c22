"""Adapting pyproximal's smooth functions and users' own."""

from math import prod
from typing import Any

import numpy as np
import pyproximal
from numpy.typing import ArrayLike

from ..arrays import Array, flat, norm, ratio
from ..operators.base import Operator
from ..operators.identity import Identity
from .base import Loss
from .least_squares import LeastSquares

_POWER_STEPS = 4


class ForeignLoss(Loss):
    """A loss that is known only by its value and gradient.

    It is taken to be convex unless it says ``convex = False``.
    """

    non_negative = False
    is_quadratic = False

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function, self.convex = function, getattr(function, "convex", True)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return float(self.function(flat(x).copy()))

    def grad(self, x: ArrayLike) -> Array:
        """Return the gradient."""
        return flat(self.function.grad(flat(x).copy())).copy()

    def hessian(self, x: Array) -> tuple[Operator, float]:
        """Guess the largest curvature at ``x``, by the power method on gradients."""
        gradient, length = self.grad(x), 1e-4 * (norm(x) or 1.0)
        change = np.random.default_rng(0).standard_normal(x.size)
        for _ in range(_POWER_STEPS):
            change = self.grad(x + change * ratio(length, norm(change) or 1.0)) - gradient
        curvature = norm(change) / length
        return Identity(x.shape), curvature if 0 < curvature < np.inf else 1.0


def as_loss(function: Any, shape: tuple[int, ...]) -> Loss:
    """Convert to a `Loss` on an unknown of this shape, or say why it is not one."""
    if function is None:
        return Loss()
    if type(function) is pyproximal.L2:
        if function.Op is not None and function.b is None:
            raise ValueError("L2 ignores its operator unless it has b. Pass b, if only as zeros.")
        if function.q is None:
            targets = np.zeros(shape) if function.b is None else function.b
            function = LeastSquares(function.Op, targets, function.sigma / 2)
    if isinstance(function, Loss):
        return function.for_shape(shape)
    name = type(function).__name__
    # Every pyproximal operator has a grad, by default that of its Moreau envelope.
    if isinstance(function, pyproximal.Euclidean | pyproximal.TV) or (
        isinstance(function, pyproximal.ProxOperator)
        and type(function).grad is pyproximal.ProxOperator.grad
    ):
        raise ValueError(f"{name} has no gradient of its own, so is no smooth loss. Use a Term.")
    if not callable(function) or not hasattr(function, "grad"):
        raise TypeError(f"{name} needs __call__(x) and grad(x) to be a loss. Or use a Term.")
    loss = ForeignLoss(function)
    _check_gradient(loss, prod(shape), name)
    return loss


def _check_gradient(loss: Loss, size: int, name: str) -> None:
    """Compare with central differences, at several scales since the units are unknown."""
    point, direction = np.random.default_rng(0).uniform(0.1, 1, (2, size))
    errors = []
    for scale in (1.0, 1e-3, 1e3, 1e-6, 1e6):
        with np.errstate(all="ignore"):
            gradient, step = loss.grad(scale * point), 1e-5 * scale * direction
            if gradient.size != size:
                raise ValueError(f"{name}.grad returns {gradient.size} entries for {size}.")
            rise = (loss(scale * point + step) - loss(scale * point - step)) / 2
            errors.append(ratio(abs(rise - gradient @ step), np.abs(gradient) @ step / size**0.5))
        if errors[-1] < 1e-3:
            return
    if not np.isnan(errors).all():
        raise ValueError(f"{name}.grad is not the gradient of its value, or that is not smooth.")
