"""A fitted piecewise-affine map, and the polyhedra on which its modes hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from proxfuse import Array, Indices, unit_rows

from ..pipeline.scaling import Scaling

# A unit inequality this close to a combination of the others adds nothing to them.
_IMPLIED = 1e-9
# Rows are taken in blocks of about this many scores or coefficients, which bounds the memory.
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Region:
    """The polyhedron {x : Hx ≤ h}.

    Attributes
    ----------
    H : ndarray of shape (n_faces, n_features)
    h : ndarray of shape (n_faces,)

    Examples
    --------
    >>> Region(H=np.array([[1.0], [-1.0]]), h=np.array([2.0, 0.0])).contains([[1.0], [3.0]])
    array([ True, False])
    """

    H: Array
    h: Array

    def contains(self, X: Array) -> Array:
        """Tell which rows of ``X`` satisfy every inequality."""
        return np.asarray((np.asarray(X) @ self.H.T <= self.h).all(axis=-1))

    def binding(self, tol: float = _IMPLIED) -> Array:
        """Tell which inequalities the others do not imply. The data must be of order one.

        By Farkas' lemma, the implied ones are non-negative combinations of the rest and 0ᵀx ≤ 1.
        """
        rows = unit_rows(np.column_stack([self.H, self.h]))
        trivial = np.eye(rows.shape[1])[-1]
        keep = np.ones(len(rows), bool)
        for index, row in enumerate(rows):
            keep[index] = False
            keep[index] = nnls(np.vstack([rows[keep], trivial]).T, row)[1] > tol
        return keep

    def reduced(self) -> Self:
        """Drop the inequalities that the others imply."""
        keep = self.binding()
        return type(self)(self.H[keep], self.h[keep])

    def unscaled(self, scaling: Scaling) -> Self:
        """Map to the user's units, with ±1 as the largest entry in each row of H."""
        H = self.H / scaling.scale
        peak = np.abs(H).max(axis=1, initial=0)
        peak[peak == 0] = 1
        return type(self)(H / peak[:, None], (self.h + H @ scaling.centre) / peak)


@dataclass(frozen=True)
class PiecewiseAffine:
    """The map x ↦ coef[k]·x + intercept[k], where mode k has the largest score.

    The scores are score_coef·x + score_intercept. Every x has exactly one mode (the first, on a
    boundary), so the regions are polyhedra that leave no holes and do not overlap.

    Attributes
    ----------
    coef : ndarray of shape (n_modes, n_outputs, n_features)
    intercept : ndarray of shape (n_modes, n_outputs)
    score_coef : ndarray of shape (n_modes, n_features)
    score_intercept : ndarray of shape (n_modes,)

    Examples
    --------
    >>> slopes = np.array([[-1.0], [1.0]])
    >>> absolute = PiecewiseAffine(slopes[:, None], np.zeros((2, 1)), slopes, np.zeros(2))
    >>> absolute.predict(np.array([[-2.0], [3.0]])).ravel()
    array([2., 3.])
    """

    coef: Array
    intercept: Array
    score_coef: Array
    score_intercept: Array

    @property
    def n_modes(self) -> int:
        """The number of modes."""
        return len(self.coef)

    def modes(self, X: Array) -> Indices:
        """Return the mode of each row of ``X``."""
        modes = np.empty(len(X), np.intp)
        step = max(_BLOCK // self.n_modes, 1)
        for start in range(0, len(X), step):
            scores = X[start : start + step] @ self.score_coef.T + self.score_intercept
            scores.argmax(axis=1, out=modes[start : start + step])
        return modes

    def predict(self, X: Array) -> Array:
        """Return the outputs, of shape (n_samples, n_outputs), at the rows of ``X``."""
        return apply_laws(self.coef, self.intercept, X, self.modes(X))

    def regions(self, scaling: Scaling | None = None) -> list[Region]:
        """Return each mode's region, without redundant inequalities.

        Call this on the map of scaled data, where redundancy is well determined; given the
        ``scaling`` of the features, the regions come back in the user's units.
        """
        regions = []
        for mode in range(self.n_modes):
            rivals = np.arange(self.n_modes) != mode
            H = self.score_coef[rivals] - self.score_coef[mode]
            h = self.score_intercept[mode] - self.score_intercept[rivals]
            regions.append(Region(H, h).reduced())
        return regions if scaling is None else [region.unscaled(scaling) for region in regions]

    def reordered(self, order: Indices) -> Self:
        """Return the same map, in which mode k is this one's mode ``order[k]``."""
        return type(self)(*(part[order] for part in vars(self).values()))

    def unscaled(self, features: Scaling, outputs: Scaling) -> Self:
        """Turn the map between scaled data into the same map in the user's units."""
        score_coef = self.score_coef / features.scale
        return type(self)(
            *unscaled_laws(self.coef, self.intercept, features, outputs),
            score_coef,
            self.score_intercept - score_coef @ features.centre,
        )


def apply_laws(coef: Array, intercept: Array, X: Array, modes: Indices) -> Array:
    """Return coef[k]·x + intercept[k] for each row x of ``X`` and its mode k."""
    outputs = np.empty((len(X), coef.shape[1]), np.result_type(coef, X))
    step = _BLOCK // max(coef[0].size, 1) + 1
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        outputs[rows] = np.einsum("nod,nd->no", coef[modes[rows]], X[rows]) + intercept[modes[rows]]
    return outputs


def unscaled_laws(
    coef: Array, intercept: Array, features: Scaling, outputs: Scaling
) -> tuple[Array, Array]:
    """Return the coefficients and intercepts, in the user's units, of laws on scaled data."""
    coef = coef * np.reshape(outputs.scale, (-1, 1)) / features.scale
    return coef, outputs.undo(intercept) - coef @ features.centre
