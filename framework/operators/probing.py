"""Reading an operator's matrix off its products, so that engines can use its structure."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, norm
from .base import Operator

# Primes, so that no stride of an array is likely to be a multiple of them all.
_PERIODS = (3, 5, 7, 11, 13, 31)
_MAX_DENSE_COLUMNS = 256
_MAX_DENSE_ENTRIES = 10_000_000
_SPARSE_SHARE = 0.2


def recover_matrix(operator: Operator) -> Any:
    """Return the matrix of a small operator or of a short stencil, and None for any other."""
    n_rows, n_columns = operator.shape
    # A comb takes two products for each step of its period, and a whole matrix one for each column.
    for period in (period for period in _PERIODS if 4 * period <= n_columns):
        matrix = _comb(operator, period)
        if matrix is not None and _agrees(matrix, operator):
            return matrix
    if n_columns <= _MAX_DENSE_COLUMNS and n_rows * n_columns <= _MAX_DENSE_ENTRIES:
        matrix = np.column_stack([operator.times(unit) for unit in np.eye(n_columns)])
        return sp.csr_array(matrix) if np.mean(matrix != 0) < _SPARSE_SHARE else matrix
    return None


def _agrees(matrix: Any, operator: Operator) -> bool:
    """Compare one product, in which a column of small entries counts as much as any other."""
    sizes = np.bincount(matrix.indices, np.abs(matrix.data), matrix.shape[1]).astype(float)
    sizes[sizes == 0] = 1e-8 * sizes.min(where=sizes > 0, initial=1.0)
    x = np.random.default_rng(0).standard_normal(len(sizes)) / sizes
    image = operator.times(x)
    return norm(matrix @ x - image) <= 1e-13 * norm(image)


def _comb(operator: Operator, period: int) -> Any:
    """Find the entries of every ``period``-th column at once, if no row has two of them.

    A comb of ones reads the entries' values; the same comb times the column numbers reads where
    they stand.
    """
    numbers = np.arange(operator.shape[1], dtype=np.float64)
    entries: list[tuple[Array, Array, Array]] = []
    for offset in range(period):
        comb = np.zeros_like(numbers)
        comb[offset::period] = 1
        values, moments = operator.times(comb), operator.times(comb * numbers)
        rows = np.flatnonzero(values)
        places = moments[rows] / values[rows]
        columns = np.rint(places).clip(0, len(numbers) - 1).astype(np.int32)
        if np.count_nonzero(moments) > len(rows) or (np.abs(places - columns) > 1e-6).any():
            return None
        entries.append((values[rows], rows.astype(np.int32), columns))
    data, *coordinates = map(np.concatenate, zip(*entries, strict=True))
    return sp.csr_array((data, coordinates), shape=operator.shape)
