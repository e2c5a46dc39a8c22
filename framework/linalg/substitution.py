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
            if forward:
                _forward(values, value_starts[supernode], width, height, dense)
            else:
                _backward(values, value_starts[supernode], width, height, dense)
            for i in range(height if forward else width):
                work[c, rows[np.uintp(at + i)]] = dense[i]
    for i in range(len(order)):
        for c in range(len(work)):
            solution[order[i], c] = work[c, i]


@compiled
def _forward(values: Array, start: int, width: int, height: int, x: Array) -> None:
    """Eliminate four columns at a time, so that each pass over x does more work."""
    for first in range(0, width, 4):
        stop = min(first + 4, width)
        for j in range(first, stop):
            total = x[np.uintp(j)]
            for k in range(first, j):
                total -= values[np.uintp(start + k * height + j)] * x[np.uintp(k)]
            x[np.uintp(j)] = total * values[np.uintp(start + j * height + j)]
        a, b, c, d = _four_columns(start, height, first, stop)
        xa, xb = x[first], x[first + 1] if first + 1 < stop else 0.0
        xc, xd = (
            x[first + 2] if first + 2 < stop else 0.0,
            x[first + 3] if first + 3 < stop else 0.0,
        )
        for i in range(np.uintp(stop), np.uintp(height)):
            x[i] -= (
                xa * values[a + i] + xb * values[b + i] + xc * values[c + i] + xd * values[d + i]
            )


@compiled
def _backward(values: Array, start: int, width: int, height: int, x: Array) -> None:
    for first in range((width - 1) // 4 * 4, -1, -4):
        stop = min(first + 4, width)
        a, b, c, d = _four_columns(start, height, first, stop)
        sa = sb = sc = sd = 0.0
        for i in range(np.uintp(stop), np.uintp(height)):
            sa, sb = sa + values[a + i] * x[i], sb + values[b + i] * x[i]
            sc, sd = sc + values[c + i] * x[i], sd + values[d + i] * x[i]
        for j in range(stop - 1, first - 1, -1):
            total = x[np.uintp(j)] - (sa, sb, sc, sd)[j - first]
            for k in range(j + 1, stop):
                total -= values[np.uintp(start + j * height + k)] * x[np.uintp(k)]
            x[np.uintp(j)] = total * values[np.uintp(start + j * height + j)]


@compiled
def _four_columns(start: int, height: int, first: int, stop: int) -> tuple[np.uintp, ...]:
    """Locate the columns; past the supernode's last, repeat it."""
    return (
        np.uintp(start + height * first),
        np.uintp(start + height * min(first + 1, stop - 1)),
        np.uintp(start + height * min(first + 2, stop - 1)),
        np.uintp(start + height * min(first + 3, stop - 1)),
    )
