"""The weighted ℓ1 norm, by entries or by rows."""

import numpy as np

from ..arrays import Array
from ..threads import compiled, in_chunks
from .group_norm import GroupNorm


class L1(GroupNorm):
    """Σ wᵢ‖xᵢ‖₁. Its prox sets single entries to zero.

    Parameters
    ----------
    weights : float or array_like
        One for all of x, one for each row, or one for each entry.

    Examples
    --------
    >>> L1(1.0).prox([3.0, -0.5, -2.0], 1.0)
    array([ 2.,  0., -1.])
    """

    def norms(self, groups: Array) -> Array:
        """Return the ℓ1 norm of each row."""
        return np.asarray(np.abs(groups) @ np.ones(groups.shape[1]))

    def kink_distances(self, groups: Array) -> Array:
        """Return the smallest magnitude in each row."""
        return np.asarray(np.abs(groups).min(axis=1))

    def shrink(self, groups: Array, thresholds: Array) -> Array:
        """Move each entry towards zero by its row's threshold."""
        shrunk = np.empty_like(groups)
        in_chunks(_shrink, len(groups), groups, thresholds, shrunk, cost=2 * groups.shape[1])
        return shrunk


GroupL1 = L1


@compiled
def soft_threshold(value: float, threshold: float) -> float:
    """Return sign(value)·max(|value| − threshold, 0), the prox of the absolute value.

    Examples
    --------
    >>> soft_threshold(-3.0, 1.0)
    -2.0
    """
    return value - min(max(value, -threshold), threshold)


@compiled
def _shrink(start: int, stop: int, groups: Array, thresholds: Array, out: Array) -> None:
    for group in range(max(start, 0), stop):
        for c in range(groups.shape[1]):
            out[group, c] = soft_threshold(groups[group, c], thresholds[group])
