"""The piecewise-affine map from regressors to outputs, in the form that simulates fastest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxfuse import Array, Indices

from ...models.hinges import Hinges
from ...models.partition import PiecewiseAffine, Region


@dataclass(frozen=True)
class Dynamics:
    """The map φ ↦ laws[argmax(scores·φ)]·φ + Σⱼ gains[j]·max(0, gates[j]·φ), where φ ends in a 1.

    A continuous model has one law and no scores, and a discontinuous one has no gates. A cell, on
    which the map is affine, is named by its law's number or by a bit for each active hinge.

    Attributes
    ----------
    laws : ndarray of shape (n_laws, n_outputs, n_regressors + 1)
    scores : ndarray of shape (n_laws or 0, n_regressors + 1)
    gates : ndarray of shape (n_hinges, n_regressors + 1)
    gains : ndarray of shape (n_hinges, n_outputs)
    """

    laws: Array
    scores: Array
    gates: Array
    gains: Array

    @classmethod
    def of(cls, laws: Array, scores: Array | None = None) -> Self:
        """Return a model without hinges."""
        none = np.empty((0, laws.shape[2]))
        scores = none if scores is None or len(laws) == 1 else np.ascontiguousarray(scores)
        return cls(np.ascontiguousarray(laws), scores, none, np.empty((0, laws.shape[1])))

    @property
    def size(self) -> int:
        """The number of hinges, or of laws after the first."""
        return len(self.gates) + len(self.laws) - 1

    def with_gates(self, gates: Array) -> Self:
        """Add hinges of zero gain."""
        gains = np.vstack([self.gains, np.zeros((len(gates), self.gains.shape[1]))])
        return replace(self, gates=np.vstack([self.gates, gates]), gains=gains)

    def composed(self, inner: Array) -> Self:
        """Return the map v ↦ self(inner·v), where ``inner`` keeps the final 1."""
        return type(self)(self.laws @ inner, self.scores @ inner, self.gates @ inner, self.gains)

    def cell_of(self, X: Array) -> Indices:
        """Return the cell that holds each row of regressors, given without the final 1."""
        values = [X @ rows[:, :-1].T + rows[:, -1] for rows in (self.scores, self.gates)]
        return np.asarray(
            values[0].argmax(axis=1) if len(self.scores) else (values[1] > 0) @ self._bits
        )

    def cells(self) -> Indices:
        """List the cells that are not empty. There may be 2ⁿ of them for n hinges."""
        return np.arange(len(self.laws)) if len(self.scores) else self._hinges.cells() @ self._bits

    def laws_in(self, cells: Indices) -> Array:
        """Return the affine law of each cell, of shape (n_cells, n_outputs, n_regressors + 1)."""
        if len(self.scores):
            return np.asarray(self.laws[cells])
        active = (cells[:, None] & self._bits) > 0
        return np.asarray(self.laws + (active[:, None] * self.gains.T) @ self.gates)

    def regions(self, cells: Indices) -> list[Region]:
        """Return the polyhedron of each cell, without redundant faces."""
        if not len(self.scores):
            return self._hinges.regions((cells[:, None] & self._bits) > 0)
        parts = self.laws[..., :-1], self.laws[..., -1], self.scores[:, :-1], self.scores[:, -1]
        regions = PiecewiseAffine(*parts).regions()
        return [regions[cell] for cell in cells]

    @property
    def _hinges(self) -> Hinges:
        return Hinges(self.laws[0], self.gates, self.gains)

    @property
    def _bits(self) -> Indices:
        return 1 << np.arange(len(self.gates))


def poles(law: Array, n_fed: int) -> Array:
    """Return the poles of a law whose first ``n_fed`` regressors are past outputs, largest first.

    Examples
    --------
    >>> poles(np.array([[3.0, -2.0, 1.0]]), 2).real
    array([2., 1.])
    """
    roots = np.linalg.eigvals(np.vstack([law[:, :n_fed], np.eye(n_fed)])[:n_fed]).astype(complex)
    return np.asarray(roots[np.argsort(-np.abs(roots), kind="stable")])


def radius(law: Array, n_fed: int) -> float:
    """Return the size of a law's largest pole."""
    return float(np.abs(poles(law, n_fed)).max(initial=0))
