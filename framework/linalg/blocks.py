"""Small dense blocks, one for each node: their inverses, and solves with them."""

from collections.abc import Sized
from typing import Any

import numpy as np

from ..arrays import Array, Indices, flat, unsigned
from ..threads import compiled, in_chunks, unrolled

RIDGE = 5e-14
"""Diagonal entries grow by this share, so that singular matrices factorise. A larger matrix only
shortens a step; it does not move the solution."""


def add_ridge(blocks: Array, scale: Array | float = 0.0, share: float = RIDGE) -> Array:
    """Enlarge in place diagonals that were rounded at ``scale``, and return the increments."""
    diagonals = np.einsum("nii->ni", blocks)
    size = np.abs(diagonals) + scale
    ridge = np.where(size > 0, share * size, 1)
    diagonals += ridge
    return ridge


class BlockInverse:
    """The inverse of a block-diagonal B that may be singular, and was rounded at ``scale``."""

    def __init__(self, blocks: Array, scale: Array | float = 0.0) -> None:
        self.inverses, size = blocks.copy(), blocks.shape[1]
        floors = add_ridge(self.inverses, scale)
        if size == 1:
            np.reciprocal(self.inverses, out=self.inverses)
        else:
            in_chunks(_invert, len(blocks), self.inverses, floors, cost=size**3)

    def solve(self, right: Array) -> Array:
        """Return B⁻¹ times a flat array."""
        if self.inverses.shape[1] == 1:
            return flat(right.reshape(len(self.inverses), -1) * self.inverses[:, 0])
        return self.solve_less(right, None, right)

    def solve_less(self, right: Array, matrix: Any, x: Array) -> Array:
        """Return B⁻¹(right − Ax), for a CSR matrix A with a row for each node."""
        out, right, cost = np.zeros(right.size), flat(right), right.size * self.inverses.shape[1]
        n_nodes = len(self.inverses)
        in_chunks(self.substitute, n_nodes, right, matrix, flat(x), out, cost=cost // n_nodes)
        return out

    def substitute(
        self, start: int, stop: int, right: Array, matrix: Any, x: Array, out: Array
    ) -> None:
        """Add B⁻¹(right − Ax) to ``out``, node by node from ``start`` up or down to ``stop``.

        If ``out`` is x and A is triangular, this solves with B + A.
        """
        n_nodes, size, _ = self.inverses.shape
        links: tuple[Indices, Indices, Array] = _NO_LINKS
        if matrix is not None:
            links = unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data
        shape = unrolled(size), unrolled(right.size // (n_nodes * size))
        _substitute(start, stop, self.inverses.ravel(), right, links, x, *shape, out)


_NO_LINKS = np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0)


@compiled
def _invert(start: int, stop: int, blocks: Array, floors: Array) -> None:
    """Invert in place by Gauss-Jordan elimination, which needs no pivoting on these matrices."""
    size = blocks.shape[1]
    for n in range(max(start, 0), stop):
        for k in range(size):
            pivot = 1 / max(blocks[n, k, k], floors[n, k])
            blocks[n, k, k] = 1
            for j in range(size):
                blocks[n, k, j] *= pivot
            for i in range(size):
                if i != k:
                    factor, blocks[n, i, k] = blocks[n, i, k], 0
                    for j in range(size):
                        blocks[n, i, j] -= factor * blocks[n, k, j]


@compiled
def _substitute(
    start: int,
    stop: int,
    inverses: Array,
    right: Array,
    links: tuple[Indices, Indices, Array],
    x: Array,
    block: Sized,
    columns: Sized,
    out: Array,
) -> None:
    (offsets, others, values), size, n_columns = links, len(block), len(columns)
    width = size * n_columns
    given = np.empty(width)
    for step in range(abs(stop - start)):
        node = start + step if start < stop else start - 1 - step
        for c in range(width):
            given[c] = right[np.uintp(node * width + c)]
        if len(offsets):
            for entry in range(offsets[np.uintp(node)], offsets[np.uintp(node + 1)]):
                value, first = values[entry], others[entry] * width
                for c in range(width):
                    given[c] -= value * x[np.uintp(first + c)]
        for i in range(size):
            for column in range(n_columns):
                total = 0.0
                for k in range(size):
                    factor = inverses[np.uintp((node * size + i) * size + k)]
                    total += factor * given[k * n_columns + column]
                out[np.uintp(node * width + i * n_columns + column)] += total
