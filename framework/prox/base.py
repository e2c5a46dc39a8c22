"""What the engines may ask of a function with a proximal operator."""

import numpy as np
import pyproximal
from numpy.typing import ArrayLike

from ..arrays import Array, flat, norm


class Prox(pyproximal.ProxOperator):
    """A pyproximal operator on flat arrays, which may know more about its own structure.

    A subclass defines ``__call__`` and `minimise`.

    Examples
    --------
    >>> class Ridge(Prox):
    ...     def __call__(self, x):
    ...         return x @ x
    ...
    ...     def minimise(self, x, steps):
    ...         return x / (1 + 2 * steps)
    >>> Ridge().prox([3.0], 1.0)
    array([1.])
    """

    convex = True
    is_constraint = False
    """Whether the function is zero on a set and infinite outside it."""
    n_rows = 1
    """The function is a sum over this many equal slices, each of which may have its own step."""
    rounding = 1e-12
    """The relative error by which a dual may lie outside the domain of `conjugate`."""

    def for_shape(self, shape: tuple[int, ...]) -> "Prox":
        """Return the function as it acts on an array of this shape, or refuse the shape."""
        return self

    def prox(self, x: ArrayLike, tau: ArrayLike) -> Array:
        """Minimise g(z) + ‖z − x‖² / 2τ over z, with one τ or one for each row."""
        steps = flat(tau)
        if not (steps > 0).all():
            raise ValueError(f"tau must be positive, not {steps.min()}.")
        return self._fitted(x).minimise(flat(x), steps).reshape(np.shape(x))

    def _fitted(self, x: ArrayLike) -> "Prox":
        return self.for_shape(np.shape(x)) if np.ndim(x) > 1 else self

    def minimise(self, x: Array, steps: Array) -> Array:
        """Compute `prox` for a flat array and an array of steps, without checks or side effects."""
        raise NotImplementedError

    def stiffness(self, z: Array, level: float) -> Array:
        """Suggest penalties for equal slices of ``z``: g's curvature there, rising with ``level``.

        `minimise` must accept steps that are inversely proportional to them.
        """
        return np.array([level])

    def conjugate(self, y: Array) -> float | None:
        """Return g*(y) = sup ⟨y, z⟩ − g(z), which proves convergence, or None if it is unknown."""
        return None

    def gauge(self, y: Array) -> float:
        """Return the least t ≥ 0 that makes g*(y / t) finite, where scaling can do that.

        For a norm it is the dual norm. Entries that no scaling can mend are left out.
        """
        return 0.0


class Constraint(Prox):
    """The indicator of a closed set: zero on it and infinite outside. A subclass projects.

    Examples
    --------
    >>> class NonNegative(Constraint):
    ...     def project(self, x):
    ...         return np.maximum(x, 0)
    >>> NonNegative().prox([-1.0, 2.0], 1.0), NonNegative()([-1.0, 2.0])
    (array([0., 2.]), inf)
    """

    is_constraint = True

    def __call__(self, x: ArrayLike) -> float:
        """Return zero if ``x`` is in the set up to rounding, and infinity if not."""
        point = flat(x)
        distance = norm(self.project(point) - point)
        return 0.0 if distance <= 1e-9 * norm(point) else np.inf

    def minimise(self, x: Array, steps: Array) -> Array:
        """Project, whatever the step."""
        return self.project(x)

    def project(self, x: Array) -> Array:
        """Return the nearest point of the set to a flat array, which is left unchanged."""
        raise NotImplementedError
