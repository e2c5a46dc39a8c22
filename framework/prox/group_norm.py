"""What the weighted sums of norms share: how groups are stated, and the function on them."""

from collections.abc import Sequence
from copy import copy
from math import prod
from typing import Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from ..arrays import (
    Array,
    Indices,
    broadcast,
    flat,
    indices,
    inner,
    largest_share,
    non_negative,
    per_entry,
)
from .base import Prox

# A norm curves by w / ‖z‖ across z and not at all along it, so the penalty lies in between.
_SLACKENING = 8


def kink_stiffness(slopes: Array, distances: Array, level: float) -> Array:
    """Return about slope·level at a kink, falling with the distance from one."""
    return np.asarray(slopes / (_SLACKENING * distances + 1 / level))


class GroupNorm(Prox):
    """Σ wᵢ‖xᵢ‖ over groups of entries. A subclass supplies the norm of each row of a matrix.

    It defines `norms` and `shrink`, and `dual_norms` for proofs of convergence. In a `Problem`, the
    groups of a `GroupNorm` are consecutive and of equal size; any others make a `Grouped`.

    Parameters
    ----------
    weights, groups, axis
        As for `GroupL2`.

    Examples
    --------
    >>> class Length(GroupNorm):
    ...     def norms(self, rows):
    ...         return np.linalg.norm(rows, axis=1)
    ...
    ...     def shrink(self, rows, thresholds):
    ...         return rows * (1 - thresholds / np.maximum(self.norms(rows), thresholds))[:, None]
    >>> Length([2.5]).prox([3.0, 4.0], 1.0)
    array([1.5, 2. ])
    """

    def __init__(
        self,
        weights: ArrayLike = 1.0,
        *,
        groups: Sequence[ArrayLike] | None = None,
        axis: int | tuple[int, ...] | None = None,
    ) -> None:
        super().__init__()
        if groups is not None and axis is not None:
            raise ValueError("Give groups or axis, not both.")
        if groups is not None and not (np.iterable(groups) and all(map(np.iterable, groups))):
            raise ValueError("groups must hold a list of indices for each group: [[0, 1], [2]].")
        self.given = non_negative(weights, f"The weights of {type(self).__name__}")
        self.weights, self.n_rows, self.axis = self.given.ravel(), self.given.size, axis
        self.groups = None if groups is None else [np.array(group) for group in groups]

    def with_weights(self, weights: Array) -> Self:
        """Return the same norm on as many consecutive groups as there are weights."""
        other = copy(self)
        other.given, other.weights, other.n_rows = weights, weights, len(weights)
        other.groups = other.axis = None
        return other

    def for_shape(self, shape: tuple[int, ...]) -> Prox:
        """Find the groups in an array of this shape, or refuse if they are not stated."""
        name = type(self).__name__
        if self.groups is not None:
            return self._on_groups([_members(group, shape) for group in self.groups], prod(shape))
        if self.axis is not None:
            return self._along(normalize_axis_tuple(self.axis, len(shape)), shape)
        if self.given.ndim == 0 and len(shape) == 2:
            return self.with_weights(np.full(shape[0], self.weights[0]))
        if self.given.ndim == 0:
            raise ValueError(
                f"{name} has a lone weight on an array of shape {shape}, which is no matrix, so "
                "its groups are unclear. Give groups=[...], axis=..., or a weight for each group."
            )
        n_groups = {prod(shape[:axes]) for axes in range(len(shape) + 1)}
        if prod(shape[1:]) == 1 and self.n_rows and shape[0] % self.n_rows == 0:
            n_groups.add(self.n_rows)
        if self.n_rows not in n_groups or (self.given.ndim > 1 and len(self.given) != shape[0]):
            raise ValueError(
                f"{name} has {self.n_rows} weights for an array of shape {shape}. "
                "Give one for each row, or state the groups with groups or axis."
            )
        return self

    def _along(self, axes: tuple[int, ...], shape: tuple[int, ...]) -> Prox:
        others = tuple(axis for axis in range(len(shape)) if axis not in axes)
        weights = broadcast(self.given, tuple(shape[axis] for axis in others), "weights")
        if others == tuple(range(len(others))):
            return self.with_weights(weights)
        members = np.arange(prod(shape)).reshape(shape).transpose(others + axes)
        members = np.ascontiguousarray(members.reshape(len(weights), -1))
        return Grouped([(members, self.with_weights(weights))], prod(shape))

    def _on_groups(self, groups: list[Indices], size: int) -> Prox:
        sizes = np.array([len(group) for group in groups])
        if not (len(sizes) and sizes.all()):
            raise ValueError("groups must hold at least one group, and none may be empty.")
        entries = np.concatenate(groups)
        weights = broadcast(self.given, sizes.shape, f"weights, for {len(sizes)} groups,")
        if np.ptp(sizes) == 0 and np.array_equal(entries, np.arange(size)):
            return self.with_weights(weights)
        starts, blocks = sizes.cumsum() - sizes, []
        for width in np.unique(sizes):
            members = entries[starts[sizes == width, None] + np.arange(width)]
            blocks.append((members, self.with_weights(weights[sizes == width])))
        return Grouped(blocks, size)

    def _fitted(self, x: ArrayLike) -> Prox:
        stated = self.groups is not None or self.axis is not None
        return self.for_shape(np.shape(x)) if stated or np.ndim(x) > 1 else self

    def __call__(self, x: ArrayLike) -> float:
        """Return the weighted sum of the groups' norms."""
        function = self._fitted(x)
        assert isinstance(function, GroupNorm | Grouped)
        return inner(function.weights, function.magnitudes(flat(x))) if np.size(x) else 0.0

    def magnitudes(self, x: Array) -> Array:
        """Return the norm of each group of a flat array, without its weight."""
        return self.norms(self._rows(x)) if x.size else x

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shrink each group by its weight times its step."""
        if not x.size:
            return x
        return self.shrink(self._rows(x), per_entry(steps, self.n_rows) * self.weights).ravel()

    def stiffness(self, z: Array, level: float) -> Array:
        """Return about w·level at a kink of the norm, falling with the distance from one."""
        return kink_stiffness(self.weights, self.kink_distances(self._rows(z)), level)

    def conjugate(self, y: Array) -> float | None:
        """Return zero if each group's dual norm is within its weight, and otherwise infinity."""
        duals = self.dual_norms(self._rows(y)) if y.size else y
        if duals is None:
            return None
        return 0.0 if (duals <= self.weights * (1 + self.rounding)).all() else np.inf

    def gauge(self, y: Array) -> float:
        """Return the largest dual norm over its weight, among the groups that have one."""
        duals = self.dual_norms(self._rows(y)) if y.size else y
        return 0.0 if duals is None else largest_share(duals, self.weights)

    def _rows(self, x: Array) -> Array:
        if x.size % self.n_rows:
            raise ValueError(f"{x.size} entries do not make {self.n_rows} groups of equal size.")
        return x.reshape(self.n_rows, -1)

    def norms(self, groups: Array) -> Array:
        """Return the norm of each row."""
        raise NotImplementedError

    def shrink(self, groups: Array, thresholds: Array) -> Array:
        """Apply the prox of the norm to each row, with that row's threshold."""
        raise NotImplementedError

    def dual_norms(self, groups: Array) -> Array | None:
        """Return the dual norm of each row, if it is known."""
        return None

    def kink_distances(self, groups: Array) -> Array:
        """Return how far each row is from where the norm has no gradient."""
        return self.norms(groups)


def _members(group: Array, shape: tuple[int, ...]) -> Indices:
    """Return the flat indices of x[group], for a list of rows or a mask."""
    if group.dtype == bool and group.shape == shape:
        return np.flatnonzero(group)
    width = prod(shape[1:])
    return (width * indices(group, "groups", shape[0])[:, None] + np.arange(width)).ravel()


class Grouped(Prox):
    """A sum of norms over groups that are scattered or differ in size.

    It takes one step for all entries or one for each, which must be the same within a group.

    Attributes
    ----------
    blocks : list of (ndarray, GroupNorm)
        For each size of group, the indices of its groups as rows, and the norm on those rows.
    free : ndarray
        The entries that are in no group.
    n_steps : int
        The length of `stiffness`: one for each real or complex entry, or one for all.
    """

    def __init__(self, blocks: Sequence[tuple[Indices, GroupNorm]], size: int) -> None:
        super().__init__()
        self.blocks, self.size, self.n_steps = blocks, size, size
        self.weights = np.concatenate([norm.weights for _, norm in blocks])
        counts = np.bincount(self.entries, minlength=size)
        self.free, self.overlaps = np.flatnonzero(counts == 0), bool(counts.max() > 1)

    @property
    def entries(self) -> Indices:
        """The members of all groups, one group after another."""
        return np.concatenate([members.ravel() for members, _ in self.blocks])

    def separated(self) -> "GroupNorm | Grouped":
        """Return the function of ``x[entries]``, in which no groups overlap."""
        blocks, size = [], 0
        for members, norm in self.blocks:
            blocks.append((size + np.arange(members.size).reshape(members.shape), norm))
            size += members.size
        return blocks[0][1] if len(blocks) == 1 else Grouped(blocks, size)

    def with_weights(self, weights: Array) -> "Grouped":
        """Return the same groups with other weights, given in the order of ``weights``."""
        other, ends = copy(self), np.cumsum([len(members) for members, _ in self.blocks])
        parts = zip(self.blocks, np.split(weights, ends[:-1]), strict=True)
        other.blocks = [(members, norm.with_weights(part)) for (members, norm), part in parts]
        other.weights = weights
        return other

    def __call__(self, x: ArrayLike) -> float:
        """Return the weighted sum of the groups' norms."""
        return inner(self.weights, self.magnitudes(flat(x)))

    def magnitudes(self, x: Array) -> Array:
        """Return the norm of each group, without its weight."""
        return np.concatenate([norm.norms(x.take(members)) for members, norm in self.blocks])

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shrink each group."""
        if self.overlaps:
            raise ValueError("Overlapping groups have no direct prox. Use them in a Problem.")
        shrunk, steps = x.copy(), per_entry(steps, x.size)
        for members, norm in self.blocks:
            own = steps if len(steps) == 1 else steps[members[:, 0]]
            shrunk[members.ravel()] = norm.minimise(x.take(members.ravel()), own)
        return shrunk

    def stiffness(self, z: Array, level: float) -> Array:
        """Give each entry the penalty of its group."""
        penalties = np.zeros(self.size)
        for members, norm in self.blocks:
            penalties[members] = norm.stiffness(z.take(members.ravel()), level)[:, None]
        return np.asarray(penalties.reshape(self.n_steps, -1).mean(axis=1))

    def conjugate(self, y: Array) -> float | None:
        """Return the sum of the blocks' conjugates, if y is zero outside the groups."""
        if y[self.free].any():
            return np.inf
        values = [norm.conjugate(y.take(members.ravel())) for members, norm in self.blocks]
        return None if None in values else float(np.sum(np.array(values)))

    def gauge(self, y: Array) -> float:
        """Return the largest of the blocks' gauges."""
        return max(norm.gauge(y.take(members.ravel())) for members, norm in self.blocks)
