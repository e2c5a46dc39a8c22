"""Cutting records into folds of consecutive samples."""

import numpy as np

from proxfuse import Array, Indices

# The search sees at most this many samples, in this many stretches for each fold.
_SEARCH_SAMPLES, _STRETCHES_PER_FOLD = 5000, 2


def split(
    tables: list[Array], first: int, n_folds: int, rng: np.random.Generator
) -> tuple[list[Array], Indices]:
    """Return the stretches that a search sees, and the fold of their samples from ``first`` on.

    Short records are kept whole. Long ones give stretches that are spread evenly over them.

    Examples
    --------
    >>> stretches, folds = split([np.zeros((100_000, 2))], 3, 5, np.random.default_rng(0))
    >>> len(stretches), np.bincount(folds)
    (10, array([1000, 1000, 1000, 1000, 1000]))
    """
    lengths = np.array([max(len(table) - first, 0) for table in tables])
    total, count = int(lengths.sum()), n_folds * _STRETCHES_PER_FOLD
    if total <= _SEARCH_SAMPLES:
        turned = (np.arange(total) + rng.integers(total)) % total
        return tables, turned * min(n_folds, total) // total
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
