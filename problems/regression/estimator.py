"""Piecewise-affine regression that finds its own modes."""

from collections.abc import Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array, Engine, Indices, finite_array

from ..chunked import fits_dask
from ..models.grams import group_grams, least_squares
from ..models.partition import unscaled_laws
from ..models.samples import prepare, standardised, without_wild_values
from ..parallel import PerSample, accepts_dask
from ..pipeline.fusion import FusionPath
from ..pipeline.noise import robust_variance
from ..pipeline.scaling import Scaling
from .affine_laws import AffineLaws
from .columns import column_positions
from .continuous import continuous_map
from .discontinuous import Procedure

# A fit to a Dask table takes the noise from so many rows, and leaves out errors this far beyond it.
_NOISE_SAMPLES, _UNEXPLAINED = 10_000, 6.0


class PWARegressor(AffineLaws):
    """Regression by affine laws on polyhedral regions: y = coef_[k]·x + intercept_[k] in region k.

    Each sample first gets a law θ of its own, and the laws of neighbours are fused by minimising
    Σ ‖yₖ − θₖᵀ[xₖ, 1]‖² + λ Σ ‖θₖ − θₗ‖ along a path of λ (Ohlsson and Ljung, equation 20). The
    fused groups are refitted, parted by planes, and merged or split while the Bayesian information
    criterion falls. The regions cover all of space and do not overlap.

    Parameters
    ----------
    n_modes : int, optional
        The number of regions. By default it comes from the data.
    lam : float, optional
        Solve at this λ alone, and find no more modes than it leaves groups. It applies to
        standardised data, as do the values in ``path_``.
    max_modes : int, optional
        The most regions that the data may choose. Without it a map with jumps stops, with a
        warning, at 2√N.
    switch_on : sequence of int or str, optional
        The columns that decide the mode, by position or name. By default all may.
    continuous : bool, default False
        Fit a map without jumps: an affine law plus hinges, or a partition whose laws are tied
        across its faces. ``n_modes`` and ``max_modes`` then bound the regions that hold samples.
    robust : bool, default False
        Withstand outliers in y, by Huber's loss in the convex step and Student's t afterwards.
    reweight : int, default 0
        Rounds of weakening the edges across jumps, at each λ.
    init : {"fusion", "kmeans"}, default "fusion"
        Where the first groups come from: the convex path, or k-means on the switching features.
    refine : bool, default True
        False keeps the groups of one λ, and only parts and refits them.
    solver : Engine, optional
        Solves the convex step.
    random_state : int, RandomState or None, default 0
        Draws the subsample that large data starts from.
    n_jobs : int, optional
        Candidates refined at once, through joblib.

    Attributes
    ----------
    n_modes_ : int
    coef_ : ndarray of shape (n_modes, n_features), or (n_modes, n_outputs, n_features)
    intercept_ : ndarray of shape (n_modes,), or (n_modes, n_outputs)
        Modes that share their dynamics have identical rows.
    regions_ : list of Region
        Each has ``H`` and ``h``, for Hx ≤ h in the user's units.
    labels_ : ndarray of shape (n_samples,)
        The mode of each training sample.
    model_ : PiecewiseAffine
        The laws, and the affine scores whose largest gives the mode.
    path_ : FusionPath or None
        For each λ, the number of fused groups and the root mean square error of their refits. None
        for a continuous map, or if no path was solved.
    output_names_ : list of str or None
        The names that ``y`` came with.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_five_pieces
    >>> data = make_five_pieces(300)
    >>> model = PWARegressor().fit(data.X, data.y)
    >>> model.n_modes_
    5
    >>> model.predict([[-2.0], [5.0]]).round(1)
    array([-1.8,  2. ])
    """

    path_: FusionPath | None
    labels_ = PerSample("predict_mode")

    def __init__(
        self,
        n_modes: int | None = None,
        lam: float | None = None,
        *,
        max_modes: int | None = None,
        switch_on: Sequence[int | str] | None = None,
        continuous: bool = False,
        robust: bool = False,
        reweight: int = 0,
        init: Literal["fusion", "kmeans"] = "fusion",
        refine: bool = True,
        solver: Engine | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_modes = n_modes
        self.lam = lam
        self.max_modes = max_modes
        self.switch_on = switch_on
        self.continuous = continuous
        self.robust = robust
        self.reweight = reweight
        self.init = init
        self.refine = refine
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fits_dask
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the modes of ``y``, with one column or several, as a function of ``X``."""
        self._check_parameters()
        X, y = self._training_data(X, y)
        Y = y.reshape(len(y), -1)
        switching: Indices = np.arange(X.shape[1])
        if self.switch_on is not None:
            switching = column_positions(self, "switch_on")
        rng, robust = check_random_state(self.random_state), bool(self.robust)
        if robust:
            Y = without_wild_values(Y, np.quantile(Y, [0.05, 0.95], axis=0))

        samples, coordinates = prepare(X, Y, switching, robust)
        features, outputs = coordinates.features, coordinates.outputs
        procedure = Procedure(
            **{field.name: getattr(self, field.name) for field in fields(Procedure)}
        )
        if self.continuous:
            (scaled, regions), path = continuous_map(samples, coordinates, procedure, rng), None
        else:
            found, path = procedure.fit(samples, coordinates.output_units, rng)
            scaled = coordinates.scaled_map(found.laws.coef, found.gate)
            regions = scaled.regions()
        inputs = standardised(X)[0]
        order = _by_position(inputs[:, switching[0]], scaled.modes(inputs), scaled.n_modes)

        self.model_ = scaled.reordered(order).unscaled(features, outputs)
        self.regions_ = [regions[mode].unscaled(features) for mode in order]
        self.n_modes_, self.labels_, self.path_ = len(order), self.model_.modes(X), path
        self._keep_laws(self.model_.coef, self.model_.intercept, X, y)
        some = slice(None, None, len(X) // _NOISE_SAMPLES + 1)
        errors = (Y[some] - self.model_.predict(X[some])) / outputs.scale
        noise = np.sqrt(np.maximum(robust_variance(errors.T**2), np.finfo(np.float32).eps ** 2))
        self._scalings = features, Scaling(0 * outputs.centre, noise * outputs.scale)
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs at the rows of ``X``."""
        X = self._new_data(X)
        return self._outputs(X, self.model_.modes(X))

    @accepts_dask
    def predict_mode(self, X: ArrayLike) -> Indices:
        """Return the number of the region that holds each row of ``X``."""
        X = self._new_data(X)
        return self.model_.modes(X)

    def _scaled_rows(self, X: ArrayLike, y: Array) -> tuple[Array, Indices, Array]:
        """Return a chunk's rows [x, 1, errors in noise deviations], modes and outliers."""
        X, (features, noise) = self._new_data(X), self._scalings
        errors = noise.apply(finite_array(y, "y").reshape(len(X), -1) - self.model_.predict(X))
        rows = np.column_stack([features.apply(X), np.ones(len(X)), errors])
        return rows, self.model_.modes(X), np.abs(errors).max(axis=1) > _UNEXPLAINED

    def _unexplained(self, X: ArrayLike, y: Array) -> Array:
        return self._scaled_rows(X, y)[2]

    def _statistics(self, X: ArrayLike, y: Array) -> Array:
        rows, modes, is_outlier = self._scaled_rows(X, y)
        labels = np.where(is_outlier, -1, modes)
        return group_grams(rows, self.n_features_in_ + 1, labels, self.n_modes_)

    def _update(self, grams: Array) -> None:
        """Correct each distinct law by least squares on the whole table. The regions stay."""
        if self.continuous:  # Laws that were refitted one by one would no longer meet.
            return
        model = self.model_
        laws = np.column_stack([model.coef.reshape(self.n_modes_, -1), model.intercept])
        steps = least_squares(np.tensordot((laws[:, None] == laws).all(axis=2), grams, 1))[0].mT
        coef, intercept = unscaled_laws(steps[..., :-1], steps[..., -1], *self._scalings)
        self.model_ = replace(model, coef=model.coef + coef, intercept=model.intercept + intercept)
        self.coef_ = self.model_.coef.reshape(self.coef_.shape).astype(self.coef_.dtype)
        self.intercept_ = self.model_.intercept.reshape(self.intercept_.shape).astype(
            self.coef_.dtype
        )

    def _check_parameters(self) -> None:
        if self.n_modes is not None:
            check_scalar(self.n_modes, "n_modes", Integral, min_val=1)
        if self.max_modes is not None:
            check_scalar(self.max_modes, "max_modes", Integral, min_val=1)
        if self.init not in ("fusion", "kmeans"):
            raise ValueError(f"init must be 'fusion' or 'kmeans', not {self.init!r}.")


def _by_position(feature: Array, labels: Indices, n_modes: int) -> Indices:
    """Order the modes by their mean of a feature. Those without samples come last."""
    sizes = np.bincount(labels, minlength=n_modes)
    means = np.bincount(labels, feature, n_modes) / np.maximum(sizes, 1)
    return np.lexsort([means, sizes == 0])
