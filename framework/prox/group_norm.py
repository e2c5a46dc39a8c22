"""What the weighted sums of norms share."""

from copy import copy
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, inner, non_negative
from .base import Prox

# A norm curves by w / ‖z‖ across z and not at all along it, so the penalty lies in between.
_SLACKENING = 8


class GroupNorm(Prox):
    """Σ wᵢ‖xᵢ‖ over consecutive groups of equal size. A subclass supplies the norm."""

    def __init__(self, weights: ArrayLike = 1.0) -> None:
        super().__init__()
        given = non_negative(weights, f"The weights of {type(self).__name__}")
        self.weights, self.n_rows, self.vanishes = given.ravel(), given.size, not given.any()
        self._by_rows = given.ndim == 0

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Spread a single weight over the rows, or check that the weights match them."""
        if self._by_rows:
            spread = copy(self)
            spread.weights, spread.n_rows = np.full(shape[0], self.weights.flat[0]), shape[0]
            return spread
        n_groups = {prod(shape[:axes]) for axes in range(len(shape) + 1)}
        if prod(shape[1:]) == 1 and self.n_rows and shape[0] % self.n_rows == 0:
            n_groups.add(self.n_rows)
        if self.n_rows not in n_groups:
            raise ValueError(
                f"{type(self).__name__} has {self.n_rows} weights for an array of shape {shape}. "
                "Give one for each row."
            )
        return self

    def __call__(self, x: ArrayLike) -> float:
        """Return the weighted sum of the groups' norms."""
        function = self.for_shape(np.shape(x)) if np.ndim(x) > 1 else self
        if function.vanishes or np.size(x) == 0:
            return 0.0
        return inner(function.weights, function.norms(function._groups(flat(x))))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shrink each group by its weight times its step."""
        return self.shrink(self._groups(x), steps * self.weights).ravel() if x.size else x

    def stiffness(self, z: Array, level: float) -> Array:
        """Return about w·level at a kink of the norm, falling with the distance from one."""
        distances = self.kink_distances(self._groups(z))
        return np.asarray(self.weights / (_SLACKENING * distances + 1 / level))

    def kink_distances(self, groups: Array) -> Array:
        """Return how far each row is from where the norm has no gradient."""
        return self.norms(groups)

    def _groups(self, x: Array) -> Array:
        if x.size % self.n_rows:
            raise ValueError(f"{x.size} entries do not make {self.n_rows} groups of equal size.")
        return x.reshape(self.n_rows, -1)

    def norms(self, groups: Array) -> Array:
        """Return the norm of each row."""
        raise NotImplementedError

    def shrink(self, groups: Array, thresholds: Array) -> Array:
        """Apply the prox of the norm to each row, with that row's threshold."""
        raise NotImplementedError
