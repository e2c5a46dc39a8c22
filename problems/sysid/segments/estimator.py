"""Regression whose parameters jump at unknown times."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from proxfuse import Array, Indices, chain_graph

from ...parallel import accepts_dask
from ...pipeline.fusion import FusionPath
from ...regression.affine_laws import AffineLaws
from ...regression.convex_step import fused_groupings
from ...regression.grams import least_squares
from ...regression.samples import Coordinates, Samples, prepare, without_wild_values
from .noise import evened, running_median
from .search import Record, best_edges, segment_labels

# The chain has at most this many evenly spread samples. Its cuts are made exact afterwards.
_CHAIN_SIZE = 1000
# A staircase costs a chain no more than one jump does, so a loose solve splits its groups.
_TOL = 1e-4
# Each cut that is tried costs the cube of the number of features.
MAX_FEATURES = 200


class SegmentedRegression(AffineLaws):
    """Regression on a record in time: y = coef_[k]·x + intercept_[k] during segment k.

    Minimising Σ ‖yₜ − θₜᵀ[xₜ, 1]‖² + λ Σ ‖θₜ₊₁ − θₜ‖ along a path of λ proposes breakpoints
    (Ohlsson and Ljung, equation 20, on a chain), and so do the best cuts in windows of all scales.
    Dynamic programming takes the subset with the lowest Bayesian information criterion, and each
    breakpoint is then moved to its best row.

    Parameters
    ----------
    n_segments : int, optional
        By default it comes from the data.
    lam : float, optional
        Solve at this λ alone, and choose among its breakpoints only. It applies to standardised
        data, as do the values in ``path_``.
    min_size : int, optional
        The fewest samples in a segment. By default, the number of independent features plus 3.
    robust : bool, default True
        Ignore spikes shorter than ``min_size``, and trust noisy stretches less. False gives plain
        least squares.
    reweight : int, default 0
        Rounds of weakening the links across jumps before the path is solved.

    Attributes
    ----------
    breakpoints_ : ndarray of shape (n_segments - 1,)
        The first row of each new segment.
    n_segments_ : int
    coef_ : ndarray of shape (n_segments, n_features), or (n_segments, n_outputs, n_features)
    intercept_ : ndarray of shape (n_segments,), or (n_segments, n_outputs)
    labels_ : ndarray of shape (n_samples,)
        The segment of each row.
    outliers_ : ndarray of int
        The rows that were ignored as spikes.
    path_ : FusionPath or None
        For each λ, the number of fused stretches and the root mean square error of their refits.
        None if no path was solved.
    output_names_ : list of str or None
        The names that ``y`` came with.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    Without ``X``, the segments are levels:

    >>> y = np.repeat([0.0, 3.0, 1.0], 50) + np.random.default_rng(0).normal(0, 0.1, 150)
    >>> model = SegmentedRegression().fit(None, y)
    >>> model.breakpoints_, model.intercept_.round(1)
    (array([ 50, 100]), array([0., 3., 1.]))
    """

    def __init__(
        self,
        n_segments: int | None = None,
        lam: float | None = None,
        *,
        min_size: int | None = None,
        robust: bool = True,
        reweight: int = 0,
    ) -> None:
        self.n_segments = n_segments
        self.lam = lam
        self.min_size = min_size
        self.robust = robust
        self.reweight = reweight

    def fit(self, X: ArrayLike | None, y: Any = None) -> Self:
        """Find the segments of ``y``, whose rows are in the order of time.

        ``X`` holds the regressors. Give None to look for shifts in the level of ``y``.
        """
        for name in ("n_segments", "min_size"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, y = (
            self._training_data(_no_features(y), y, 0) if X is None else self._training_data(X, y)
        )
        Y = y.reshape(len(y), -1)
        if self.robust:
            window = 2 * (self.min_size or 3) - 1
            Y = without_wild_values(Y, np.apply_along_axis(running_median, 0, Y, window))
        samples, coordinates = prepare(X, Y, np.arange(0), robust=False)
        record, outliers = Record(samples, self._min_size(samples)), np.zeros(len(y), bool)

        edges, self.path_ = np.array([0, len(y)]), None
        if self.robust and len(y) >= 2 * samples.min_size:
            weighted, outliers = evened(samples, record.min_size)
            record = replace(record, samples=weighted)
        if self.n_segments != 1 and len(y) >= 2 * record.min_size:
            self.path_, proposed = self._convex_cuts(samples, coordinates, outliers)
            explore = self.lam is None or self.n_segments is not None
            edges = best_edges(record, proposed, self.n_segments, explore)

        laws = least_squares(record.grams(edges))[0]
        self._keep_laws(*coordinates.user_laws(laws), X, y)
        self.breakpoints_, self.n_segments_ = edges[1:-1], len(edges) - 1
        self.labels_, self.outliers_ = segment_labels(edges), np.flatnonzero(outliers)
        return self

    def predict(self, X: ArrayLike | None, segments: ArrayLike | None = None) -> Array:
        """Return the outputs at the rows of ``X``, each under the law of its segment.

        ``segments`` has a segment for each row. By default it is the last, which continues the
        record; ``labels_`` gives the fitted values. For a model of levels, ``X`` may be None, and
        then ``segments`` defaults to ``labels_``.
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
        return self._outputs(X, labels)

    @accepts_dask
    def _continue(self, X: ArrayLike) -> Array:
        X = self._new_data(X)
        return self._outputs(X, np.full(len(X), self.n_segments_ - 1))

    def _min_size(self, samples: Samples) -> int:
        """Return the shortest segment, after checking that the request can be met."""
        min_size = int(self.min_size or samples.min_size)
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
        self, samples: Samples, coordinates: Coordinates, outliers: Array
    ) -> tuple[FusionPath, Indices]:
        """Return the path, and every row at which one of its solutions jumps."""
        times = np.flatnonzero(~outliers)[:: (len(samples) - 1) // _CHAIN_SIZE + 1]
        chain, units = chain_graph(len(times)), coordinates.output_units
        path, groupings = fused_groupings(
            samples.take(times), chain, self.lam, self.reweight, units, _TOL
        )
        return path, times[1:][np.diff(groupings).any(axis=0)]


def _no_features(values: Any, dtype: Any = np.float32) -> Array:
    """Return a table without columns, and with a row for each of ``values``."""
    return np.empty((len(np.atleast_1d(values)), 0), dtype)
