"""The discontinuous piecewise-affine model, in the form that refinement adjusts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from proxfuse import Array

from ...models.partition import PiecewiseAffine, Region

# The share of samples that lie in the band over which derivatives smooth a boundary.
_BAND_SHARE = 0.05


@dataclass(frozen=True)
class Switches:
    """The map φ ↦ laws[k]·φ, where φ = [x, 1] and mode k has the largest of scores·φ.

    A jump has no useful derivative by its position. Derivatives are therefore those of a softmax
    gate, while simulation, which decides whether a step is taken, always switches sharply.

    Attributes
    ----------
    laws : ndarray of shape (n_modes, n_outputs, n_features + 1)
    scores : ndarray of shape (n_modes, n_features + 1)
    """

    laws: Array
    scores: Array

    @property
    def size(self) -> int:
        """The number of modes after the first."""
        return len(self.laws) - 1

    @property
    def rows(self) -> Array:
        """The parameters that multiply φ."""
        return np.concatenate([*self.laws, self.scores])

    @property
    def gains(self) -> Array:
        """The gains of its hinges, of which there are none."""
        return np.empty((0, self.laws.shape[1]))

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """Return the laws, scores, gates and gains."""
        return self.laws, self.scores, self.scores[:0], self.gains

    def with_band(self, regressors: Array) -> Self:
        """Scale the scores, and so the softmax gate, to the samples near the boundaries."""
        ranked = np.sort(regressors @ self.scores.T, axis=1)
        band = np.quantile(ranked[:, -1] - ranked[:, -min(2, len(self.scores))], _BAND_SHARE)
        return replace(self, scores=self.scores / band) if band > 0 else self

    def derivatives(self, regressors: Array) -> tuple[Array, Array]:
        """Return the outputs' derivatives by the products ``rows``·φ and by the gains."""
        n_modes, n_outputs, width = self.laws.shape
        scores = regressors @ self.scores.T
        shares = softmax(scores, axis=1)[:, None]
        outputs = (regressors @ self.laws.reshape(-1, width).T).reshape(-1, n_modes, n_outputs).mT
        by_score = shares * (outputs - np.sum(shares * outputs, axis=2, keepdims=True))
        by_law = np.eye(n_modes * n_outputs).reshape(n_modes, n_outputs, -1)[scores.argmax(axis=1)]
        return np.concatenate([by_law, by_score], axis=2), np.empty((len(scores), n_outputs, 0))

    def freedoms(self, directions: Array) -> list[Array]:
        """Return a basis of each row's steps: boundaries shift, and turn within ``directions``."""
        n_modes, n_outputs, width = self.laws.shape
        turns = np.vstack([directions, np.eye(width)[-1]])
        return [np.eye(width)] * (n_modes * n_outputs) + [turns[:0]] + [turns] * (n_modes - 1)

    def moved(self, step: Array) -> Self:
        """Add a step to the flattened rows."""
        rows = self.rows + step.reshape(-1, self.scores.shape[1])
        laws, scores = np.split(rows, [-len(self.scores)])
        return type(self)(laws.reshape(self.laws.shape), scores)

    def cells(self) -> Array:
        """List the modes."""
        return np.arange(len(self.laws))

    def to_piecewise_affine(self, cells: Array) -> PiecewiseAffine:
        """Write the same map with its modes in the order of ``cells``."""
        laws, scores = self.laws[cells], self.scores[cells]
        return PiecewiseAffine(laws[..., :-1], laws[..., -1], scores[:, :-1], scores[:, -1])

    def regions(self, cells: Array) -> list[Region]:
        """Return the region of each of ``cells``."""
        return self.to_piecewise_affine(cells).regions()
