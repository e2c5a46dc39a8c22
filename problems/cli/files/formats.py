"""Opening a file of any format as named parts, each of which may be read as a table."""

import io
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..options import Reading
from .arrays import read_mat, read_npy, read_npz
from .layout import TOP_ROWS, find_layout
from .spelling import UNCALCULATED, decimal_mark
from .table import Part, Table, check_size
from .text import read_text

ARRAY_READERS = {".npy": read_npy, ".npz": read_npz, ".mat": read_mat}
PARQUET = (".parquet", ".pq")
_NUMBER_OR_FORMULA = re.compile(r"[-+]?[\d.,]+(e.*)?$|=")


def read_parts(path: Path, reading: Reading) -> dict[str, Part]:
    """Return a file's parts: one for each sheet or variable, or a single one without a name."""
    suffix = path.suffix.lower()
    if path.is_dir():
        raise ValueError("This is a directory, and this command or method reads a single file.")
    if suffix in PARQUET:
        return {"": Part(1, partial(_read_parquet, path))}
    check_size(path.stat().st_size)
    if suffix in (".npz", ".xlsx", ".xlsm"):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
    if suffix in ARRAY_READERS:
        return ARRAY_READERS[suffix](path)
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, reading)
    return {"": Part(1, partial(read_text, path, reading))}


def frame_table(frame: pd.DataFrame, rows_above: int = 0) -> Table:
    """Wrap a data frame from a Parquet file. A named or dated index becomes the last column."""
    n_index = frame.index.nlevels * (any(frame.index.names) or frame.index.dtype.kind in "mM")
    if n_index:
        frame = pd.concat([frame, frame.index.to_frame().rename(columns={0: "index"})], axis=1)
    table = Table.from_frame(frame, list(map(str, frame.columns)), rows_above)
    return replace(table, n_index=n_index)


def stored_bytes(path: Path) -> int:
    """Return the size of a Parquet file's cells as numbers."""
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    return int(8 * metadata.num_rows * metadata.num_columns)


def _read_parquet(path: Path) -> Table:
    check_size(stored_bytes(path))
    return frame_table(pd.read_parquet(path, dtype_backend="pyarrow"))


def _read_workbook(path: Path, reading: Reading) -> dict[str, Part]:
    """Size up each sheet by its numbers. A hidden one is read only if it is asked for."""
    parts = {}
    for sheet in _worksheets(path, data_only=False):
        rows = [list(row) for row in sheet.values]
        size = sum(bool(_NUMBER_OR_FORMULA.match(str(cell))) for row in rows for cell in row)
        size = size if sheet.sheet_state == "visible" else -1
        parts[sheet.title] = Part(size, partial(_sheet_table, path, sheet.title, rows, reading))
    return parts


def _worksheets(path: Path, data_only: bool) -> list[Any]:
    from openpyxl import load_workbook  # pandas would turn errors like #DIV/0! into gaps.

    book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=data_only)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too few rows.
    return list(book.worksheets)


def _sheet_table(path: Path, title: str, rows: list[list[Any]], reading: Reading) -> Table:
    if any(str(cell).startswith(("=", "<openpyxl")) for row in rows for cell in row):
        stored = next(sheet for sheet in _worksheets(path, True) if sheet.title == title)
        for row, cells in zip(rows, stored.rows, strict=True):
            for n, cell in enumerate(cells):
                absent = row[n] is not None and cell.value is None and cell.data_type == "n"
                row[n] = UNCALCULATED if absent else cell.value
    top = [["" if cell is None else str(cell) for cell in row] for row in rows[:TOP_ROWS]]
    layout = find_layout(top, reading.header)
    # A stored fraction has no mark of its own, so it says nothing of those in cells of text.
    texts = ([str(c) * isinstance(c, str | int) for c in row] for row in rows[layout.start :])
    cells = pd.DataFrame(rows[layout.start :], dtype=object)
    body = cells.mask(cells.isna() | (cells == "")).infer_objects()
    mark = reading.decimal or decimal_mark(texts)
    return Table.from_body(body, layout, mark, lambda usecols: cells[usecols])
