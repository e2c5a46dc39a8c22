"""Penalties that are concave in the size of each entry or group, and so bias large ones less."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat, per_entry
from .base import Prox
from .group_l2 import GroupL2
from .group_norm import Grouped, GroupNorm
from .l1 import L1


class Concave(Prox):
    """Σ φ(tᵢ; λᵢ), for a concave, rising φ of the size tᵢ of each entry or group.

    `solve` minimises it by a sequence of convex problems, each with the weights φ'(tᵢ) of the last.
    A subclass defines `values` and `slopes`, and `stationary` if it is to have a prox.

    Parameters
    ----------
    weights : float, array_like or GroupL2
        λ for the entries, as for `L1`. Or a `GroupL2`, which gives both the groups and their λ.

    Examples
    --------
    >>> class Capped(Concave):
    ...     def values(self, sizes, lams):
    ...         return lams * np.minimum(sizes, 1)
    ...
    ...     def slopes(self, sizes, lams):
    ...         return lams * (sizes < 1)
    >>> Capped(2.0)([0.25, -7.0])
    2.5
    """

    convex = False
    norm: GroupNorm | Grouped

    def __init__(self, weights: ArrayLike | GroupL2 = 1.0) -> None:
        super().__init__()
        if isinstance(weights, Prox) and not isinstance(weights, GroupL2 | L1):
            raise TypeError(f"{type(self).__name__} takes weights or a GroupL2, not {weights}.")
        self.norm = weights if isinstance(weights, GroupNorm) else L1(weights)

    def on(self, norm: Prox, size: int) -> Self:
        """Return the same φ on a norm that is fitted to ``size`` entries. ℓ1 stands for entries."""
        assert isinstance(norm, GroupNorm | Grouped)
        if isinstance(norm, Grouped) and isinstance(norm.blocks[0][1], L1):
            raise ValueError(f"To give {type(self).__name__} groups, state them in a GroupL2.")
        other = copy(self)
        other.norm = norm.by_entries(size) if isinstance(norm, L1) else norm
        other.n_rows = other.norm.n_rows
        return other

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Find the groups in an array of this shape."""
        return self.on(self.norm.for_shape(shape), int(np.prod(shape)))

    def _fitted(self, x: ArrayLike) -> Self:
        return self.on(self.norm._fitted(x), np.size(x))

    def __call__(self, x: ArrayLike) -> float:
        """Return the sum."""
        norm = self._fitted(x).norm
        return float(self.values(norm.magnitudes(flat(x)), norm.weights).sum())

    def tangent(self, z: ArrayLike) -> GroupNorm | Grouped:
        """Return the weighted sum of norms that, but for a constant, touches this one at ``z``."""
        norm = self._fitted(z).norm
        return norm.with_weights(self.slopes(norm.magnitudes(flat(z)), norm.weights))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Give each group the best size among zero, its own and the stationary ones."""
        sizes, lams = self.norm.magnitudes(x), self.norm.weights
        steps = per_entry(steps, len(sizes))
        with np.errstate(all="ignore"):
            options = np.array([0 * sizes, sizes, *self.stationary(sizes, lams, steps)])
            options = np.nan_to_num(options).clip(0, sizes)
        costs = steps * self.values(options, lams) + (options - sizes) ** 2 / 2
        best = np.take_along_axis(options, costs.argmin(axis=0)[None], axis=0)[0]
        return self.norm.with_weights(sizes - best).minimise(x, np.ones(1))

    def values(self, sizes: Array, lams: Array) -> Array:
        """Return φ of each size."""
        raise NotImplementedError

    def slopes(self, sizes: Array, lams: Array) -> Array:
        """Return φ' of each size."""
        raise NotImplementedError

    def stationary(self, sizes: Array, lams: Array, steps: Array) -> list[Array]:
        """Return the roots t of t − size + τ·φ'(t) on each smooth piece of φ."""
        raise NotImplementedError


def _above(value: float, least: float, name: str) -> float:
    if not least < value < np.inf:
        raise ValueError(f"{name} must be above {least:g} and finite, not {value}.")
    return float(value)


class MCP(Concave):
    """Zhang's minimax concave penalty: φ(t) = λt − t²/2γ up to t = γλ, and constant beyond.

    Parameters
    ----------
    weights : float, array_like or GroupL2
        λ for the entries, or a `GroupL2` that gives the groups and their λ.
    gamma : float, default 3

    Examples
    --------
    >>> MCP(1.0).prox([0.5, 2.0, 4.0], 1.0)
    array([0. , 1.5, 4. ])
    """

    def __init__(self, weights: ArrayLike | GroupL2 = 1.0, gamma: float = 3.0) -> None:
        super().__init__(weights)
        self.gamma = _above(gamma, 0, "gamma")

    def values(self, sizes: Array, lams: Array) -> Array:
        """Return φ."""
        capped = np.minimum(sizes, self.gamma * lams)
        return np.asarray(capped * (lams - capped / (2 * self.gamma)))

    def slopes(self, sizes: Array, lams: Array) -> Array:
        """Return φ'."""
        return np.asarray(np.maximum(lams - sizes / self.gamma, 0))

    def stationary(self, sizes: Array, lams: Array, steps: Array) -> list[Array]:
        """Return the firm threshold."""
        return [(sizes - steps * lams) / (1 - steps / self.gamma)]


class SCAD(Concave):
    """Fan and Li's penalty: the slope φ'(t) is λ up to t = λ, and falls linearly to zero at γλ.

    Parameters
    ----------
    weights
        As for `MCP`.
    gamma : float, default 3.7

    Examples
    --------
    >>> SCAD(1.0).prox([0.5, 1.5, 4.0], 1.0)
    array([0. , 0.5, 4. ])
    """

    def __init__(self, weights: ArrayLike | GroupL2 = 1.0, gamma: float = 3.7) -> None:
        super().__init__(weights)
        self.gamma = _above(gamma, 1, "gamma")

    def values(self, sizes: Array, lams: Array) -> Array:
        """Return φ."""
        capped = np.minimum(sizes, self.gamma * lams)
        return np.asarray(lams * capped - np.maximum(capped - lams, 0) ** 2 / (2 * self.gamma - 2))

    def slopes(self, sizes: Array, lams: Array) -> Array:
        """Return φ'."""
        return np.asarray(((self.gamma * lams - sizes) / (self.gamma - 1)).clip(0, lams))

    def stationary(self, sizes: Array, lams: Array, steps: Array) -> list[Array]:
        """Return the roots on the linear piece and on the quadratic one."""
        share = steps / (self.gamma - 1)
        return [sizes - steps * lams, (sizes - share * self.gamma * lams) / (1 - share)]


class LogPenalty(Concave):
    """φ(t) = λε·log(1 + t/ε), which gives the reweighted ℓ1 method of Candès, Wakin and Boyd.

    Parameters
    ----------
    weights
        As for `MCP`.
    epsilon : float, default 1
        The size, in the units of Kx, at which the slope has fallen to half of λ.

    Examples
    --------
    >>> LogPenalty(2.0, epsilon=1.0).tangent([0.0, -3.0]).weights
    array([2. , 0.5])
    """

    def __init__(self, weights: ArrayLike | GroupL2 = 1.0, epsilon: float = 1.0) -> None:
        super().__init__(weights)
        self.epsilon = _above(epsilon, 0, "epsilon")

    def values(self, sizes: Array, lams: Array) -> Array:
        """Return φ."""
        return np.asarray(lams * self.epsilon * np.log1p(sizes / self.epsilon))

    def slopes(self, sizes: Array, lams: Array) -> Array:
        """Return φ'."""
        return np.asarray(lams / (1 + sizes / self.epsilon))

    def stationary(self, sizes: Array, lams: Array, steps: Array) -> list[Array]:
        """Return the larger root of a quadratic."""
        discriminant = (sizes + self.epsilon) ** 2 - 4 * steps * lams * self.epsilon
        return [(sizes - self.epsilon + np.sqrt(discriminant)) / 2]


class L0(Concave):
    """φ(t) = λ for any t > 0: the weighted count of the entries or groups that are not zero.

    Parameters
    ----------
    weights
        As for `MCP`.

    Examples
    --------
    >>> L0(2.0).prox([1.9, -2.1], 1.0)
    array([ 0. , -2.1])
    """

    def values(self, sizes: Array, lams: Array) -> Array:
        """Return φ."""
        return np.asarray(lams * (sizes > 0))

    def stationary(self, sizes: Array, lams: Array, steps: Array) -> list[Array]:
        """Return no roots: a group is kept or cleared."""
        return []
