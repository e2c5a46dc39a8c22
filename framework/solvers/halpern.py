"""Halpern's acceleration of a fixed-point iteration.

Pulling each iterate a little towards the cycle's first one damps the rotation that makes
primal-dual methods slow on flat and polyhedral problems. Restarts then keep the rate linear.
"""

import numpy as np

from ..arrays import Array, inner
from ..threads import compiled, in_chunks

# Halpern's own weight is 1 / (k + 1); half of it measured faster on curved problems.
_PULL = 0.5
_RESTART_DECAY = 0.2
_RESTART_TEST_INTERVAL = 5


class Halpern:
    """One cycle of w ← (1 − s)·(w + α·(T(w) − w)) + s·w₀, with s falling as 1 / k."""

    def __init__(self, anchor: Array, relaxation: float) -> None:
        self.anchor, self.point, self.relaxation = anchor, anchor.copy(), relaxation
        self.age, self.first_residual = 0, 0.0

    def advance(self, image: Array) -> None:
        """Move ``point`` in place, given T(point)."""
        self.age += 1
        arguments = self.point, image, self.anchor, self.relaxation, _PULL / (self.age + 1)
        in_chunks(_advance, len(image), *arguments, cost=4)

    def has_settled(self, image: Array, metric: Array) -> bool:
        """Whether ‖T(w) − w‖ has fallen enough in this cycle to begin a new one."""
        if self.age % _RESTART_TEST_INTERVAL:
            return False
        step = image - self.point
        residual = inner(step * metric, step) ** 0.5
        if self.age == 0:
            self.first_residual = residual
        return bool(residual < _RESTART_DECAY * self.first_residual)


@compiled
def _advance(
    start: int, stop: int, point: Array, image: Array, anchor: Array, alpha: float, pull: float
) -> None:
    for i in range(np.uintp(start), np.uintp(stop)):
        relaxed = point[i] + alpha * (image[i] - point[i])
        point[i] = relaxed + pull * (anchor[i] - relaxed)
