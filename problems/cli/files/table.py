"""A table as it was read, and turning its columns into numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from proxfuse import Array

from .layout import Layout
from .spelling import GAPS, is_gap, is_quantity, parse_number, tidy

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.I)
_LISTED_NAMES = 12


@dataclass(frozen=True)
class Table:
    """Cells with a sample in each row.

    The index and the columns of ``cells`` hold the file's own row and column numbers, so that an
    error can point into the file. ``header`` is None if the file names no columns.
    """

    cells: pd.DataFrame
    header: list[str] | None = None
    decimal: str = "."
    transposed: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, header: list[str] | None = None) -> Self:
        """Wrap values that are stored with their types, in which every row is a sample."""
        if frame.empty:
            raise ValueError("The table has no samples.")
        return cls(_numbered(frame, 0), header)

    @classmethod
    def from_body(cls, body: pd.DataFrame, layout: Layout, decimal: str) -> Self:
        """Wrap the rows below a header, without the empty rows and the empty, unnamed columns."""
        cells, notes = _numbered(body, layout.start), list(layout.notes)
        names = [*(layout.names or []), *[""] * cells.shape[1]][: cells.shape[1]]
        filled = cells.notna().to_numpy()
        if not filled.any():
            raise ValueError("The table has no samples.")
        rows, columns = np.any(filled, axis=1), np.any(filled, axis=0) | np.array(names, bool)
        if n_empty := np.sum(~np.trim_zeros(rows, "b")):
            notes.append(f"Empty rows skipped: {n_empty}.")
        cells = cells.loc[rows, columns]
        if _TOTAL.fullmatch(word := tidy(cells.iloc[-1, 0])):
            raise ValueError(f"Row {cells.index[-1]} ({word!r}) is not a sample. Delete it.")
        header = [name for name, kept in zip(names, columns, strict=True) if kept]
        return cls(cells, None if layout.names is None else header, decimal, notes=notes)

    @cached_property
    def names(self) -> list[str]:
        """A different name for each column."""
        names: dict[str, None] = {}
        for position, given in enumerate(self.header or [""] * self.cells.shape[1], 1):
            name = given or f"column{position}"
            while name in names:
                name = f"{name}_{position}"
            names[name] = None
        return list(names)

    @cached_property
    def is_typed(self) -> Array:
        """Whether each column was stored or parsed as real numbers throughout."""
        return np.array([dtype.kind in "iuf" for dtype in self.cells.dtypes])

    def find(self, key: str) -> list[int]:
        """Return the columns with this name, position or range of positions, if any."""
        if key in self._positions:
            return [self._positions[key]]
        if alike := [n for n, name in enumerate(self.names) if _fold(name) == _fold(key)]:
            return alike if len(alike) == 1 else []
        if span := re.fullmatch(r"(\d+)(?:[-:](\d+))?", key):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(self.names):
                return list(range(first - 1, last))
        return []

    def numbers(self, columns: list[int], gaps: bool = False) -> pd.DataFrame:
        """Return the columns as finite numbers, or with NaN for missing values if ``gaps``."""
        chosen = self.cells.iloc[:, columns]
        dtype = np.float32 if all(kind == np.float32 for kind in chosen.dtypes) else np.float64
        typed = self.is_typed[columns]
        values = np.empty(chosen.shape, dtype)
        values[:, typed] = chosen.loc[:, typed].to_numpy(dtype, na_value=np.nan)
        for place in np.flatnonzero(~typed).tolist():
            values[:, place] = self._parse_column(chosen.iloc[:, place])
        bad = np.isinf(values) if gaps else ~np.isfinite(values)
        if bad.any():
            row, place = divmod(int(bad.argmax()), len(columns))
            others = f" Cells like it: {bad.sum()}." if bad.sum() > 1 else ""
            raise ValueError(self._complaint(row, columns[place], values[row, place]) + others)
        return pd.DataFrame(values, columns=[self.names[n] for n in columns], copy=False)

    def transpose(self, samples: list[int]) -> Self:
        """Make a sample of each of these columns. A first column of text names the features."""
        labelled = 0 not in samples and not self.is_typed[0]
        header = [tidy(cell) for cell in self.cells.iloc[:, 0]] if labelled else None
        return replace(self, cells=self.cells.iloc[:, samples].T, header=header, transposed=True)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def _parse_column(self, cells: "pd.Series[Any]") -> Array:
        if self.decimal == "." and pd.api.types.is_string_dtype(cells):
            with suppress(ValueError):  # Mostly, only words like NaN kept pandas from parsing.
                return cells.mask(cells.str.lower().isin(GAPS)).astype(float).to_numpy()
        return np.array([self._parse(cell) for cell in cells.tolist()])

    def _parse(self, cell: object) -> float:
        """Return a cell's number: NaN for a gap, and infinity for text that is no number."""
        if isinstance(cell, int | float):
            return cell
        text = "" if cell is None or cell is pd.NA else tidy(cell)
        number = np.nan if is_gap(text) else parse_number(text, self.decimal)
        return np.inf if number is None else number

    def _complaint(self, row: int, column: int, value: float) -> str:
        at = (self.cells.index[row], self.cells.columns[column])
        name = f" ({self.names[column]})" if self.header else ""
        place = "Row {}, column {}".format(*(at[::-1] if self.transposed else at)) + name
        cell = self.cells.iloc[row, column]
        if np.isnan(value):
            found = repr(cell) if isinstance(cell, str) else "the cell is empty or NaN"
            return f"{place}: a value is missing ({found}). Fill it in, or delete the sample."
        remedy = "Correct it, or choose other columns."
        if row == 0 and isinstance(cell, str) and not (is_quantity(tidy(cell)) and self.header):
            remedy += f" If this row holds the column names, pass --header {at[self.transposed]}."
        return f"{place}: {str(cell)!r} is not a finite number. {remedy}"


def listed(names: list[str]) -> str:
    """Join names for a message, cutting a long list short."""
    rest = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _numbered(frame: pd.DataFrame, rows_above: int) -> pd.DataFrame:
    rows = pd.RangeIndex(rows_above + 1, rows_above + 1 + len(frame))
    return frame.set_axis(rows).set_axis(pd.RangeIndex(1, frame.shape[1] + 1), axis=1)


def _fold(name: str) -> str:
    return tidy(name).casefold()
