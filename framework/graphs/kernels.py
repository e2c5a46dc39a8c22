"""Similarities between samples. The cosine with a sample at the origin is taken to be zero."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Array


def unit_rows(X: Array) -> Array:
    """Scale each row to length one; a zero row stays zero.

    Examples
    --------
    >>> unit_rows(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return np.asarray(X / np.where(lengths > 0, lengths, 1))


@dataclass(frozen=True)
class Pairs:
    """Pairs of samples: every row of ``left`` with every row of ``right``, or row with row."""

    left: Array
    right: Array
    row_with_row: bool = False

    @property
    def distance(self) -> Array:
        """Euclidean distance."""
        if self.row_with_row:
            return np.asarray(np.linalg.norm(self.left - self.right, axis=1))
        return np.asarray(cdist(self.left, self.right))

    @property
    def cosine(self) -> Array:
        """Absolute cosine of the angle."""
        left, right = unit_rows(self.left), unit_rows(self.right)
        inner = np.einsum("ij,ij->i", left, right) if self.row_with_row else left @ right.T
        return np.asarray(np.abs(inner))


@dataclass(frozen=True)
class Kernel(ABC):
    """A similarity. Called on two blocks of rows, it gives the matrix of their weights."""

    metric: ClassVar[str | None] = None
    """The metric that the kernel decreases with, if any, so that a tree can find neighbours."""

    def __post_init__(self) -> None:
        if not all(0 < value < np.inf for value in astuple(self)):
            raise ValueError(f"The parameter of {self} must be positive and finite.")

    def __call__(self, left: Array, right: Array) -> Array:
        """Weigh every row of ``left`` against every row of ``right``."""
        return self.weigh(Pairs(np.asarray(left), np.asarray(right)))

    @abstractmethod
    def weigh(self, pairs: Pairs) -> Array:
        """Apply the kernel's formula."""


@dataclass(frozen=True)
class AngleKernel(Kernel):
    """Kernel (14) of Ohlsson and Ljung: exp(|cos(x, y)| / width).

    Examples
    --------
    >>> AngleKernel()([[1.0, 0.0]], [[-2.0, 0.0], [0.0, 1.0]]).round(1)
    array([[148.4,   1. ]])
    """

    width: float = 0.2
    metric = "angle"

    def weigh(self, pairs: Pairs) -> Array:
        """Apply the kernel's formula."""
        return np.asarray(np.exp(pairs.cosine / self.width))


@dataclass(frozen=True)
class AngleDistanceKernel(Kernel):
    """Kernel (19) of Ohlsson and Ljung: exp((|cos(x, y)| − ‖x − y‖) / width).

    Examples
    --------
    >>> AngleDistanceKernel()([[1.0, 0.0]], [[2.0, 0.0]])
    array([[1.]])
    """

    width: float = 0.15

    def weigh(self, pairs: Pairs) -> Array:
        """Apply the kernel's formula."""
        return np.asarray(np.exp((pairs.cosine - pairs.distance) / self.width))


@dataclass(frozen=True)
class GaussianKernel(Kernel):
    """exp(−‖x − y‖² / (2·width²)).

    Examples
    --------
    >>> GaussianKernel()([[0.0]], [[0.0], [1.0]]).round(2)
    array([[1.  , 0.61]])
    """

    width: float = 1.0
    metric = "euclidean"

    def weigh(self, pairs: Pairs) -> Array:
        """Apply the kernel's formula."""
        return np.asarray(np.exp(-0.5 * (pairs.distance / self.width) ** 2))


@dataclass(frozen=True)
class CosineKernel(Kernel):
    """|cos(x, y)| raised to ``power``.

    Examples
    --------
    >>> CosineKernel(power=2)([[1.0, 0.0]], [[1.0, 1.0]]).round(2)
    array([[0.5]])
    """

    power: float = 1.0
    metric = "angle"

    def weigh(self, pairs: Pairs) -> Array:
        """Apply the kernel's formula."""
        return np.asarray(pairs.cosine**self.power)
