"""Telling the columns that hold measurements from ids, times, labels and text."""

import re

import numpy as np
import pandas as pd

from proxfuse import Array

from .spelling import is_date, is_gap, is_quantity, tidy
from .table import Table, listed

TIME, CLOCK = "a time", "rises in even steps, like an index or a time"

_SAMPLED_CELLS = 50
_MIN_RUN = 8  # Fewer values than this may rise by chance.
_UNIT_SUFFIX = r"(\s*[\[(].*[\])]|[ _/](m?s|sec|min|h|utc))?"
_ROLES = {
    "an id": re.compile(
        r"(?i:(.*[ _.-])?(id|idx|index|uuid)|id[ _.-].*|unnamed: \d+|row|no\.?|nr\.?|#)"
        r"|.*[a-z]I[Dd]"
    ),
    TIME: re.compile(rf"(time|(date)?[ _]?time|time[ _]?stamp|date|epoch){_UNIT_SUFFIX}", re.I),
    "labels": re.compile(r"(.*[ _.-])?(labels?|class|cluster|group|truth)", re.I),
}
# These names mean a time only above values that rise: t may as well be a temperature.
_MAYBE_TIME = re.compile(
    rf"(t|ts|.*time.*|seconds?|secs?|year|day|step|frame|sample){_UNIT_SUFFIX}", re.I
)
_COORDINATE = re.compile(r"[uxyz]_?\d*", re.I)


def left_out(table: Table) -> dict[int, str]:
    """Return the columns that are no features, each with the reason."""
    counts = table.cells.count().to_numpy()
    lone = table.cells.iloc[0].notna().to_numpy() & (counts == 1) & (len(table.cells) > 2)
    rising = _rising(table)
    reasons = {}
    for column, name in enumerate(table.header or [""] * len(counts)):
        if not counts[column]:
            reasons[column] = "empty"
        elif lone[column]:
            reasons[column] = "a single value"
        elif role := next((role for role, form in _ROLES.items() if form.fullmatch(name)), None):
            reasons[column] = role
        elif not table.is_typed[column] and (kind := _kind_of_text(table, column)):
            reasons[column] = kind
        elif table.header and not name:
            reasons[column] = "no name"
        elif column in rising and _MAYBE_TIME.fullmatch(name):
            reasons[column] = TIME
        elif column in rising and _is_clock(rising[column]) and not _COORDINATE.fullmatch(name):
            reasons[column] = CLOCK
    return reasons


def doubts(features: pd.DataFrame) -> list[str]:
    """Return notes on columns that count as features, but may be ids, times or labels."""
    names, top = features.columns, features.iloc[:_SAMPLED_CELLS].to_numpy()
    rising = np.isin(np.arange(len(names)), list(_rising(Table(features))))
    whole = (top == top.round()).all(axis=0)
    codes = whole & ~rising & (np.ptp(top, axis=0) > 0) & (2 * whole.sum() < len(names))
    codes[1:-1] = False  # Ids and labels stand first or last.
    looks = {"rising like an id or a time": rising, "whole numbers like ids or labels": codes}
    found = {how: listed(list(names[columns])) for how, columns in looks.items()}
    return [f"Used as data, though {how}: {which}." for how, which in found.items() if which]


def _kind_of_text(table: Table, column: int) -> str | None:
    """Say what a column holds that is not all numbers, or None if it was meant as numbers."""
    cells = table.cells.iloc[:, column].dropna()
    texts = [tidy(cell) for cell in cells.iloc[:: max(1, len(cells) // _SAMPLED_CELLS)]]
    texts = [text for text in texts if not is_gap(text)]
    if 2 * sum(map(is_quantity, texts)) >= len(texts):
        return None
    return TIME if 2 * sum(map(is_date, texts)) >= len(texts) else "text"


def _rising(table: Table) -> dict[int, Array]:
    """Return the values of each column that rises from every row to the next."""
    if len(table.cells) < _MIN_RUN:
        return {}
    typed = np.flatnonzero(table.is_typed)
    top = table.cells.iloc[:_MIN_RUN].iloc[:, typed].to_numpy(float, na_value=np.nan)
    candidates = {
        column: table.cells.iloc[:, column].to_numpy(float, na_value=np.nan)
        for column in typed[(top[1:] > top[:-1]).all(axis=0)].tolist()
    }
    return {n: values for n, values in candidates.items() if (values[1:] > values[:-1]).all()}


def _is_clock(values: Array) -> bool:
    if not 0 <= values[0] < values[-1] < np.inf:
        return False
    steps = np.diff(values)
    return bool(np.ptp(steps) < 0.01 * steps.mean())  # Rounded times are not exactly even.
