"""Tables stored as text: CSV, TSV and columns set off by spaces."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
from bs4.dammit import UnicodeDammit

from ..options import Reading
from .layout import TOP_ROWS, Layout, find_layout
from .spelling import decimal_mark, is_quantity, tidy
from .table import Table, listed

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # Tried in turn, if there is no byte-order mark.
_SEPARATORS = "\t;|,"  # In order of trust: a comma may be a decimal mark.
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_TYPICAL_LINES = 25
_JSON = re.compile(rb'\s*(\[\s*)*(\{\s*"|\[\s*[-\d"])')
csv.field_size_limit(2**31 - 1)  # Under a wrong separator, a wide row is one cell.
_WORD = re.compile(r"[^ \t\n]+")
_UNIT_AFTER_NAME = re.compile(r"(?<=\w) +(?=[\[(][^\d])")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?", re.I)


def read_text(path: Path, reading: Reading) -> Table:
    """Read a text table. What the options leave open is found from the text."""
    separator = _SEPARATOR_NAMES.get(reading.separator or "", reading.separator)
    if separator is not None and len(separator) != 1:
        raise ValueError("--separator takes one character, or the word tab or space.")
    data, decimal, header = _as_utf8(path), reading.decimal, reading.header
    rest = io.BytesIO(data)
    lines = [line.decode() for line in islice(rest, TOP_ROWS)]
    separator = separator or _separator([line.strip() for line in lines if line.strip()], decimal)
    # The first decimal or thousands mark may come far down.
    marks = re.compile(rb"\d\.\d" if separator == "," else rb"\d[.,]\d")
    n_top = len(lines)
    lines += [line.decode() for line in islice(filter(marks.search, rest), TOP_ROWS)]
    if separator == " ":
        lines = [_UNIT_AFTER_NAME.sub("\N{NO-BREAK SPACE}", line) for line in lines]
        lines = [" ".join(_WORD.findall(line)) + "\n" for line in lines]
    top, lower = _split(lines[:n_top], separator), _split(lines[n_top:], separator)

    layout = find_layout(top, header)
    if header is None and layout.names:
        layout = _matched_to_rows(layout, top, separator)
    mark = decimal or decimal_mark(top[layout.start :] + lower, separator == ";")
    parse: Callable[..., Any] = partial(
        pd.read_csv,
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(max(map(len, [layout.names or [""], *top[layout.start :]]))),
        skiprows=layout.start,
        skip_blank_lines=False,  # Keeps the row numbers true.
        skipinitialspace=True,
        keep_default_na=False,  # Keeps "n/a" for the message, and "NaN,NaN" as a sample.
        na_values=[""],
        low_memory=False,
    )
    body = parse(io.BytesIO(data), decimal="." if mark == separator else str(mark))
    table = Table.from_body(
        body, layout, mark, lambda **kept: parse(io.BytesIO(data), dtype=str, **kept)
    )
    _check_widths(table, separator)
    return table


def _as_utf8(path: Path) -> bytes:
    text = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=_ENCODINGS).unicode_markup or ""
    data = text.replace("\r\n", "\n").replace("\r", "\n").encode()
    if b"\0" in data:
        raise ValueError("This is not a text table. Save it as CSV, or use its format's suffix.")
    if _JSON.match(data):
        raise ValueError("This is JSON, not a table. Save the samples as CSV, one in each row.")
    return data


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(lines: list[str], decimal: str | None) -> str:
    """Return the separator that cuts most lines and sets off the most numbers; or else a space."""
    lower = lines[len(lines) // 2 :]
    if lower and all(map(_COMMA_NUMBER.fullmatch, lower)):
        # "1,5" is one number under a single name, or beside a number like "2,05".
        single_name = "," not in lines[0] and not _COMMA_NUMBER.fullmatch(lines[0])
        if decimal == "," or single_name or any(re.search(r",0\d", line) for line in lower):
            return ";"
    numbers = {}
    for separator in _SEPARATORS:
        rows = _split(lower[-_TYPICAL_LINES:], separator)
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            numbers[separator] = sum(is_quantity(tidy(cell)) for row in rows for cell in row)
    return max(numbers, key=numbers.__getitem__, default=" ")


def _matched_to_rows(layout: Layout, top: list[list[str]], separator: str) -> Layout:
    """Make sure that each name stands over its own column."""
    names, rows = layout.names or [], top[layout.start :]
    widths = [max(n for n, cell in enumerate(row, 1) if cell) for row in rows if any(row)]
    width = mode(widths or [len(names)])
    if separator != " " and width > max(map(len, [names, *top[: layout.start]])):
        raise ValueError(
            f"The header has {len(names)} names ({listed(names)}), but the rows have {width} "
            f"values. Name every column, or check the separator and the decimal mark."
        )
    if separator != " " or width <= len(names) <= max(widths, default=width):
        return layout
    if width == 1:
        return replace(layout, names=[" ".join(names)])
    note = f"{' '.join(names)!r} does not have a word for each column, so it was read as a title."
    return Layout(None, layout.start, [*layout.notes, note])


def _check_widths(table: Table, separator: str) -> None:
    """Refuse rows whose values may have shifted: long ones, and short ones without separators."""
    last = table.cells.iloc[:, -1]
    filled = last.notna()
    if 2 * filled.sum() < len(last) and not (table.header and table.header[-1]):
        row = last.index[filled][0]
        raise ValueError(
            f"Row {row}, column {last.name}: {str(last[row])!r} lies beyond the other rows' "
            "last column. Look for a stray separator."
        )
    if separator == " " and 1 < filled.sum() < len(last):
        row = last.index[~filled][0]
        found = " ".join(map(str, table.cells.loc[row].dropna()))
        raise ValueError(f"Row {row} ({found!r}) is short of values. Write NaN for a missing one.")
