"""From the timestamps of a log to evenly spaced samples."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from proxfuse import Array, Indices

# A step within this share of a whole number of sample times is on the grid. A log with more than
# this share of its steps off the grid has no sample time.
_JITTER = 0.25


class Grid(NamedTuple):
    """Evenly spaced samples.

    Attributes
    ----------
    stretches : list of ndarray
        The row of the log that holds each sample, or -1 where a gap skips one.
    dt : float or None
        The sample time, in seconds if the log has dates.
    repairs : Counter
        How often each thing was done.
    """

    stretches: list[Indices]
    dt: float | None
    repairs: Counter[str]


def sample_grid(u: Any, y: Any, table: Array) -> Grid:
    """Put the rows of ``table`` in the order of the times in the index of ``y`` or ``u``.

    Dates, durations, floats and named integers are times. Other integers are pandas' row numbers,
    which only show where rows were dropped.
    """
    indexes = [values.index for values in (y, u) if hasattr(values, "iloc")]
    timed = [(index, times) for index in indexes if (times := _times(index)) is not None]
    if len(timed) == 2 and not timed[0][0].equals(timed[1][0]):
        raise ValueError("u and y have different times in their index. Join them by u.align(y).")
    if timed and len(table) > 1:
        return _timed(timed[0][1], table)
    steps = np.ones(max(len(table) - 1, 0), int)
    if indexes and len(steps) and indexes[0].dtype.kind in "iu":
        labels = np.diff(np.asarray(indexes[0], np.int64))
        if labels.min() == 1 and np.mean(labels > 1) <= _JITTER:
            steps = labels
    return _with_gaps(np.arange(len(table)), steps, None, Counter())


def _times(index: Any) -> Array | None:
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    if index.inferred_type in ("string", "date", "datetime"):
        import pandas as pd

        dates = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True)
        index = dates if dates.notna().mean() > 1 - _JITTER else index
    if index.dtype.kind in "mM":
        return np.asarray((index - index.min()) / np.timedelta64(1, "s"), float)
    is_time = index.dtype.kind == "f" or (index.dtype.kind in "iu" and index.name is not None)
    return np.asarray(index - index.min(), float) if is_time else None


def _timed(times: Array, table: Array) -> Grid:
    rows = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    repairs = Counter({"Rows dropped for lack of a time": len(times) - len(rows)})
    repairs["Rows sorted by time"] = len(rows) * bool((np.diff(rows) < 0).any())
    values, is_repeat = np.nan_to_num(table[rows]), np.diff(times[rows]) == 0
    # Rows that share a time but differ cannot be ordered, as when clocks go back an hour.
    clashing = np.isin(
        times[rows], times[rows][1:][is_repeat & np.diff(values, axis=0).any(axis=1)]
    )
    if clashing.sum() >= _JITTER * len(rows) or is_repeat.all():
        raise ValueError(
            f"{clashing.sum():,} of {len(times):,} rows share their time with a different row. "
            "If the timestamps are coarser than the sampling, pass the values without them; if the "
            "log holds several experiments, pass a list."
        )
    kept = np.append(True, ~is_repeat) & ~clashing
    repairs["Rows dropped for a repeated time"] = int(np.sum(~kept))
    rows = rows[kept]
    steps = np.diff(times[rows])
    ratios = steps / np.quantile(steps, 0.5, method="lower")
    counts = np.rint(ratios.clip(max=2**53)).astype(np.int64)
    if np.mean((np.abs(ratios - counts) > _JITTER) | (counts == 0)) > _JITTER:
        low, high = np.quantile(steps, [0.1, 0.9])
        raise ValueError(
            f"The sampling is uneven: most steps in time lie between {low:.3g} and {high:.3g}, and "
            "are not multiples of one sample time. Resample the log, for example by "
            "log.resample(period).mean()."
        )
    return _with_gaps(rows, counts, float(f"{steps[counts == 1].mean():.9g}"), repairs)


def _with_gaps(rows: Indices, steps: Indices, dt: float | None, repairs: Counter[str]) -> Grid:
    """Fill gaps with -1, the shortest first, until the log has doubled; cut it at the others.

    A dead time can then reach across a short gap, and a long one takes no memory.
    """
    repairs["Gaps in time at which the record was split"] = int(np.sum(steps != 1))
    by_length = np.argsort(steps, kind="stable")
    is_cut = steps == 0
    is_cut[by_length] |= np.cumsum(np.maximum(steps[by_length] - 1, 0)) > len(rows)
    places = np.append(0, np.cumsum(np.where(is_cut, 1, steps)))[: len(rows)]
    samples = np.full(places.max(initial=-1) + 1, -1)
    samples[places] = rows
    return Grid(np.split(samples, places[1:][is_cut]), dt, repairs)
