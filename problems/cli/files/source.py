"""A user's file, from which a command takes the columns that it needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..options import Reading
from .features import TIME, doubts, left_out
from .formats import ARRAY_READERS, frame_table, read_parts
from .table import Part, Table, listed
from .times import clock_part, time_index


class Source:
    """The main table of a file, its other variables, and notes on each choice made in reading it.

    A key is a column's name, its position from 1, a range of positions, or a variable's name.
    Given a ``frame``, the source is that part of the file, which has ``rows_above`` it.
    """

    def __init__(
        self, path: Path, reading: Reading, frame: Any = None, rows_above: int = 0
    ) -> None:
        self.path, self.frame = path, frame
        self._reading = reading
        self._choice: list[str] = []
        self._notes: list[str] = []
        with named_errors(self.path):
            part = Part(1, partial(frame_table, frame, rows_above))
            parts = read_parts(path, reading) if frame is None else {"": part}
            self._variables = parts if path.suffix.lower() in ARRAY_READERS else {}
            self.table = self._oriented(self._main(parts))

    @property
    def notes(self) -> list[str]:
        """What the user should know about the columns taken so far."""
        return list(dict.fromkeys(self._notes))

    def has(self, key: str, by_position: bool = True) -> bool:
        """Tell whether a key names anything."""
        is_name = key in self.table.names or not key[:1].isdigit()
        return bool(self._find(key)) and (by_position or is_name)

    def numbers(self, keys: Sequence[str], gaps: bool = False) -> pd.DataFrame:
        """Return the named columns as numbers. Only with ``gaps`` may values be missing."""
        with named_errors(self.path):
            groups: dict[str, tuple[Table, list[int]]] = {}
            for key, table, columns in self._resolve(keys):
                variable = "" if table is self.table else key
                groups.setdefault(variable, (table, []))[1].extend(columns)
            frames = [self._take(key, *group, gaps) for key, group in groups.items()]
            if len(lengths := sorted({len(frame) for frame in frames})) > 1:
                raise ValueError(f"{listed(list(keys))} differ in length: {lengths}.")
            frame = pd.concat(frames, axis=1)
            if not frame.columns.is_unique:
                raise ValueError(f"{frame.columns[frame.columns.duplicated()][0]} is named twice.")
            return frame

    def features(self, ignore: Sequence[str] = (), gaps: bool = False) -> pd.DataFrame:
        """Return the columns of measurements, and note which others were left out."""
        with named_errors(self.path):
            table = self.table
            ignored = {
                n for _, of, columns in self._resolve(ignore) if of is table for n in columns
            }
            reasons = {n: why for n, why in left_out(table).items() if n not in ignored}
            columns = [n for n in range(len(table.names)) if n not in ignored and n not in reasons]
            others = _explained(table, reasons)
            if not columns:
                raise ValueError(
                    f"No column of measurements was found{f' among {others}' if others else ''}. "
                    "Name the columns, or check --separator and --header."
                )
            frame = self._take("", table, columns, gaps)
            if reasons:
                self._notes.append(f"Columns left out: {others}. Name them to use them.")
            self._notes += doubts(frame)
            return frame

    def labels(self, key: str) -> "pd.Series[str]":
        """Return one column as text."""
        with named_errors(self.path):
            (_, table, columns), *more = self._resolve([key])
            if more or len(columns) > 1:
                raise ValueError(f"{key} must be a single column.")
            return table.cells.iloc[:, columns[0]].map(str)

    def time_columns(self, used: Sequence[str]) -> list[int]:
        """Return the columns of times that are not ``used`` as signals."""
        found = (n for n, why in left_out(self.table).items() if why == TIME)
        return [n for n in found if self.table.names[n] not in used]

    def times(self, key: str | None, used: Sequence[str], length: int) -> "pd.Index[Any] | None":
        """Return the times that ``key`` names, or else those that tell the most rows apart."""
        with named_errors(self.path):
            table, columns = self.table, self.time_columns(used)
            if key == "none" or (key is None and (not columns or len(table.cells) != length)):
                return None
            choices = [[n] for n in columns]
            if key is not None:
                found = list(self._resolve([key]))
                table, choices = found[0][1], [[n for *_, some in found for n in some]]
            elif [clock_part(table, n) for n in columns[:2]] == ["date", "hour"]:
                choices.insert(0, columns[:2])
            best = max(choices, key=lambda some: len(table.cells.iloc[:, some].drop_duplicates()))
            index = time_index(table, best)
            if len(index) != length:
                raise ValueError(f"{index.name} has {len(index)} times for {length} samples.")
            self._notes.append(f"{index.name} holds the times. To ignore it, pass --time none.")
            return index

    def with_values(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the main table with these columns replaced, so that its ids and text are kept."""
        table = self.table
        if len(frame) != len(table.cells) or not frame.columns.isin(table.names).all():
            return frame
        others = table.verbatim([n for n, name in enumerate(table.names) if name not in frame])
        return pd.concat([others, frame], axis=1)[table.names]

    def _take(self, key: str, table: Table, columns: list[int], gaps: bool) -> pd.DataFrame:
        self._notes += [*([] if key else self._choice), *table.notes]
        frame = table.numbers(columns, gaps)
        return frame.add_prefix(f"{key}.") if key and table.header is None else frame

    def _find(self, key: str) -> tuple[Table, list[int]] | None:
        if key in self._variables and key not in (self.table.header or []):
            table = self._oriented(self._variables[key].read())
            return table, list(range(len(table.names)))
        columns = self.table.find(key)
        return (self.table, columns) if columns else None

    def _resolve(self, keys: Sequence[str]) -> Iterator[tuple[str, Table, list[int]]]:
        for given in keys:
            for key in [given] if self.has(given) else map(str.strip, given.split(",")):
                if (found := self._find(key)) is None:
                    variables = f" Variables: {listed([*self._variables])}." * bool(self._variables)
                    raise ValueError(
                        f"There is no column {key!r}. Columns, by name or by position from 1 to "
                        f"{len(self.table.names)}: {listed(self.table.names)}.{variables}"
                    )
                yield key, *found

    def _main(self, parts: dict[str, Part]) -> Table:
        """Read the part asked for, or else the one with the most numbers. No other stands in."""
        names, wanted = list(parts), self._reading.variable
        if wanted is not None:
            known = {str(n): name for n, name in enumerate(names, 1)} | {n: n for n in names}
            if wanted not in known:
                choice = listed(names) or "none, as this format holds a single table"
                raise ValueError(f"There is no variable or sheet {wanted!r}. There are: {choice}.")
            return parts[known[wanted]].read()
        if not parts:
            raise ValueError("The file holds no array, or only empty ones.")
        chosen = [max(names, key=lambda name: parts[name].size)]
        if length := parts[chosen[0]].length:  # Vectors of one length are columns.
            chosen = [name for name in names if parts[name].length == length]
        if others := listed([name for name in names if name not in chosen]):
            option = "--variable" if self._variables else "--sheet"
            self._choice = [f"Read {listed(chosen)}. Choose among {others} with {option}."]
        try:
            tables = [parts[name].read() for name in chosen]
        except ValueError as error:
            raise ValueError(" ".join([str(error), *self._choice])) from error
        if length:
            return Table.from_frame(pd.concat([table.cells for table in tables], axis=1), chosen)
        return tables[0]

    def _oriented(self, table: Table) -> Table:
        if not self._reading.transpose or (self._variables and len(table.names) == 1):
            return table
        reasons = left_out(table)
        if others := _explained(table, reasons):
            self._notes.append(f"Columns that are not samples: {others}.")
        return table.transpose([n for n in range(len(table.names)) if n not in reasons])


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """Begin each message about a file with its name."""
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        kind = path.suffix or ("Parquet" if path.is_dir() else "text")
        cause = "" if type(error) is ValueError else f"Cannot read it as a {kind} file: "
        raise ValueError(f"{path}: {cause}{error}".strip()) from error


def _explained(table: Table, reasons: dict[int, str]) -> str:
    return listed([f"{table.names[column]} ({why})" for column, why in reasons.items()])
