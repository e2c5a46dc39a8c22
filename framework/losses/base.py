"""What the engines may ask of a smooth loss."""

from copy import copy
from typing import Self

import numpy as np
import pyproximal
from numpy.typing import ArrayLike

from ..arrays import Array, finite_array, flat, non_negative
from ..operators.base import Operator
from ..operators.foreign import OperatorLike, as_operator
from ..operators.identity import Identity
from ..prox.composed import Composed
from ..prox.misfits import Misfit


class Loss(pyproximal.ProxOperator):
    """A smooth function of a flat array. By itself, it is the zero function."""

    convex = True
    non_negative = True
    is_quadratic = True
    """Whether `hessian` is exact, rather than a bound or a guess."""
    strong_convexity = 0.0

    def __init__(self) -> None:
        super().__init__(hasgrad=True)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return 0.0

    def grad(self, x: ArrayLike) -> Array:
        """Return the gradient."""
        return np.zeros(np.size(x))

    def prox(self, x: ArrayLike, tau: float) -> Array:
        """Minimise f(z) + ‖z − x‖² / 2τ over z, for pyproximal's solvers."""
        from ..problem import Problem, Term
        from ..prox.misfits import SquareMisfit
        from ..solvers.driver import solve

        point = flat(x)
        problem = Problem(point.shape, self, [Term(SquareMisfit(point, 0.5 / tau))])
        return np.asarray(solve(problem, x0=point, tol=1e-12).x.reshape(np.shape(x)))

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Return the loss as it acts on an unknown of this shape, or refuse the shape."""
        return self

    def hessian(self, x: Array) -> tuple[Operator, float]:
        """Return (A, c) such that c·AᵀA describes the curvature."""
        return Identity(x.shape), 0.0

    def as_term(self) -> tuple[Misfit, Operator] | None:
        """Return (g, A) if the loss is g(Ax) and g has a prox."""
        return None

    def as_prox(self) -> Composed | None:
        """Return the loss as a function with a closed-form prox, if it has one."""
        return None


class PredictionLoss(Loss):
    """A misfit between the predictions Ax and the targets y."""

    is_quadratic = False
    misfit: Misfit

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: float) -> None:
        super().__init__()
        self.y = np.atleast_1d(finite_array(y, "y"))
        self.weight = float(non_negative(weight, "weight"))
        self.operator = Identity(self.y.shape) if A is None else as_operator(A)
        if self.y.ndim == 2 and self.operator.shape[0] == len(self.y) != self.y.size:
            self.operator = self.operator.for_shape((*self.operator.dims[:-1], self.y.shape[1]))
        if self.operator.shape[0] != self.y.size:
            raise ValueError(
                f"A makes {self.operator.shape[0]} predictions, but y has shape {self.y.shape}. "
                "They need the same number of samples."
            )

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return float(self.misfit(self.operator.times(flat(x))))

    def grad(self, x: ArrayLike) -> Array:
        """Return the gradient."""
        return np.asarray(
            self.operator.transpose_times(self.misfit.grad(self.operator.times(flat(x))))
        )

    def prox(self, x: ArrayLike, tau: float) -> Array:
        """Minimise f(z) + ‖z − x‖² / 2τ over z: in closed form if A has orthogonal rows."""
        whole = self.as_prox()
        return super().prox(x, tau) if whole is None else whole.prox(x, tau)

    def as_prox(self) -> Composed | None:
        """Return the loss as a function with a closed-form prox, if A has orthogonal rows."""
        energies = self.operator.row_energies
        return None if energies is None else Composed(self.misfit, self.operator, energies)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Fit the operator to the unknown's shape."""
        fitted = copy(self)
        fitted.operator = as_operator(self.operator, shape)
        self.misfit.for_shape(fitted.operator.dimsd)
        return fitted

    def hessian(self, x: Array) -> tuple[Operator, float]:
        """Return (A, c) such that c·AᵀA is at least the Hessian everywhere."""
        return self.operator, self.weight * self.misfit.peak_curvature

    def as_term(self) -> tuple[Misfit, Operator]:
        """Return the misfit and A."""
        return self.misfit, self.operator
