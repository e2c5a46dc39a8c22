"""One run of a command: compute, write, print, and turn errors into messages."""

import json
import math
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import typer

from .options import Writing
from .outcome import Outcome, format_number
from .progress import working
from .results import check_folder, render, write

_PRINTED_ROWS, _PRINTED_COLUMNS = 15, 8
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_OPTIONS = {
    "despike=False": "--no-despike",
    "detrend=True": "--detrend",
    "use SwitchedARX": "pass --kind switched",
    "pass the values without them": "pass --time none",
    "pass a list": "give a file for each",
}


def run(options: Writing) -> None:
    """Run the command that ``options`` belong to."""
    name, folder = options.command, options.folder
    try:
        check_folder(folder)
        with working("Applying the model" if name == "predict" else "Reading and fitting"):
            outcome = _compute(options)
        with working("Drawing and writing"):
            files = render(outcome, [path.name for path in _inputs(options)])
            write(folder, files, _inputs(options), outcome.folders)
        names = [*sorted(outcome.folders), *files]
    except (ValueError, ArithmeticError, MemoryError, OSError) as error:
        if options.debug:
            raise
        _say(f"Error: {_as_options(_explain(error))}", err=True)
        raise typer.Exit(1) from None
    for warning in outcome.warnings:
        _say(f"Warning: {warning}", err=True)
    if options.as_json:
        extras = {"notes": outcome.notes, "warnings": outcome.warnings}
        paths = [str(folder / file) for file in names]
        typer.echo(json.dumps(_plain({"command": name, **outcome.facts, **extras, "files": paths})))
    else:
        _say(f"{_summary(outcome)}\n\nWrote {', '.join(names)} to {folder}")


def _compute(options: Writing) -> Outcome:
    """Call the command's module, and keep the warnings that it raises."""
    command = import_module(f".commands.{options.command}", __package__)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        outcome: Outcome = command.run(options)
    said = (str(each.message) for each in caught if not issubclass(each.category, _FOR_DEVELOPERS))
    outcome.warnings += dict.fromkeys(map(_as_options, said))
    outcome.notes = list(map(_as_options, outcome.notes))
    return outcome


def _as_options(text: str) -> str:
    """Spell the estimators' advice as the command line does."""
    for python, option in _OPTIONS.items():
        text = text.replace(python, option)
    return text


def _inputs(options: Writing) -> list[Path]:
    values = (value for name, value in vars(options).items() if name != "out")
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, Path)]


def _summary(outcome: Outcome) -> str:
    width = max(map(len, outcome.all_figures), default=0)
    parts = [
        outcome.headline,
        "\n".join(f"  {name:{width}}  {value}" for name, value in outcome.all_figures.items()),
        outcome.verdict,
    ]
    for table in list(outcome.tables.values())[:1]:
        top = table.head(_PRINTED_ROWS)
        shown = top.to_string(index=False, max_cols=_PRINTED_COLUMNS, float_format=format_number)
        if len(top) < len(table):
            shown += f"\n... and {len(table) - len(top):,} more"
        parts.append("\n".join(f"  {line}" for line in shown.splitlines()))
    parts.append("\n".join(f"Note: {note}" for note in outcome.notes))
    return "\n\n".join(filter(None, parts))


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "There is not enough memory. Fit a part of the data."


def _say(text: str, err: bool = False) -> None:
    """Print text that may quote a user's file, without control codes."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else " " for c in text), err=err)


def _plain(value: Any) -> Any:
    """Return JSON's types. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
