"""The smooth part of a problem, and the base of the losses that users declare."""

from collections.abc import Iterable
from functools import reduce
from math import prod
from operator import add
from typing import Any

import numpy as np
import pyproximal
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from ..arrays import Array, flat
from ..operators.foreign import OperatorLike
from ..prox.composed import Composed
from ..prox.misfits import check_predictions
from ..prox.smooth import Smooth
from ..term import Term, adapt
from ..unknowns import Unknowns


class Loss(pyproximal.ProxOperator):
    """Σ weight·f(Ax) over adapted terms, whose functions are `Smooth`. With none it is zero."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        super().__init__(hasgrad=True)
        self.terms = tuple(terms)
        self.convex = all(term.function.convex for term in self.terms)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        point = flat(x)
        return float(sum(t.weight * t.function(t.operator.times(point)) for t in self.terms))

    def grad(self, x: ArrayLike) -> Array:
        """Return the gradient."""
        point, parts = flat(x), []
        for term in self.terms:
            slopes = term.function.grad(term.operator.times(point))
            parts.append(term.operator.transpose_times(term.weight * slopes))
        return reduce(add, parts) if parts else np.zeros(point.size)

    def as_prox(self) -> Composed | None:
        """Return the loss as a function with a closed-form prox, if A has orthogonal rows."""
        if len(self.terms) != 1 or self.terms[0].operator.row_energies is None:
            return None
        (term,) = self.terms
        if (
            isinstance(term.function, Smooth)
            and term.function.curvature(np.zeros(term.operator.shape[0])) is None
        ):
            return None
        return Composed(term.function, term.operator, term.weight)

    def prox(self, x: ArrayLike, tau: float) -> Array:
        """Minimise f(z) + ‖z − x‖² / 2τ over z, for pyproximal's solvers."""
        point, whole = flat(x), self.as_prox()
        if whole is not None:
            return whole.prox(point, tau).reshape(np.shape(x))
        if not all(isinstance(term.function, Smooth) for term in self.terms):
            raise ValueError("A nonsmooth loss has a prox only if A is None or Rowwise.")

        def cost(move: Array) -> tuple[float, Array]:
            return tau * self(point + move) + move @ move / 2, tau * self.grad(point + move) + move

        options = {"ftol": 0, "gtol": 0}
        found = minimize(cost, 0 * point, jac=True, method="L-BFGS-B", options=options)
        return np.asarray((point + found.x).reshape(np.shape(x)))


class DataFit(pyproximal.ProxOperator):
    """A loss f(Ax) with a name of its own. In a `Problem` it stands for ``Term(f, A)``.

    It also has a value, a gradient and a prox by itself, for pyproximal's solvers.

    Parameters
    ----------
    function : Prox
        f, which holds the data.
    A : operator, matrix, name, dict or None
        As for `Term`.
    offset : array_like, optional

    Examples
    --------
    >>> from proxfuse import PiecewiseLinear
    >>> class Absolute(DataFit):
    ...     def __init__(self, A, y):
    ...         super().__init__(PiecewiseLinear(-1, 1, y), A)
    >>> Absolute([[1.0], [2.0]], [3.0, 3.0])([1.0])
    3.0
    """

    def __init__(self, function: Any, A: OperatorLike, offset: ArrayLike | None = None) -> None:
        super().__init__(hasgrad=isinstance(function, Smooth))
        self.term, targets = Term(function, A, offset=offset), getattr(function, "shape", ())
        if targets and len(getattr(A, "shape", ())) == 2 and prod(targets) % (A.shape[0] or 1):
            check_predictions(A.shape[:1], targets)
        self._losses: dict[tuple[int, ...], Loss] = {}

    def _on(self, x: ArrayLike) -> Loss:
        shape = np.shape(x)
        if shape not in self._losses:
            self._losses[shape] = Loss(
                [adapt(self.term, Unknowns.of(self._unflattened(shape), float))]
            )
        return self._losses[shape]

    def _unflattened(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Give a flat x as many columns as the targets have."""
        targets: Any = getattr(self.term.function, "shape", ())
        if len(shape) == 1 and len(targets) == 2 and shape[0] % targets[1] == 0:
            return shape[0] // targets[1], targets[1]
        return shape

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return self._on(x)(x)

    def grad(self, x: ArrayLike) -> Array:
        """Return the gradient, flat."""
        if not self.hasgrad:
            raise TypeError(f"{type(self).__name__} is not smooth, so it has no gradient.")
        return self._on(x).grad(x)

    def prox(self, x: ArrayLike, tau: float) -> Array:
        """Minimise f(Az) + ‖z − x‖² / 2τ over z."""
        return self._on(x).prox(x, tau)
