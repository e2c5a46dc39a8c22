"""The norms of the rows of a flattened array."""

from collections.abc import Sized

import numpy as np

from .arrays import Array, flat
from .threads import compiled, in_chunks, unrolled


def row_norms(x: Array, width: int) -> Array:
    """Return the Euclidean norm of each ``width`` consecutive entries."""
    norms = np.empty(x.size // width)
    in_chunks(_row_norms, len(norms), flat(x), unrolled(width), norms, cost=2 * width)
    return norms


@compiled
def row_norm(x: Array, index: int, row: Sized) -> float:
    """Return the Euclidean norm of one row."""
    energy = 0.0
    for c in range(len(row)):
        energy += x[np.uintp(index * len(row) + c)] ** 2
    return float(np.sqrt(energy))


@compiled
def _row_norms(start: int, stop: int, x: Array, row: Sized, norms: Array) -> None:
    for index in range(max(start, 0), stop):
        norms[index] = row_norm(x, index, row)
