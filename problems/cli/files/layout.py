"""Finding the header and the first sample among the top rows of a table."""

import re
from dataclasses import dataclass
from itertools import filterfalse, zip_longest

import numpy as np

from .spelling import is_gap, is_quantity, parse_number, tidy

TOP_ROWS = 200  # Titles and export details end well before this row.
_TYPICAL_ROWS = 15
_MIN_ROWS = 5  # Fewer rows do not show the range of a column.
_YEARS = range(1800, 2101)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The column names (None without a header) and the number of rows above the samples."""

    names: list[str] | None
    start: int
    notes: list[str]


def find_layout(top: list[Row], header: int | None) -> Layout:
    """Read the layout from the top rows. ``header`` may give the row of names (0: none)."""
    rows = [_trim([tidy(cell) for cell in row]) for row in top]
    if not any(rows):
        raise ValueError("The table is empty.")
    if header and header > len(rows):
        raise ValueError(f"--header {header} is past the {len(rows)} rows at the top.")
    body = _Body([row for row in rows if row])
    if header == 0 or not body.numeric:
        start = 1 + next(n for n, row in enumerate(rows) if row) if header is None else header
        return Layout(rows[start - 1] if start else None, start, [])

    notes, at = [], header - 1 if header else body.row_of_names(rows)
    start = 0 if at is None else at + 1
    start = next((n for n in range(start, len(rows)) if body.has_values(rows[n])), start)
    if at is None and body.is_numbered_header(rows[start:], start + 1):
        at, start = start, start + 1
        notes.append(f"Row {start} was read as names. If it is a sample, pass --header 0.")
    elif at is not None and not header:
        start = next((n for n in range(at + 1, start) if body.may_be_sample(rows[n])), start)
    if skipped := [str(n + 1) for n in range(start) if rows[n] and n != at]:
        notes.append(f"Rows read as titles or units, not as samples: {', '.join(skipped)}.")
    if at is None:
        return Layout(None, start, notes)
    names = [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in top[at]]
    names = _without_comment_mark(_trim(names))
    firsts = [row[0] for row in rows[start:] if row]
    counted = all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
    if len(names) == body.width - 1 and (counted or 0 not in body.numeric):
        names = ["", *names]  # R leaves out the name of the first column.
    return Layout(names, start, notes)


class _Body:
    """What the samples look like, from the lower of the top rows."""

    def __init__(self, rows: list[Row]) -> None:
        lower = rows[len(rows) // 2 :][-_TYPICAL_ROWS:]
        self.width = sorted(map(len, lower))[len(lower) // 2]
        self.numeric: list[int] = []
        self.text: dict[int, set[str]] = {}
        for column, cells in enumerate(zip_longest(*lower, fillvalue="")):
            votes = [is_quantity(cell) for cell in cells if not is_gap(cell)]
            if votes and 2 * sum(votes) >= len(votes):
                self.numeric.append(column)
            elif votes:
                self.text[column] = set(map(_pattern, cells))

    def has_values(self, row: Row) -> bool:
        """Whether half of a row's cells are numbers where the samples' are, or all are gaps."""
        cells = list(filter(None, _cells(row, self.numeric)))
        given = [is_quantity(cell) for cell in cells if not is_gap(cell)]
        some = 2 * sum(given) >= len(given) if given else bool(cells) and self.is_alike(row)
        return some and not _is_comment(row)

    def is_alike(self, row: Row) -> bool:
        """Whether a row's cells in the columns of text look like those of the samples."""
        cells = zip(_cells(row, list(self.text)), self.text.values(), strict=True)
        return bool(row) and all(_pattern(cell) in patterns for cell, patterns in cells)

    def may_be_sample(self, row: Row) -> bool:
        """Whether a row below the names may be a sample with gaps or bad cells, and not units."""
        cells = _cells(row, self.numeric)
        mixed = bool(self.text) and any(map(is_quantity, cells))
        return self.is_alike(row) and (len(cells) == 1 or not any(cells) or mixed)

    def row_of_names(self, rows: list[Row]) -> int | None:
        """Return the row with the most different names in the last run of rows of words.

        Of equals it is the first that is no wider than the samples: units stand below names.
        """
        scores: dict[int, tuple[int, int]] = {}
        for n, row in enumerate(rows):
            values = [cell for cell in _cells(row, self.numeric) if not is_gap(cell)]
            if values and all(map(is_quantity, values)) and not _is_comment(row):
                break
            if self._is_words(row):
                names = set(filterfalse(is_quantity, _without_comment_mark(row)[: self.width])) - {
                    ""
                }
                scores = (scores if n - 1 in scores else {}) | {
                    n: (len(names), -max(len(row), self.width))
                }
        return max(scores, key=scores.__getitem__, default=None)

    def is_numbered_header(self, rows: list[Row], number: int) -> bool:
        """Tell whether the first row names its columns by years, wavelengths or a count."""
        top = dict(zip(self.numeric, _cells(rows[0], self.numeric), strict=True))
        columns = [column for column, cell in top.items() if is_quantity(cell)]
        table = np.array([[_value(cell) for cell in _cells(row, columns)] for row in rows if row])
        names, below, steps = table[0], table[1:], np.diff(table[0])
        if not below.size or not (np.all(steps > 0) or np.all(steps < 0)):
            return False
        worded = len(columns) < len(top) or not self.is_alike(rows[0])
        counts = [top[column] for column in columns] == list(map(str, range(len(columns))))
        if len(columns) == 1:  # "0,oops" is a sample with a bad cell.
            return counts and len(set(rows[0]) - {""}) == 1 and not _has_whole(rows[1:], columns)
        low, high = np.fmin.reduce(below), np.fmax.reduce(below)
        far = len(below) >= _MIN_ROWS and np.all(
            np.abs(names - np.clip(names, low, high)) > high - low
        )
        years = np.isin(names, _YEARS).all() and np.isin(below, _YEARS).mean() < 0.5
        even = len(columns) > 2 and np.ptp(steps) == 0
        whole = all(top[column].isdigit() for column in columns)
        if worded or years or (far and len(columns) > 2) or (counts and len(columns) > 3):
            return True
        if (even or counts) and whole and not _has_whole(rows[1:], columns):
            return True
        if even and whole:
            raise ValueError(
                f"Row {number} may hold names or a sample. Pass --header {number} or --header 0."
            )
        return False

    def _is_words(self, row: Row) -> bool:
        if all(map(is_gap, row)) or self.has_values(row):
            return False
        if _is_comment(row):
            return len(_without_comment_mark(row)) == self.width
        named, wanted = sum(map(bool, _cells(row, self.numeric))), len(self.numeric)
        all_but_index = sum(map(bool, row)) == self.width - 1 and (self.width > 2 or not row[0])
        return named == wanted or 2 * named >= max(wanted, 3) or all_but_index


def _trim(row: Row) -> Row:
    while row and not row[-1]:
        row.pop()
    return row


def _cells(row: Row, columns: list[int]) -> Row:
    return [row[column] if column < len(row) else "" for column in columns]


def _is_comment(row: Row) -> bool:
    return bool(row) and bool(re.match(r"[#%]( |$)", row[0]))


def _without_comment_mark(row: Row) -> Row:
    """Drop the mark that NumPy and MATLAB put before a header."""
    return row[1:] if row[:1] in ([], ["#"], ["%"]) else [row[0].lstrip("#% "), *row[1:]]


def _pattern(cell: str) -> str:
    """Return ``A9-a`` for ``Run12-b``: a letter for each phrase and a digit for each number."""
    phrases = re.sub(r"[^\W\d]+( [^\W\d]+)*", lambda m: "aA"[m[0][0].isupper()], cell)
    return re.sub(r"\d+", "9", phrases)


def _value(cell: str) -> float:
    number = parse_number(re.sub(r" ?[^\W\d]+$", "", cell).replace(",", "."), ".")
    return np.nan if number is None else number


def _has_whole(rows: list[Row], columns: list[int]) -> bool:
    return any(cell.lstrip("-").isdigit() for row in rows for cell in _cells(row, columns))
