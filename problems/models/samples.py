"""Regression data in coordinates that do not depend on its units, and the way back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from proxfuse import Array, Indices

from ..pipeline.scaling import Scaling
from .affine import AffineModel
from .grams import single_law
from .noise import Noise
from .partition import PiecewiseAffine, apply_laws, unscaled_laws

# Scaled data is rounded to this grid. That erases the last bits, which differ between units and
# would otherwise break ties differently.
_GRID = 2.0**-32
# Directions with less than this share of the largest variance are taken for exact collinearity.
_COLLINEAR = 1e-12
# Sums of squares from Gram matrices lose what is below this share of the outputs' variance.
_GRAM_ROUNDING = 1e-11
# Errors of the single affine law are magnified to order one, but by no more than this.
_MAX_MAGNIFICATION = 1e4
# This many ranges away, an outlier has no weight left to lose.
_WILDEST = 1e3
# A search sees the first number of samples, or more if the laws are long, and then the second.
_FIRST_STAGE, _LAST_STAGE = 1000, 20_000


@dataclass(frozen=True)
class Samples:
    """What a search for modes or segments works on.

    Attributes
    ----------
    rows : ndarray of shape (n_samples, n_regressors + n_outputs)
        The regressors φ, which are whitened features and a one, and then the outputs.
    switches : ndarray of shape (n_samples, n_switches)
        The whitened features that may switch the mode, and a one.
    axes : ndarray of shape (n_switches, n_switching_features)
        The direction among ``switches`` of each of the user's switching features.
    floor : ndarray of shape (n_outputs,)
        Noise variances below this are rounding.
    robust : bool
        Whether the noise is Student's t rather than Gaussian.
    """

    rows: Array
    switches: Array
    axes: Array
    floor: Array
    robust: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_regressors(self) -> int:
        """The length of φ."""
        return int(self.rows.shape[1] - len(self.floor))

    @property
    def regressors(self) -> Array:
        """The rows φ."""
        return self.rows[:, : self.n_regressors]

    @property
    def outputs(self) -> Array:
        """The rows y."""
        return self.rows[:, self.n_regressors :]

    @property
    def min_size(self) -> int:
        """The fewest samples that both determine a law and put it to the test."""
        return self.model.min_size

    @property
    def model(self) -> AffineModel:
        """The local model that reads `table`."""
        return AffineModel(self.n_regressors, self.floor, self.robust)

    @cached_property
    def table(self) -> Array:
        """The rows and then the switching features, stored by column for the pipeline."""
        return np.vstack([self.rows.T, self.switches.T[:-1]]).copy("C").T

    def take(self, index: Indices | slice) -> Self:
        """Keep some of the samples."""
        rows, switches = (np.ascontiguousarray(part[index]) for part in (self.rows, self.switches))
        return replace(self, rows=rows, switches=switches)

    def errors(self, laws: Array, labels: Indices) -> Array:
        """Return y − lawᵀφ, with each sample's own law."""
        coef, intercept = laws[:, :-1].transpose(0, 2, 1), laws[:, -1]
        return np.asarray(
            self.outputs - apply_laws(coef, intercept, self.regressors[:, :-1], labels)
        )

    def stages(self, rng: np.random.RandomState, n_modes: int = 0) -> Iterator[Self]:
        """Yield random subsets of growing size: the first is quick, the last shows rare modes."""
        order = rng.permutation(len(self))
        first = max(_FIRST_STAGE, 10 * self.n_regressors * max(n_modes, 10))
        for size in sorted({min(size, len(self)) for size in (first, _LAST_STAGE)}):
            yield self.take(np.sort(order[:size])) if size < len(self) else self

    def first_weights(self) -> Array:
        """Return a row of weights by the single law, which is zero and leaves unit variance."""
        return Noise.of(self.outputs, np.ones(len(self.floor)), self.robust).weights[None]

    def noise(self, errors: Array, weights: Array) -> Noise:
        """Fit the noise to errors, by one EM step from the samples' last ``weights``."""
        return Noise.fit(errors, weights, self.robust, self.floor)

    def directions(self, switches: Array, errors: Array) -> Array:
        """Return rows along which to try cuts.

        They are the user's features, and each output's principal Hessian direction (Li, 1992).
        """
        axes = self.axes.T[self.axes.any(axis=0)]
        if switches.shape[1] <= 2:
            return np.asarray(axes[:1])
        centred = switches - switches.mean(axis=0)
        bends, directions = np.linalg.eigh((errors.T[:, None] * centred.T) @ centred)
        return np.vstack([axes, directions[np.arange(len(bends)), :, np.abs(bends).argmax(axis=1)]])

    def cut_ranks(self, size: int, count: int) -> Indices:
        """Return ranks at which to cut ``size`` samples: densest at the ends, for rare modes."""
        shares = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        least = min(self.min_size, size // 2)
        return np.asarray(least - 1 + shares * (size - 2 * least), np.intp)


@dataclass(frozen=True)
class Coordinates:
    """The maps between the user's data and its `Samples`.

    The outputs there are the magnified errors of one affine law, ``base``, fitted to all the data.
    Only differences between laws are sought, and these may be far smaller than the laws.
    """

    features: Scaling
    outputs: Scaling
    to_regressors: Array
    to_switches: Array
    base: Array
    error_scale: Array

    @property
    def output_units(self) -> Array:
        """What one unit of each output of the samples is in the user's units."""
        return np.asarray(self.error_scale * self.outputs.scale)

    def scaled_laws(self, laws: Array) -> tuple[Array, Array]:
        """Return the coefficients and intercepts of ``laws`` between the scaled data."""
        whole = (self.base + laws * self.error_scale).transpose(0, 2, 1)
        return whole[..., :-1] @ self.to_regressors.T, whole[..., -1]

    def scaled_map(self, laws: Array, gate: Array) -> PiecewiseAffine:
        """Return the map between the scaled data, whose mode has the largest of gate·z."""
        return PiecewiseAffine(
            *self.scaled_laws(laws), gate[:, :-1] @ self.to_switches.T, gate[:, -1]
        )

    def user_laws(self, laws: Array) -> tuple[Array, Array]:
        """Return the coefficients and intercepts of ``laws`` in the user's units."""
        return unscaled_laws(*self.scaled_laws(laws), self.features, self.outputs)


def prepare(X: Array, Y: Array, switching: Indices, robust: bool) -> tuple[Samples, Coordinates]:
    """Scale and whiten the features, and reduce the outputs to the errors of one affine law."""
    precision = np.finfo(Y.dtype).eps
    (X, features), (Y, outputs) = standardised(X), standardised(Y)
    resolution = precision * (1 + np.abs(outputs.centre / outputs.scale)) + _GRID

    covariance, ones = X.T @ X / len(X), np.ones(len(X))
    to_regressors = _whitening(covariance, np.arange(X.shape[1]))
    to_switches = _whitening(covariance, switching)
    regressors = np.column_stack([X @ to_regressors, ones])
    switches = np.column_stack([X @ to_switches, ones])
    axes = np.pad(to_switches.T @ covariance[:, switching], [(0, 1), (0, 0)])

    base, variance = single_law(regressors, Y, robust, _MAX_MAGNIFICATION**-2)
    error_scale = np.sqrt(variance)
    errors = (Y - regressors @ base) / error_scale
    floor = (resolution / error_scale) ** 2 + _GRAM_ROUNDING * np.mean(errors**2, axis=0)
    return (
        Samples(np.column_stack([regressors, errors]), switches, axes, floor, robust),
        Coordinates(features, outputs, to_regressors, to_switches, base, error_scale),
    )


def without_wild_values(Y: Array, tame: Array) -> Array:
    """Clip ``Y`` far beyond the range of ``tame``, so that no outlier costs the rest its digits."""
    low, high = tame.min(axis=0), tame.max(axis=0)
    reach = np.where(high > low, _WILDEST * (high - low), np.inf)
    return np.asarray(np.clip(Y, low - reach, high + reach), Y.dtype)


def standardised(X: Array) -> tuple[Array, Scaling]:
    """Return the columns at unit variance, the same to the last bit in any units, and the map."""
    scaling = Scaling.fit(X)
    return np.rint(scaling.apply(X) / _GRID, order="C") * _GRID, scaling


def _whitening(covariance: Array, columns: Indices) -> Array:
    """Return W such that XW has unit covariance and spans the given columns of X."""
    variances, directions = np.linalg.eigh(covariance[np.ix_(columns, columns)])
    kept = variances > _COLLINEAR * variances.max(initial=1)
    whitening = np.zeros((len(covariance), kept.sum()))
    whitening[columns] = directions[:, kept] / np.sqrt(variances[kept])
    return whitening
