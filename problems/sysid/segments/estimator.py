"""Regression whose parameters jump at unknown times."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from proxfuse import Array, Engine, Indices

from ...models.samples import Coordinates, Samples, prepare, without_wild_values
from ...parallel import accepts_dask
from ...pipeline.fusion import FusionPath
from ...pipeline.noise import rounding_variances
from ...regression.affine_laws import AffineLaws
from .convex import convex_cuts
from .record import Record, segment_labels
from .search import Search
from .segmentation import Segmentation
from .selection import aligned, is_stationary, prominent_changes, significant_changes
from .spikes import running_median, spikes_and_noise

# Each cut that is tried costs the cube of the number of features.
MAX_FEATURES = 200


class SegmentedRegression(AffineLaws):
    """Regression on a record in time: y = coef_[k]·x + intercept_[k] during segment k.

    Without features, a segment is a level or a straight line in time. Dynamic programming finds
    the breakpoints with the least squared error plus (parameters + 2)·log N for each segment. The
    error is in units of the noise's long-run variance, which allows for its correlation. Where
    the residuals wander like a random walk, only prominent changes are kept.

    Parameters
    ----------
    n_segments : int, optional
        By default it comes from the data.
    lam : float, optional
        Minimise Σ ‖yₜ − θₜᵀ[xₜ, 1]‖² + λ Σ ‖θₜ₊₁ − θₜ‖ on the standardised data (Ohlsson and
        Ljung, equation 20, on a chain), and choose among its jumps only.
    trend : bool, optional
        Whether the segments of a record without features have slopes. By default the data decide,
        unless ``lam`` is given.
    variance : bool, default False
        Give each segment its own noise level, so that a change of variance is a breakpoint.
    min_size : int, optional
        The fewest samples in a segment. By default, the number of independent features plus 3,
        and twice that with ``variance``.
    robust : bool, default True
        Ignore spikes shorter than ``min_size``, and trust noisy stretches less. With False, the
        breakpoints are those of plain least squares.
    reweight : int, default 0
        With ``lam``: rounds of weakening the links across jumps before the last solve.
    solver : Engine, optional
        With ``lam``: the engine of the convex problem.

    Attributes
    ----------
    breakpoints_ : ndarray of shape (n_segments - 1,)
        The first row of each new segment.
    n_segments_ : int
    coef_ : ndarray of shape (n_segments, n_features), or (n_segments, n_outputs, n_features)
    intercept_ : ndarray of shape (n_segments,), or (n_segments, n_outputs)
        With a trend, the value at the segment's first row.
    trend_ : ndarray, shaped as ``intercept_``
        The slope for each row; zero for levels.
    noise_ : ndarray, shaped as ``intercept_``
        The root mean square of each segment's residuals, without the spikes.
    stationary_ : bool
        False if the residuals wander, so that the breakpoints are prominent, but passed no test.
    labels_ : ndarray of shape (n_samples,)
        The segment of each row.
    outliers_ : ndarray of int
        The rows that were ignored as spikes.
    path_ : FusionPath or None
        With ``lam``, the number of fused stretches and the root mean square error of their refits.
    output_names_ : list of str or None
        The names that ``y`` came with.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> y = np.repeat([0.0, 3.0, 1.0], 50) + np.random.default_rng(0).normal(0, 0.1, 150)
    >>> model = SegmentedRegression().fit(None, y)
    >>> model.breakpoints_, model.intercept_.round(1)
    (array([ 50, 100]), array([0., 3., 1.]))
    >>> SegmentedRegression().fit(None, y + 0.1 * np.arange(150)).trend_.round(2)
    array([0.1, 0.1, 0.1])
    """

    def __init__(
        self,
        n_segments: int | None = None,
        lam: float | None = None,
        *,
        trend: bool | None = None,
        variance: bool = False,
        min_size: int | None = None,
        robust: bool = True,
        reweight: int = 0,
        solver: Engine | None = None,
    ) -> None:
        self.n_segments = n_segments
        self.lam = lam
        self.trend = trend
        self.variance = variance
        self.min_size = min_size
        self.robust = robust
        self.reweight = reweight
        self.solver = solver

    def fit(self, X: ArrayLike | None, y: Any = None) -> Self:
        """Find the segments of ``y``, whose rows are in the order of time.

        ``X`` holds the regressors. Give None to look for changes in the level or slope of ``y``.
        """
        for name in ("n_segments", "min_size"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.trend and X is not None:
            raise ValueError("trend=True is for a record without X. Add the time as a column of X.")
        X, y = (
            self._training_data(_no_features(y), y, 0) if X is None else self._training_data(X, y)
        )
        Y = y.reshape(len(y), -1)
        if self.robust:
            window = 2 * (self.min_size or 3) - 1
            Y = without_wild_values(Y, np.apply_along_axis(running_median, 0, Y, window))
        samples, coordinates = prepare(X, Y, np.arange(0), robust=False)
        if self.variance:  # A run of equal readings of a coarse sensor is not free of noise.
            samples = replace(samples, floor=samples.floor + rounding_variances(samples.outputs))
        record = Record(samples, self._min_size(samples), self.variance)
        spikes, noise = np.zeros(len(y), bool), np.ones(len(y))
        if self.robust and len(y) >= 2 * samples.min_size:
            spikes, noise = spikes_and_noise(record)

        kinds = [record.with_trend() if self.trend else record]
        if self.trend is None and self.lam is None and not X.shape[1] and len(y) > samples.min_size:
            kinds.append(record.with_trend())
        self.path_, proposed = self._convex_cuts(kinds[0], spikes, coordinates.output_units)

        def searches(weights: Array) -> list[Search]:
            return [Search(kind.weighted(weights), self.n_segments, proposed) for kind in kinds]

        def unweighted(found: Segmentation, edges: Indices) -> Segmentation:
            return Segmentation(kinds[-1 if found.record.trend else 0].weighted(~spikes), edges)

        found = significant_changes(searches(~spikes / (1 if self.variance else noise)))
        found = unweighted(
            found, aligned(found) if self.robust and not self.variance else found.edges
        )
        self.stationary_ = X.shape[1] > 0 or is_stationary(found, ~spikes)
        if not self.stationary_:
            found = prominent_changes(searches(~spikes))
        self._keep(found, spikes, coordinates, X, y)
        return self

    def predict(
        self, X: ArrayLike | None, segments: ArrayLike | None = None, start: int = 0
    ) -> Array:
        """Return the outputs at the rows of ``X``, each under the law of its segment.

        ``segments`` has a segment for each row. By default it is the last, which continues the
        record; ``labels_`` gives the fitted values. For a model without features, ``X`` is None
        and ``segments`` defaults to ``labels_``. A trend takes the first of these rows to be row
        ``start`` of the record.
        """
        if segments is None and X is not None:
            return self._continue(X)
        if X is None:
            check_is_fitted(self, "coef_")
            if self.n_features_in_:
                raise ValueError(f"X is None, but the model has {self.n_features_in_} features.")
            segments = self.labels_ if segments is None else segments
        labels = np.asarray(segments)
        X = _no_features(labels, self.coef_.dtype) if X is None else self._new_data(X)
        known = labels.dtype.kind in "iu" and np.all((labels >= 0) & (labels < self.n_segments_))
        if labels.shape != (len(X),) or not known:
            raise ValueError(
                f"segments must hold an integer from 0 to {self.n_segments_ - 1} for each of the "
                f"{len(X)} rows."
            )
        rows = start + np.arange(len(X)) - np.append(0, self.breakpoints_)[labels]
        return np.asarray(self._outputs(X, labels) + (self.trend_[labels].T * rows).T, X.dtype)

    @accepts_dask
    def _continue(self, X: ArrayLike) -> Array:
        X = self._new_data(X)
        return self._outputs(X, np.full(len(X), self.n_segments_ - 1))

    def _min_size(self, samples: Samples) -> int:
        """Return the shortest segment, after checking that the request can be met."""
        min_size = int(self.min_size or samples.min_size * (2 if self.variance else 1))
        if samples.n_regressors > MAX_FEATURES + 1 and len(samples) >= 2 * min_size:
            raise ValueError(
                f"X has {samples.n_regressors - 1} independent features, above the limit of "
                f"{MAX_FEATURES}. Select fewer features."
            )
        if (self.n_segments or 1) > max(len(samples) // min_size, 1):
            raise ValueError(
                f"{self.n_segments} segments of at least {min_size} samples do not fit in "
                f"n_samples={len(samples)}. Lower n_segments or min_size."
            )
        return min_size

    def _convex_cuts(
        self, record: Record, spikes: Array, units: Array
    ) -> tuple[FusionPath | None, Indices | None]:
        """Solve (20) at ``lam``, if it is given. Return its summary and the rows where it jumps."""
        times = np.flatnonzero(~spikes)
        if self.lam is None or len(times) < 2:
            return None, None
        cuts = times[convex_cuts(record.samples.take(times), self.lam, self.reweight, self.solver)]
        squares = record.weighted(~spikes).squares(np.r_[0, cuts, len(record)]).sum(axis=0)
        error = np.hypot.reduce(units * np.sqrt(squares / len(times) / len(units)))
        return FusionPath(np.array([self.lam]), np.array([len(cuts) + 1]), np.array([error])), cuts

    def _keep(
        self, found: Segmentation, spikes: Array, coordinates: Coordinates, X: Array, y: Array
    ) -> None:
        """Store the segments and their laws, in the user's units."""
        record, edges, units = found.record, found.edges, coordinates.output_units
        self.breakpoints_, self.n_segments_ = edges[1:-1], len(edges) - 1
        self.labels_, self.outliers_ = segment_labels(edges), np.flatnonzero(spikes)
        laws = record.laws(edges)
        coef, intercept = coordinates.user_laws(laws[:, record.trend :])
        slopes = record.trend * laws[:, 0] * units / len(record)
        self._keep_laws(coef, intercept + slopes * edges[:-1, None], X, y)
        counts = np.maximum(np.bincount(self.labels_, ~spikes), 1)
        noise = units * np.sqrt(record.squares(edges) / counts[:, None])
        self.trend_, self.noise_ = np.reshape([slopes + 0.0, noise], (2, *self.intercept_.shape))


def _no_features(values: Any, dtype: Any = np.float32) -> Array:
    """Return a table without columns, and with a row for each of ``values``."""
    return np.empty((len(np.atleast_1d(values)), 0), dtype)
