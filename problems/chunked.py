"""Fitting an estimator to a Dask array or data frame without gathering it.

The estimator's ordinary ``fit`` searches on a sample. Every later step maps one of its methods over
the chunks of rows and merges the small results pairwise, so Dask does all the scheduling.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, Self, cast

import numpy as np
from sklearn.utils import _safe_indexing, check_random_state

from proxfuse import Array, single_threaded

from .parallel import Method, drop_per_sample, is_dask, one_blas_thread, snapshot

# The sample has about this many entries, within these numbers of rows.
_SAMPLE_ENTRIES = 2_500_000
_SAMPLE_ROWS = (2_000, 100_000)
# Unexplained rows make up this share of a second sample: enough to be seen, and not to dominate.
_UNEXPLAINED_SHARE = 0.05
# The sample's estimate is close already, and each pass cuts what separates it from the table's.
_N_PASSES = 2


def fits_dask(fit: Method) -> Method:
    """Let an estimator's ``fit(X, y)`` take a Dask array or data frame.

    The estimator declares its per-sample results as `PerSample`, and has these methods, in which
    X and y are one chunk of rows in the user's units:

    ``_statistics(X, y)``
        The E-step: arrays, or nested tuples or lists of them, that add up over chunks.
    ``_update(statistics)``
        The M-step: sets the fitted attributes from those sums.
    ``_unexplained(X, y)``, optional
        Marks the rows that no component explains. A structure too rare for the sample is among
        them, so some are added to it and the search is repeated.
    """

    @wraps(fit)
    def dispatch(model: Any, X: Any, y: Any = None) -> Any:
        vars(model).pop("_lazy_data", None)
        if not is_dask(X):
            return fit(model, X, y)
        supervised = model.__sklearn_tags__().target_tags.required
        chunks, n_rows = _row_chunks(X, y if supervised else None)
        size = np.clip(_SAMPLE_ENTRIES // max(X.shape[1], 1), *_SAMPLE_ROWS)
        seed = check_random_state(getattr(model, "random_state", 0)).randint(2**31)
        sample = _reduce(partial(_draw, size / n_rows, seed), _Sample.joined, chunks)
        fit(model, sample.X, sample.y)
        if size < n_rows:
            if wider := _with_unexplained(snapshot(model), sample, seed, chunks):
                fit(model, wider.X, wider.y)
            for _ in range(_N_PASSES):
                model._update(_reduce(partial(_statistics, snapshot(model)), added, chunks))
        drop_per_sample(model)
        model._lazy_data = X
        return model

    return cast(Method, dispatch)


def added(first: Any, second: Any) -> Any:
    """Add two sets of statistics: arrays, or nested tuples or lists of them."""
    if not isinstance(first, tuple | list):
        return first + second
    return getattr(first, "_make", type(first))(map(added, first, second))


class _Sample(NamedTuple):
    """Rows with a random key each. Those of least key are a uniform sample of any union."""

    keys: Array
    X: Any
    y: Array | None

    def take(self, kept: Array) -> Self:
        y = None if self.y is None else self.y[kept]
        return type(self)(self.keys[kept], _safe_indexing(self.X, kept), y)

    def least(self, size: int) -> Self:
        return self.take(np.sort(np.argsort(self.keys)[:size]))

    def joined(self, other: Self) -> Self:
        return type(self)(*map(_stacked, self, other))


def _stacked(first: Any, second: Any) -> Any:
    if not hasattr(first, "iloc"):
        return first if first is None else np.concatenate([first, second])
    import pandas as pd

    return pd.concat([first, second])


def _keyed(seed: int, number: int, X: Any, y: Array | None) -> _Sample:
    return _Sample(np.random.default_rng([seed, number]).random(len(X)), X, y)


def _draw(share: float, seed: int, number: int, X: Any, y: Array | None) -> _Sample:
    rows = _keyed(seed, number, X, y)
    return rows.take(rows.keys < share)


def _statistics(model: Any, number: int, X: Any, y: Array | None) -> Any:
    return model._statistics(X, y)


def _with_unexplained(
    model: Any, sample: _Sample, seed: int, chunks: Sequence[Any]
) -> _Sample | None:
    """Add unexplained rows from the whole table to the sample, if that at least doubles them."""
    if not hasattr(model, "_unexplained"):
        return None
    size, last_key = int(_UNEXPLAINED_SHARE * len(sample.keys)), sample.keys.max()
    if (seen := np.count_nonzero(model._unexplained(sample.X, sample.y))) >= size:
        return None

    def draw(number: int, X: Any, y: Array | None) -> _Sample:
        rows = _keyed(seed, number, X, y)
        return rows.take(model._unexplained(X, y) & (rows.keys > last_key)).least(size)

    found = _reduce(draw, lambda first, second: first.joined(second).least(size), chunks)
    return sample.joined(found) if len(found.keys) > seen else None


def _row_chunks(X: Any, y: Any) -> tuple[list[tuple[Any, Any]], int]:
    """Return the delayed chunks of rows of ``X``, each with its ``y``, and the number of rows."""
    import dask
    import dask.array as da

    if X.ndim != 2:
        raise ValueError(f"X must have samples in rows and features in columns, not {X.ndim} axes.")
    parts = _delayed_rows(X)
    lengths = X.chunks[0] if hasattr(X, "rechunk") else (np.nan,)
    if np.isnan(lengths).any():
        lengths = dask.compute(*map(dask.delayed(len), parts))
    if not (n_rows := int(sum(lengths))):
        raise ValueError("X has no rows.")
    if y is None:
        return [(part, None) for part in parts], n_rows
    targets = y.to_dask_array(lengths=True) if hasattr(y, "to_dask_array") else da.asarray(y)
    if np.isnan(targets.shape[0]):
        targets = targets.copy().compute_chunk_sizes()
    if len(targets) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(targets):,}.")
    return list(zip(parts, _delayed_rows(targets.rechunk({0: lengths})), strict=True)), n_rows


def _delayed_rows(X: Any) -> list[Any]:
    if not hasattr(X, "rechunk"):
        return list(X.to_delayed())
    return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel())


def _reduce(task: Callable[..., Any], merge: Callable[..., Any], chunks: Sequence[Any]) -> Any:
    """Merge ``task(number, X, y)`` over the chunks that have rows, in a fixed binary tree."""
    from dask import delayed

    shared = delayed(task, traverse=False)  # Sent once, and not with each chunk.
    level = [delayed(_on_chunk)(shared, number, *chunk) for number, chunk in enumerate(chunks)]
    while len(level) > 1:
        level = [delayed(_merged)(merge, *level[i : i + 2]) for i in range(0, len(level), 2)]
    return level[0].compute()


def _on_chunk(task: Callable[..., Any], number: int, X: Any, y: Array | None) -> Any:
    try:
        with one_blas_thread, single_threaded():
            return task(number, X, y) if len(X) else None
    except ValueError as error:
        raise ValueError(f"In chunk {number} of the rows: {error}") from error


def _merged(merge: Callable[..., Any], first: Any, second: Any = None) -> Any:
    return second if first is None else first if second is None else merge(first, second)
