"""Opening a file of any format as named tables."""

import zipfile
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from ..options import Reading
from .arrays import check_size, read_mat, read_npy, read_npz
from .layout import TOP_ROWS, find_layout
from .spelling import decimal_mark, tidy
from .table import Table
from .text import read_text

ARRAY_READERS = {".npy": read_npy, ".npz": read_npz, ".mat": read_mat}
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}


def read_tables(path: Path, reading: Reading) -> dict[str, Table]:
    """Return a file's tables: one for each sheet or variable, or a single one without a name."""
    suffix = path.suffix.lower()
    check_size(path.stat().st_size)
    try:
        if suffix in (".npz", ".xlsx", ".xlsm"):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        if suffix in ARRAY_READERS:
            return ARRAY_READERS[suffix](path)
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, reading)
        if suffix in (".parquet", ".pq"):
            return {"": _read_parquet(path)}
        separator = _SEPARATOR_NAMES.get(reading.separator or "", reading.separator)
        if separator is not None and len(separator) != 1:
            raise ValueError("--separator takes one character, or the word tab or space.")
        return {"": read_text(path, separator, reading.decimal, reading.header)}
    except Exception as error:  # Each library has its own errors for a damaged file.
        if type(error) is ValueError or isinstance(error, PermissionError | MemoryError):
            raise
        raise ValueError(f"Cannot read it as a {suffix or 'text'} file: {error}".strip()) from error


def _read_workbook(path: Path, reading: Reading) -> dict[str, Table]:
    from openpyxl import load_workbook

    # pandas would turn error cells like #DIV/0! into gaps.
    with path.open("rb") as file:
        sheets = {}
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs record too few rows.
            sheets[sheet.title] = list(sheet.values)
    tables = {}
    for name, rows in sheets.items():
        # A sheet of notes is no fault, unless it is the only one or was asked for.
        needed = len(sheets) == 1 or name == reading.variable or len(rows) > TOP_ROWS
        with suppress(*([] if needed else [ValueError])):
            tables[name] = _sheet_table(rows, reading)
    if not tables:
        raise ValueError("No sheet holds a table. Name one with --sheet to see why.")
    return tables


def _sheet_table(rows: list[tuple[object, ...]], reading: Reading) -> Table:
    top = [["" if cell is None else str(cell) for cell in row] for row in rows[:TOP_ROWS]]
    layout = find_layout(top, reading.header)
    cells = chain.from_iterable(rows[layout.start : TOP_ROWS])
    decimal = reading.decimal or decimal_mark(tidy(cell) for cell in cells if isinstance(cell, str))
    width = max(map(len, rows))
    body = pd.DataFrame([(*row, *[None] * (width - len(row))) for row in rows[layout.start :]])
    return Table.from_body(body.mask(body == ""), layout, decimal)


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_size(8 * metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    table = Table.from_frame(frame, [tidy(name) for name in frame.columns])
    if indexed := [str(name) for name in frame.index.names if name is not None]:
        return replace(table, notes=[f"The index ({', '.join(indexed)}) is not among the columns."])
    return table
