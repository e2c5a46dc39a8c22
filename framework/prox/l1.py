"""The weighted ℓ1 norm, by entries or by rows."""

from typing import Self

import numpy as np

from ..arrays import Array, broadcast, per_entry
from ..threads import compiled, in_chunks
from .base import Prox
from .group_norm import GroupNorm


class L1(GroupNorm):
    """Σ wᵢ‖xᵢ‖₁. Its prox sets single entries to zero.

    Parameters
    ----------
    weights : float or array_like
        One for all of x, one for each row, or one for each entry. With several axes, they
        broadcast against x.
    groups, axis
        As for `GroupL2`: each weight then belongs to a group.

    Examples
    --------
    >>> L1(1.0).prox([3.0, -0.5, -2.0], 1.0)
    array([ 2.,  0., -1.])
    """

    def for_shape(self, shape: tuple[int, ...]) -> Prox:
        """Spread the weights over the rows or the entries."""
        if self.groups is None and self.axis is None:
            if self.given.ndim == 0:
                return self.with_weights(np.full(shape[0], self.weights[0]))
            given = self.given.shape
            leading = given == shape[: len(given)] or given == (shape[0], 1)
            if len(given) > 1 and not leading:
                return self.with_weights(broadcast(self.given, shape, "The weights of L1"))
            if 1 < len(given) < len(shape) and given == shape[-len(given) :]:
                raise ValueError(
                    f"L1's weights of shape {given} fit both ends of the shape {shape}. Give them "
                    "an axis of length one, such as weights[None]."
                )
        return super().for_shape(shape)

    def by_entries(self, size: int) -> Self:
        """Return the same function with each of ``size`` entries as a group of its own."""
        return self.with_weights(np.repeat(self.weights, size // max(self.n_rows, 1)))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shrink the entries, with a step for each row or for each entry."""
        if len(steps) > self.n_rows:
            return self.by_entries(x.size).minimise(x, per_entry(steps, x.size))
        return super().minimise(x, steps)

    def dual_norms(self, groups: Array) -> Array:
        """Return the largest magnitude in each row."""
        return np.asarray(np.abs(groups).max(axis=1))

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
