"""Adapting matrices, pylops operators and SciPy operators to an unknown, real or complex."""

from math import prod
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pylops
import scipy.sparse as sp

from ..arrays import Array, as_complex, as_pairs, finite_numbers, flat
from .base import Operator
from .check import check_operator, is_complex
from .identity import Identity
from .matrix import Dense, Matrix, Sparse
from .pairs import on_both_parts, real_form
from .probing import recover_matrix

OperatorLike: TypeAlias = Any
"""A pylops or SciPy operator, a matrix, a number, None, an unknown's name, or a dict by names."""

# A matrix with more entries than this is neither copied nor remembered.
LARGE = 2**18


class Adapted(NamedTuple):
    """An operator on real vectors. Complex output has a last axis of length two in ``dimsd``."""

    operator: Operator
    is_complex: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of Kx as the user sees it."""
        return tuple(self.operator.dimsd[: -1 if self.is_complex else None])


class MatrixFree(Operator):
    """An operator that is known only by its products."""

    def __init__(self, operator: Any, takes_complex: bool, gives_complex: bool) -> None:
        self.operator, self.takes_complex = operator, takes_complex
        self.gives_complex, (n_rows, n_columns) = gives_complex, operator.shape
        dimsd = tuple(int(size) for size in getattr(operator, "dimsd", (n_rows,)))
        super().__init__((n_columns,) + (2,) * takes_complex, dimsd + (2,) * gives_complex)

    # Some operators write into their input, or return a view of it.
    def times(self, x: Array) -> Array:
        """Return Kx."""
        image = self.operator.matvec((as_complex(x) if self.takes_complex else x).copy())
        return as_pairs(image) if self.gives_complex else flat(image)

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        back = self.operator.rmatvec((as_complex(y) if self.gives_complex else y).copy())
        return as_pairs(back) if self.takes_complex else flat(np.real(back))


def as_operator(
    operator: OperatorLike, shape: tuple[int, ...], on_complex: bool = False
) -> Adapted:
    """Convert to an `Operator` that acts on an unknown of this shape, or say why it cannot."""
    dims = getattr(operator, "dims", ())
    if isinstance(operator, pylops.Identity) and operator.shape == (prod(shape),) * 2:
        operator = None
    if operator is None or (isinstance(operator, int | float) and operator == 1):
        return Adapted(Identity(shape + (2,) * on_complex), on_complex)

    if isinstance(operator, Operator):
        fitted = operator.for_shape(shape)
        dims = fitted.dims
    elif isinstance(operator, Number):
        fitted = _from_matrix(operator * sp.eye_array(shape[0])).for_shape(shape)
    elif isinstance(operator, pylops.MatrixMult):
        width, dimsd = operator.shape[1] // operator.A.shape[1], tuple(map(int, operator.dimsd))
        fitted = _from_matrix(operator.A).widened(width, dimsd).for_shape(shape)
    elif hasattr(operator, "matvec"):
        check_operator(operator)
        if is_complex(operator, operator.matvec(np.ones(operator.shape[1]))):
            _check_shape(dims, operator.shape[1], shape)
            if on_complex and not getattr(operator, "clinear", True):
                raise ValueError("The operator takes real numbers. Give the problem dtype=float.")
            return Adapted(_with_matrix(MatrixFree(operator, on_complex, True)), True)
        fitted = _with_matrix(MatrixFree(operator, False, False)).for_shape(shape)
    else:
        fitted = _from_matrix(operator).for_shape(shape)

    _check_shape(dims, fitted.shape[1], shape)
    if isinstance(fitted, Matrix) and fitted.is_complex:
        return Adapted(real_form(fitted, on_complex), True)
    return Adapted(on_both_parts(fitted) if on_complex else fitted, on_complex)


def _check_shape(dims: tuple[int, ...], size: int, shape: tuple[int, ...]) -> None:
    takes, has = (tuple(int(n) for n in sizes if n > 1) for sizes in (dims or (size,), shape))
    if size != prod(shape) or (len(takes) == len(has) and takes != has):
        raise ValueError(
            f"The operator takes shape {takes or (1,)}, but the unknown has shape {shape}."
        )


def _with_matrix(free: MatrixFree) -> Operator:
    matrix = recover_matrix(free)
    if matrix is None:
        return free
    return (Sparse if sp.issparse(matrix) else Dense)(matrix, dimsd=free.dimsd)


def _from_matrix(matrix: Any) -> Matrix:
    if sp.issparse(matrix):
        kind, dtype = sp.csc_array if matrix.format == "csc" else sp.csr_array, _double(matrix)
        stored = kind(matrix, dtype=dtype, copy=matrix.nnz <= LARGE)
        if not np.isfinite(stored.data.sum()):
            finite_numbers(stored.data, "The matrix")
        return Sparse(stored)
    given = np.asanyarray(matrix)
    if given.dtype == object and not given.ndim:
        raise TypeError(
            f"A {type(matrix).__name__} is no operator. Give a matrix, a pylops or SciPy operator, "
            "or Differences(graph), after the function."
        )
    large = (
        type(given) is np.ndarray and given.size > LARGE and given.ndim == 2 and given.flags.forc
    )
    # A product is the quickest pass over the entries, and any NaN or infinity reaches its result.
    if large and given.dtype == float and np.isfinite(np.ones(len(given)) @ given).all():
        return Dense(given)
    checked = finite_numbers(given, "The matrix", ndim=2)
    return Dense(checked.astype(_double(checked), copy=False))


def _double(matrix: Any) -> type:
    return np.complex128 if matrix.dtype.kind == "c" else np.float64
