"""Triangular solves with a Cholesky factor that is stored in supernodes.

Indices are unsigned in the inner loops: the test for negative ones would stop vectorisation.
"""

from typing import TypeAlias

import numpy as np

from ..arrays import Array, Indices
from ..threads import compiled

Layout: TypeAlias = tuple[Indices, Indices, Indices, Indices]
"""Each supernode's first column, and the starts of its values and its rows. Then the rows."""


@compiled
def substitute(
    layout: Layout, values: Array, order: Indices, right: Array, work: Array, solution: Array
) -> None:
    """Solve with L and then with Lᵀ, on each supernode's rows gathered into a dense vector."""
    first_columns, value_starts, row_starts, rows = layout
    n_supernodes, dense = len(first_columns) - 1, np.empty(len(order))
    for i in range(len(order)):
        for c in range(len(work)):
            work[c, i] = right[order[i], c]
    for step in range(2 * n_supernodes):
        forward = step < n_supernodes
        supernode = step if forward else 2 * n_supernodes - 1 - step
        width, at = first_columns[supernode + 1] - first_columns[supernode], row_starts[supernode]
        height = row_starts[supernode + 1] - at
        for c in range(len(work)):
            for i in range(height):
                dense[i] = work[c, rows[np.uintp(at + i)]]
            for k in range(width):
                j = k if forward else width - 1 - k
                column, known = np.uintp(value_starts[supernode] + j * height), dense[j]
                if forward:
                    dense[j] = known = known * values[column + np.uintp(j)]
                    for i in range(np.uintp(j + 1), np.uintp(height)):
                        dense[i] -= known * values[column + i]
                else:
                    for i in range(np.uintp(j + 1), np.uintp(height)):
                        known -= values[column + i] * dense[i]
                    dense[j] = known * values[column + np.uintp(j)]
            for i in range(height if forward else width):
                work[c, rows[np.uintp(at + i)]] = dense[i]
    for i in range(len(order)):
        for c in range(len(work)):
            solution[order[i], c] = work[c, i]
