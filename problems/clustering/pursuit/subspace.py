"""One subspace with its noise level, fitted to rows that have gross errors and gaps."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array, Indices, in_chunks

from ..subspaces import principal_axes
from .consensus import consensus, is_supported
from .regression import regress_rows

# Residuals below this share of the data's spread are rounding, even in a table of seven digits.
RESOLUTION = 1e-6
# The Cauchy scale that best fits Gaussian noise, in standard deviations.
_CAUCHY_SCALE = 0.61
# Cauchy weights this many standard deviations wide keep 93% of the efficiency of least squares.
_EFFICIENT_WIDTH = 2.0
# A residual beyond this many standard deviations is an error. Gaussian noise gets there once in
# 16,000 entries.
_ERROR_THRESHOLD = 4.0
# The noise level is the root mean square of the residuals within this many times itself.
_NOISE_CLIP = 3.0
_NOISE_UPDATES = 5
_POLISH_STEPS = 5
# A column is dead if it has less than this share of the mean column's variance.
_DEAD_SHARE = 1e-3
_MOSTLY = 0.9
# Holds a column still where too few entries are seen to determine it.
_DAMPING = 1e-9


class RowFits(NamedTuple):
    """For each row: its coefficients, the scale of its residuals, its negative log-likelihood."""

    coefficients: Array
    scales: Array
    costs: Array

    def take(self, rows: Indices | Array) -> "RowFits":
        """Copy the fits of some rows."""
        return RowFits(*(field[rows] for field in self))


@dataclass(frozen=True)
class NoisySubspace:
    """The rows offset + a·axes, for coefficients a of unit variance, with dense noise on top."""

    axes: Array
    offset: Array
    noise: float

    @classmethod
    def through(cls, rows: Array, dim: int, affine: bool) -> Self:
        """Fit complete rows by PCA."""
        offset = rows.mean(axis=0) if affine and len(rows) else np.zeros(rows.shape[1])
        padding = np.zeros((max(dim - len(rows), 0), rows.shape[1]))
        variances, directions = principal_axes(np.vstack([rows - offset, padding]))
        axes = np.sqrt(variances[:dim, None] + RESOLUTION**2) * directions.T[:dim]
        return cls(np.ascontiguousarray(axes), offset, RESOLUTION)

    @property
    def tolerance(self) -> float:
        """The largest residual that is noise, and not an error."""
        return _ERROR_THRESHOLD * self.noise

    def points(self, coefficients: Array) -> Array:
        """Return the points of the subspace that have these coefficients."""
        return np.asarray(coefficients @ self.axes + self.offset)

    def regress(self, X: Array, max_steps: int, start: RowFits | None = None) -> RowFits:
        """Fit each row robustly. ``start`` is improved in place."""
        dim, n_features = self.axes.shape
        fits = start or RowFits(np.zeros((len(X), dim)), np.zeros(len(X)), np.empty(len(X)))
        # The more entries a row has to spare, the further its own scale is trusted over the noise.
        least_scale = _CAUCHY_SCALE * self.noise / (n_features - dim) ** 0.5
        return self._regress(X, least_scale, max_steps, fits)

    def denoise(self, X: Array, fits: RowFits) -> Array:
        """Return each row's point on the subspace, with weights that are efficient for noise."""
        fits = self._regress(X, _EFFICIENT_WIDTH * self.noise, _POLISH_STEPS, fits)
        return self.points(fits.coefficients)

    def supports(self, residuals: Array) -> Array:
        """Whether enough of each row's residuals are mere noise to vouch for its coefficients."""
        return is_supported(residuals[:, self._live_columns()], len(self.axes), self.tolerance)

    def second_opinion(self, X: Array) -> tuple[RowFits, Array]:
        """Fit the rows by consensus, and say which of these fits are supported."""
        live = self._live_columns()
        found, supported = consensus((X - self.offset)[:, live], self.axes[:, live], self.tolerance)
        return RowFits(found, np.full(len(X), self.noise), np.empty(len(X))), supported

    def _live_columns(self) -> Array:
        """Mark the columns that vary along the subspace: the others agree with any coefficients."""
        variances: Array = np.einsum("pf,pf->f", self.axes, self.axes)
        live: Array = variances >= _DEAD_SHARE * variances.mean()
        # A few dead columns do no harm, and the kernel is faster without any.
        return live if len(self.axes) <= live.sum() < _MOSTLY * len(live) else np.ones_like(live)

    def description_length(self) -> float:
        """Nats to write the subspace down to its noise level, which bars exact fits of few rows."""
        dim, n_features = self.axes.shape
        return float((dim + self.offset.any()) * (n_features - dim) * np.log1p(1 / self.noise))

    def _regress(self, X: Array, least_scale: float, max_steps: int, fits: RowFits) -> RowFits:
        dim, n_features = self.axes.shape
        arguments = (X, self.axes, self.offset, self._live_columns(), least_scale, max_steps, *fits)
        in_chunks(regress_rows, len(X), *arguments, cost=2 * n_features * (dim + 3) ** 2)
        return fits

    def refit(self, X: Array, affine: bool, n_steps: int, start: RowFits | None = None) -> Self:
        """Move towards the rows, by reweighted least squares on rows and on columns in turn."""
        if len(X) <= len(self.axes) + affine:
            return self
        subspace, fits = self, start or self.regress(X, n_steps)
        for _ in range(n_steps):
            subspace, coefficients = subspace._fit_columns(X, fits, affine)
            fits = subspace.regress(X, 2, fits._replace(coefficients=coefficients))
        subspace = replace(subspace, noise=subspace._noise_level(X, fits, affine))
        return subspace._rescue_columns(X, fits.coefficients, affine)

    def _rescue_columns(self, X: Array, coefficients: Array, affine: bool) -> Self:
        dim, residuals = len(self.axes), (X - self.points(coefficients)).T
        doubtful = np.flatnonzero(~is_supported(residuals, dim + affine, self.tolerance))
        if not len(doubtful):
            return self
        design = np.vstack([coefficients.T, np.ones((int(affine), len(X)))])
        found, supported = consensus(X.T[doubtful], design, self.tolerance)
        axes, offset, columns = self.axes.copy(), self.offset.copy(), doubtful[supported]
        axes[:, columns] = found[supported, :dim].T
        offset[columns] = found[supported, dim] if affine else 0
        return replace(self, axes=axes, offset=offset)

    def _fit_columns(self, X: Array, fits: RowFits, affine: bool) -> tuple[Self, Array]:
        dim, a = len(self.axes), fits.coefficients
        residuals = X - self.points(a)
        missing = np.isnan(residuals)
        residuals[missing] = 0
        # Rows that happen to fit exactly must not outweigh the typical row, or they pin the axes.
        widths = np.maximum(fits.scales, _EFFICIENT_WIDTH / _CAUCHY_SCALE * np.median(fits.scales))
        weights = ~missing / (widths[:, None] ** 2 + residuals**2)
        design = np.column_stack([a, np.ones((len(a), int(affine)))])
        grams = np.stack([weights.T @ (design * column[:, None]) for column in design.T], axis=1)
        grams += (_DAMPING * np.abs(grams).mean() + _DAMPING**2) * np.eye(dim + affine)
        moves = np.linalg.solve(grams, ((weights * residuals).T @ design)[..., None])[..., 0].T
        axes, offset = self.axes + moves[:dim], self.offset
        if affine:
            centre = a.mean(axis=0)
            a, offset = a - centre, offset + moves[dim] + centre @ axes
        # Give the coefficients unit variance again.
        variances, rotation = np.linalg.eigh(a.T @ a / len(a))
        spreads = np.sqrt(np.maximum(variances, RESOLUTION))
        moved = replace(self, axes=(rotation * spreads).T @ axes, offset=offset, noise=RESOLUTION)
        return moved, a @ rotation / spreads

    def _noise_level(self, X: Array, fits: RowFits, affine: bool) -> float:
        dim, n_features = self.axes.shape
        squares = (X - self.points(fits.coefficients)) ** 2
        n_parameters = len(X) * dim + (dim + affine) * (n_features - dim)
        variance = (np.median(fits.scales) / _CAUCHY_SCALE) ** 2
        for _ in range(_NOISE_UPDATES):
            kept = squares < _NOISE_CLIP**2 * variance
            variance = squares.sum(where=kept) / max(np.count_nonzero(kept) - n_parameters, 1)
        return max(float(np.sqrt(variance)), RESOLUTION)
