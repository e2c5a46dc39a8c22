"""Users' arrays and data frames as named columns of numbers."""

from typing import Any

import numpy as np

from proxfuse import Array


def experiments(values: Any) -> list[Any]:
    """Split a list of arrays into experiments. Anything else, nested lists too, is one."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    return (
        list(values)
        if is_list and np.shape(values[0]) and hasattr(values[0], "shape")
        else [values]
    )


def signal_names(values: Any, what: str) -> tuple[str, ...]:
    """Return the names that pandas gives the columns, or else ``what`` with numbers."""
    return () if values is None else _own_names(values) or _numbered(what, _numbers(values, what))


def columns(values: Any, what: str, names: tuple[str, ...]) -> Array:
    """Return a column for each of ``names``, matched by name where the values have names."""
    given = _own_names(values)
    if len(given) > 1 and set(names) <= set(given):
        values = values.iloc[:, [given.index(name) for name in names]]
    array = _numbers(values, what)
    if len(given) > 1 and not set(names) <= set(given) and names != _numbered(what[0], array):
        missing = [name for name in names if name not in given]
        raise ValueError(f"{what} lacks the columns {missing}. It has {list(given)}.")
    if array.shape[1] != len(names):
        raise ValueError(
            f"{what} has shape {np.shape(values)}, but needs a row for each sample and a column "
            f"for each of {list(names)}."
        )
    return array


def _numbers(values: Any, what: str) -> Array:
    """Return a floating-point matrix, in which NaN stands for all that is not finite."""
    array = np.asarray(values)
    if array.dtype.kind == "O" and hasattr(values, "isna"):
        array = np.where(values.isna(), np.nan, array)
    if array.dtype.kind not in "biufO" or array.ndim not in (1, 2):
        raise ValueError(
            f"{what} must be a 1-D or 2-D array of real numbers, but has the type {array.dtype} "
            f"and the shape {array.shape}."
        )
    try:
        array = array.astype(np.float32 if array.dtype == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{what} holds something that is not a number ({error}). Times belong in the index, "
            "and pandas.to_numeric(errors='coerce') turns other text into missing values."
        ) from error
    array[~np.isfinite(array)] = np.nan
    return array[:, None] if array.ndim == 1 else array


def _own_names(values: Any) -> tuple[str, ...]:
    if not hasattr(values, "iloc"):
        return ()
    names = tuple(values.columns) if values.ndim == 2 else (values.name,)
    return names if all(isinstance(name, str) for name in names) else ()


def _numbered(stem: str, array: Array) -> tuple[str, ...]:
    count = array.shape[1]
    return (stem,) if count == 1 else tuple(f"{stem}{n}" for n in range(1, count + 1))
