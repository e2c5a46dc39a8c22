"""The inverse of a dense matrix M = Σ KᵢᵀWᵢKᵢ, accurate even where forming M loses directions."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..arrays import Array, flat
from ..operators.base import Operator
from ..operators.gram import Gram

# With a unit diagonal, rounding hides the eigenvalues of M below this.
_RESOLUTION = 5e-14
# The second pass takes a product with each K for each column.
_MAX_SECOND_PASS = 500
# SciPy inverts a triangle of this side without waking its own threads.
_SERIAL_TRIANGLE = 64


def dense_inverse(
    gram: Gram, parts: Sequence[tuple[Operator, Array]] = ()
) -> Callable[[Array], Array]:
    """Return the product with the inverse of a `Gram` that is a single block.

    Forming M squares the condition number of the Kᵢ. Where the Cholesky factor shows that this
    has cost most digits, M is formed again from products with the ``parts``, in the basis that the
    factor whitens, as in shifted CholeskyQR. Directions that are null even there get a small ridge.

    The factor is inverted so that solves stay in NumPy's BLAS, as the operators' products do.
    Alternating with SciPy's, which has its own threads, is three times slower.
    """
    diagonal = np.diagonal(gram.blocks[0])
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    basis = whitening(gram.blocks[0] / lengths / lengths[:, None])
    is_accurate = np.abs(basis).max() ** 2 * _RESOLUTION < 1e-4
    basis /= lengths[:, None]
    if parts and not is_accurate and len(basis) <= _MAX_SECOND_PASS:
        roots = np.array([_root_times(parts, column) for column in basis.T])
        values, vectors = np.linalg.eigh(roots @ roots.T)
        basis = basis @ vectors / np.sqrt(np.where(values > 20 * _RESOLUTION, values, 1))
    return lambda right: flat(basis @ (basis.T @ right.reshape(len(basis), -1)))


def whitening(matrix: Array) -> Array:
    """Return B with BᵀMB = I, for M plus the least ridge that lets it factorise."""
    for ridge in _RESOLUTION * 100.0 ** np.arange(8):
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(matrix + ridge * np.eye(len(matrix)))
            return _invert_upper(factor.T)
    return np.full_like(matrix, np.nan)


def _invert_upper(triangle: Array) -> Array:
    """Invert an upper triangle in place, by halves, so that large products stay in NumPy's BLAS."""
    half = len(triangle) // 2
    if len(triangle) <= _SERIAL_TRIANGLE:
        triangle[:] = dtrtri(triangle)[0]
    else:
        first, last = _invert_upper(triangle[:half, :half]), _invert_upper(triangle[half:, half:])
        triangle[:half, half:] = -first @ triangle[:half, half:] @ last
    return triangle


def _root_times(parts: Sequence[tuple[Operator, Array]], column: Array) -> Array:
    """Stack the √W·K·x, for an x whose first column is given and whose others are zero."""
    x = np.zeros((len(column), parts[0][0].shape[1] // len(column)))
    x[:, 0] = column
    images = (op.times(x.ravel()).reshape(len(w), -1) * np.sqrt(w)[:, None] for op, w in parts)
    return np.concatenate([image.ravel() for image in images])
