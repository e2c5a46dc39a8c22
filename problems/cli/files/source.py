"""A user's file, from which a command takes the columns that it needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ..options import Reading
from .features import CLOCK, TIME, doubts, left_out
from .formats import ARRAY_READERS, read_tables
from .table import Table, listed


class Source:
    """The main table of a file, its other variables, and notes on each choice made in reading it.

    A key is a column's name, its position from 1, a range of positions, or a variable's name.
    """

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        self._reading = reading
        self._choice: list[str] = []
        self._notes: dict[str, None] = {}
        with self._named_errors():
            tables = read_tables(path, reading)
            self._variables = tables if path.suffix.lower() in ARRAY_READERS else {}
            self.table = self._oriented(self._main(tables))

    @property
    def notes(self) -> list[str]:
        """What the user should know about the columns taken so far."""
        return list(self._notes)

    def has(self, key: str, by_position: bool = True) -> bool:
        """Tell whether a key names anything."""
        is_name = key in self.table.names or not key[:1].isdigit()
        return bool(self._find(key)) and (by_position or is_name)

    def numbers(self, keys: Sequence[str], gaps: bool = False) -> pd.DataFrame:
        """Return the named columns as numbers. Only with ``gaps`` may values be missing."""
        with self._named_errors():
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

    def features(
        self, ignore: Sequence[str] = (), gaps: bool = False, at_least: int = 1
    ) -> pd.DataFrame:
        """Return the columns of measurements, and note which others were left out.

        Evenly rising columns are measurements if there are not ``at_least`` so many without them.
        """
        with self._named_errors():
            table = self.table
            ignored = {
                n for _, of, columns in self._resolve(ignore) if of is table for n in columns
            }
            reasons = {n: why for n, why in left_out(table).items() if n not in ignored}
            if len(table.names) - len(ignored) - len(reasons) < at_least:
                reasons = {n: why for n, why in reasons.items() if why != CLOCK}
            columns = [n for n in range(len(table.names)) if n not in ignored and n not in reasons]
            others = _explained(table, reasons)
            if not columns:
                raise ValueError(
                    f"No column of measurements was found{f' among {others}' if others else ''}. "
                    "Name the columns, or check --separator and --header."
                )
            frame = self._take("", table, columns, gaps)
            if reasons:
                self._notes[f"Columns left out: {others}. Name them to use them."] = None
            self._notes |= dict.fromkeys(doubts(frame))
            return frame

    def labels(self, key: str) -> "pd.Series[str]":
        """Return one column as text."""
        with self._named_errors():
            (_, table, columns), *more = self._resolve([key])
            if more or len(columns) > 1:
                raise ValueError(f"{key} must be a single column.")
            return table.cells.iloc[:, columns[0]].map(str)

    def times(self, rows: Sequence[int]) -> dict[str, list[object]]:
        """Return the first column of times at these rows, by its name, if there is one."""
        columns = [n for n, why in left_out(self.table).items() if why in (TIME, CLOCK)]
        return {
            self.table.names[n]: self.table.cells.iloc[:, n].take(rows).tolist()
            for n in columns[:1]
        }

    def with_values(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the main table with these columns replaced, so that its ids and text are kept."""
        table = self.table
        if len(frame) != len(table.cells) or not frame.columns.isin(table.names).all():
            return frame
        others = table.cells.set_axis(table.names, axis=1).drop(columns=frame.columns)
        return pd.concat([others.reset_index(drop=True), frame], axis=1)[table.names]

    def _take(self, key: str, table: Table, columns: list[int], gaps: bool) -> pd.DataFrame:
        self._notes |= dict.fromkeys([*([] if key else self._choice), *table.notes])
        frame = table.numbers(columns, gaps)
        return frame.add_prefix(f"{key}.") if key and table.header is None else frame

    def _find(self, key: str) -> tuple[Table, list[int]] | None:
        if key in self._variables and key not in (self.table.header or []):
            table = self._oriented(self._variables[key])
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

    def _main(self, tables: dict[str, Table]) -> Table:
        """Return the table asked for, or else the one with the most numbers."""
        names, wanted = list(tables), self._reading.variable
        if wanted is not None:
            by_position = {str(position): name for position, name in enumerate(names, 1)}
            if wanted not in tables and wanted not in by_position:
                known = listed(names) or "none, as this format holds a single table"
                raise ValueError(f"There is no variable or sheet {wanted!r}. There are: {known}.")
            return tables[wanted if wanted in tables else by_position[wanted]]
        chosen = [
            max(names, key=lambda name: tables[name].is_typed.sum() * len(tables[name].cells))
        ]
        main = tables[chosen[0]]
        if self._variables and main.header == chosen:  # Vectors of one length are columns.
            chosen = [name for name in names if tables[name].cells.shape == main.cells.shape]
            main = Table.from_frame(pd.concat([tables[n].cells for n in chosen], axis=1), chosen)
        if others := listed([name for name in names if name not in chosen]):
            option = "--variable" if self._variables else "--sheet"
            self._choice = [f"Read {listed(chosen)}. Choose among {others} with {option}."]
        return main

    def _oriented(self, table: Table) -> Table:
        if not self._reading.transpose or (self._variables and len(table.names) == 1):
            return table
        reasons = left_out(table)
        if others := _explained(table, reasons):
            self._notes[f"Columns that are not samples: {others}."] = None
        return table.transpose([n for n in range(len(table.names)) if n not in reasons])

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error


def _explained(table: Table, reasons: dict[int, str]) -> str:
    return listed([f"{table.names[column]} ({why})" for column, why in reasons.items()])
