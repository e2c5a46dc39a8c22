"""A command's files: made in memory, then written together."""

import csv
import io
import os
import re
import shutil
import signal
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
import pyarrow
from matplotlib.figure import Figure
from pyarrow.csv import WriteOptions, write_csv

from ..persistence.atomic import write_files
from ..persistence.document import model_bytes
from .outcome import Outcome, Picture
from .report import report_page

_DPI = 130
_DRAFT = ".proxfuse-parts"
_STYLE = {
    "axes.edgecolor": "#8b919a",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e3e5e9",
    "text.usetex": False,
    "xtick.color": "#555b64",
    "ytick.color": "#555b64",
}
# After +, - or @, only a call of a function or of a program can do harm. Ids like -A1 stay.
_FORMULA = r"(?s)\s*(=|[-+@].*([A-Za-z]\w*\s*\(|\|))"
_PICTURE = re.compile(rb'<img id="([\w-]+\.png)"')


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, before any time is spent."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ValueError(f"{existing} is not a folder that you can write to. Pass another --out.")


def render(outcome: Outcome, input_names: list[str]) -> dict[str, bytes]:
    """Return the contents of every file, by name."""
    files = {name: csv_bytes(table) for name, table in outcome.files.items()}
    pictures = {picture.name: _png(picture) for picture in outcome.pictures}
    if outcome.model is not None:
        files["model.json"] = model_bytes(outcome.model)
    page = report_page(outcome, pictures, input_names)
    return files | outcome.exports | pictures | {"report.html": page.encode(errors="replace")}


@contextmanager
def parts_draft(folder: Path) -> Iterator[Path]:
    """Yield an empty, hidden folder for tables in parts. `write` gives them their place."""
    draft = folder.absolute() / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)  # What an interrupted run left.
    draft.mkdir(parents=True)
    try:
        yield draft
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def write(
    folder: Path, files: dict[str, bytes], inputs: list[Path], drafted: Collection[str] = ()
) -> None:
    """Write the results, or none if one is an input. Remove the last report's other pictures."""
    draft, report = folder / _DRAFT, folder / "report.html"
    read = [path for each in inputs for path in (each, *each.resolve().parents)]
    for path in (folder / name for name in [*files, *drafted]):
        if path.exists() and any(map(path.samefile, read)):
            shutil.rmtree(draft, ignore_errors=True)
            raise ValueError(f"{path} is an input, and would be overwritten. Pass another --out.")
    earlier = report.read_bytes() if report.name in files and report.is_file() else b""
    with _uninterrupted():
        folder.mkdir(parents=True, exist_ok=True)
        write_files({folder / name: content for name, content in files.items()})
        for name in drafted:
            if (folder / name).exists():
                (folder / name).rename(draft / f"earlier-{name}")
            (draft / name).rename(folder / name)
        shutil.rmtree(draft, ignore_errors=True)
        for name in {name.decode() for name in _PICTURE.findall(earlier)} - files.keys():
            (folder / name).unlink(missing_ok=True)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Return a table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_as_text(pd.Series(table.columns)))
    columns = [
        pyarrow.array(column if column.dtype.kind in "iuf" else _as_text(column), from_pandas=True)
        for _, column in table.items()
    ]
    body = io.BytesIO()
    body.write(header.getvalue().encode())
    # Many times faster than pandas, and as exact.
    write_csv(pyarrow.table(columns, [""] * len(columns)), body, WriteOptions(include_header=False))
    return body.getvalue()


def _as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return cells as text that no spreadsheet takes for a formula."""
    text = cells.astype(object).map(str, na_action="ignore").astype("string")
    return text.mask(text.str.match(_FORMULA, na=False), "'" + text)


def _png(picture: Picture) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(picture.size, _DPI, layout="constrained")
        picture.draw(figure)
        figure.savefig(image, format="png", dpi=_DPI)
    return image.getvalue()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Let the moment of writing finish under Ctrl-C, so that the files belong to one run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
