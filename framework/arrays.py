"""Array types, and the check that every array from a user passes."""

from hashlib import sha256
from math import isfinite, prod, sqrt
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.integer[Any]]

# OpenBLAS shares a longer dot product among its threads.
_SERIAL_DOT = 10_000


def finite_array(values: ArrayLike, name: str, ndim: int | tuple[int, ...] | None = None) -> Array:
    """Return a contiguous floating-point copy of ``values``, or say what is wrong with them.

    Parameters
    ----------
    values : array_like
        Real numbers. float32 stays float32; everything else becomes float64.
    name : str
        What the error calls them.
    ndim : int or tuple of int, optional
        The permitted numbers of axes.

    Examples
    --------
    >>> finite_array([1.0, float("nan")], "y")
    Traceback (most recent call last):
    ValueError: y contains NaN at index 1. Remove or replace such values.
    """
    array = finite_numbers(values, name, ndim)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def finite_numbers(
    values: ArrayLike, name: str, ndim: int | tuple[int, ...] | None = None
) -> Array:
    """Do as `finite_array` does, but let complex numbers through."""
    if isinstance(values, float) and isfinite(values) and ndim is None:  # Most weights.
        return np.array(values)
    if is_masked(values):
        raise ValueError(f"{name} has masked entries. Remove or fill them.")
    given = np.asarray(values)
    if given.dtype.kind not in "biufcO":
        raise ValueError(f"{name} must hold real numbers, not {given.dtype}.")
    double = np.complex128 if given.dtype.kind == "c" else np.float64
    array = np.array(given, given.dtype if given.dtype.char in "fF" else double, order="C")
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    if allowed is not None and array.ndim not in allowed:
        expected = " or ".join(f"{count}-D" for count in allowed)
        raise ValueError(f"{name} must be {expected}, but has shape {array.shape}.")
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0])
        kind = "NaN" if np.isnan(array[index]) else "an infinite value"
        where = f" at index {', '.join(map(str, index))}" if index else ""
        raise ValueError(f"{name} contains {kind}{where}. Remove or replace such values.")
    return array


def is_masked(values: ArrayLike) -> bool:
    """Whether this is a masked array with any entry masked."""
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def non_negative(values: ArrayLike, name: str) -> Array:
    """Return ``values`` as a float64 array, refusing any that is negative or not finite.

    Examples
    --------
    >>> non_negative(-2, "lam")
    Traceback (most recent call last):
    ValueError: lam must not be negative, but the least is -2.
    """
    array = finite_array(values, name).astype(np.float64, copy=False)
    if np.count_nonzero(array < 0):
        raise ValueError(f"{name} must not be negative, but the least is {array.min():g}.")
    return array


def indices(values: ArrayLike, name: str, size: int | None = None) -> Indices:
    """Return a copy of a list of indices, refusing any that is not from 0 to ``size`` − 1."""
    given = np.asarray(values)
    if given.ndim != 1 or (given.dtype.kind not in "iu" and given.size):
        raise ValueError(f"{name} must be a list of integers, not {given.dtype} {given.shape}.")
    outside = given[(given < 0) | (given >= (np.inf if size is None else size))]
    if outside.size:
        allowed = "0 upwards" if size is None else f"0 to {size - 1}"
        raise ValueError(f"{name} has the index {outside[0]}, which is out of range: {allowed}.")
    return given.astype(np.intp)


def flat(x: ArrayLike) -> Array:
    """View ``x`` as the contiguous float64 vector that kernels take, copying only if needed.

    Examples
    --------
    >>> flat([[1, 2], [3, 4]])
    array([1., 2., 3., 4.])
    """
    array = np.asarray(x)
    if array.dtype.kind == "c":
        raise ValueError("By itself this takes real numbers. Use a Problem for complex ones.")
    return np.asarray(array, np.float64).ravel()


def unsigned(values: Indices) -> Indices:
    """View indices as unsigned, which spares a kernel the test for negative ones."""
    return values.view(np.uint32 if values.itemsize == 4 else np.uint64)


def as_pairs(x: ArrayLike) -> Array:
    """View complex numbers as a flat real vector, each real part followed by its imaginary part."""
    return np.ascontiguousarray(x, dtype=np.complex128).reshape(-1).view(np.float64)


def as_complex(pairs: ArrayLike) -> Array:
    """Undo `as_pairs`."""
    return flat(pairs).view(np.complex128)


def broadcast(values: Array, shape: tuple[int, ...], name: str) -> Array:
    """Return a value for each entry of ``shape``, flat: by NumPy's rules, or from a flat array."""
    if values.size == prod(shape) and (values.shape == shape or prod(shape[1:]) == 1):
        return values.ravel()
    if values.shape == (prod(shape),):
        return values
    try:
        spread = np.empty(shape, values.dtype)
        spread[...] = values
    except ValueError:
        raise ValueError(
            f"{name} has shape {values.shape}, which does not fit an array of shape {shape}."
        ) from None
    return spread.ravel()


def per_entry(values: Array, size: int) -> Array:
    """Repeat a value for each equal slice over ``size`` entries. A lone value stays alone.

    Examples
    --------
    >>> per_entry(np.array([1.0, 2.0]), 4)
    array([1., 1., 2., 2.])
    """
    return values if len(values) in (1, size) else values.repeat(size // len(values))


def largest_share(values: Array, limits: Array) -> float:
    """Return the largest value over its limit, among the entries whose limit is positive.

    Examples
    --------
    >>> largest_share(np.array([1.0, 3.0, 9.0]), np.array([2.0, 2.0, 0.0]))
    1.5
    """
    return float((values / np.where(limits > 0, limits, np.inf)).max(initial=0))


def digest(*arrays: Array) -> bytes:
    """Return a hash of the arrays' shapes, types and contents."""
    hashed = sha256()
    for array in arrays:
        hashed.update(f"{array.shape}{array.dtype.char}".encode())
        hashed.update(array.ravel().data)
    return hashed.digest()


def inner(x: Array, y: Array) -> float:
    """Inner product of flat arrays, on one thread so that its rounding is always the same."""
    return float(x.dot(y) if len(x) == len(y) <= _SERIAL_DOT else np.einsum("i,i", x, y))


def norm(x: Array) -> float:
    """Euclidean norm of all entries."""
    entries = np.asarray(x).ravel()
    return sqrt(inner(entries, entries))


def ratio(numerator: float, denominator: float) -> float:
    """Divide two magnitudes, with 0 / 0 = 0 and x / 0 = ∞."""
    if denominator == 0:
        return 0.0 if numerator == 0 else np.inf
    return numerator / denominator
