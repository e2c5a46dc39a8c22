"""Groups of samples, as labels and as rows of memberships."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices


def largest_first(groups: ArrayLike) -> Indices:
    """Label the groups 0, 1, ... from the largest; of two equals, the lower name comes first."""
    _, labels, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return np.asarray(np.argsort(np.argsort(-sizes, kind="stable"))[labels])


def memberships_of(labels: Indices, min_size: int = 1, most: int | None = None) -> Array:
    """Return a row of zeros and ones for each of the ``most`` largest groups, in label order.

    The label -1 and groups of fewer than ``min_size`` samples get no row.
    """
    names, sizes = np.unique(labels[labels >= 0], return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: np.sum(sizes >= min_size)][:most]
    return np.asarray(labels == names[np.sort(largest), None], float)


def merged(memberships: Array, pairs: Indices) -> Array:
    """Add up the rows of each pair in turn, skipping a pair that has a row of an earlier one."""
    memberships = memberships.copy()
    free, kept = np.ones((2, len(memberships)), bool)
    for first, second in pairs:
        if free[first] and free[second]:
            memberships[first] += memberships[second]
            free[first] = free[second] = kept[second] = False
    return np.asarray(memberships[kept])
