"""The lag structures that a search may try."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import product
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from proxfuse import Indices, finite_array

from .delays import dead_times
from .lags import Lags, Variable
from .records import Records

# The orders tried when they are not given.
ORDERS = (1, 2, 3, 4, 6, 8, 12, 20)
# Refinement takes time as the square of the parameters, and hinges multiply those by ten.
_MAX_COEFFICIENTS, _MAX_LINEAR_COEFFICIENTS = 100, 1000
# Orders that are not given leave this many samples for each coefficient of an output.
_SAMPLES_PER_COEFFICIENT = 10
# Dead times are found with these orders, unless others are given.
_DELAY_ORDER = 4


def possible_lags(
    records: Records,
    na: int | None,
    nb: int | Sequence[int] | None,
    nk: int | Sequence[int] | None,
    n_modes: int | None = None,
    switch_on: Sequence[Variable] | None = None,
) -> list[Lags]:
    """List, from the smallest, the structures that suit the arguments and the amount of data.

    Without ``nk``, each pair of orders comes with the dead times that the records show, and with
    delays of one.
    """
    names, n_inputs = (records.outputs, records.inputs), len(records.inputs)
    nas = ORDERS if na is None else [int(check_scalar(na, "na", Integral, min_val=0))]
    nbs = {(n,) * n_inputs for n in ORDERS} if nb is None else {_for_each_input(nb, "nb", records)}
    delays = [_for_each_input(1 if nk is None else nk, "nk", records)]
    _check_size(Lags(nas[0], min(nbs), delays[0], *names), records, n_modes)
    if nk is None:
        widths = (_DELAY_ORDER,) * n_inputs if nb is None else min(nbs)
        probe = Lags(max(nas[0], _DELAY_ORDER), widths, delays[0], *names)
        # No output is predicted across the start of an experiment.
        table = np.where(records.ages[:, None] > 0, records.scaled()[0].table, np.nan)
        delays.append(dead_times(table, probe))
    grid = [Lags(a, b, k, *names) for a, b, k in product(nas, sorted(nbs), dict.fromkeys(delays))]
    grid.sort(key=_n_coefficients)
    if switch_on is not None:
        grid = _holding(switch_on, grid)
        _check_size(grid[0], records, n_modes)
    # All structures are compared on the same samples, so none may lose half of them to gaps.
    least = len(records.usable(grid[0])) / 2
    return grid[:1] + [
        lags
        for lags in grid[1:]
        if _n_coefficients(lags) <= _limit(n_modes)
        and len(records.usable(lags)) >= max(least, _samples_needed(lags, grid[0]))
    ]


def common_samples(records: Records, grid: Sequence[Lags]) -> Indices:
    """Return the samples that every structure of ``grid`` can predict."""
    if not np.isnan(records.table).any():
        return records.usable(max(grid, key=lambda lags: lags.longest))
    return reduce(partial(np.intersect1d, assume_unique=True), map(records.usable, grid))


def _samples_needed(lags: Lags, smallest: Lags) -> int:
    is_larger = lags.n_regressors > smallest.n_regressors
    return (_SAMPLES_PER_COEFFICIENT if is_larger else 2) * (lags.n_regressors + 1)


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


def _check_size(lags: Lags, records: Records, n_modes: int | None) -> None:
    if lags.n_regressors == 0:
        raise ValueError("With na=0 and no lags of an input, there are no regressors.")
    if _n_coefficients(lags) > _limit(n_modes):
        raise ValueError(
            f"Each mode would have {_n_coefficients(lags)} coefficients, above the limit of "
            f"{_MAX_COEFFICIENTS} ({_MAX_LINEAR_COEFFICIENTS} with n_modes=1). Lower na or nb, or "
            "use fewer signals; samples belong in rows."
        )
    usable = len(records.usable(lags))
    if usable < (needed := 2 * (n_modes or 1) * (lags.n_regressors + 1)):
        raise ValueError(
            f"Too few samples: {n_modes or 1} × {lags.n_regressors + 1} coefficients need {needed} "
            f"whose {lags.longest} predecessors are known, but there are {usable}. "
            "Record more, or lower na, nb or n_modes."
        )
