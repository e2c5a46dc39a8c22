"""Adapting matrices, pylops operators and SciPy operators."""

from math import prod
from typing import Any, TypeAlias

import numpy as np
import pylops
import scipy.sparse as sp

from ..arrays import Array, finite_array, flat
from .base import Operator
from .check import check_operator
from .identity import Identity
from .matrix import Dense, Sparse
from .probing import recover_matrix

OperatorLike: TypeAlias = Any
"""A pylops or SciPy operator, a dense or sparse matrix, or None for the identity."""


class MatrixFree(Operator):
    """An operator that is known only by its products."""

    def __init__(self, operator: Any) -> None:
        self.operator = operator
        n_rows, n_columns = operator.shape
        super().__init__((n_columns,), tuple(getattr(operator, "dimsd", (n_rows,))))

    # Some operators write into their input, or return a view of it.
    def times(self, x: Array) -> Array:
        """Return Kx."""
        return flat(self.operator.matvec(x.copy()))

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return flat(self.operator.rmatvec(y.copy()))


def as_operator(operator: OperatorLike, shape: tuple[int, ...] | None = None) -> Operator:
    """Convert to an `Operator` that acts on an unknown of this shape, or say why it cannot."""
    if operator is None and shape is not None:
        return Identity(shape)
    adapted = operator if isinstance(operator, Operator) else _adapt(operator)
    if shape is None:
        return adapted
    adapted = adapted.for_shape(shape)
    dims = (
        getattr(adapted if isinstance(operator, Operator) else operator, "dims", ()) or adapted.dims
    )
    takes, has = (tuple(int(size) for size in sizes if size > 1) for sizes in (dims, shape))
    if adapted.shape[1] != prod(shape) or (len(takes) == len(has) and takes != has):
        raise ValueError(
            f"The operator takes shape {takes or (1,)}, but the unknown has shape {shape}."
        )
    return Identity(shape) if isinstance(adapted, Identity) else adapted


def _adapt(operator: Any) -> Operator:
    if isinstance(operator, pylops.Identity) and operator.shape[0] == operator.shape[1]:
        return Identity((operator.shape[0],))
    if isinstance(operator, pylops.MatrixMult):
        return _from_matrix(operator.A, operator.shape[1] // operator.A.shape[1])
    if not hasattr(operator, "matvec"):
        return _from_matrix(operator)
    check_operator(operator)
    free = MatrixFree(operator)
    matrix = recover_matrix(free)
    if matrix is None:
        return free
    return Sparse(matrix, dimsd=free.dimsd) if sp.issparse(matrix) else Dense(matrix)


def _from_matrix(matrix: Any, width: int = 1) -> Operator:
    if sp.issparse(matrix):
        finite_array(matrix.tocoo().data, "The matrix")
        return Sparse(sp.csr_array(matrix, dtype=np.float64, copy=True), width)
    return Dense(finite_array(matrix, "The matrix", ndim=2).astype(np.float64, copy=False), width)
