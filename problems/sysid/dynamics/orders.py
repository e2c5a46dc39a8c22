"""The lag structures that a search may try."""

from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from proxfuse import finite_array

from ..lags import Lags, Variable
from .records import Records

# The orders tried when they are not given. No lag that comes from the data exceeds the last.
_ORDERS = (1, 2, 3, 4, 6, 8, 12, 20)
# Refinement takes time as the square of the parameters, and hinges multiply those by ten.
_MAX_COEFFICIENTS, _MAX_LINEAR_COEFFICIENTS = 100, 1000
# Orders that are not given add at most this many coefficients, each with this many samples.
_MOST_ADDED, _SAMPLES_PER_COEFFICIENT = 40, 10


def possible_lags(
    records: Records,
    na: int | None,
    nb: int | Sequence[int] | None,
    nk: int | Sequence[int],
    n_modes: int | None,
    switch_on: Sequence[Variable] | None,
) -> list[Lags]:
    """List, from the smallest, the structures that suit the arguments and the amount of data."""
    if na is not None:
        check_scalar(na, "na", Integral, min_val=0)
    delays = _for_each_input(nk, "nk", records)
    if nb is None:
        nbs = {tuple(min(n, max(_ORDERS[-1] + 1 - d, 1)) for d in delays) for n in _ORDERS}
    else:
        nbs = {_for_each_input(nb, "nb", records)}
    pairs = product(_ORDERS if na is None else [int(na)], sorted(nbs))
    grid = [Lags(*orders, delays, records.outputs, records.inputs) for orders in pairs]
    grid.sort(key=_n_coefficients)
    _check_size(grid[0], records, n_modes)
    if switch_on is not None:
        grid = _holding(switch_on, grid)
        _check_size(grid[0], records, n_modes)
    most = min(_n_coefficients(grid[0]) + _MOST_ADDED, _limit(n_modes))
    return grid[:1] + [
        lags
        for lags in grid[1:]
        if _n_coefficients(lags) <= most
        and _SAMPLES_PER_COEFFICIENT * (lags.n_regressors + 1) <= _usable(lags, records)
    ]


def _for_each_input(value: int | Sequence[int], name: str, records: Records) -> tuple[int, ...]:
    values = [value] * len(records.inputs) if np.ndim(value) == 0 else list(np.array(value, object))
    if len(values) != len(records.inputs):
        raise ValueError(f"{name} needs one entry for each of {list(records.inputs)}, or a number.")
    return tuple(int(check_scalar(entry, name, Integral, min_val=0)) for entry in values)


def _holding(switch_on: Sequence[Variable], grid: list[Lags]) -> list[Lags]:
    """Keep the structures whose regressors make up all the switching variables."""

    def is_variable(variable: object) -> bool:
        if isinstance(variable, Mapping):
            return bool(finite_array(list(variable.values()), "switch_on").any())
        return isinstance(variable, str)

    if not (np.iterable(switch_on) and len(switch_on) and all(map(is_variable, switch_on))):
        raise ValueError(
            "switch_on must hold names such as 'y[t-1]', or dicts from names to weights that are "
            f"not all zero, but is {switch_on!r}."
        )
    if kept := [lags for lags in grid if lags.weights(switch_on) is not None]:
        return kept
    raise ValueError(
        f"switch_on={switch_on!r} names something that is not a regressor. Choose among "
        f"{list(grid[-1].variables(1))}, or raise na or nb."
    )


def _n_coefficients(lags: Lags) -> int:
    return lags.n_regressors * len(lags.outputs)


def _limit(n_modes: int | None) -> int:
    return _MAX_LINEAR_COEFFICIENTS if n_modes == 1 else _MAX_COEFFICIENTS


def _usable(lags: Lags, records: Records) -> int:
    return sum(max(len(table) - lags.longest, 0) for table in records.tables)


def _check_size(lags: Lags, records: Records, n_modes: int | None) -> None:
    if lags.n_regressors == 0:
        raise ValueError("na and nb are both zero, which leaves no regressors.")
    if _n_coefficients(lags) > _limit(n_modes):
        raise ValueError(
            f"Each mode would have {_n_coefficients(lags)} coefficients, above the limit of "
            f"{_MAX_COEFFICIENTS} ({_MAX_LINEAR_COEFFICIENTS} with n_modes=1). Lower na or nb, or "
            "use fewer signals; samples belong in rows."
        )
    if _usable(lags, records) < (needed := 2 * (n_modes or 1) * (lags.n_regressors + 1)):
        raise ValueError(
            f"Too few samples: {n_modes or 1} × {lags.n_regressors + 1} coefficients need {needed} "
            f"after the first {lags.longest} of each experiment, but there are "
            f"{_usable(lags, records)}. Record more, or lower na, nb or n_modes."
        )
