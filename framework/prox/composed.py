"""A misfit of predictions, as a function of the unknown itself."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat
from ..operators.base import Operator
from .base import Prox
from .misfits import Misfit


class Composed(Prox):
    """g(Ax) for an A with orthogonal rows, whose prox moves x only along those rows."""

    def __init__(self, misfit: Misfit, operator: Operator, row_energies: Array) -> None:
        super().__init__()
        self.misfit, self.operator, self.vanishes = misfit, operator, misfit.vanishes
        self.energies = np.where(row_energies > 0, row_energies, 1)

    def __call__(self, x: ArrayLike) -> float:
        """Return the value."""
        return float(self.misfit(self.operator.times(flat(x))))

    def grad(self, x: Array) -> Array:
        """Return the gradient."""
        return self.operator.transpose_times(self.misfit.grad(self.operator.times(x)))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Apply the misfit's prox to the predictions, and move x by the least that gives them."""
        predictions = self.operator.times(x)
        change = self.misfit.minimise(predictions, steps * self.energies) - predictions
        change = change.reshape(len(self.energies), -1) / self.energies[:, None]
        return np.asarray(x + self.operator.transpose_times(flat(change)))
