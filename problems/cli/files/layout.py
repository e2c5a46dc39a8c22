"""Finding the header and the first sample among the top rows of a table."""

import re
from dataclasses import dataclass
from itertools import filterfalse, zip_longest

import numpy as np

from .spelling import is_gap, is_quantity, parse_number, tidy

TOP_ROWS = 200  # Titles and export details end well before this row.
_TYPICAL_ROWS = 15
_MIN_ROWS = 5  # Fewer rows do not show the range of a column.
_CHANCE_RUN = 5  # So many numbers of a sample may be in order by chance.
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
                names = set(filterfalse(is_quantity, _without_comment_mark(row)[: self.width]))
                scores = scores if n - 1 in scores else {}
                scores[n] = len(names - {""}), -max(len(row), self.width)
        return max(scores, key=scores.__getitem__, default=None)

    def is_numbered_header(self, rows: list[Row], number: int) -> bool:
        """Tell whether a first row of numbers names the columns, as years or wavelengths do.

        The signs are text unlike its column, numbers in order, and numbers unlike their columns.
        Two signs make a header. One that a sample seldom shows leaves the choice to the user.
        """
        columns = [n for n in self.numeric if is_quantity(*_cells(rows[0], [n]))]
        cells = [_cells(row, columns) for row in rows if row]
        table = np.array([[_value(cell) for cell in row] for row in cells])
        names, below, steps = table[0], table[1:], np.diff(table)
        if not (below.size and names.size) or len(set(names)) < len(names):
            return False
        low, high = np.fmin.reduce(below), np.fmax.reduce(below)
        excess = np.abs(names - np.clip(names, low, high))
        far = len(below) >= _MIN_ROWS and np.all(excess > high - low)
        whole = all(map(str.isdigit, cells[0]))
        rounder = whole and not any(_is_whole(cell) for row in cells[1:] for cell in row)
        years = whole and np.isin(names, _YEARS).all() and np.isin(below, _YEARS).mean() < 0.5
        monotone = np.all(steps > 0, axis=1) | np.all(steps < 0, axis=1)
        ordered = monotone[0] and len(names) > 2
        rising = np.all(steps[0] > 0) and len(names) > 1
        worded = any(_is_unlike(rows, n) for n in range(self.width) if n not in columns)

        if cells[0] == list(map(str, range(len(names)))):  # pandas numbers columns without names.
            if len(names) > 3 or (rounder and (len(names) > 1 or len(set(rows[0]) - {""}) == 1)):
                return True
        elif years and (worded or len(names) > 1):
            return True
        if (worded and (rising or ordered)) or (ordered and (far or rounder)):
            return True
        even = whole and ordered and np.ptp(steps[0]) == 0
        long_run = ordered and len(names) > _CHANCE_RUN and monotone[1:].mean() < 0.5
        if (far and len(names) > 1) or even or long_run:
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


def _is_whole(cell: str) -> bool:
    return cell.lstrip("-").isdigit()


def _is_unlike(rows: list[Row], column: int) -> bool:
    """Whether the first cell of a column, which is no number, differs in kind from the others."""
    first, *below = (_cells(row, [column])[0] for row in rows if row)
    if is_gap(first):  # An index has no name, and no value twice.
        return not first and len(set(below)) == len(below) and not any("." in c for c in below)
    if 2 * len(set(below)) < len(below) and not is_quantity(below[0]):  # Categories recur.
        return first not in below
    return _pattern(first) not in set(map(_pattern, below))
