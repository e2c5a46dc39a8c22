"""Telling the columns that hold measurements from ids, times, labels and text."""

import re

import numpy as np

from proxfuse import Array

from .spelling import is_date, is_gap, is_quantity, tidy
from .table import Table

_SAMPLED_CELLS = 50
_MIN_RUN = 8  # Fewer values than this may rise by chance.
_UNIT_SUFFIX = r"(\s*[\[(].*[\])]|[ _/](m?s|sec|min|h|utc))?"
_ROLES = {
    "an id": re.compile(
        r"(?i:(.*[ _.-])?(id|idx|index|uuid)|id[ _.-].*|unnamed: \d+|row|no\.?|nr\.?|#)"
        r"|.*[a-z]I[Dd]"
    ),
    "a time": re.compile(rf"(time|(date)?[ _]?time|time[ _]?stamp|date|epoch){_UNIT_SUFFIX}", re.I),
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
            reasons[column] = "a time"
        elif column in rising and _is_even(rising[column]) and not _COORDINATE.fullmatch(name):
            reasons[column] = "rises in even steps, like an index or a time"
    return reasons


def doubtful(table: Table, columns: list[int]) -> list[str]:
    """Return the names of those columns that rise like a time, yet count as features."""
    rising = _rising(table)
    return [table.names[column] for column in columns if column in rising]


def _kind_of_text(table: Table, column: int) -> str | None:
    """Say what a column holds that is not all numbers, or None if it was meant as numbers."""
    cells = table.cells.iloc[:, column].dropna()
    texts = [tidy(cell) for cell in cells.iloc[:: max(1, len(cells) // _SAMPLED_CELLS)]]
    texts = [text for text in texts if not is_gap(text)]
    if 2 * sum(map(is_quantity, texts)) >= len(texts):
        return None
    return "a time" if 2 * sum(map(is_date, texts)) >= len(texts) else "text"


def _rising(table: Table) -> dict[int, Array]:
    """Return the steps of each column that rises from every row to the next."""
    if len(table.cells) < _MIN_RUN:
        return {}
    typed = np.flatnonzero(table.is_typed)
    top = table.cells.iloc[:_MIN_RUN].iloc[:, typed].to_numpy(float, na_value=np.nan)
    with np.errstate(invalid="ignore"):
        steps = {
            int(column): np.diff(table.cells.iloc[:, column].to_numpy(float, na_value=np.nan))
            for column in typed[(np.diff(top, axis=0) > 0).all(axis=0)]
        }
    return {column: step for column, step in steps.items() if (step > 0).all()}


def _is_even(steps: Array) -> bool:
    return bool(np.ptp(steps) < 0.01 * steps.mean())  # Rounded times are not exactly even.
