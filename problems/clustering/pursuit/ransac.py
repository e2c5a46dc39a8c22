"""RANSAC: regression by exact fits to a few entries, for the cases that reweighting gets wrong.

An error at an entry of high leverage can hold a reweighted fit for good. That is rare in a long
row or column, and common in a cluster of a dozen samples.
"""

import numpy as np

from proxfuse import Array

# With a quarter of the entries corrupted and four coefficients, all of these subsets contain an
# error once in 200,000 times.
_N_SUBSETS = 32


def has_consensus(residuals: Array, dim: int, tolerance: Array) -> Array:
    """Whether half of each row's entries are met, not counting the ``dim`` that any fit meets."""
    sizes = np.abs(residuals)  # NaN is on neither side.
    return np.asarray((sizes <= tolerance).sum(axis=1) - dim >= (sizes > tolerance).sum(axis=1))


def ransac(targets: Array, design: Array, tolerance: Array) -> tuple[Array, Array]:
    """For each row of ``targets``, find the a for which a·design meets the most entries.

    Returns these coefficients, and whether each fit `has_consensus`.
    """
    dim, length = design.shape
    best, best_counts = np.zeros((len(targets), dim)), np.zeros(len(targets), int)
    # The subsets are fixed, so that a row's result does not depend on the rows beside it.
    rng = np.random.default_rng(0)
    subsets = [rng.choice(length, dim, replace=False) for _ in range(_N_SUBSETS)]
    inverses = np.linalg.pinv(design[:, subsets].swapaxes(0, 1))
    for subset, inverse in zip(subsets, inverses, strict=True):
        coefficients = targets[:, subset] @ inverse
        counts = np.count_nonzero(np.abs(targets - coefficients @ design) <= tolerance, axis=1)
        better = counts > best_counts
        best[better], best_counts[better] = coefficients[better], counts[better]
    return best, has_consensus(targets - best @ design, dim, tolerance)
