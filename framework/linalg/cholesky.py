"""Cholesky factorisation of a `Gram` matrix.

SciPy's sparse solver treats each entry of a block separately and repeats the analysis for each new
penalty, which makes it about ten times slower here.
"""

from itertools import pairwise

import numpy as np

from ..arrays import Array, Indices, flat
from ..operators.gram import Gram
from ..threads import compiled
from .blocks import RIDGE, add_ridge
from .substitution import Layout, substitute
from .symbolic import Pattern

# Kernels return to Python this often, so that Ctrl-C is heard.
_PRODUCTS_PER_CALL = 1e9


class Supernodes:
    """Where each entry of a matrix with blocks of one size lies in the supernodes of its factor."""

    def __init__(self, pattern: Pattern, size: int) -> None:
        self.pattern, within = pattern, np.arange(size)
        widths, heights = np.diff(pattern.first_nodes), size * np.diff(pattern.row_starts)
        value_starts = np.concatenate([[0], np.cumsum(size * widths * heights)])
        rows = (size * pattern.rows[:, None] + within).astype(np.uint32).ravel()
        self.layout = size * pattern.first_nodes, value_starts, size * pattern.row_starts, rows
        self.order = (size * pattern.order[:, None] + within).ravel()

        supernode = np.repeat(np.arange(len(widths)), widths)
        rank = np.arange(len(supernode)) - pattern.first_nodes[supernode]
        columns = (
            value_starts[supernode, None]
            + (size * rank[:, None] + within) * heights[supernode, None]
        )
        self.owners = np.repeat(supernode, size)
        self.block_places = (columns + size * rank[:, None])[:, :, None] + within
        earlier, position = pattern.places.T
        self.pair_places = columns.take(earlier, axis=0) + size * position[:, None] + within


class SparseCholesky:
    """M = LLᵀ, with L stored column by column in supernodes and its diagonal inverted."""

    def __init__(self, gram: Gram, supernodes: Supernodes, ridge: float = RIDGE) -> None:
        self.supernodes, pattern, size = supernodes, supernodes.pattern, gram.block_size
        couplings, n_values = np.repeat(gram.couplings, size), supernodes.layout[1][-1]
        self.values = np.bincount(supernodes.pair_places.ravel(), couplings, n_values).astype(
            float, copy=False
        )
        blocks = gram.blocks.take(pattern.order, axis=0)
        floors = add_ridge(blocks, share=ridge).ravel()
        self.values[supernodes.block_places] = blocks
        calls = np.cumsum(pattern.products * size**3) // _PRODUCTS_PER_CALL
        for start, stop in pairwise([*np.flatnonzero(np.diff(calls, prepend=-1)), len(calls)]):
            _factorise(start, stop, supernodes.layout, supernodes.owners, floors, self.values)

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        columns = flat(right).reshape(len(self.supernodes.order), -1)
        solution, work = np.empty_like(columns), np.empty(columns.shape[::-1])
        substitute(
            self.supernodes.layout, self.values, self.supernodes.order, columns, work, solution
        )
        return solution.ravel()


@compiled
def _factorise(
    start: int, stop: int, layout: Layout, owners: Indices, floors: Array, values: Array
) -> None:
    """Factorise each supernode, and subtract its outer product from the later ones."""
    first_columns, value_starts, row_starts, all_rows = layout
    relative = np.empty(len(floors), np.uint32)
    for supernode in range(start, stop):
        first = first_columns[supernode]
        rows = all_rows[row_starts[supernode] : row_starts[supernode + 1]]
        width, height = first_columns[supernode + 1] - first, len(rows)
        below = np.empty((width, height - width))
        for j in range(width):
            column = value_starts[supernode] + j * height
            for k in range(j):
                known = value_starts[supernode] + k * height + j
                _add_multiple(values, column + j, -values[known], values, known, height - j)
            scale = 1 / np.sqrt(max(abs(values[column + j]), floors[first + j]))
            values[column + j] = scale
            for i in range(j + 1, height):
                values[np.uintp(column + i)] *= scale
            for i in range(height - width):
                below[j, i] = values[np.uintp(column + width + i)]
        if height == width:
            continue
        update, later, target = np.dot(below.T, below), rows[width:], -1
        for j in range(len(later)):
            if owners[later[j]] != target:
                target = owners[later[j]]
                position = row_starts[target]
                for i in range(j, len(later)):
                    while all_rows[np.uintp(position)] != later[np.uintp(i)]:
                        position += 1
                    relative[np.uintp(i)] = position - row_starts[target]
            target_height = row_starts[target + 1] - row_starts[target]
            column = value_starts[target] + (later[j] - first_columns[target]) * target_height
            for i in range(j, len(later)):
                values[np.uintp(column + relative[np.uintp(i)])] -= update[j, np.uintp(i)]


@compiled
def _add_multiple(out: Array, out_at: int, factor: float, x: Array, x_at: int, count: int) -> None:
    for i in range(count):
        out[np.uintp(out_at + i)] += factor * x[np.uintp(x_at + i)]
