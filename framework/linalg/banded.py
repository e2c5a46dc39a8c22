"""The LDLᵀ factorisation of a `Gram` matrix whose entries lie in a narrow band.

Chains, filters and dynamics give such matrices. They need no analysis, and LAPACK's routines, which
call BLAS for each column, take several times as long on them.
"""

import numpy as np

from ..arrays import Array, Indices, flat
from ..operators.gram import Gram
from ..threads import compiled

MAX_BAND = 32
"""Beyond this many entries in a row of the band, supernodes are faster."""


class Band:
    """Where each entry of a matrix lies in the band, whose row j holds M[j:, j]."""

    def __init__(self, gram: Gram, position: Indices) -> None:
        size, within = gram.block_size, np.arange(gram.block_size)
        first, second = position.astype(np.intp).take(gram.pairs.T)
        distances = size * np.abs(first - second)
        self.width = max(int(distances.max()) + 1, size)
        self.places = (size * position.astype(np.intp)[:, None] + within).ravel()
        self.upper = np.triu_indices(size)
        columns = size * np.minimum(first, second)[:, None] + within
        own = self.places.reshape(-1, size)[:, self.upper[0]]
        self.slots = np.concatenate(
            [
                (self.width * own + self.upper[1] - self.upper[0]).ravel(),
                (self.width * columns + distances[:, None]).ravel(),
            ]
        )


class BandCholesky:
    """M = LDLᵀ, with 1 / D in the place of L's unit diagonal."""

    def __init__(self, gram: Gram, band: Band, ridge: float) -> None:
        self.places, self.width = band.places, band.width
        entries = [gram.blocks.ravel(), gram.couplings]
        if gram.block_size > 1:
            entries = [gram.blocks[:, *band.upper].ravel(), gram.couplings.repeat(gram.block_size)]
        # Empty rows at the end spare the kernels a test.
        length = (gram.order + band.width) * band.width
        self.values = np.bincount(band.slots, np.concatenate(entries), length)
        _factorise(self.values, band.width, ridge, np.empty(gram.order))

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        solution, work = np.empty(right.size), np.zeros(len(self.places) + self.width)
        _substitute(self.values, self.width, self.places, flat(right), work, solution)
        return solution


@compiled
def _factorise(values: Array, width: int, ridge: float, floors: Array) -> None:
    for j in range(len(floors)):
        floors[j] = ridge * values[j * width] if values[j * width] > 0 else 1.0
    for j in range(len(floors)):
        at = j * width
        scale = 1 / (abs(values[np.uintp(at)]) + floors[j])
        values[np.uintp(at)] = scale
        for i in range(1, width):
            factor = scale * values[np.uintp(at + i)]
            if factor:
                for k in range(width - i):
                    values[np.uintp(at + i * width + k)] -= factor * values[np.uintp(at + i + k)]
                values[np.uintp(at + i)] = factor


@compiled
def _substitute(
    values: Array, width: int, places: Indices, right: Array, work: Array, solution: Array
) -> None:
    order, n_columns = len(places), len(right) // len(places)
    for c in range(n_columns):
        for j in range(order):
            work[np.uintp(places[j])] = right[np.uintp(j * n_columns + c)]
        for j in range(order):
            known = work[j]
            for i in range(1, width):
                work[np.uintp(j + i)] -= known * values[np.uintp(j * width + i)]
        for j in range(order - 1, -1, -1):
            total = work[np.uintp(j)] * values[np.uintp(j * width)]
            for i in range(width - 1, 0, -1):
                total -= values[np.uintp(j * width + i)] * work[np.uintp(j + i)]
            work[np.uintp(j)] = total
        for j in range(order):
            solution[np.uintp(j * n_columns + c)] = work[np.uintp(places[j])]
