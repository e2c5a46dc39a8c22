"""Linear equations."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, broadcast, finite_numbers
from .base import Constraint


class Equals(Constraint):
    """The constraint z = b, so that ``Term(Equals(b), K)`` is Kx = b. Its dual is the multiplier.

    Parameters
    ----------
    b : float or array_like, default 0
        It broadcasts against Kx. A `Problem` stores one value for each entry.

    Examples
    --------
    >>> from proxfuse import LeastSquares, Problem, Term, solve
    >>> total = Term(Equals(1.0), [[1.0, 1.0]])
    >>> solve(Problem(2, LeastSquares(None, [2.0, 0.0]), [total]), tol=1e-8).x.round(2)
    array([ 1.5, -0.5])
    """

    def __init__(self, b: ArrayLike = 0.0) -> None:
        super().__init__()
        given = finite_numbers(b, "b")
        self.b: Array = given.astype(np.result_type(given, np.float64), copy=False)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Spread b over the entries."""
        equals = copy(self)
        equals.b, equals.n_rows = broadcast(self.b, shape, "b"), shape[0]
        return equals

    def project(self, x: Array) -> Array:
        """Return b."""
        return np.zeros_like(x) + self.b.ravel()

    def conjugate(self, y: Array) -> float:
        """Return ⟨y, b⟩."""
        return float((y * self.b.ravel()).sum())
