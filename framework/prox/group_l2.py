"""The weighted sum of Euclidean norms."""

from collections.abc import Sized

import numpy as np

from ..arrays import Array
from ..rows import row_norm, row_norms
from ..threads import compiled, in_chunks, unrolled
from .group_norm import GroupNorm


class GroupL2(GroupNorm):
    """Σ wᵢ‖xᵢ‖₂ over groups of entries. Its prox sets whole groups to zero.

    Parameters
    ----------
    weights : float or array_like
        One for each group, or one for all. Without ``groups`` or ``axis``, the groups are the rows:
        a flat array is cut into as many as there are weights, and a lone number needs a matrix.
    groups : sequence of lists of int, optional
        A group is ``x[group]``: the entries of a vector or the rows of a matrix with these indices,
        or the entries of a boolean mask. Groups may differ in size and may overlap.
    axis : int or tuple of int, optional
        The norm is taken along this axis, as in ``numpy.linalg.norm``.

    Examples
    --------
    >>> GroupL2([1.0, 1.0]).prox([3.0, 4.0, 0.3, 0.4], 1.0)
    array([2.4, 3.2, 0. , 0. ])
    >>> GroupL2(1.0, groups=[[0, 1], [1]])([3.0, 4.0]), GroupL2(1.0, axis=0)([[3.0], [4.0]])
    (9.0, 5.0)
    """

    def norms(self, groups: Array) -> Array:
        """Return the Euclidean norm of each row."""
        return row_norms(groups, groups.shape[1])

    dual_norms = norms

    def shrink(self, groups: Array, thresholds: Array) -> Array:
        """Shorten each row by its threshold."""
        n_groups, width = groups.shape
        shrunk = np.empty(groups.size)
        arguments = groups.ravel(), thresholds, unrolled(width), shrunk
        in_chunks(_shrink, n_groups, *arguments, cost=3 * width)
        return shrunk


@compiled
def group_shrinkage(norm: float, threshold: float) -> float:
    """Return max(1 − threshold / norm, 0), by which the prox of ‖·‖₂ scales a group.

    Examples
    --------
    >>> group_shrinkage(4.0, 1.0)
    0.75
    """
    return 1 - threshold / norm if norm > threshold else 0.0 * norm


@compiled
def _shrink(start: int, stop: int, x: Array, thresholds: Array, row: Sized, out: Array) -> None:
    for group in range(max(start, 0), stop):
        factor = group_shrinkage(row_norm(x, group, row), thresholds[group])
        for c in range(len(row)):
            entry = np.uintp(group * len(row) + c)
            out[entry] = factor * x[entry]
