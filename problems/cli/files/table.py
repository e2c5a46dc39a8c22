"""A table as it was read, and turning its columns into numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow

from proxfuse import Array

from .layout import Layout
from .spelling import GAPS, UNCALCULATED, is_date, is_gap, is_quantity, parse_number, tidy

MAX_BYTES = 4 * 2**30  # A million samples of 200 features, written out as text.

_STATISTICS = r"mean|average|avg|median|min(imum)?|maximum|std\.?( ?dev\.?)?"
_SUMMARY = rf"(?i)\s*((grand |sub)?totals?|sum|{_STATISTICS})( \(.*\))?:?\s*"
_LISTED_NAMES = 12


def check_size(n_bytes: int) -> None:
    """Refuse data past the limit before it is loaded."""
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"The data take {n_bytes / 2**30:.1f} GiB, and commands load at most "
            f"{MAX_BYTES / 2**30:g} GiB. cluster, pursue and predict read more from Parquet."
        )


@dataclass(frozen=True)
class Part:
    """A sheet or a variable: how many numbers it has, how to read it, and a vector's length."""

    size: int
    read: Callable[[], "Table"]
    length: int = 0


@dataclass(frozen=True)
class Table:
    """Cells with a sample in each row.

    The index and the columns of ``cells`` hold the file's own row and column numbers, so that an
    error can point into the file. ``header`` is None if the file names no columns. ``reread``
    gives the rows below the header unparsed, if parsing may have changed them. The last
    ``n_index`` columns were a data frame's index.
    """

    cells: pd.DataFrame
    header: list[str] | None = None
    decimal: str = "."
    transposed: bool = False
    notes: list[str] = field(default_factory=list)
    reread: Callable[..., pd.DataFrame] | None = None
    n_index: int = 0

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, header: list[str] | None = None, rows_above: int = 0
    ) -> Self:
        """Wrap values that are stored with their types, in which every row is a sample."""
        if frame.empty:
            raise ValueError("The table has no samples.")
        return cls(_numbered(frame, rows_above), header)

    @classmethod
    def from_body(
        cls, body: pd.DataFrame, layout: Layout, decimal: str, reread: Callable[..., pd.DataFrame]
    ) -> Self:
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
        while _is_footnote(cells.iloc[-1]) and len(cells) > 1:
            notes.append(f"Row {cells.index[-1]} was read as a footnote, not as a sample.")
            cells = cells.iloc[:-1]
        _refuse_summaries(cells)
        header = [name for name, kept in zip(names, columns, strict=True) if kept]
        return cls(
            cells,
            None if layout.names is None else header,
            decimal,
            notes=notes,
            reread=lambda columns: _numbered(reread(usecols=columns), layout.start),
        )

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
        is_single = all(each.kind == "f" and each.itemsize == 4 for each in chosen.dtypes)
        dtype = np.float32 if is_single else np.float64
        typed = np.array([dtype.kind == "f" for dtype in chosen.dtypes], bool)
        values = np.empty(chosen.shape, dtype)
        values[:, typed] = chosen.loc[:, typed].to_numpy(dtype, na_value=np.nan)
        for place in np.flatnonzero(~typed).tolist():
            values[:, place] = self.values(columns[place])
        bad = np.isinf(values) if gaps else ~np.isfinite(values)
        if bad.any():
            row, place = divmod(int(bad.argmax()), len(columns))
            others = f" Cells like it: {bad.sum()}." if bad.sum() > 1 else ""
            raise ValueError(self._complaint(row, columns[place], values[row, place]) + others)
        return pd.DataFrame(values, columns=[self.names[n] for n in columns], copy=False)

    def values(self, column: int) -> Array:
        """Return a column's numbers: NaN for a gap, and infinity for text that is no number."""
        cells = self.cells.iloc[:, column]
        if self.is_typed[column]:
            return np.asarray(pyarrow.array(cells).cast(pyarrow.float64(), safe=False))
        if self.decimal == "." and pd.api.types.is_string_dtype(cells):
            with suppress(ValueError):  # Mostly, only words like NaN kept pandas from parsing.
                numbers = cells.mask(cells.str.lower().isin(GAPS)).astype(float)
                return numbers.to_numpy(float, na_value=np.nan)
        return np.array([self._parse(cell) for cell in cells.tolist()], float)

    def verbatim(self, columns: list[int]) -> pd.DataFrame:
        """Return columns, in ascending order, with the text or the type that the file has."""
        cells = self.cells.iloc[:, columns]
        if self.reread and columns:
            cells = self.reread([int(n) - 1 for n in cells.columns]).loc[cells.index]
        return cells.set_axis([self.names[n] for n in columns], axis=1).reset_index(drop=True)

    def transpose(self, samples: list[int]) -> Self:
        """Make a sample of each of these columns. A first column of text names the features."""
        labelled = 0 not in samples and not self.is_typed[0]
        header = [tidy(cell) for cell in self.cells.iloc[:, 0]] if labelled else None
        return type(self)(self.cells.iloc[:, samples].T, header, self.decimal, True, self.notes)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def _parse(self, cell: object) -> float:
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
        if str(cell) == UNCALCULATED:
            return f"{place}: the formula has no stored value. Open the workbook and save it."
        remedy, line = "Correct it, or choose other columns.", int(at[self.transposed])
        if row == 0 and isinstance(cell, str) and not (is_quantity(tidy(cell)) and self.header):
            units = f" If it holds units, pass --header {line - 1}." if self.header else ""
            remedy += f" If this row holds the column names, pass --header {line}.{units}"
        return f"{place}: {str(cell)!r} is not a finite number. {remedy}"


def listed(names: list[str]) -> str:
    """Join names for a message, cutting a long list short."""
    rest = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _is_footnote(row: "pd.Series[Any]") -> bool:
    """Whether a row of several cells has only words, in its first one."""
    first = tidy(row.iloc[0])
    is_words = not (is_gap(first) or is_quantity(first) or is_date(first))
    return len(row) > 2 and row.count() == 1 and is_words


def _refuse_summaries(cells: pd.DataFrame) -> None:
    """Refuse a row that is labelled as a total or a mean, or a last row that adds up the others."""
    numbers = cells.select_dtypes("number")
    for _, column in cells.drop(columns=numbers.columns).items():
        texts = column.astype(str)
        found = texts[texts.str.fullmatch(_SUMMARY, na=False)]
        for row, text in found.drop_duplicates(keep=False).items():  # Categories recur.
            raise ValueError(f"Row {row} ({text!r}) is not a sample. Delete it.")
    last = numbers.iloc[-1].to_numpy(float)
    adds_up = np.isclose(2 * last, numbers.sum(), rtol=1e-6, atol=0) & (last != 0)
    if adds_up.sum() > max(len(last) / 2, 1) and len(cells) > 3:
        raise ValueError(f"Row {cells.index[-1]} is the total of the others. Delete it.")


def _numbered(frame: pd.DataFrame, rows_above: int) -> pd.DataFrame:
    rows = pd.RangeIndex(rows_above + 1, rows_above + 1 + len(frame))
    return frame.set_axis(rows).set_axis(pd.RangeIndex(1, frame.shape[1] + 1), axis=1)


def _fold(name: str) -> str:
    return tidy(name).casefold()
