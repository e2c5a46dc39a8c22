"""Functions with a gradient, of which losses are made."""

import numpy as np

from ..arrays import Array, per_entry
from .base import Prox

# Where a function is nearly flat, its penalty stays at this share of the mean to be of any use.
_LEAST_CURVATURE = 0.05
_NEWTON_STEPS, _NEWTON_TOLERANCE = 100, 1e-13


class Smooth(Prox):
    """A differentiable function of a flat array. A subclass defines ``__call__`` and `grad`.

    A sum over entries should also define `curvature`, from which its prox follows.

    Examples
    --------
    >>> class LogCosh(Smooth):
    ...     def __call__(self, z):
    ...         return np.sum(np.logaddexp(z, -z))
    ...
    ...     def grad(self, z):
    ...         return np.tanh(z)
    ...
    ...     def curvature(self, z):
    ...         return 1 - np.tanh(z) ** 2
    >>> LogCosh().prox([30.0], 2.0)
    array([28.])
    """

    is_quadratic = False
    """Whether the Hessian is `curvature` exactly, and the same everywhere."""

    def __init__(self) -> None:
        super().__init__(hasgrad=True)

    def grad(self, z: Array) -> Array:
        """Return the gradient."""
        raise NotImplementedError

    def curvature(self, z: Array) -> Array | None:
        """Return the Hessian's diagonal, or one value for all of it, or None if it is unknown.

        A function that is no sum over entries may return a diagonal matrix above its Hessian, if
        it also defines `minimise`.
        """
        return None

    def minimise(self, x: Array, steps: Array) -> Array:
        """Solve z − x + τ·g'(z) = 0 for each entry, by Newton's method within a bracket."""
        steps, z, moved = per_entry(steps, x.size), x, np.full(x.size, np.inf)
        with np.errstate(all="ignore"):
            residual = steps * self.grad(x)
            far = np.nan_to_num(x - residual)
            low, high = np.minimum(x, far), np.maximum(x, far)
            for _ in range(_NEWTON_STEPS):
                curvature = self.curvature(z)
                if curvature is None:
                    raise TypeError(
                        f"{type(self).__name__} needs curvature or minimise for a prox."
                    )
                step = residual / (1 + steps * curvature)
                done = np.abs(step) <= _NEWTON_TOLERANCE * (np.abs(z) + np.abs(x))
                if done.all():
                    return np.asarray(z - step)
                safe = (low <= z - step) & (z - step <= high) & (np.abs(step) <= moved / 2)
                # Bisection on a logarithmic scale also closes a bracket that has overflowed.
                middle = np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)
                following = np.where(safe | done, z - step, middle)
                z, moved = following, np.abs(following - z)
                residual = z - x + steps * self.grad(z)
                low, high = np.where(residual < 0, z, low), np.where(residual > 0, z, high)
        return z

    def stiffness(self, z: Array, level: float) -> Array:
        """Return the mean curvature of each row, times ``level``."""
        curvature = self.curvature(z)
        if curvature is None or not 0 < (mean := curvature.mean()) < np.inf:
            return np.array([level])
        rows = curvature.reshape(min(self.n_rows, len(curvature)), -1).mean(axis=1)
        return np.asarray(level * np.maximum(rows, _LEAST_CURVATURE * mean))
