"""Groups of nearby samples at every scale: proposals that cost no solve."""

import numpy as np
from scipy.spatial import KDTree

from proxfuse import Array, Indices, unit_rows

_COVER = 8  # The groups of one size hold each sample so many times, up to the limit below.
_MAX_MEMBERS = 30_000  # Samples in the groups of one size, times their dimension.
_SEEDS_PER_LABEL = 3  # Beyond that limit, for the sizes that are smaller than a typical cluster.


def neighbourhoods(
    points: Array,
    smallest: int,
    labels: Indices,
    rng: np.random.RandomState,
    by_angle: bool = False,
) -> list[Indices]:
    """Return the samples nearest to random ones, from ``smallest`` samples to a third of all.

    Each of ``labels`` gets equally many seeds, so that rare ones, such as the outliers, are seen.
    """
    n_samples, groups = len(points), list[Indices]()
    points = unit_rows(points) if by_angle else points
    tree = KDTree(np.vstack([points, -points]) if by_angle else points)
    odds = 1 / np.bincount(labels + 1)[labels + 1]
    size, n_labels = min(smallest, n_samples), len(np.unique(labels))
    while not groups or size <= n_samples / 3:
        count = max(min(_COVER * n_samples, _MAX_MEMBERS // points.shape[1]) // size, 1)
        count = max(count, _SEEDS_PER_LABEL * n_labels if size * n_labels < n_samples else 0)
        seeds = rng.choice(n_samples, min(count, n_samples), replace=False, p=odds / odds.sum())
        groups += list(tree.query(points[seeds], range(1, size + 1))[1] % n_samples)
        size *= 2
    return groups
