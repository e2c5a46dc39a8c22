"""Cholesky factorisation of a `Gram` matrix, a block at a time.

General sparse solvers treat each entry of a block separately and repeat the analysis for each new
penalty, which makes them about ten times slower here.
"""

from collections.abc import Sized

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ...arrays import Array, Indices, flat
from ...operators.gram import Gram
from ...threads import compiled, unrolled
from .pattern import Pattern

# Pivots are kept above this share of their diagonal entry, so that singular matrices factorise.
# That only enlarges the matrix, which shortens a step without moving the solution.
_LEAST_PIVOT = 1e-14
# Kernels return to Python this often, so that Ctrl-C is heard.
_PRODUCTS_PER_CALL = 5e8


class DenseCholesky:
    """LAPACK's factorisation of a matrix that is a single block."""

    def __init__(self, gram: Gram) -> None:
        matrix = gram.blocks[0].copy()
        diagonal = matrix.diagonal()
        np.fill_diagonal(matrix, np.where(diagonal > 0, diagonal * (1 + 10 * _LEAST_PIVOT), 1))
        self.factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        columns = right.reshape(len(self.factor[0]), -1)
        return flat(cho_solve(self.factor, columns, check_finite=False))


class BlockCholesky:
    """M = LLᵀ, with L stored by columns of blocks and its diagonal blocks inverted."""

    def __init__(self, gram: Gram, pattern: Pattern) -> None:
        self.pattern, self.size = pattern, gram.block_size
        n_nodes, area = gram.n_nodes, self.size**2
        self.inverses = flat(np.take(gram.blocks, pattern.order, axis=0))
        self.rows = np.empty(pattern.n_entries, np.uint32)
        self.blocks = np.empty(pattern.n_entries * area)
        matrix = pattern.earlier, pattern.row_starts, flat(gram.couplings[pattern.sorted_pairs])
        factor = pattern.column_starts, pattern.column_starts.copy(), self.rows, self.blocks
        walk = pattern.parent, *np.tile(np.arange(n_nodes, dtype=np.uint32), (3, 1))
        scratch = np.zeros(n_nodes * area), np.empty(area)
        # Nearly all the work is in the last rows, so the batches shrink towards the end.
        n_calls = 1 + int(pattern.n_products * area * self.size / _PRODUCTS_PER_CALL)
        stops = n_nodes - (np.geomspace(n_nodes + 1, 1, 4 * n_calls - 2) - 1).round().astype(int)
        for start, stop in zip(stops, stops[1:], strict=False):
            _factorise(
                start, stop, matrix, factor, self.inverses, walk, scratch, unrolled(self.size)
            )

    def solve(self, right: Array, n_given: int | None = None) -> Array:
        """Return M⁻¹ times a flat array, which may leave out the last nodes as zeros."""
        n_nodes = len(self.pattern.order)
        n_columns = right.size // ((n_given or n_nodes) * self.size)
        solution, work = np.empty(right.size), np.empty(n_nodes * self.size * n_columns)
        factor = self.pattern.column_starts, self.rows, self.blocks, self.inverses
        sizes = unrolled(self.size), unrolled(n_columns)
        _substitute(factor, self.pattern.order, flat(right), work, solution, *sizes)
        return solution


@compiled
def _factorise(
    start: int,
    stop: int,
    matrix: tuple[Indices, Indices, Array],
    factor: tuple[Indices, Indices, Indices, Array],
    diagonal: Array,
    walk: tuple[Indices, Indices, Indices, Indices],
    scratch: tuple[Array, Array],
    block: Sized,
) -> None:
    """Compute rows of L, each by a sparse triangular solve with the rows above it."""
    earlier, row_starts, couplings = matrix
    column_starts, column_ends, rows, blocks = factor
    parent, visited, path, reach = walk
    work, solved = scratch
    size = len(block)
    area = size * size
    floors = np.empty(size)
    for row in range(max(start, 0), stop):
        top = len(reach)
        for entry in range(row_starts[row], row_starts[row + 1]):
            node, depth = earlier[entry], 0
            for i in range(size):
                work[node * area + i * size + i] += couplings[entry]
            while visited[node] != row:
                visited[node], path[depth] = row, node
                node, depth = parent[node], depth + 1
            top -= depth
            for step in range(depth):
                reach[top + step] = path[step]
        own = row * area
        for i in range(size):
            entry = diagonal[own + i * size + i]
            floors[i] = _LEAST_PIVOT * entry if entry > 0 else 1.0
        for node in reach[top:]:
            solved[:] = 0
            _add_product(solved, 0, 1.0, diagonal, node * area, work, node * area, block, block)
            for i in range(area):
                work[node * area + i] = 0
            last = np.intp(column_ends[node])
            for i in range(size):
                for j in range(size):
                    blocks[last * area + i * size + j] = solved[j * size + i]
            for entry in range(np.intp(column_starts[node]), last):
                below = rows[np.uintp(entry)] * area
                _add_product(work, below, -1.0, blocks, entry * area, solved, 0, block, block)
            _add_product(diagonal, own, -1.0, blocks, last * area, solved, 0, block, block)
            rows[last], column_ends[node] = row, last + 1
        _invert_root(diagonal[own : own + area], floors)


@compiled
def _invert_root(block: Array, floors: Array) -> None:
    """Replace a symmetric block by the inverse of its lower Cholesky factor."""
    size = len(floors)
    for i in range(size):
        for j in range(i + 1):
            total = block[i * size + j]
            for k in range(j):
                total -= block[i * size + k] * block[j * size + k]
            if j < i:
                block[i * size + j], block[j * size + i] = total * block[j * size + j], 0.0
            else:
                block[i * size + i] = 1 / np.sqrt(max(total, floors[i]))
    for i in range(size):
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= block[i * size + k] * block[k * size + j]
            block[i * size + j] = total * block[i * size + i]


@compiled
def _substitute(
    factor: tuple[Indices, Indices, Array, Array],
    order: Indices,
    right: Array,
    work: Array,
    solution: Array,
    block: Sized,
    columns: Sized,
) -> None:
    """Solve with L and then with Lᵀ."""
    column_starts, rows, blocks, inverses = factor
    area, width = len(block) ** 2, len(block) * len(columns)
    known = np.empty(width)
    for node in range(len(order)):
        given = order[node] * width < len(right)
        for c in range(width):
            work[node * width + c] = right[np.uintp(order[node] * width + c)] if given else 0.0
    for node in range(len(order)):
        known[:] = 0
        _add_product(known, 0, 1.0, inverses, node * area, work, node * width, block, columns)
        for c in range(width):
            work[node * width + c] = known[c]
        for entry in range(np.intp(column_starts[node]), np.intp(column_starts[node + 1])):
            below = rows[np.uintp(entry)] * width
            _add_product(work, below, -1.0, blocks, entry * area, known, 0, block, columns)
    for node in range(len(order) - 1, -1, -1):
        for c in range(width):
            known[c], work[node * width + c] = work[node * width + c], 0.0
        for entry in range(np.intp(column_starts[node]), np.intp(column_starts[node + 1])):
            below = rows[np.uintp(entry)] * width
            _add_product(known, 0, -1.0, blocks, entry * area, work, below, block, columns, True)
        _add_product(work, node * width, 1.0, inverses, node * area, known, 0, block, columns, True)
        if order[node] * width < len(right):
            for c in range(width):
                solution[np.uintp(order[node] * width + c)] = work[node * width + c]


@compiled
def _add_product(
    out: Array,
    out_at: int,
    sign: float,
    left: Array,
    left_at: int,
    right: Array,
    right_at: int,
    block: Sized,
    columns: Sized,
    transpose: bool = False,
) -> None:
    """Add ± a square block, or its transpose, times another block. All lie in flat arrays."""
    size, n_columns = len(block), len(columns)
    for i in range(size):
        for j in range(n_columns):
            total = 0.0
            for k in range(size):
                place = k * size + i if transpose else i * size + k
                total += (
                    left[np.uintp(left_at + place)] * right[np.uintp(right_at + k * n_columns + j)]
                )
            out[np.uintp(out_at + i * n_columns + j)] += sign * total
