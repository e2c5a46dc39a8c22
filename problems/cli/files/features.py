"""Telling the columns that hold measurements from ids, times, labels and text.

A column of numbers is left out only if its name and its values agree on what else it is.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Array

from .spelling import is_date, is_gap, is_quantity, tidy
from .table import Table, listed

TIME = "a time"

_SAMPLED_CELLS = 50
_MIN_RUN = 8  # Fewer values than this may rise by chance.
_MOSTLY = 0.9  # A log's clock may stall, jump or start again, but seldom.


def _whole(values: Array) -> bool:
    return bool(np.all(values == values.round()))


def _ordered(values: Array) -> bool:
    """Tell whether values run one way, or would rise in even steps if they were sorted."""
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    if not steps.any():
        return False
    even = np.isclose(gaps, np.median(gaps), rtol=0.1, atol=0) & (gaps > 0)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0), even.mean()) >= _MOSTLY)


def _counting(values: Array) -> bool:
    return _whole(values) and _ordered(values)


_PREFIX, _UNIT = r"(.*[ _.-])?", r"(\s*[\[(].*[\])]|[ _/](m?s|sec|min|h|utc))?"
_TIMES = (
    r"(?-i:t|ts)|.*time.*|date|epoch|zeit|(second|sec|minute|hour|year|day)s?|step|frame|sample"
)
# What a column is, the names that say so, and the test of its values.
_ROLES = [
    ("an id", rf"{_PREFIX}(id|uuid)|id[ _.-].*|(?-i:.*[a-z]I[Dd])|unnamed: \d+|#|", _whole),
    ("an id", rf"{_PREFIX}(idx|index|no\.?|nr\.?|number)|row|record|obs|(?-i:[ikn])", _counting),
    ("labels", rf"{_PREFIX}(labels?|class|cluster|group|truth)", _whole),
    (TIME, rf"(.*\.)?({_TIMES}){_UNIT}|", _ordered),
]


def left_out(table: Table) -> dict[int, str]:
    """Return the columns that are no features, each with the reason."""
    counts = table.cells.count().to_numpy()
    lone = table.cells[:1].notna().to_numpy()[0] & (counts == 1) & (len(table.cells) > 2)
    reasons = {}
    for column, name in enumerate(table.header or [None] * len(counts)):
        if not counts[column] or lone[column]:
            reasons[column] = "a single value" if lone[column] else "empty"
        elif not table.is_typed[column] and (kind := _kind_of_text(table.cells.iloc[:, column])):
            reasons[column] = kind
        elif roles := [] if name is None else _named_roles(name):
            values = table.values(column)
            values = values[np.isfinite(values)]
            if agreed := [role for role, _, agrees in roles if agrees(values)]:
                reasons[column] = agreed[-1]
        if column >= len(counts) - table.n_index and reasons.get(column) != TIME:
            reasons[column] = "the index"
    return reasons


def doubts(features: pd.DataFrame) -> list[str]:
    """Return notes on columns that count as features, but may be ids, times or labels."""
    names, top = features.columns, features.iloc[:_SAMPLED_CELLS].to_numpy()
    rising = (top[1:] > top[:-1]).all(axis=0) & (len(top) >= _MIN_RUN)
    whole = (top == top.round()).all(axis=0)
    codes = whole & ~rising & (np.ptp(top, axis=0) > 0) & (2 * whole.sum() < len(names))
    codes[1:-1] = False  # Ids and labels stand first or last.
    looks = {"rising like an id or a time": rising, "whole numbers like ids or labels": codes}
    found = {how: listed(list(names[columns])) for how, columns in looks.items()}
    return [
        f"Used as data, though {how}: {which}. To leave one out, pass --ignore."
        for how, which in found.items()
        if which
    ]


def _named_roles(name: str) -> list[tuple[str, str, Callable[[Array], bool]]]:
    return [role for role in _ROLES if re.fullmatch(role[1], name, re.I)]


def _kind_of_text(cells: "pd.Series[Any]") -> str | None:
    """Say what a column holds that is not all numbers, or None if it was meant as numbers."""
    if cells.dtype.kind in "cmM":
        return "complex" if cells.dtype.kind == "c" else TIME
    cells = cells.dropna()
    texts = [tidy(cell) for cell in cells.iloc[:: max(1, len(cells) // _SAMPLED_CELLS)]]
    texts = [text for text in texts if not is_gap(text)]
    if 2 * sum(map(is_quantity, texts)) >= len(texts):
        return None
    return TIME if 2 * sum(map(is_date, texts)) >= len(texts) else "text"
