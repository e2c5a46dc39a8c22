"""A plant's log, as it was recorded, turned into evenly spaced samples that a model can use."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from proxfuse import Array, Indices

from ..pipeline.scaling import Scaling
from .cleaning import drift, outliers
from .lags import Lags
from .sampling import sample_grid
from .signals import columns, experiments, signal_names

# Scaled signals are rounded to this grid. That erases the last bits, which differ between units
# and which a non-convex search would magnify.
_GRID = 2.0**-24
# Sample times that differ by less than this share are the same.
SAME_PERIOD = 0.05


class RecordWarning(UserWarning):
    """A record was repaired before it was used."""


@dataclass(frozen=True)
class Records:
    """One experiment or several, in the order of time.

    Attributes
    ----------
    table : ndarray of shape (n_samples, n_outputs + n_inputs)
        The outputs and then the inputs, with NaN where a value is missing or was rejected.
    ages : ndarray of shape (n_samples,)
        The samples since the experiment began, or since a long gap. No lag reaches further back.
    rows : ndarray of shape (n_samples,)
        The user's row of each sample, counted through the experiments; -1 within a gap.
    n_rows : int
    outputs, inputs : tuple of str
        The signals' names.
    dt : float or None
        The sample time, if the log has times; in seconds if it has dates.
    notes : tuple of str
        What was done to the log.

    Examples
    --------
    >>> records = Records.read(None, [1.0, 2.0, np.nan, 4.0, 5.0, 6.0])
    >>> records.usable(Lags(1, (), (), records.outputs, records.inputs))
    array([1, 4, 5])
    >>> records.notes
    ('Missing values of y that were left out: 1.',)
    """

    table: Array
    ages: Indices
    rows: Indices
    n_rows: int
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    dt: float | None
    notes: tuple[str, ...]

    @classmethod
    def read(cls, u: Any, y: Any, like: Lags | None = None) -> Self:
        """Read arrays or pandas objects, or lists with one for each experiment. ``u`` may be None.

        Times come from pandas' index. Names come from pandas too, or from the lags of a model.
        """
        ys = experiments(y)
        us = [None] * len(ys) if u is None else experiments(u)
        if len(us) != len(ys):
            raise ValueError(f"u holds {len(us)} experiments, but y holds {len(ys)}.")
        outputs = like.outputs if like else signal_names(ys[0], "y")
        inputs = like.inputs if like else signal_names(us[0], "u")
        if not outputs or len(set(outputs + inputs)) < len(outputs + inputs):
            raise ValueError(
                f"A record needs an output, and its signals need distinct names, but the outputs "
                f"are {list(outputs)} and the inputs are {list(inputs)}."
            )
        tables = [_side_by_side(*pair, inputs, outputs) for pair in zip(us, ys, strict=True)]
        grids = [sample_grid(*log) for log in zip(us, ys, tables, strict=True)]
        steps = [grid.dt for grid in grids if grid.dt is not None]
        if steps and not np.allclose(steps, steps[0], rtol=SAME_PERIOD, atol=0):
            raise ValueError(f"The experiments differ in sample time: {steps}. Resample them.")
        given, offsets = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
        stretches = [
            np.where(rows < 0, -1, rows + offset)
            for grid, offset in zip(grids, offsets, strict=False)
            for rows in grid.stretches
        ]
        rows = np.concatenate(stretches)
        table = np.where(rows[:, None] < 0, np.nan, given[rows])
        repairs = sum((grid.repairs for grid in grids), Counter[str]())
        for name, count in zip(outputs + inputs, np.isnan(given).sum(axis=0), strict=True):
            repairs[f"Missing values of {name} that were left out"] = count
        notes = tuple(f"{what}: {count:,}." for what, count in repairs.items() if count)
        ages = np.concatenate([np.arange(len(stretch)) for stretch in stretches])
        return cls(table, ages, rows, len(given), outputs, inputs, next(iter(steps), None), notes)

    def cleaned(self, despike: bool = True, detrend: bool = False) -> Self:
        """Reject spikes and sentinel values, remove drift, and warn of all that was done."""
        names, n_outputs = self.outputs + self.inputs, len(self.outputs)
        table, notes = self.table.copy(), list(self.notes)
        if len(table) and (empty := np.flatnonzero(np.isnan(table).all(axis=0))).size:
            raise ValueError(f"{names[empty[0]]} has no values. Leave it out.")
        if despike:
            rejected = outliers(table, n_outputs)
            table[rejected] = np.nan
            notes += [
                f"Spikes and sentinel values of {name} that were left out: {bad.sum():,}, from row "
                f"{self.rows[bad].min()} on. To keep them, pass despike=False."
                for name, bad in zip(names, rejected.T, strict=True)
                if bad.any()
            ]
        if notes:
            warnings.warn(" ".join(notes), RecordWarning, stacklevel=3)
        if detrend and len(table):
            table[:, :n_outputs] -= (removed := drift(table, n_outputs))
            notes += [
                f"Drift of {name} that was removed: a range of {size:.3g}."
                for name, size in zip(self.outputs, np.ptp(removed, axis=0), strict=True)
            ]
        return replace(self, table=table, notes=tuple(notes))

    def scaled(self) -> tuple[Self, Scaling]:
        """Return the records at unit variance, alike to the last bit in any units, and the map."""
        scaling = Scaling.fit(self.table)
        return replace(self, table=np.rint(scaling.apply(self.table) / _GRID) * _GRID), scaling

    def usable(self, lags: Lags) -> Indices:
        """Return the samples t at which y[t] and all of φ[t] are known."""
        samples, missing = np.flatnonzero(self.ages >= lags.longest), np.isnan(self.table)
        incomplete = np.asarray(missing.any(axis=0))
        for signal, lag in [(output, 0) for output in range(len(self.outputs))] + lags.terms:
            if incomplete[signal]:
                samples = samples[~missing[samples - lag, signal]]
        return samples

    def as_given(self, values: Array, samples: Indices, fill: float = np.nan) -> Array:
        """Put the values of some samples in the user's rows, and ``fill`` in the other rows."""
        result = np.full((self.n_rows + 1, *values.shape[1:]), fill, values.dtype)
        result[self.rows[samples]] = values
        return result[:-1]


def _side_by_side(u: Any, y: Any, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Array:
    y = columns(y, "y", outputs)
    u = columns(y[:, :0] if u is None else u, "u", inputs)
    if len(u) != len(y):
        raise ValueError(f"u has {len(u)} samples but y has {len(y)}. They must be as long.")
    return np.hstack([y, u])
