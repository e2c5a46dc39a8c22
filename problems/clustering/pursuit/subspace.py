"""One subspace with its noise level, fitted to rows that have gross errors and gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array, Indices, in_chunks

from ..subspaces import principal_axes
from .ransac import has_consensus, ransac
from .regression import regress_rows

# Residuals below this share of the data's spread are rounding, even in a table of seven digits.
RESOLUTION = 1e-6
# In standard deviations of Gaussian noise: the Cauchy scale that fits it best, the scale of Cauchy
# weights that keep 93% of the efficiency of least squares, the bound within which residuals
# estimate it, and the bound beyond which they are errors (noise is, once in 16,000 entries).
_CAUCHY_SCALE, _EFFICIENT_SCALE, _NOISE_BOUND, _ERROR_BOUND = 0.61, 2.0, 3.0, 4.0
# Each of the alternations below has settled, or nearly so, after this many steps.
STEPS = 5
# A column is flat if it has less than this share of the mean column's variance.
_FLAT_SHARE = 1e-3
# A row whose errors are a minority is an outlier only at odds of twenty to one.
_LOG_ODDS = 3.0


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
    """The rows offset + a·axes, for coefficients a of unit variance, with dense noise on top.

    The data is of order one. ``rounding`` is the standard deviation that rounding adds to each
    column, and the offset moves only if ``affine``.
    """

    axes: Array
    offset: Array
    noise: float
    rounding: Array
    affine: bool

    @property
    def dim(self) -> int:
        """The number of axes."""
        return len(self.axes)

    @cached_property
    def tolerance(self) -> Array:
        """For each column, the largest residual that is noise and not an error."""
        return _ERROR_BOUND * np.maximum(self.noise, self.rounding)

    @cached_property
    def varying(self) -> Array:
        """Marks the columns that vary along the subspace. The others agree with any fit."""
        variances: Array = np.einsum("pf,pf->f", self.axes, self.axes)
        varying: Array = variances >= _FLAT_SHARE * variances.mean()
        # A few flat columns do no harm, and the kernel is faster without any.
        return varying if self.dim <= varying.sum() < 0.9 * len(varying) else np.ones_like(varying)

    def points(self, coefficients: Array) -> Array:
        """Return the points of the subspace that have these coefficients."""
        return np.asarray(coefficients @ self.axes + self.offset)

    def design(self, coefficients: Array) -> Array:
        """Append the column of ones that multiplies the offset, if there is one."""
        return np.column_stack([coefficients, np.ones((len(coefficients), int(self.affine)))])

    def description_length(self) -> float:
        """Nats to write the subspace down to its noise level, which bars exact fits of few rows."""
        return float(self._n_parameters() * np.log1p(1 / self.noise))

    def regress(self, X: Array, max_steps: int, start: RowFits | None = None) -> RowFits:
        """Fit each row robustly. ``start`` is improved in place."""
        fits = start or RowFits(np.zeros((len(X), self.dim)), np.zeros(len(X)), np.empty(len(X)))
        # The more entries a row has to spare, the further its own scale is trusted over the noise.
        least_scale = _CAUCHY_SCALE * self.noise / (X.shape[1] - self.dim) ** 0.5
        return self._regress(X, least_scale, max_steps, fits)

    def denoise(self, X: Array, fits: RowFits) -> Array:
        """Return each row's point on the subspace, with weights that are efficient for noise."""
        return self.points(self._regress(X, _EFFICIENT_SCALE * self.noise, STEPS, fits)[0])

    def ransac(self, X: Array) -> tuple[RowFits, Array]:
        """Fit the rows by RANSAC, and say which of these fits have a consensus."""
        targets, axes = (X - self.offset)[:, self.varying], self.axes[:, self.varying]
        found, agreed = ransac(targets, axes, self.tolerance[self.varying])
        return RowFits(found, np.full(len(X), self.noise), np.empty(len(X))), agreed

    def has_consensus(self, residuals: Array) -> Array:
        """Whether enough of each row's residuals are mere noise to determine its coefficients."""
        return has_consensus(residuals[:, self.varying], self.dim, self.tolerance[self.varying])

    def explains(self, residuals: Array) -> Array:
        """Whether each row is likelier to be a member than an outlier.

        An outlier's residuals are Cauchy with the scale of the data. Each of a member's is either
        that, or Cauchy with the scale of the noise. Any fit meets ``dim`` entries: these are left
        out of the likelihood ratio.
        """
        scales = _CAUCHY_SCALE / _ERROR_BOUND * self.tolerance[self.varying]
        squares = residuals[:, self.varying] ** 2
        log_ratios = np.log(0.5 + 0.5 * scales * (1 + squares) / (scales**2 + squares))
        evidence = np.nansum(log_ratios, axis=1) - self.dim * np.log(0.5 + 0.5 / scales.max())
        return np.asarray(evidence >= -_LOG_ODDS * self.has_consensus(residuals))

    def through(self, rows: Array) -> Self:
        """Move the subspace to the principal components of complete rows."""
        offset = rows.mean(axis=0) if self.affine and len(rows) else np.zeros(rows.shape[1])
        padding = np.zeros((max(self.dim - len(rows), 0), rows.shape[1]))
        variances, directions = principal_axes(np.vstack([rows - offset, padding]))
        axes = np.sqrt(variances[: self.dim, None] + RESOLUTION**2) * directions.T[: self.dim]
        return replace(self, axes=np.ascontiguousarray(axes), offset=offset)._with_noise(0)

    def refit(self, X: Array, fits: RowFits) -> Self:
        """Move towards the rows, by reweighted least squares on columns and on rows in turn."""
        if len(X) <= self.dim + self.affine:
            return self
        subspace = self
        for _ in range(STEPS - 1):
            subspace = subspace._with_noise_of(fits)
            subspace = subspace.moved(*subspace.normal_equations(X, fits))
            fits = subspace._regress(X, _CAUCHY_SCALE * RESOLUTION, 2, fits)
        a = fits.coefficients
        subspace = subspace._with_noise_of(fits)._with_noise_in(X - subspace.points(a))
        return subspace._with_ransac_columns(X, a)._standardised(a)

    def normal_equations(self, X: Array, fits: RowFits) -> tuple[Array, Array]:
        """Return AᵀWA and AᵀWr of each column's regression on the coefficients A.

        They are sums over the rows. W holds Cauchy weights, which are never narrower than suits
        the noise, or rows that happen to fit exactly would pin the axes.
        """
        residuals, design = X - self.points(fits.coefficients), self.design(fits.coefficients)
        missing = np.isnan(residuals)
        residuals[missing] = 0
        widths = np.maximum(fits.scales, _EFFICIENT_SCALE * self.noise)
        weights = ~missing / (widths[:, None] ** 2 + residuals**2)
        grams = np.stack([weights.T @ (design * column[:, None]) for column in design.T], axis=1)
        return grams, (weights * residuals).T @ design

    def moved(self, grams: Array, gradients: Array) -> Self:
        """Take the step that solves the `normal_equations`."""
        # The ridge holds a column still where too few entries are seen to determine it.
        ridge = 1e-9 * (np.abs(grams).mean() + 1e-9) * np.eye(grams.shape[1])
        moves = np.linalg.solve(grams + ridge, gradients[..., None])[..., 0].T
        axes, offset = self.axes + moves[: self.dim], self.offset + moves[self.dim :].sum(axis=0)
        return replace(self, axes=axes, offset=offset)

    def _regress(self, X: Array, least_scale: float, max_steps: int, fits: RowFits) -> RowFits:
        arguments = (X, self.axes, self.offset, self.varying, least_scale, max_steps, *fits)
        in_chunks(regress_rows, len(X), *arguments, cost=2 * X.shape[1] * (self.dim + 3) ** 2)
        return fits

    def _n_parameters(self) -> int:
        return (self.dim + self.affine) * (len(self.offset) - self.dim)

    def _with_noise(self, noise: float) -> Self:
        """Set the noise, but no lower than the rounding of the columns that determine a."""
        rounding = np.linalg.norm(self.axes * self.rounding) / (np.linalg.norm(self.axes) or 1)
        return replace(self, noise=max(float(noise), float(rounding), RESOLUTION))

    def _with_noise_of(self, fits: RowFits) -> Self:
        """Take the noise from the lower quartile of the rows, since most may be outliers."""
        return self._with_noise(np.quantile(fits.scales, 0.25) / _CAUCHY_SCALE)

    def _with_noise_in(self, residuals: Array) -> Self:
        """Refine the noise by sigma clipping, on the rows that are not outliers."""
        squares, variance = residuals[self.explains(residuals)] ** 2, self.noise**2
        n_parameters = len(squares) * self.dim + self._n_parameters()
        for _ in range(STEPS):
            kept = squares < _NOISE_BOUND**2 * variance
            variance = squares.sum(where=kept) / max(np.count_nonzero(kept) - n_parameters, 1)
        return self._with_noise(variance**0.5)

    def _with_ransac_columns(self, X: Array, a: Array) -> Self:
        """Refit by RANSAC the columns whose fit to the coefficients has no consensus."""
        design, tolerance = self.design(a).T, self.tolerance[:, None]
        doubtful = np.flatnonzero(~has_consensus((X - self.points(a)).T, len(design), tolerance))
        if not len(doubtful):
            return self
        found, agreed = ransac(X.T[doubtful], design, tolerance[doubtful])
        rows = np.vstack([self.axes, self.offset])
        rows[: len(design), doubtful[agreed]] = found[agreed].T
        return replace(self, axes=rows[:-1], offset=rows[-1])

    def _standardised(self, a: Array) -> Self:
        """Rescale the axes, and move the offset, so that the coefficients have unit variance."""
        centre = self.affine * a.mean(axis=0)
        variances, rotation = np.linalg.eigh((a - centre).T @ (a - centre) / len(a))
        axes = (rotation * np.sqrt(np.maximum(variances, RESOLUTION))).T @ self.axes
        return replace(self, axes=axes, offset=self.points(centre))
