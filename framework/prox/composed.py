"""A misfit of predictions, as a function of the unknown itself."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat
from ..operators.base import Operator
from .base import Prox


class Composed(Prox):
    """weight·g(Ax) for an A with orthogonal rows, whose prox moves x only along those rows."""

    def __init__(self, function: Prox, operator: Operator, weight: float) -> None:
        super().__init__()
        assert operator.row_energies is not None
        self.function, self.operator, self.weight = function, operator, weight
        self.energies = np.where(operator.row_energies > 0, operator.row_energies, 1)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return self.weight * float(self.function(self.operator.times(flat(x))))

    def grad(self, x: Array) -> Array:
        """Return the gradient, if g has one."""
        slopes = self.weight * self.function.grad(self.operator.times(x))
        return self.operator.transpose_times(slopes)

    def minimise(self, x: Array, steps: Array) -> Array:
        """Apply g's prox to the predictions, and move x by the least that gives them."""
        predictions, steps = self.operator.times(x), self.weight * steps * self.energies
        change = self.function.minimise(predictions, steps) - predictions
        change = change.reshape(len(self.energies), -1) / self.energies[:, None]
        return np.asarray(x + self.operator.transpose_times(flat(change)))
