"""Principal coordinates that do not depend on the data's units, orientation or row order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from proxfuse import Array, Indices

from ..pipeline.scaling import FAR, ROUNDING, Scaling
from .subspaces import principal_axes

#: So many axes are kept if the data has them: room for a few small subspaces to stay apart.
ROOMY_AXES = 10
#: Data that needs more axes than this has many subspaces, or many outliers, or is like images.
MANY_AXES = 24
# Twice as many axes are kept as hold all but this share of the energy, so that noise stays visible.
_NEGLIGIBLE_ENERGY = 1e-4
_MAX_AXES = 128
_CENTRING_STEPS = 3


@dataclass(frozen=True)
class Frame:
    """The map x ↦ axesᵀ·(x − centre) / scale, fitted so that far samples do not bend it.

    Attributes
    ----------
    scaling : Scaling
        The centre (zero for linear subspaces) and one scale for all columns.
    axes : ndarray of shape (D, n_axes)
        The leading principal axes. Those along which the data does not vary are left out.
    variances : ndarray of shape (n_axes,)
        Mean square of the scaled data along each axis.
    remainder : float
        Mean square of what the axes leave out.
    """

    scaling: Scaling
    axes: Array
    variances: Array
    remainder: float

    @classmethod
    def fit(cls, X: Array, affine: bool, min_axes: int = 0) -> Self:
        """Find the frame of ``X``, with at least ``min_axes`` axes if the data spans as many."""
        peak = float(np.abs(X).max()) or 1.0
        moved = np.divide(X, peak, dtype=np.float64)
        centre = _centre(moved) if affine else np.zeros(X.shape[1])
        moved -= centre
        if np.abs(moved).max() <= 4 * np.finfo(X.dtype).eps:
            what = "equal" if affine else "zero"
            raise ValueError(f"All {len(X)} samples are {what}, so they determine no subspace.")
        variances, axes = principal_axes(pull_in(moved))
        total = variances.sum()
        variances /= total
        left = np.cumsum(variances[::-1])[::-1]
        wanted = np.clip(2 * np.sum(left > _NEGLIGIBLE_ENERGY), ROOMY_AXES, _MAX_AXES)
        n_axes = min(max(int(wanted), min_axes), int(np.sum(variances > ROUNDING)))
        axes = axes[:, :n_axes]
        along = moved @ axes
        axes = axes * np.where(np.einsum("ij,ij,ij->j", along, along, along) < 0, -1, 1)
        scaling = Scaling(centre * peak, np.asarray(np.sqrt(total) * peak))
        return cls(scaling, axes, variances[:n_axes], float(variances[n_axes:].sum()))

    def coordinates(self, X: Array) -> Array:
        """Return the coordinates of the rows of ``X``."""
        return np.asarray(self.scaling.apply(X) @ self.axes)

    def decompose(self, X: Array) -> tuple[Array, Array]:
        """Return the coordinates, and the squared length that they leave out of each row.

        For a row longer than the typical one, that is relative to its own length.
        """
        scaled = self.scaling.apply(X)
        Z = scaled @ self.axes
        inside = _lengths(Z) ** 2
        return Z, (_lengths(scaled) ** 2 - inside) / np.maximum(inside, 1)

    def canonical_order(self, Z: Array) -> Indices:
        """List the distinct rows by zᵀ·diag(variances)·z, which a rotation leaves the same."""
        # A faint, generic linear term breaks ties, so that equal rows end up side by side.
        tie_break = Z @ np.sin(np.arange(1, Z.shape[1] + 1)) * ROUNDING**0.75
        order = np.argsort(np.einsum("ij,ij,j->i", Z, Z, self.variances) + tie_break)
        is_new = _lengths(np.diff(Z[order], axis=0)) > ROUNDING
        return np.asarray(order[np.append(True, is_new)])


def spread_sample(order: Indices, size: int) -> Indices:
    """Return at most ``size`` evenly spaced entries of ``order``: a stratified sample."""
    size = min(size, len(order))
    return order[(2 * np.arange(size) + 1) * len(order) // (2 * size)]


def pull_in(X: Array) -> Array:
    """Return ``X`` with its far rows shortened to the length at which rows count as far."""
    lengths = _lengths(X)
    limit = _far_length(lengths)
    return np.asarray(X * (limit / np.maximum(lengths, limit))[:, None])


def _centre(X: Array) -> Array:
    """Return the mean of the samples that are not far from the densest half."""
    centre = X.mean(axis=0)
    for _ in range(_CENTRING_STEPS):
        lengths = _lengths(X - centre)
        nearer_half = lengths <= np.median(lengths) * (1 + ROUNDING**0.5)
        centre = nearer_half @ X / nearer_half.sum()
    lengths = _lengths(X - centre)
    near = lengths <= _far_length(lengths)
    return np.asarray(near @ X / near.sum())


def _far_length(lengths: Array) -> float:
    positive = lengths[lengths > np.finfo(float).eps * lengths.max()]
    return FAR * float(np.median(positive)) if len(positive) else 1.0


def _lengths(X: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", X, X)))
