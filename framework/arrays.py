"""Array types, and the check that every array from a user passes."""

from math import sqrt
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.integer[Any]]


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
    given = np.asarray(values)
    if given.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, not {given.dtype}.")
    array = np.array(given, np.float32 if given.dtype == np.float32 else np.float64, order="C")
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


def non_negative(values: ArrayLike, name: str) -> Array:
    """Return ``values`` as a float64 array, refusing any that is negative or not finite.

    Examples
    --------
    >>> non_negative(-2, "lam")
    Traceback (most recent call last):
    ValueError: lam must not be negative, but the least is -2.
    """
    array = finite_array(values, name).astype(np.float64, copy=False)
    if (array < 0).any():
        raise ValueError(f"{name} must not be negative, but the least is {array.min():g}.")
    return array


def flat(x: ArrayLike) -> Array:
    """View ``x`` as the contiguous float64 vector that kernels take, copying only if needed."""
    return np.ascontiguousarray(x, dtype=np.float64).reshape(-1)


def inner(x: Array, y: Array) -> float:
    """Inner product of flat arrays. BLAS would round it differently for each number of threads."""
    return float(np.einsum("i,i", x, y))


def norm(x: Array) -> float:
    """Euclidean norm of all entries."""
    entries = np.ravel(x)
    return sqrt(inner(entries, entries))


def ratio(numerator: float, denominator: float) -> float:
    """Divide two magnitudes, with 0 / 0 = 0 and x / 0 = ∞."""
    if denominator == 0:
        return 0.0 if numerator == 0 else np.inf
    return numerator / denominator
