"""Tables stored as text: CSV, TSV and columns set off by spaces."""

import csv
import io
import re
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import pandas as pd
from charset_normalizer import from_path

from .layout import TOP_ROWS, Layout, find_layout
from .spelling import decimal_mark, tidy
from .table import Table, listed

# Allowed any encoding, the library reads the "°C" of a header above digits as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SEPARATORS = ["\t", ";", "|", ","]  # In order of trust: a comma may be a decimal mark.
_SNIFFED_LINES = 25
_SNIFFED_LENGTH = 500
_CELLS_FOR_DECIMAL = 5000
_WORD = re.compile(r"[^ \t\n]+")
_UNIT_AFTER_NAME = re.compile(r"(?<=\w) +(?=[\[(][^\d])")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?", re.I)


def read_text(path: Path, separator: str | None, decimal: str | None, header: int | None) -> Table:
    """Read a text table. What is given as None is found from the text."""
    data = _as_utf8(path)
    lines = [line.decode() for line in islice(io.BytesIO(data), TOP_ROWS)]
    separator = separator or _separator([line.strip() for line in lines if line.strip()], decimal)
    if separator == " ":
        lines = [_UNIT_AFTER_NAME.sub("\N{NO-BREAK SPACE}", line) for line in lines]
        lines = [" ".join(_WORD.findall(line)) + "\n" for line in lines]
    top = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    layout = find_layout(top, header)
    if header is None and layout.names:
        layout = _matched_to_rows(layout, top, separator)
    cells = islice(chain.from_iterable(top[layout.start :]), _CELLS_FOR_DECIMAL)
    decimal = decimal or decimal_mark(map(tidy, cells), "," if separator == ";" else None)
    width = max(map(len, [layout.names or [""], *top[layout.start :]]))
    body = pd.read_csv(
        io.BytesIO(data),
        sep=r"\s+" if separator == " " else separator,
        decimal="." if decimal == separator else decimal,
        header=None,
        names=range(width),
        skiprows=layout.start,
        skip_blank_lines=False,  # Keeps the row numbers true.
        skipinitialspace=True,
        keep_default_na=False,  # Keeps "n/a" for the message, and "NaN,NaN" as a sample.
        na_values=[""],
        low_memory=False,
    )
    table = Table.from_body(body, layout, decimal)
    _check_widths(table, separator)
    return table


def _as_utf8(path: Path) -> bytes:
    text = str(from_path(path, cp_isolation=_ENCODINGS, threshold=float("inf")).best())
    if "\0\0" in text or "\0" in text[:_SNIFFED_LENGTH]:
        raise ValueError("This is not a text table. Save it as CSV, or use its format's suffix.")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()


def _separator(lines: list[str], decimal: str | None) -> str:
    lower = lines[len(lines) // 2 :]
    if not lower:
        return " "
    if all(map(_COMMA_NUMBER.fullmatch, lower)):
        # "1,5" is one number under a single name, or beside a number like "2,05".
        single_name = "," not in lines[0] and not _COMMA_NUMBER.fullmatch(lines[0])
        if decimal == "," or single_name or any(re.search(r",0\d", line) for line in lower):
            return ";"
    return mode(_sniff(line[:_SNIFFED_LENGTH]) for line in lower[-_SNIFFED_LINES:])


def _sniff(line: str) -> str:
    """Return one line's separator. Line by line, a title or a bad row cannot mislead."""
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    try:
        return sniffer.sniff(line, "".join(_SEPARATORS)).delimiter
    except csv.Error:
        return " "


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
