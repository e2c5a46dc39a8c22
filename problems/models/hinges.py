"""The continuous piecewise-affine model: an affine law plus hinges."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from proxfuse import Array

from .partition import PiecewiseAffine, Region

# A cell thinner than this, or farther from the data than its inverse, counts as empty.
_THINNEST_CELL = 1e-9


@dataclass(frozen=True)
class Hinges:
    """The map φ ↦ law·φ + Σⱼ gains[j]·max(0, gates[j]·φ), where φ = [x, 1].

    Attributes
    ----------
    law : ndarray of shape (n_outputs, n_features + 1)
    gates : ndarray of shape (n_hinges, n_features + 1)
        Each is a normal followed by an offset.
    gains : ndarray of shape (n_hinges, n_outputs)
        The change of slope across each gate.

    Examples
    --------
    >>> absolute = Hinges(np.array([[-1.0, 0.0]]), np.array([[1.0, 0.0]]), np.array([[2.0]]))
    >>> absolute.to_piecewise_affine().coef.ravel()
    array([-1.,  1.])
    """

    law: Array
    gates: Array
    gains: Array

    def predict(self, X: Array) -> Array:
        """Return the outputs, of shape (n_samples, n_outputs), at the rows of ``X``."""
        bends = np.maximum(X @ self.gates[:, :-1].T + self.gates[:, -1], 0) @ self.gains
        return np.asarray(X @ self.law[:, :-1].T + self.law[:, -1] + bends)

    def cells(self) -> Array:
        """List the sets of hinges that are active together somewhere, as Boolean rows."""
        cells: list[list[bool]] = [[]]
        for count in range(1, len(self.gates) + 1):
            halves = ([*cell, side] for cell in cells for side in (False, True))
            cells = [cell for cell in halves if _has_interior(self.gates[:count], cell)]
        return np.array(cells, bool)

    def to_piecewise_affine(self, cells: Array | None = None) -> PiecewiseAffine:
        """Write the same map with one mode for each of ``cells``, by default all.

        A cell's score is the sum of its active gates, which is largest exactly inside it.
        """
        active = (self.cells() if cells is None else cells).astype(float)
        laws = self.law + np.einsum("kj,jo,jd->kod", active, self.gains, self.gates)
        scores = active @ self.gates
        return PiecewiseAffine(laws[..., :-1], laws[..., -1], scores[:, :-1], scores[:, -1])

    def regions(self, cells: Array) -> list[Region]:
        """Return the region of each of ``cells``."""
        sides = np.where(cells, -1.0, 1.0)[:, :, None] * self.gates
        return [Region(side[:, :-1], -side[:, -1]).reduced() for side in sides]


def pair_gains(scores: Array, gram: Array, lengths: Array) -> tuple[Array, Array]:
    """Return the fall in squared error from adding each trial hinge, and each pair of them.

    ``scores`` has a row of inner products with the errors for each hinge, and ``gram`` the hinges'
    products with one another, both after what the model can already do is projected out. Pairs
    matter because a step, such as Coulomb friction, gains nothing from one hinge alone.
    """
    scores, overlap = scores / lengths[:, None], gram / np.outer(lengths, lengths)
    products = scores @ scores.T
    alone = products.diagonal()
    together = (alone[:, None] + alone - 2 * overlap * products) / (1 - overlap**2 + 1e-6)
    np.fill_diagonal(together, -np.inf)
    return alone, together


def _has_interior(gates: Array, active: list[bool]) -> bool:
    # Gordan's theorem: Aφ > 0 has a solution unless a convex combination of A's rows is zero.
    last = np.eye(gates.shape[1] + 1)[-1]
    sides = np.vstack([np.where(active, 1.0, -1.0)[:, None] * gates, last[1:]])
    return bool(nnls(np.vstack([sides.T, np.ones(len(sides))]), last)[1] > _THINNEST_CELL)
