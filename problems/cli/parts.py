"""Commands on a Parquet table too large for memory: Dask reads it and writes it in parts."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import single_threaded

from ..parallel import one_blas_thread
from ..persistence.atomic import write_files
from .files.formats import PARQUET, stored_bytes
from .files.source import Source, named_errors
from .options import Features
from .outcome import Outcome, counted
from .results import parts_draft

LARGE_BYTES = 2**28  # A fit in memory needs up to twenty times the bytes of its numbers.
_PART_SIZE = "16MiB"
_SAMPLE_ROWS = 10_000  # The columns are chosen, and the pictures drawn, on so many rows.
_TOTALS = ("n_samples", "sizes", "n_outliers", "n_corrupted", "n_missing")

Account = Callable[[Any, Source], Outcome]


def in_parts(options: Features, possible: bool) -> bool:
    """Tell whether to work in parts: on a Parquet folder or large file, or with a scheduler."""
    file = options.file
    is_parquet = file.is_dir() or file.suffix.lower() in PARQUET
    if options.scheduler and not (possible and is_parquet):
        what = "This model needs all samples at once" if is_parquet else f"{file} is not Parquet"
        raise ValueError(f"{what}. Leave out --scheduler.")
    if not (possible and is_parquet):
        return False
    return bool(options.scheduler or file.is_dir() or stored_bytes(file) > LARGE_BYTES)


@contextmanager
def opened(options: Features) -> Iterator["Parts"]:
    """Open the table under the scheduler that the options name, with a bar for each pass."""
    if options.transpose or options.folder.resolve().is_relative_to(options.file.resolve()):
        raise ValueError("A table in parts cannot be transposed, nor hold the folder --out.")
    try:
        import_module("dask.dataframe")
    except ImportError:
        raise ValueError("A table in parts needs Dask: pip install '.[dask]' in a clone.") from None
    with _remote(options.scheduler) if options.scheduler else _local():
        yield Parts(options)


class Parts:
    """The parts of a table, as lazy sources, and the source of its first rows."""

    def __init__(self, options: Features) -> None:
        import dask
        import dask.dataframe as dd

        self.options, path = options, options.file
        with named_errors(path):
            table = dd.read_parquet(
                path.absolute(),
                dtype_backend="pyarrow",
                blocksize=_PART_SIZE,
                split_row_groups="adaptive",
            )
            # Dask merges parts when it reads few columns, so the same parts must be counted.
            frames = table.to_delayed()
            sizes = np.array(dask.compute(*map(dask.delayed(len), frames)), int)
            if not sizes.any():
                raise ValueError("No Parquet file with samples was found.")
        self.n_rows, filled = int(sizes.sum()), np.flatnonzero(sizes)
        self.starts = (np.cumsum(sizes) - sizes)[filled].tolist()
        self.frames = [frames[n] for n in filled]
        self.head = Source(path, options, self.frames[0].head(_SAMPLE_ROWS).compute())

    def numbers(self, names: list[str], gaps: bool) -> Any:
        """Return columns as a Dask data frame, whose cells are checked as they are read."""
        import dask.dataframe as dd

        parts = self._map(partial(_numbers, names, gaps))
        return dd.from_delayed(parts, meta=self.head.numbers(names, gaps)[:0])

    def apply(self, account: Account, columns: list[str]) -> Outcome:
        """Write the tables of each part's account. Return that of a sample, with the totals."""
        import dask

        options = replace(self.options, columns=columns, ignore=None)
        with parts_draft(options.folder) as draft:
            write = partial(_write, partial(account, options), draft, _SAMPLE_ROWS / self.n_rows)
            totals, samples = zip(*dask.compute(*self._map(write)), strict=True)
            sample = pd.concat(samples)
            outcome = account(options, Source(options.file, options, sample))
        outcome.facts |= {key: sum(part[key] for part in totals) for key in totals[0]}
        for name in _per_sample(outcome):
            outcome.folders.add(_folder(name))
            del outcome.files[name]
        some, every = (counted(n, "sample") for n in (len(sample), self.n_rows))
        outcome.headline = outcome.headline.replace(some, every)
        outcome.tables = dict(list(outcome.tables.items())[:1])
        for table in outcome.tables.values() if "sizes" in outcome.facts else ():
            table["samples"] = outcome.facts["sizes"]
        outcome.notes += [
            *self.head.notes,
            f"The table was read in {counted(len(totals), 'part')}. Counts cover all of it; "
            f"pictures, scores and distances come from {len(sample):,} random rows.",
        ]
        return outcome

    def _map(self, task: Callable[[Source, int], Any]) -> list[Any]:
        from dask import delayed

        shared = delayed(partial(_on_part, task, self.options), traverse=False)  # Sent once.
        return [shared(*part) for part in zip(self.frames, self.starts, strict=True)]


def _on_part(task: Callable[[Source, int], Any], options: Features, frame: Any, start: int) -> Any:
    with one_blas_thread, single_threaded():
        return task(Source(options.file, options, frame, start), start)


def _numbers(names: list[str], gaps: bool, source: Source, start: int) -> pd.DataFrame:
    return source.numbers(names, gaps)


def _write(
    account: Callable[[Source], Outcome], draft: Path, share: float, source: Source, start: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Write one part of each table. A task that is run again writes the same files again."""
    outcome = account(source)
    for name, table in _per_sample(outcome).items():
        if name == "corrupted.csv":
            table["sample"] += start
        folder = draft / _folder(name)
        folder.mkdir(exist_ok=True)
        write_files({folder / f"part.{start:012}.parquet": table.to_parquet(index=False)})
    size = math.ceil(min(share, 1) * len(source.frame))
    sample = source.frame.sample(size, random_state=start % 2**32)
    return {key: outcome.facts[key] for key in _TOTALS if key in outcome.facts}, sample


def _per_sample(outcome: Outcome) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in outcome.files.items() if name != "modes.csv"}


def _folder(file: str) -> str:
    return f"{Path(file).stem}.parquet"


def _local() -> Any:
    from tqdm.dask import TqdmCallback

    return TqdmCallback(desc="A pass over the parts", unit="task", delay=1, mininterval=1)


@contextmanager
def _remote(address: str) -> Iterator[None]:
    import dask

    distributed = import_module("distributed")

    def get(graph: Any, keys: Any, **settings: Any) -> Any:
        futures = client.get(graph, keys, sync=False, **settings)
        with redirect_stdout(sys.stderr):
            distributed.progress(futures, notebook=False, interval=1)
        return client.gather(futures)

    with distributed.Client(address) as client, dask.config.set(scheduler=get):
        try:
            yield
        except distributed.KilledWorker as error:
            raise ValueError("Workers keep dying on one part. Give them more memory.") from error
