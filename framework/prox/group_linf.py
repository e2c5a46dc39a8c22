"""The weighted sum of maximum norms."""

import numpy as np

from ..arrays import Array
from ..threads import compiled, in_chunks
from .group_norm import GroupNorm


class GroupLinf(GroupNorm):
    """Σ wᵢ‖xᵢ‖∞ over the rows of x. Its prox clips each row's largest entries to one level.

    Parameters
    ----------
    weights, groups, axis
        As for `GroupL2`.

    Examples
    --------
    >>> GroupLinf([2.0]).prox([4.0, -3.0, 1.0], 1.0)
    array([ 2.5, -2.5,  1. ])
    """

    def norms(self, groups: Array) -> Array:
        """Return the largest magnitude in each row."""
        return np.asarray(np.abs(groups).max(axis=1))

    def dual_norms(self, groups: Array) -> Array:
        """Return the ℓ1 norm of each row."""
        return np.asarray(np.abs(groups) @ np.ones(groups.shape[1]))

    def kink_distances(self, groups: Array) -> Array:
        """Return the lead of each row's largest magnitude over the next."""
        return np.diff(np.sort(np.abs(groups), axis=1), prepend=0)[:, -1]

    def shrink(self, groups: Array, thresholds: Array) -> Array:
        """Clip each row at the level that removes its threshold in total."""
        clipped = np.empty_like(groups)
        in_chunks(_clip, len(groups), groups, thresholds, clipped, cost=8 * groups.shape[1])
        return clipped


@compiled
def _clip(start: int, stop: int, groups: Array, thresholds: Array, out: Array) -> None:
    width = groups.shape[1]
    for group in range(max(start, 0), stop):
        # Michelot's iteration: the level rises until the entries above it stay the same.
        level, previous = 0.0, width + 1
        while True:
            total, count = 0.0, 0
            for c in range(width):
                if abs(groups[group, c]) > level:
                    total += abs(groups[group, c])
                    count += 1
            if count == 0 or count >= previous:
                break
            level, previous = max((total - thresholds[group]) / count, 0.0), count
        for c in range(width):
            out[group, c] = min(max(groups[group, c], -level), level)
