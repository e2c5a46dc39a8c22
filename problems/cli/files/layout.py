"""Finding the header and the first sample among the top rows of a table."""

import re
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from .spelling import is_gap, is_quantity, tidy

TOP_ROWS = 200  # Titles and export details end well before this row.
_TYPICAL_ROWS = 15
_UNIT = r"[kMGmμunc]?(s|V|A|m|g|N|Nm|Pa|Hz|W|J|K|l|L)|rad|deg[CF]?|bar|rpm|min|sec|h|px|°[CF]?|[%-]"
_UNITS = re.compile(rf"[\[(].*[\])]|({_UNIT})(/({_UNIT})\^?\d?)?|")
_WHOLE = re.compile(r"-?\d+")


@dataclass(frozen=True)
class Layout:
    """The column names (None without a header) and the number of rows above the samples."""

    names: list[str] | None
    start: int
    notes: list[str]


def find_layout(top: list[list[str]], header: int | None) -> Layout:
    """Read the layout from the top rows, unless ``header`` gives the row of names (0: none)."""
    rows = [_trim([tidy(cell) for cell in row]) for row in top]
    if header is not None:
        if header > len(rows):
            raise ValueError(f"--header {header} is past the {len(rows)} rows at the top.")
        return Layout(rows[header - 1] if header else None, header, [])
    if not any(rows):
        raise ValueError("The table is empty.")

    numeric, width = _typical_row([row for row in rows if row])
    if not numeric:
        first = next(number for number, row in enumerate(rows) if row)
        return Layout(rows[first], first + 1, [])
    notes = []
    at, start = _header_of_words(rows, numeric, width)
    if at is None and _is_numbered_header(rows[start:], numeric):
        at, start = start, start + 1
        notes.append(f"Row {start} was read as names. If it is a sample, pass --header 0.")
    if skipped := [str(n + 1) for n in range(start) if rows[n] and n != at]:
        notes.append(f"Rows read as titles or units, not as samples: {', '.join(skipped)}.")
    if at is None:
        return Layout(None, start, notes)
    names = _without_comment_mark(rows[at])
    if len(names) == width - 1 and _has_row_names(rows[start:], numeric):
        names = ["", *names]  # R leaves out the name of the first column.
    return Layout(names, start, notes)


def _header_of_words(
    rows: list[list[str]], numeric: list[int], width: int
) -> tuple[int | None, int]:
    """Return the row of names, if there is one, and the row at which the samples start."""
    first = next((n for n, row in enumerate(rows) if _is_sample(row, numeric)), len(rows))
    worded = [n for n in range(first) if _is_header(rows[n], numeric, width)]
    if not worded:
        return None, next((n for n, row in enumerate(rows) if _has_values(row, numeric)), 0)
    last = worded[-1]
    if len(worded) > 1 and _is_units(rows[last]):
        return worded[-2], last + 1
    if len(numeric) == 1 and last - 1 in worded and len(rows[last - 1]) == width:
        return last - 1, last  # One bad cell does not make the first sample a header.
    return last, last + 1 + (last + 1 < first and _is_units(rows[last + 1]))


def _is_units(row: list[str]) -> bool:
    return bool(row) and all(map(_UNITS.fullmatch, row))


def _trim(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row


def _without_comment_mark(row: list[str]) -> list[str]:
    """Drop the mark that NumPy and MATLAB put before a header."""
    if row[0] in ("#", "%"):
        return row[1:]
    return [row[0].lstrip("#% "), *row[1:]]


def _typical_row(rows: list[list[str]]) -> tuple[list[int], int]:
    """Return the columns that hold numbers in the lower rows, and how wide those rows are."""
    lower = rows[len(rows) // 2 :][-_TYPICAL_ROWS:]
    numeric = []
    for column, cells in enumerate(zip_longest(*lower, fillvalue="")):
        votes = [is_quantity(cell) for cell in cells if not is_gap(cell)]
        if votes and 2 * sum(votes) >= len(votes):
            numeric.append(column)
    return numeric, sorted(map(len, lower))[len(lower) // 2]


def _cells(row: list[str], columns: list[int]) -> list[str]:
    return [row[column] if column < len(row) else "" for column in columns]


def _is_comment(row: list[str]) -> bool:
    return bool(row) and bool(re.match(r"[#%]( |$)", row[0]))


def _is_sample(row: list[str], numeric: list[int]) -> bool:
    cells = [cell for cell in _cells(row, numeric) if not is_gap(cell)]
    return bool(cells) and all(map(is_quantity, cells)) and not _is_comment(row)


def _has_values(row: list[str], numeric: list[int]) -> bool:
    cells = [cell for cell in _cells(row, numeric) if cell]
    some = any(map(is_quantity, cells)) or (bool(cells) and all(map(is_gap, cells)))
    return some and not _is_comment(row)


def _is_header(row: list[str], numeric: list[int], width: int) -> bool:
    if not row or _has_values(row, numeric) or all(map(is_gap, row)):
        return False
    if _is_comment(row):
        return len(_without_comment_mark(row)) == width
    named = sum(map(bool, _cells(row, numeric)))
    all_but_index = sum(map(bool, row)) == width - 1 and (width > 2 or not row[0])
    return named == len(numeric) or 2 * named >= max(len(numeric), 3) or all_but_index


def _is_numbered_header(rows: list[list[str]], numeric: list[int]) -> bool:
    """Tell whether the first row counts the columns, as pandas' default names do."""
    top = dict(zip(numeric, _cells(rows[0], numeric), strict=True))
    numbered = [column for column, cell in top.items() if is_quantity(cell)]
    cells = _cells(rows[0], numbered)
    if len(rows) < 2 or not cells or not all(map(_WHOLE.fullmatch, cells)):
        return False
    steps = np.diff(np.array(cells, float))
    from_zero = cells == [str(count) for count in range(len(cells))]
    if not from_zero and not (len(steps) > 1 and steps[0] > 0 and np.ptp(steps) == 0):
        return False
    if len(cells) == 1 and any(cell and column not in numbered for column, cell in top.items()):
        return False  # "0,oops" is a sample with a bad cell.
    below = (cell for row in rows[1:] for cell in _cells(row, numbered))
    if not any(map(_WHOLE.fullmatch, below)):
        return True
    # Among whole numbers a short count may be a sample, unless a name or an index is beside it.
    return from_zero and (len(cells) > 3 or len(cells) < len(numeric))


def _has_row_names(rows: list[list[str]], numeric: list[int]) -> bool:
    firsts = [row[0] for row in rows if row]
    return 0 not in numeric or (all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts))
