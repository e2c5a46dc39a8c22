"""Turning a table's column of times into the index of a log."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .table import Table

_HOUR = r"\d+:\d\d(:\d\d([.,]\d+)?)?"
_DAY = 86_400.0
_READABLE = 0.9  # The share of the cells that must be times.


def clock_part(table: Table, column: int) -> str:
    """Say whether a column of times holds a number, an hour of the day, or a date."""
    first = str(table.cells.iloc[:, column].dropna().iloc[0]).strip()
    return "number" if table.is_typed[column] else "hour" if re.match(_HOUR, first) else "date"


def time_index(table: Table, columns: list[int]) -> "pd.Index[Any]":
    """Read numbers, dates or times of day. Several columns, like a date and an hour, are joined."""
    name, cells = " ".join(table.names[n] for n in columns), table.cells.iloc[:, columns]
    if len(columns) == 1 and cells.dtypes.iloc[0].kind in "mM":
        return pd.Index(cells.iloc[:, 0].to_numpy(), name=name)
    if len(columns) == 1 and np.isfinite(values := table.values(columns[0])).mean() > _READABLE:
        return pd.Index(np.where(np.isfinite(values), values, np.nan), name=name)
    text = cells.iloc[:, 0].astype(str).str.cat(cells.iloc[:, 1:].astype(str), sep=" ").str.strip()
    if text.str.fullmatch(_HOUR).mean() > _READABLE:
        full = text.str.replace(",", ".").str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        seconds = pd.to_timedelta(full, errors="coerce").dt.total_seconds().to_numpy(copy=True)
        known = np.isfinite(seconds)
        seconds[known] = np.unwrap(seconds[known], period=_DAY)  # The log may pass midnight.
        return pd.Index(seconds, name=name)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        readings = [
            pd.DatetimeIndex(pd.to_datetime(text, errors="coerce", utc=True, **how), name=name)
            for how in ({"format": "ISO8601"}, {"dayfirst": True}, {"dayfirst": False})
        ]
    # Taking days for months makes a log leap through the year.
    best = min(readings, key=lambda dates: (np.sum(dates.isna()), dates.max() - dates.min()))
    if np.mean(best.notna()) <= _READABLE:
        raise ValueError(
            f"{name} holds {text[best.isna()].iloc[0]!r}, which is not a time. Name the column of "
            "times with --time, or pass --time none."
        )
    return best.tz_localize(None)
