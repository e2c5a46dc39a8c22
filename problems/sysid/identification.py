"""From records to a fitted model: scale, search, refit, and list the modes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array

from ..scaling import Scaling
from .lags import Lags, Variable
from .partition import PiecewiseAffine, Region
from .records import Records
from .validation import Folds

# Scaled signals are rounded to this grid. That erases the last bits, which differ between units
# and which a non-convex search would magnify.
_GRID = 2.0**-24
# The search sees at most this many samples, in this many stretches for each fold.
_SEARCH_SAMPLES, _STRETCHES_PER_FOLD = 5000, 2


def scaled(records: Records) -> tuple[list[Array], Scaling]:
    """Return the tables at unit variance, the same to the last bit in any units, and the map."""
    scaling = Scaling.fit(np.concatenate(records.tables))
    return [np.rint(scaling.apply(table) / _GRID) * _GRID for table in records.tables], scaling


def stretches_and_folds(
    tables: list[Array], first: int, n_folds: int, seed: int
) -> tuple[list[Array], Array]:
    """Return the stretches that the search sees, and the fold of each sample that it predicts."""
    rng = np.random.default_rng(seed)
    lengths = np.array([max(len(table) - first, 0) for table in tables])
    total, count = int(lengths.sum()), n_folds * _STRETCHES_PER_FOLD
    if total <= _SEARCH_SAMPLES:
        turned = (np.arange(total) + rng.integers(total)) % total
        return tables, np.unique(turned * n_folds // total, return_inverse=True)[1]
    length, spacing = _SEARCH_SAMPLES // count, total // count
    starts = spacing * np.arange(count) + rng.integers(spacing - length + 1)
    stretches, labels = [], []
    for number, start in enumerate(starts):
        for table, offset, size in zip(tables, np.cumsum(lengths) - lengths, lengths, strict=True):
            low, high = max(start - offset, 0), min(start + length - offset, size)
            if low < high:
                stretches.append(table[low : high + first])
                labels.append(np.full(high - low, number % n_folds))
    return stretches, np.concatenate(labels)
