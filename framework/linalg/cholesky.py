"""Cholesky factorisation of a `Gram` matrix.

SciPy's sparse solver treats each entry of a block separately and repeats the analysis for each new
penalty, which makes it about ten times slower here.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..arrays import Array, Indices, flat
from ..operators.gram import Gram
from ..threads import compiled
from .pattern import Pattern
from .substitution import Layout, substitute

# Diagonal entries grow by this share, so that singular matrices factorise. A larger matrix only
# shortens a step; it does not move the solution.
_RIDGE = 5e-14
# Kernels return to Python this often, so that Ctrl-C is heard.
_PRODUCTS_PER_CALL = 1e9


def add_ridge(blocks: Array, scale: Array | float = 0.0) -> Array:
    """Enlarge in place diagonals that were rounded at ``scale``, and return the increments."""
    diagonals = np.einsum("nii->ni", blocks)
    size = np.abs(diagonals) + scale
    ridge = np.where(size > 0, _RIDGE * size, 1)
    diagonals += ridge
    return ridge


class DenseCholesky:
    """LAPACK's factorisation of a matrix that is a single block.

    The factor is inverted so that solves stay in NumPy's BLAS, as the operators' products do.
    Alternating with SciPy's, which has its own threads, is three times slower.
    """

    def __init__(self, gram: Gram) -> None:
        blocks = gram.blocks.copy()
        add_ridge(blocks)
        self.inverse = dtrtri(np.linalg.cholesky(blocks[0]).T, overwrite_c=True)[0]

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        return flat(self.inverse @ (self.inverse.T @ right.reshape(len(self.inverse), -1)))


class Panels:
    """Where each entry of a matrix with blocks of one size lies in the panels of its factor."""

    def __init__(self, pattern: Pattern, size: int) -> None:
        self.pattern, within = pattern, np.arange(size)
        widths, heights = np.diff(pattern.first_nodes), size * np.diff(pattern.row_starts)
        value_starts = np.concatenate([[0], np.cumsum(size * widths * heights)])
        rows = (size * pattern.rows[:, None] + within).astype(np.uint32).ravel()
        self.layout = size * pattern.first_nodes, value_starts, size * pattern.row_starts, rows
        self.order = (size * pattern.order[:, None] + within).ravel()

        panel = np.repeat(np.arange(len(widths)), widths)
        rank = np.arange(len(panel)) - pattern.first_nodes[panel]
        columns = value_starts[panel, None] + (size * rank[:, None] + within) * heights[panel, None]
        self.column_panels = np.repeat(panel, size)
        self.block_places = (columns + size * rank[:, None])[:, :, None] + within
        earlier, position = pattern.places.T
        self.pair_places = columns.take(earlier, axis=0) + size * position[:, None] + within

    def fit(self, gram: Gram) -> bool:
        """Whether this matrix has the structure that the panels were made for."""
        same_blocks = gram.blocks.shape == self.block_places.shape
        return same_blocks and np.array_equal(gram.pairs, self.pattern.pairs)


class SparseCholesky:
    """M = LLᵀ, with L stored column by column in dense panels and its diagonal inverted."""

    def __init__(self, gram: Gram, panels: Panels) -> None:
        self.panels, pattern, size = panels, panels.pattern, gram.block_size
        couplings, n_values = np.repeat(gram.couplings, size), panels.layout[1][-1]
        self.values = np.bincount(panels.pair_places.ravel(), couplings, n_values).astype(
            float, copy=False
        )
        blocks = gram.blocks.take(pattern.order, axis=0)
        floors = add_ridge(blocks).ravel()
        self.values[panels.block_places] = blocks
        calls = np.cumsum(pattern.products * size**3) // _PRODUCTS_PER_CALL
        for start, stop in pairwise([*np.flatnonzero(np.diff(calls, prepend=-1)), len(calls)]):
            _factorise(start, stop, panels.layout, panels.column_panels, floors, self.values)

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        columns = flat(right).reshape(len(self.panels.order), -1)
        solution, work = np.empty_like(columns), np.empty(columns.shape[::-1])
        substitute(self.panels.layout, self.values, self.panels.order, columns, work, solution)
        return solution.ravel()


@compiled
def _factorise(
    start: int, stop: int, layout: Layout, column_panels: Indices, floors: Array, values: Array
) -> None:
    """Factorise each panel, and subtract its outer product from the later ones."""
    first_columns, value_starts, row_starts, all_rows = layout
    relative = np.empty(len(floors), np.uint32)
    for panel in range(start, stop):
        first, rows = first_columns[panel], all_rows[row_starts[panel] : row_starts[panel + 1]]
        width, height = first_columns[panel + 1] - first, len(rows)
        below = np.empty((width, height - width))
        for j in range(width):
            column = value_starts[panel] + j * height
            for k in range(j):
                known = value_starts[panel] + k * height + j
                _add_multiple(values, column + j, -values[known], values, known, height - j)
            scale = 1 / np.sqrt(max(values[column + j], floors[first + j]))
            values[column + j] = scale
            for i in range(j + 1, height):
                values[np.uintp(column + i)] *= scale
            for i in range(height - width):
                below[j, i] = values[np.uintp(column + width + i)]
        if height == width:
            continue
        update, later, target = np.dot(below.T, below), rows[width:], -1
        for j in range(len(later)):
            if column_panels[later[j]] != target:
                target = column_panels[later[j]]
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
