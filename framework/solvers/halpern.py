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
    """Cycles of w ← (1 − s)·(w + α·(T(w) − w)) + s·w₀, with s falling as 1 / k.

    The iterate w is a ``primal`` and a scaled ``dual`` array, both moved in place.
    """

    def __init__(self, primal: Array, dual: Array, relaxation: float) -> None:
        self.relaxation = relaxation
        self.restart(primal, dual)

    def restart(self, primal: Array, dual: Array) -> None:
        """Begin a cycle here."""
        self.anchors, self.primal, self.dual = (primal, dual.copy()), primal.copy(), dual.copy()
        self.age, self.peak_residual = 0, 0.0

    def advance(self, primal: Array, dual: Array, rho: Array) -> None:
        """Move on, given T(w), or restart there if the dual's step has shrunk enough."""
        if self.age % _RESTART_TEST_INTERVAL == 0:
            step = dual - self.dual
            residual = inner(rho * step, step) ** 0.5
            self.peak_residual = max(self.peak_residual, residual)
            if residual < _RESTART_DECAY * self.peak_residual:
                self.restart(primal, dual)
                return
        self.age += 1
        weights = self.relaxation, _PULL / (self.age + 1)
        for arrays in zip((self.primal, self.dual), (primal, dual), self.anchors, strict=True):
            in_chunks(_advance, len(arrays[0]), *arrays, *weights, cost=4)


@compiled
def _advance(
    start: int, stop: int, point: Array, image: Array, anchor: Array, alpha: float, pull: float
) -> None:
    for i in range(np.uintp(start), np.uintp(stop)):
        relaxed = point[i] + alpha * (image[i] - point[i])
        point[i] = relaxed + pull * (anchor[i] - relaxed)
