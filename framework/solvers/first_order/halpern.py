"""Halpern's acceleration of a fixed-point iteration.

Pulling each iterate a little towards the cycle's first one damps the rotation that makes
primal-dual methods slow on flat and polyhedral problems. Restarts then keep the rate linear.
"""

import numpy as np

from ...arrays import Array, inner
from ...threads import compiled, in_chunks

# Halpern's own weight is 1 / (k + 1); half of it measured faster on curved problems.
_PULL = 0.5
_RESTART_DECAY = 0.2
_RESTART_TEST_INTERVAL = 5


class Halpern:
    """Cycles of w ← (1 − s)·(w + α·(T(w) − w)) + s·w₀, with s falling as 1 / k.

    The iterate w is the list of arrays ``point``, which are moved in place. The last has an entry
    for each entry of z.
    """

    def __init__(self, *point: Array, relaxation: float = 1.0) -> None:
        self.relaxation = relaxation
        self.restart(*point)

    def restart(self, *point: Array) -> None:
        """Begin a cycle here."""
        self.anchors, self.point = [part.copy() for part in point], [part.copy() for part in point]
        self.age, self.peak_residual = 0, 0.0

    def advance(self, *image: Array, rho: Array) -> list[Array]:
        """Move on, given T(w), or restart there if the last array's step has shrunk enough."""
        if self.age % _RESTART_TEST_INTERVAL == 0:
            step = image[-1] - self.point[-1]
            residual = inner(rho * step, step) ** 0.5
            self.peak_residual = max(self.peak_residual, residual)
            if residual < _RESTART_DECAY * self.peak_residual:
                self.restart(*image)
                return self.point
        self.age += 1
        weights = self.relaxation, _PULL / (self.age + 1)
        for arrays in zip(self.point, image, self.anchors, strict=True):
            in_chunks(_advance, len(arrays[0]), *arrays, *weights, cost=4)
        return self.point


@compiled
def _advance(
    start: int, stop: int, point: Array, image: Array, anchor: Array, alpha: float, pull: float
) -> None:
    for i in range(np.uintp(start), np.uintp(stop)):
        relaxed = point[i] + alpha * (image[i] - point[i])
        point[i] = relaxed + pull * (anchor[i] - relaxed)
