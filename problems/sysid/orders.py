"""The lag structures that a search may try."""

from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from proxfuse import finite_array

from .lags import Lags, Variable
from .records import Records

# The orders tried when they are not given. No lag that comes from the data exceeds the last.
_ORDERS = (1, 2, 3, 4, 6, 8, 12, 20)
# Refinement holds the square of about ten times this many numbers for each output.
MAX_COEFFICIENTS = 400
# An order that is not given needs this many samples for each coefficient, and this few of them.
_SAMPLES_PER_COEFFICIENT, _MOST_SEARCHED = 10, 40


def possible_lags(
    records: Records,
    na: int | None,
    nb: int | Sequence[int] | None,
    nk: int | Sequence[int],
    n_modes: int | None,
    switch_on: Sequence[Variable] | None,
) -> list[Lags]:
    """List, from the smallest, the structures that fit the arguments and the amount of data."""
    if na is not None:
        check_scalar(na, "na", Integral, min_val=0)
    n_outputs, delays = len(records.outputs), _for_each_input(nk, "nk", records)
    if nb is None:
        nbs = {tuple(min(n, max(_ORDERS[-1] + 1 - d, 1)) for d in delays) for n in _ORDERS}
    else:
        nbs = {_for_each_input(nb, "nb", records)}
    pairs = product(_ORDERS if na is None else [int(na)], sorted(nbs))
    grid = [Lags(*orders, delays, records.outputs, records.inputs) for orders in pairs]
    grid.sort(key=lambda lags: lags.n_regressors)
    _check_size(grid[0], records, n_modes or 1)
    if switch_on is not None:
        _check_variables(switch_on)
        known, grid = grid[-1], [lags for lags in grid if lags.weights(switch_on) is not None]
        if not grid:
            raise ValueError(
                f"switch_on={switch_on!r} names something that is not a regressor. Choose among "
                f"{list(known.variables(1))}, or raise na or nb."
            )
        _check_size(grid[0], records, n_modes or 1)
    return grid[:1] + [
        lags
        for lags in grid[1:]
        if lags.n_regressors * n_outputs
        <= max(_MOST_SEARCHED, 3 * grid[0].n_regressors * n_outputs)
        and _SAMPLES_PER_COEFFICIENT * (lags.n_regressors + 1) <= _usable(lags, records)
    ]


def _for_each_input(value: int | Sequence[int], name: str, records: Records) -> tuple[int, ...]:
    values = [value] * len(records.inputs) if np.ndim(value) == 0 else list(np.array(value, object))
    if len(values) != len(records.inputs):
        raise ValueError(f"{name} needs one entry for each of {list(records.inputs)}, or a number.")
    return tuple(int(check_scalar(entry, name, Integral, min_val=0)) for entry in values)


def _check_variables(switch_on: Sequence[Variable]) -> None:
    def is_variable(v: object) -> bool:
        if isinstance(v, Mapping):
            return bool(finite_array(list(v.values()), "switch_on").any())
        return isinstance(v, str)

    if not (np.iterable(switch_on) and len(switch_on) and all(map(is_variable, switch_on))):
        raise ValueError(
            "switch_on must hold names such as 'y[t-1]', or dicts from names to weights that are "
            f"not all zero, but is {switch_on!r}."
        )


def _usable(lags: Lags, records: Records) -> int:
    return sum(max(len(table) - lags.longest, 0) for table in records.tables)


def _check_size(lags: Lags, records: Records, n_modes: int) -> None:
    if lags.n_regressors == 0:
        raise ValueError("na and nb are both zero, which leaves no regressors.")
    if (count := lags.n_regressors * len(lags.outputs)) > MAX_COEFFICIENTS:
        raise ValueError(
            f"Each mode would have {count} coefficients, above the limit of {MAX_COEFFICIENTS}. "
            "Lower na or nb, or use fewer signals; samples belong in rows."
        )
    if _usable(lags, records) < (needed := 2 * n_modes * (lags.n_regressors + 1)):
        raise ValueError(
            f"Too few samples: {lags.n_regressors} regressors need {needed} samples after the first "
            f"{lags.longest} of each experiment, but there are {_usable(lags, records)}."
        )
